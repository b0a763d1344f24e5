"""Import and export of marks in each format."""

import json
from xml.etree import ElementTree

import pandas as pd
import pytest

from ldaad_core.errors import InputError
from ldaad_core.tables.marks.exchange import (
    MARK_FORMATS,
    create_empty_marks,
    read_marks,
    write_marks,
)
from ldaad_core.tables.marks.label_studio import build_label_studio_config

NAIVE_TIMES = pd.date_range("2024-10-27 00:00:00.123", periods=9, freq="30min", unit="ns")
INDEXES = {
    "local": NAIVE_TIMES,
    "utc": NAIVE_TIMES.tz_localize("UTC"),
    "repeated hour": NAIVE_TIMES.tz_localize("UTC").tz_convert("Europe/Berlin"),
    "nanoseconds": NAIVE_TIMES + pd.Timedelta(1),
    "rows": pd.RangeIndex(9),
}


def make_marks(index):
    return pd.DataFrame(
        {"start": index[[0, 2]], "end": index[[1, 2]], "kind": ["false_alarm", "incident"]}
    )


@pytest.mark.parametrize(
    ("name", "format"),
    [
        (name, format)
        for name in INDEXES
        for format in MARK_FORMATS
        if format != "grafana" or name not in ("nanoseconds", "rows")
    ],
)
@pytest.mark.parametrize("count", [0, 2])
def test_mark_times_round_trip(name, format, count):
    marks = make_marks(INDEXES[name])[:count]
    data = write_marks(marks.assign(author="first reviewer", note="=deploy"), format, name="cpu")
    expected = marks[1:].reset_index(drop=True) if format == "nab" else marks
    groups = read_marks(data, INDEXES[name])
    assert list(groups) in ([], ["" if format == "csv" else "cpu"])
    actual = pd.concat([create_empty_marks(INDEXES[name]), *groups.values()], ignore_index=True)
    pd.testing.assert_frame_equal(actual.drop(columns=["scope", "note"]), expected)


@pytest.mark.parametrize("format", ["csv", "grafana", "label_studio"])
@pytest.mark.parametrize("name", ["cpu", "rack: 1", '"a": b'])
def test_kinds_scopes_and_notes_round_trip(format, name):
    marks = pd.DataFrame(
        {
            "start": NAIVE_TIMES[:6],
            "end": NAIVE_TIMES[1:7],
            "kind": [*["false_alarm"] * 4, "incident", "new_normal"],
            "scope": ["once", "schedule", "always", "auto", "auto", "auto"],
            "note": ["=SUM(A1)", 'a: "b",\nc', "NA", "", "007", "Größe ✓"],
        }
    )
    groups = read_marks(write_marks(marks.assign(series=name), format, name), NAIVE_TIMES)
    pd.testing.assert_frame_equal(groups[name], marks)


def test_a_scope_is_read_only_for_false_alarms():
    text = "start,end,kind,Scope\n1,2,false alarm, Once\n3,4,false_alarm,\n5,6,incident,global\n"
    assert read_marks(text.encode(), INDEXES["rows"])[""]["scope"].tolist() == [
        "once",
        "auto",
        "auto",
    ]


def test_marks_are_written_as_grafana_annotations():
    marks = make_marks(INDEXES["repeated hour"]).assign(note=["nightly backup", None])
    assert json.loads(write_marks(marks, "grafana", name="cpu"))[0] == {
        "time": 1729987200123,
        "timeEnd": 1729989000123,
        "tags": ["ldaad", "false_alarm"],
        "text": "False alarm in cpu: nightly backup",
    }
    with pytest.raises(InputError, match="row numbers"):
        write_marks(make_marks(INDEXES["rows"]), "grafana")


