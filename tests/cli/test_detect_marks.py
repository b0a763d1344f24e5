"""`detect --marks` gives marks only to the series that they name."""

from pathlib import Path

import pandas as pd
import pytest

from harness.alarms import SPIKES, simulate_readings
from tests.support.detect import create_fleet, run_detect

pytestmark = pytest.mark.usefixtures("in_trained_directory")
FLEET_ARGUMENTS = "fleet.csv --model fleet --marks marks.csv --out out.csv"


def write_marks_file(*names, column="series"):
    start, end = simulate_readings()["time"][[SPIKES[0] - 5, SPIKES[0] + 5]]
    marks = pd.DataFrame({column: names, "start": start, "end": end, "kind": "false_alarm"})
    marks.to_csv("marks.csv", index=False)


def get_silenced_series():
    return set(pd.read_csv("out.csv").query("ldaad_p_false_alarm > 0.5")["sensor"])


@pytest.mark.parametrize("column", ["series", "sensor"])
def test_a_selected_series_does_not_get_the_marks_of_another(column):
    write_marks_file("s0", column=column)
    assert "Skipped 1 mark on other series: 's0'" in run_detect(f"{FLEET_ARGUMENTS} --series s1")
    assert get_silenced_series() == set()
    run_detect(FLEET_ARGUMENTS)
    assert get_silenced_series() == {"s0"}


def test_an_unknown_name_is_rejected_with_the_options_that_resolve_it():
    write_marks_file("S0", "s1")
    output = run_detect(FLEET_ARGUMENTS, 2)
    assert "--map-marks S0 s0" in output and "--skip-unknown-marks" in output
    assert not Path("out.csv").exists()
    run_detect(f"{FLEET_ARGUMENTS} --map-marks S0 s0")
    assert get_silenced_series() == {"s0", "s1"}
    assert "other series: 'S0'" in run_detect(f"{FLEET_ARGUMENTS} --skip-unknown-marks")
    assert get_silenced_series() == {"s1"}


def test_a_saved_series_that_the_file_lacks_is_not_unknown():
    create_fleet("s1").to_csv("fleet.csv", index=False)
    write_marks_file("s0")
    assert "other series: 's0'" in run_detect(FLEET_ARGUMENTS)
    assert get_silenced_series() == set()


def test_a_single_series_does_not_get_the_marks_of_another_name():
    write_marks_file("fan")
    output = run_detect("pump.csv --model pump --marks marks.csv --out out.csv", 2)
    assert "--map-marks fan load" in output


def test_an_empty_marks_file_clears_only_a_series_that_is_selected_alone():
    write_marks_file("s0", "s1")
    run_detect(f"{FLEET_ARGUMENTS} --save fleet")
    Path("marks.csv").write_text("start,end,kind\n")
    run_detect(f"{FLEET_ARGUMENTS} --series s1 --save fleet")
    run_detect(FLEET_ARGUMENTS)
    assert get_silenced_series() == {"s0"}


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("--map-marks S0 s0", "require --marks"),
        ("--marks marks.csv --map-marks S0 s0 --map-marks S0 s1", "several series"),
    ],
)
def test_contradictory_options_are_rejected(arguments, message):
    write_marks_file("S0")
    assert message in run_detect(f"fleet.csv {arguments} --out out.csv", 2)


def test_scopes_are_applied_and_a_silenced_incident_is_a_loss():
    series = pd.read_csv("pump.csv").assign(label=0)
    series.loc[SPIKES[1] - 1 : SPIKES[1] + 1, "label"] = 1
    series.to_csv("labelled.csv", index=False)
    start, end = series["time"][[SPIKES[0] - 6, SPIKES[0] + 6]]
    for scope, expected in {
        "once": "1 of 1 caught, 0 lost to the marks.\n800 rows: 1 alarm, 1 silenced",
        "always": "0 of 1 caught, 1 lost to the marks.\n800 rows: 0 alarms, 1 silenced",
        "nightly": "'nightly' in column 'scope', row 2 is not a scope",
    }.items():
        Path("marks.csv").write_text(f"start,end,kind,scope\n{start},{end},false_alarm,{scope}\n")
        arguments = "labelled.csv --model pump --marks marks.csv --out out.csv"
        assert expected in run_detect(arguments, 2 * (scope == "nightly"))


def test_a_tuned_model_scores_a_file_of_a_dozen_rows():
    series = pd.read_csv("pump.csv")
    start, end = series["time"][[SPIKES[0] - 6, SPIKES[0] + 6]]
    Path("marks.csv").write_text(f"start,end,kind\n{start},{end},incident\n")
    run_detect("pump.csv --model pump --marks marks.csv --save tuned --out out.csv")
    series[SPIKES[1] - 6 : SPIKES[1] + 6].to_csv("short.csv", index=False)
    assert "12 rows: 1 alarm, 0 silenced" in run_detect("short.csv --model tuned --out out.csv")
