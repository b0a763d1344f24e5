"""Class extraction and feature selection for labelled tables."""

import json
from dataclasses import asdict

import numpy as np
import pandas as pd
import pytest

from ldaad_core.errors import InputError
from ldaad_core.tables.export.writer import write_table
from ldaad_core.tables.reader import read_table
from ldaad_core.tables.roles.labelled import Roles, extract_labelled_data, guess_roles

ROW_COUNT = 600
IS_FAULT = np.arange(ROW_COUNT) % 5 == 0
LABELS = np.where(IS_FAULT, "fault", "ok")


def make_table(label, **columns):
    level = np.random.default_rng(0).normal(size=len(label)).round(4)
    frame = pd.DataFrame({"level": level, **columns, "label": label})
    return read_table(frame.to_csv(index=False).encode())


def extract_data(table, **roles):
    return extract_labelled_data(table, guess_roles(table, **roles))


def flip_values(values, period):
    return np.where(np.arange(ROW_COUNT) % period == 1, ~values, values)


@pytest.mark.parametrize(
    "classes",
    [
        ["None", "Minor"],
        ["NA", "EU"],
        ["yes", "no"],
        ["1", "5", "26"],
        ["-1", "1"],
        ["NA", "1", "2"],
    ],
)
def test_labels_are_read_and_exported_unchanged(classes):
    table = make_table(classes * 10)
    assert extract_data(table).y.tolist() == classes * 10
    lines = write_table(table, pd.DataFrame(), "csv").decode().splitlines()
    assert [line.split(",")[1] for line in lines[1:]] == classes * 10


@pytest.mark.parametrize(
    "spellings",
    [["Fault", "fault ", "FAULT"], ["1", "1.0", "+1"], ["café", "cafe\u0301", "Café."]],
)
def test_spellings_of_one_class_are_merged_with_a_note(spellings):
    data = extract_data(make_table([*spellings[::-1], spellings[0], "other", "other"]))
    assert data.y.tolist() == [spellings[0]] * 4 + ["other"] * 2
    assert any("one class" in note for note in data.notes)


def test_blank_labels_are_missing_and_counted():
    data = extract_data(make_table(["ok", "", "fault", " ", "ok", "fault"]))
    assert data.y.isna().tolist() == [False, True, False, True, False, False]
    assert any(note.startswith("2 rows without a label") for note in data.notes)


def test_rare_classes_are_preserved():
    labels = ["ok"] * 1487 + ["one"] + ["three"] * 3 + ["nine"] * 9
    assert extract_data(make_table(labels)).y.tolist() == labels


@pytest.mark.parametrize(
    ("columns", "roles", "cause"),
    [
        ({"label": ["ok", "OK"] * 5}, {"label": "label"}, "only the class 'ok'"),
        ({"label": [""] * 5}, {"label": "label"}, "no labels"),
        ({"label": LABELS, "ticket": range(ROW_COUNT)}, {"label": "ticket"}, "an id"),
        ({"label": np.arange(ROW_COUNT) % 201}, {"label": "label"}, "limit of 200 classes"),
        ({"label": LABELS}, {"ignore": ["level"]}, "No column is left"),
        ({"label": LABELS}, {"label": "Label"}, "'level', 'label'"),
        ({"label": LABELS}, {"group": "batch"}, "no column 'batch'"),
    ],
)
def test_unusable_roles_raise_input_error(columns, roles, cause):
    with pytest.raises(InputError, match=cause):
        extract_data(make_table(**columns), **roles)