def test_label_studio_tasks_match_their_config():
    frame = pd.DataFrame({'<b> & "c"': [1.5, None, *range(7)]}, index=NAIVE_TIMES)
    (task,) = json.loads(write_marks(make_marks(NAIVE_TIMES), "label_studio", frame=frame))
    labels, series, scopes, notes = ElementTree.fromstring(build_label_studio_config(list(frame)))
    data = task["data"][series.get("value").lstrip("$")]
    assert pd.to_datetime(data[series.get("timeColumn")], format=series.get("timeFormat")).equals(
        NAIVE_TIMES
    )
    assert data[series[0].get("column")][:2] == [1.5, None]
    assert scopes.get("perRegion") == notes.get("perRegion") == "true"
    assert series[0].get("legend") == '<b> & "c"'
    for result, instant in zip(task["annotations"][0]["result"], [False, True], strict=True):
        assert (result["from_name"], result["to_name"]) == (labels.get("name"), series.get("name"))
        assert (result["type"], result["value"]["instant"]) == ("timeserieslabels", instant)
        assert result["value"]["timeserieslabels"][0] in [label.get("value") for label in labels]


def make_label_studio_export(label):
    value = {"start": "2024-10-27 01:00:00", "end": "2024-10-27 02:00:00", "instant": False}
    region = {"type": "timeserieslabels", "value": value | {"timeserieslabels": [label]}}
    annotations = [
        {"result": [region, {"type": "choices", "value": {"choices": ["good"]}}]},
        {"result": [region], "was_cancelled": True},
    ]
    return json.dumps([{"id": 1, "data": {"csv": "cpu.csv"}, "annotations": annotations}]).encode()


def test_label_studio_export_is_read():
    assert read_marks(make_label_studio_export("False Alarm"), NAIVE_TIMES)[
        "cpu.csv"
    ].to_numpy().tolist() == [
        [*map(pd.Timestamp, ["2024-10-27 01:00", "2024-10-27 02:00"]), "false_alarm", "auto", ""]
    ]
    with pytest.raises(InputError, match="'Walk'"):
        read_marks(make_label_studio_export("Walk"), NAIVE_TIMES)


def test_nab_windows_are_the_incidents_of_the_named_file():
    window = ["2024-10-27 01:00:00.000000", "2024-10-27 02:00:00.000000"]
    data = json.dumps({"cloud/cpu.csv": [window], "cloud/disk.csv": []}, indent=4).encode()
    groups = read_marks(data, NAIVE_TIMES)
    assert {name: marks.to_numpy().tolist() for name, marks in groups.items()} == {
        "cloud/cpu.csv": [[*map(pd.Timestamp, window), "incident", "auto", ""]],
        "cloud/disk.csv": [],
    }


def test_marks_use_the_time_zone_of_the_series():
    berlin = pd.date_range("2024-01-31", periods=3, tz="Europe/Berlin")
    for cells in ("31.01.2024 10:00;31.01.2024 11:00", "1706691600;1706695200"):
        marks = read_marks(f"Start;End;Kind\n{cells};Incident\n".encode(), berlin)[""]
        assert marks["start"][0] == pd.Timestamp("2024-01-31 10:00", tz="Europe/Berlin")


@pytest.mark.parametrize(
    ("text", "index", "cause"),
    [
        ("start,end\n1,2\n", "rows", "no column 'kind'"),
        ("start,end,kind\n5,2,incident\n", "rows", "before the mark's start"),
        ("start,end,kind\n1,2,maybe\n", "rows", "'maybe' in column 'kind', row 2"),
        ("start,end,kind,scope\n1,2,false_alarm,daily\n", "rows", "'daily' .* is not a scope"),
        ("start,end,kind\n1,2,incident\n", "local", "must be a time"),
        ("start,end,kind\n2024-01-01,2024-01-02,incident\n", "rows", "must be a row number"),
        ("start,end,kind\n2024-01-01,,incident\n", "local", "column 'end', row 2"),
        (
            "start,end,kind\n2024-01-01 10:00+02:00,2024-01-02 10:00+02:00,incident\n",
            "local",
            "zone",
        ),
        ('{"cpu.csv": 3}', "local", "neither NAB"),
    ],
)
def test_invalid_marks_raise_an_error_with_the_cause(text, index, cause):
    with pytest.raises(InputError, match=cause):
        read_marks(text.encode(), INDEXES[index])
