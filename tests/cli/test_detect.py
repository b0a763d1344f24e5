import shutil

import joblib
import pandas as pd
import pytest
from click.testing import CliRunner

from harness.alarms import FAULT, HISTORY_ROWS, LATER_SPIKE, SPIKES, simulate_readings
from ldaad_core import UnifiedVAE
from ldaad_core.cli import main

DATA = simulate_readings()
RESULT_COLUMNS = ["ldaad_score", "ldaad_p_false_alarm", "ldaad_suppressed", "ldaad_alarm"]
MARK = {"start": DATA["time"][SPIKES[0] - 5], "end": DATA["time"][SPIKES[0] + 5]}
MARK["kind"] = "false_alarm"


def run_detect(arguments, exit_code=0):
    """Unlike `tests.support.detect.run_detect`, uses joblib's default backend."""
    result = CliRunner().invoke(main, f"detect {arguments}")
    assert result.exit_code == exit_code, result.output or result.exception
    return result.output


@pytest.fixture(scope="module")
def first_run(tmp_path_factory):
    """Trains on a shuffled file with decimal commas and a column to ignore."""
    directory = tmp_path_factory.mktemp("detect")
    history = DATA[:HISTORY_ROWS].assign(spare=1.5).sample(frac=1, random_state=0)
    history.to_csv(directory / "pump.csv", sep=";", decimal=",", index=False)
    DATA.to_csv(directory / "all.csv", index=False)
    pd.DataFrame([MARK]).to_csv(directory / "marks.csv", index=False)
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(directory)
        run_detect("pump.csv --marks marks.csv --ignore spare --save model --out first.csv")
    return directory, history


@pytest.fixture(autouse=True)
def working_directory(first_run, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(first_run[0], tmp_path / "copy"))


def test_rows_are_written_unchanged_and_marked_events_are_silenced(first_run):
    written = pd.read_csv("first.csv", dtype={"load": str}).set_axis(first_run[1].index)
    assert list(written) == ["time", "load", "spare", *RESULT_COLUMNS]
    assert written["load"].tolist() == pd.read_csv("pump.csv", sep=";")["load"].tolist()
    assert written["ldaad_alarm"][FAULT] and not written["ldaad_alarm"][SPIKES].any()


def test_a_saved_model_scores_new_data_as_in_python():
    run_detect("all.csv --model model --out new.parquet --save model")
    written = pd.read_parquet("new.parquet")
    expected = UnifiedVAE.load("model").detect(DATA.set_index("time"))
    assert written[RESULT_COLUMNS].to_numpy().tolist() == expected.to_numpy().tolist()
    assert written["ldaad_p_false_alarm"][LATER_SPIKE] > 0.5


def test_a_model_saved_in_python_and_a_threshold_can_be_given():
    UnifiedVAE.load("model").save("plain")
    assert "0 alarms" in run_detect("all.csv --model plain --threshold 1e6 --out new.csv")


def test_each_of_many_series_gets_its_own_model_and_marks():
    parts = {
        "north": simulate_readings(1)[:1200],
        "south": simulate_readings(2)[:1200],
        "new": simulate_readings(3)[:9],
    }
    pd.concat(parts, names=["sensor"]).reset_index(level=0).to_csv("fleet.csv", index=False)
    assert "column named series" in run_detect("fleet.csv --marks marks.csv --out out.csv", 2)
    pd.DataFrame([MARK | {"series": "south"}]).to_csv("marks.csv", index=False)
    output = run_detect("fleet.csv --marks marks.csv --save fleet --out out.csv")
    assert "'new' was not scored" in output
    written = pd.read_csv("out.csv")
    assert written["ldaad_alarm"][[SPIKES[1], 1200 + SPIKES[1]]].tolist() == [True, False]
    with joblib.parallel_config("sequential"):
        run_detect("fleet.csv --model fleet --out again.csv")
    pd.testing.assert_frame_equal(pd.read_csv("again.csv"), written)
    assert "no series 'east'" in run_detect("fleet.csv --series east --out out.csv", 2)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("short.csv", "at least"),
        ("other.csv --model model", "lacks the channels 'load'"),
        ("all.csv --model marks.csv", "no readable model"),
        ("all.csv --model damaged", "damaged"),
        ("all.csv --marks other.csv", "start, end and kind"),
        ("all.csv --time nowhere", "no column 'nowhere'"),
        ("all.csv --threshold nan", "above 0"),
        ("all.csv --save .", "model alone"),
        ("all.csv --save notes", "other files"),
    ],
)
def test_invalid_input_is_reported_and_writes_nothing(arguments, message, tmp_path):
    DATA[:5].to_csv("short.csv", index=False)
    DATA.rename(columns={"load": "heat"}).to_csv("other.csv", index=False)
    shutil.copy("marks.csv", shutil.copytree("model", "notes"))
    shutil.copy("marks.csv", f"{shutil.copytree('model', 'damaged')}/weights.safetensors")
    before = set(tmp_path.rglob("*"))
    assert message in run_detect(f"{arguments} --out out.csv", 2)
    assert set(tmp_path.rglob("*")) == before
