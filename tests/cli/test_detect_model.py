"""`detect --model` validates series.json, and reads a file as the training file was read."""

import json
from pathlib import Path

import pandas as pd
import pytest

from harness.alarms import SPIKES
from tests.support.detect import ROW_COUNT, create_fleet, run_detect

pytestmark = pytest.mark.usefixtures("in_trained_directory")
INDEX_PATH = Path("fleet/series.json")
# Earlier archives lack these keys.
OPTIONAL_KEYS = {
    "state",
    "range_marks",
    "detection_limits",
    "counters",
    "sentinels",
    "local_time_zone",
}


def assert_index_is_rejected(index):
    INDEX_PATH.write_text(json.dumps(index))
    output = run_detect("fleet.csv --model fleet --out out.csv", 2)
    assert "series.json in fleet is invalid" in output, index
    assert not Path("out.csv").exists()


@pytest.mark.parametrize("section_name", [None, "roles", "conventions"])
def test_each_missing_key_and_wrong_type_is_rejected(section_name):
    original = INDEX_PATH.read_text()
    for key in json.loads(original)[section_name] if section_name else json.loads(original):
        index = json.loads(original)
        section = index[section_name] if section_name else index
        for value in (7, [[]], {"load": [None]}):
            section[key] = value
            assert_index_is_rejected(index)
        del section[key]
        if key not in OPTIONAL_KEYS:
            assert_index_is_rejected(index)


@pytest.mark.parametrize(
    ("section_name", "key", "value"),
    [
        ("series", "s0", "../pump/"),
        ("series", "s0", "2/"),
        ("series", "s0", ""),
        ("roles", "channels", []),
        ("roles", "channels", ["load", "load"]),
        ("reading", "colour", "red"),
        ("reading", "decimal", ";"),
        ("conventions", "time_zone", "Nowhere/Town"),
        ("conventions", "decimal_marks", {"load": "comma"}),
        ("conventions", "scales", {"load": 0}),
        ("ranges", "s0", {"load": [1]}),
    ],
)
def test_an_invalid_value_is_rejected(section_name, key, value):
    index = json.loads(INDEX_PATH.read_text())
    index[section_name][key] = value
    assert_index_is_rejected(index)


@pytest.mark.parametrize("content", [b"", b"[]", b"{", b"\xff", b"[" * 100_000], ids=len)
def test_an_index_that_is_no_json_object_is_rejected(content):
    INDEX_PATH.write_bytes(content)
    for option in ("--model", "--save"):
        assert "is invalid" in run_detect(f"fleet.csv {option} fleet --out out.csv", 2)


def test_a_later_file_is_read_in_the_units_and_zone_of_the_training_file():
    series = pd.read_csv("pump.csv")
    series.assign(load=series["load"].map("{} s".format)).to_csv("seconds.csv", index=False)
    milliseconds = (series["load"] * 1000).map("{:.0f} ms".format)
    series.assign(load=milliseconds).to_csv("milliseconds.csv", index=False)
    run_detect("seconds.csv --time-zone Asia/Tokyo --save model --out expected.csv")
    expected = pd.read_csv("expected.csv")["ldaad_score"]
    for _ in range(2):  # saving again keeps the conventions of the training file
        output = run_detect("milliseconds.csv --model model --save model --out out.csv")
        assert "far outside" not in output
        pd.testing.assert_series_equal(pd.read_csv("out.csv")["ldaad_score"], expected, atol=1e-3)
    conventions = json.loads(Path("model/series.json").read_text())["conventions"]
    assert (conventions["time_zone"], conventions["units"]) == ("Asia/Tokyo", {"load": "s"})


def test_a_later_file_is_read_with_the_decimal_mark_of_the_training_file():
    series = pd.read_csv("pump.csv")
    series.to_csv("commas.csv", sep="\t", decimal=",", index=False)
    series.to_csv("ambiguous.csv", sep="\t", decimal=",", float_format="%.3f", index=False)
    run_detect("commas.csv --save model --out expected.csv")
    run_detect("ambiguous.csv --model model --out out.csv")
    assert pd.read_csv("out.csv")["ldaad_score"].equals(pd.read_csv("expected.csv")["ldaad_score"])


def test_a_channel_far_outside_its_training_range_is_named_and_scored():
    fleet = create_fleet("s0", "s1")
    fleet.loc[fleet["sensor"] == "s1", "load"] *= 1000
    fleet.to_csv("later.csv", index=False)
    output = run_detect("later.csv --model fleet --out out.csv")
    assert "s1: Column 'load' is typically" in output and output.count("far outside") == 1
    assert pd.read_csv("out.csv")["ldaad_score"].notna().all()


def test_rows_that_were_not_scored_are_empty():
    fleet = create_fleet("s0", "s1", "s2")
    fleet.loc[100:109, "load"] = None
    fleet.loc[200, "time"] = None
    fleet.to_csv("later.csv", index=False)
    run_detect("later.csv --model fleet --out out.csv")
    results = pd.read_csv("out.csv").filter(like="ldaad_")
    expected = [*range(100, 110), 200, *range(2 * ROW_COUNT, 3 * ROW_COUNT)]
    for name in results:
        assert results.index[results[name].isna()].tolist() == expected
    assert results["ldaad_alarm"][SPIKES[0]] is True


@pytest.mark.parametrize("column", ["load", "value"])
def test_one_series_of_a_fleet_scores_a_plain_file(column):
    plain = create_fleet("s1")[["time", "load"]].set_axis(["timestamp", column], axis=1)
    plain.to_csv("plain.csv", index=False)
    assert "with --series" in run_detect("plain.csv --model fleet --out out.csv", 2)
    run_detect("fleet.csv --model fleet --series s1 --save host --out out.csv")
    expected = pd.read_csv("fleet-scores.csv")["ldaad_score"][ROW_COUNT:].tolist()
    for model in ("host", "fleet --series s1"):
        assert "as the series 's1'" in run_detect(f"plain.csv --model {model} --out out.csv")
        assert pd.read_csv("out.csv")["ldaad_score"].tolist() == expected


def test_a_column_named_value_is_converted_to_the_unit_of_the_models_channel():
    series = pd.read_csv("pump.csv")
    seconds = series["load"].map("{} s".format)
    series.assign(load=seconds, other=seconds).to_csv("wide.csv", index=False)
    run_detect("wide.csv --separate --series load --save host --out expected.csv")
    milliseconds = (series["load"] * 1000).map("{:.0f} ms".format)
    series[["time"]].assign(value=milliseconds).to_csv("plain.csv", index=False)
    run_detect("plain.csv --model host --out out.csv")
    expected = pd.read_csv("expected.csv")["ldaad_score"]
    pd.testing.assert_series_equal(pd.read_csv("out.csv")["ldaad_score"], expected, atol=1e-3)
    series[["time"]].assign(heat=milliseconds).to_csv("plain.csv", index=False)
    assert "lacks the channels" in run_detect("plain.csv --model host --out out.csv", 2)