EXCLUDED_COLUMNS = {
    "row": (range(ROW_COUNT), "id"),
    "customerID": (np.arange(ROW_COUNT) * 7919 % 10007, "id"),
    "ticket": (np.random.default_rng(0).permutation(ROW_COUNT) + 5000, "id"),
    "code": ([f"A-{n * 31:x}" for n in range(ROW_COUNT)], "id"),
    "seen": (pd.date_range("2024-01-01", periods=ROW_COUNT, freq="h"), "times"),
    "timestamp": (1_700_000_000 + np.arange(ROW_COUNT) * 60, "times"),
    "remark": ([f"checked on round {n}" for n in range(ROW_COUNT)], "free text"),
    "flag": (IS_FAULT.astype(int), "label away"),
    "colour": (np.where(IS_FAULT, "red", "green"), "label away"),
    "before": (np.where(flip_values(IS_FAULT, 12), "Fault", "OK"), "label away"),
    "cause": (
        np.where(IS_FAULT, np.arange(ROW_COUNT) % 4, 9).astype(str) + np.array("x-y"),
        "label away",
    ),
    "repair": (np.where(IS_FAULT, "done", ""), "label away"),
    "ldaad_p_wrong": (np.linspace(0, 1, ROW_COUNT), "earlier export"),
}


@pytest.mark.parametrize("name", EXCLUDED_COLUMNS)
def test_non_feature_columns_are_excluded_with_a_note(name):
    values, reason = EXCLUDED_COLUMNS[name]
    data = extract_data(make_table(LABELS, **{name: values}), label="label")
    assert list(data.X) == ["level"]
    is_time_role = data.times is not None and data.times.name == name
    assert is_time_role != any(name in note and reason in note for note in data.notes)


@pytest.mark.parametrize(
    "values",
    [
        IS_FAULT * 50 + np.random.default_rng(1).normal(size=ROW_COUNT),
        IS_FAULT * 50 + np.arange(ROW_COUNT) % 7,
        flip_values(IS_FAULT, 12).astype(int),
        np.where(flip_values(IS_FAULT, 100), "red", "green"),
        np.array(["http", "ssh", "dns", "irc", "ftp", "smb"])[
            flip_values(IS_FAULT, 200) * 3 + np.arange(ROW_COUNT) % 3
        ],
        np.random.default_rng(1).choice(10**6, ROW_COUNT, replace=False),
        np.sort(np.random.default_rng(1).normal(size=ROW_COUNT)),
    ],
)
def test_predictive_features_without_leakage_are_kept(values):
    assert guess_roles(make_table(LABELS, reading=values)).features == ("level", "reading")


def test_imbalanced_feature_is_not_leakage_of_a_rare_class():
    labels = np.where(np.arange(ROW_COUNT) < 2, "fault", "ok")
    assert (
        "switch" in guess_roles(make_table(labels, switch=np.arange(ROW_COUNT) % 300 == 9)).features
    )


def test_exported_result_columns_are_not_features():
    table = make_table(LABELS)
    added = pd.DataFrame({"ldaad_label": LABELS, "ldaad_confidence": 0.5})
    roles = guess_roles(read_table(write_table(table, added, "csv")))
    assert (roles.label, roles.features) == ("label", ("level",))


def test_label_is_guessed_by_name_then_by_column_index():
    assert guess_roles(read_table(b"Class,a,site\n0,1.5,x\n1,2.5,y\n0,3.5,x\n")).label == "Class"
    assert guess_roles(read_table(b"a,site,kind\n1.5,x,0\n2.5,y,1\n3.5,x,0\n")).label == "kind"


def test_groups_come_from_the_group_column_else_from_time():
    times = pd.date_range("2024-01-01", periods=ROW_COUNT, freq="h")
    table = make_table(LABELS, seen=times, batch=np.arange(ROW_COUNT) // 100)
    assert extract_data(table).groups.tolist() == times.tolist()
    grouped = extract_data(table, group="batch")
    assert (grouped.groups.nunique(), list(grouped.X)) == (6, ["level"])


def test_roles_round_trip_through_json():
    roles = guess_roles(make_table(LABELS, id=range(ROW_COUNT)))
    assert Roles(**json.loads(json.dumps(asdict(roles)))) == roles


def test_category_that_predicts_a_rare_class_is_kept():
    rare = np.arange(ROW_COUNT) % 30 == 0
    table = make_table(
        np.where(flip_values(rare, 100), "fault", "ok"), lamp=np.where(rare, "red", "off")
    )
    assert guess_roles(table).features == ("level", "lamp")
