"""A mark is assigned only to the series that it names."""

import json

import joblib
import pandas as pd
import pytest

from harness.alarms import SimulatedOperator, add_series, encode_csv, simulate_readings
from ldaad_core.errors import AmbiguousInput, InputError
from ldaad_core.flows.alarms.exchange import exports
from ldaad_core.flows.alarms.exchange.mark_import import import_marks
from ldaad_core.flows.alarms.exchange.mark_matching import (
    NO_MATCH_CHOICE,
    UNNAMED_CHOICE,
    MarkTargets,
    match_marks,
)
from ldaad_core.tables.marks.exchange import read_marks, write_marks

ROW_INDEX = pd.RangeIndex(100)
HOSTS = ["10.0.0.1", "10.0.0.2"]


def match_names(names, series_names=("load",), file_name=None, **options):
    """Return the names that each series receives, and the names that require a decision."""
    groups = {name: pd.DataFrame({"note": [name]}) for name in names}
    match = match_marks(groups, MarkTargets(series_names, series_names, file_name, **options))
    received = {series: marks["note"].tolist() for series, marks in match.marks.items()}
    return received, match.unknown_names


@pytest.mark.parametrize(
    ("name", "file_name"),
    [
        ("", "pump.csv"),
        ("load", "pump.csv"),
        ("pump", "pump.csv.gz"),
        ("site/pump.csv", "pump.parquet"),
        ("site\\pump.csv", "site_pump.csv"),
        ("/data/upload/3/0a1b2c3d-10.0.0.1.csv", "10.0.0.1.csv"),
    ],
)
def test_a_single_series_is_matched_by_its_name_or_file_name(name, file_name):
    assert match_names([name], file_name=file_name) == ({"load": [name]}, [])


@pytest.mark.parametrize(
    ("names", "file_name"),
    [
        (["10.0.0.2.csv"], "10.0.0.1.csv"),
        (["10.0.0.2"], "10.0.0.1"),
        (["Load"], "pump.csv"),
        (["pump.csv"], "backup_pump.csv"),
        (["north/pump.csv", "south/pump.csv"], "pump.csv"),
        (["", "fan"], "pump.csv"),
    ],
)
def test_a_name_that_does_not_identify_the_series_requires_a_decision(names, file_name):
    assert match_names(names, file_name=file_name) == ({}, names)


def test_entries_of_other_files_are_skipped_once_the_series_has_its_own():
    names = ["cloud/cpu.csv", "cloud/disk.csv", "laod"]
    assert match_names(names, file_name="cpu.csv") == ({"load": ["cloud/cpu.csv"]}, ["laod"])


def test_only_data_file_names_lose_their_directory():
    assert match_names(["/mnt/sda", "/dev/sda"], ["sda", "/dev/sda"]) == (
        {"/dev/sda": ["/dev/sda"]},
        ["/mnt/sda"],
    )


def test_an_assignment_adds_to_the_marks_that_match():
    assert match_names(["s0", "S0", "S1"], ["s0", "s1"], assignments={"S0": "s0"}) == (
        {"s0": ["s0", "S0"]},
        ["S1"],
    )
    with pytest.raises(InputError, match="No marks are named 'S9'"):
        match_names(["S0"], ["s0"], assignments={"S9": "s0"})
    with pytest.raises(InputError, match="no series 's9'"):
        match_names(["S0"], ["s0"], assignments={"S0": "s9"})


@pytest.mark.parametrize(
    ("task_data", "expected_names"),
    [
        ([{"name": "s0"}, {"name": "s1"}], ["s0", "s1"]),
        ([{"site": "north", "unit": "s0"}, {"site": "north", "unit": "s1"}], ["s0", "s1"]),
        ([{"site": "north", "sensor": "s0"}, {"site": "south", "sensor": "s1"}], ["s0", "s1"]),
        ([{"name": "s0"}, {"name": "s0"}], ["s0 (task 1)", "s0 (task 2)"]),
        ([{}, {}], ["tasks.json (task 1)", "tasks.json (task 2)"]),
    ],
)
def test_label_studio_tasks_from_one_upload_stay_separate(task_data, expected_names):
    tasks = []
    for start, data in enumerate(task_data):
        marks = pd.DataFrame({"start": [start], "end": [9], "kind": "incident"})
        (task,) = json.loads(write_marks(marks, "label_studio"))
        tasks.append(task | {"data": data, "file_upload": "tasks.json"})
    groups = read_marks(json.dumps(tasks).encode(), ROW_INDEX)
    assert list(groups) == expected_names
    assert [marks["start"].tolist() for marks in groups.values()] == [[0], [1]]


def test_grafana_annotations_from_its_api_are_not_read_as_empty_tasks():
    annotation = {"time": 1729987200000, "tags": ["incident"], "text": "outage", "data": {}}
    groups = read_marks(json.dumps([annotation]).encode(), pd.DatetimeIndex(["2024-10-27"]))
    assert groups[""]["start"].tolist() == [pd.Timestamp("2024-10-27")]


@pytest.mark.parametrize("name", ["start", "time", "data"])
def test_a_nab_key_can_be_any_name(name):
    groups = read_marks(json.dumps({name: [[1, 2]]}).encode(), ROW_INDEX)
    assert groups[name]["end"].tolist() == [2]


def test_the_name_columns_of_the_data_also_name_marks():
    content = b"start,end,kind,Host,metric\n1,2,incident,007,cpu\n3,4,incident,008,cpu\n"
    assert list(read_marks(content, ROW_INDEX, ["host", "metric"])) == ["007 cpu", "008 cpu"]


@pytest.fixture
def operators(workspace):
    """An operator for each series of one trained dataset."""
    parts = {host: simulate_readings(seed)[:400] for seed, host in enumerate(HOSTS)}
    dataset = add_series(
        workspace, encode_csv(pd.concat(parts, names=["host"]).reset_index(level=0))
    )
    operators = [SimulatedOperator(workspace, dataset, host) for host in HOSTS]
    with joblib.parallel_config("sequential"):
        operators[0].update_scores()
    return operators


def test_the_export_of_one_series_is_not_imported_into_another(operators):
    first, second = operators
    first.add_mark(310, "incident")
    for file_format in ("csv", "grafana", "label_studio", "nab"):
        content = exports.export_marks([first.series], file_format, first.name)
        assert import_marks(second.workspace, second.dataset, second.name, content, "importer") == [
            "Imported 0 marks.",
            "Skipped 1 mark on other series: '10.0.0.1'.",
        ]
    assert second.series.log == []


def test_an_import_asks_about_unknown_names_and_saves_one_action(operators):
    operator, times = operators[0], simulate_readings()["time"][:4]
    names = [HOSTS[0], "gateway", "", HOSTS[1]]
    marks = pd.DataFrame({"start": times, "end": times, "kind": "incident", "series": names})

    def import_file(**answers):
        return import_marks(
            operator.workspace,
            operator.dataset,
            operator.name,
            encode_csv(marks),
            "importer",
            **answers,
        )

    with pytest.raises(AmbiguousInput, match="'gateway'") as question:
        import_file()
    assert question.value.option == "name"
    assert question.value.choices == ("gateway", UNNAMED_CHOICE, NO_MATCH_CHOICE)
    assert operator.series.log == []
    assert import_file(name="gateway")[0] == "Imported 2 marks."
    assert len({mark.action for mark in operator.series.log}) == 1
    assert import_file(name=NO_MATCH_CHOICE)[0] == "Imported 0 marks."
    assert import_file(name=UNNAMED_CHOICE)[0] == "Imported 1 mark."
    assert [mark.start for mark in operator.series.log] == [time.value for time in times[:3]]
