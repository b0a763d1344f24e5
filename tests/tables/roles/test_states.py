"""The state column: its guess, and its alignment with a series."""

import json
from dataclasses import asdict, replace

import numpy as np
import pandas as pd
import pytest

from ldaad_core.errors import InputError
from ldaad_core.tables.reader import read_table
from ldaad_core.tables.roles.series import SeriesRoles, guess_series_roles, is_series_table
from ldaad_core.tables.roles.series_data import extract_series

TIMES = pd.date_range("2024-01-31", periods=40, freq="h", unit="ns")
VALUES = np.arange(40) * 1.5 + 0.25


def make_table(**columns):
    frame = pd.DataFrame({"time": TIMES, "load": VALUES} | columns)
    return read_table(frame.to_csv(index=False).encode())


def repeat_states(*states):
    return [state for state in states for _ in range(10)] * (4 // len(states))


@pytest.mark.parametrize(
    ("name", "states"),
    [
        ("machine", ("on", "off")),
        ("product", ("A", "B")),
        ("mode", (1, 2, 3, 7)),
        ("recipe_id", (4, 9)),
        ("pump_on", (0, 1)),
        ("running", (True, False)),
    ],
)
def test_state_column_is_context(name, states):
    table = make_table(flow=-VALUES, **{name: repeat_states(*states)})
    roles = guess_series_roles(table)
    assert (roles.state, roles.channels) == (name, ("load", "flow"))
    assert is_series_table(table)
    (series,) = extract_series(table, roles)
    assert series.states.tolist() == [str(state).lower() for state in repeat_states(*states)]
    assert series.states.index.equals(series.frame.index)
    assert [note for note in series.notes if name in note] == [
        f"Column {name!r} is context, not a channel: {roles.reasons[name]}."
    ]


@pytest.mark.parametrize(
    "columns",
    [
        {"mode": repeat_states(0.5, 1.5)},
        {"state": range(100, 140)},
        {"errors": repeat_states(0, 1)},
        {"users_active": repeat_states(3, 4)},
        {"fault_state": repeat_states(0, 1)},
        {"state": repeat_states("ok", "fault")},
        {"operator": repeat_states("Ann", "Bob")},
        {"mode": ["a", "b"] * 20},
        {"pump_on": repeat_states(0, 1), "fan_on": repeat_states(1, 0)},
    ],
)
def test_other_columns_are_not_guessed_as_the_state(columns):
    assert guess_series_roles(make_table(**columns)).state is None


def test_state_can_be_given_or_turned_off():
    table = make_table(mode=repeat_states(1, 2), gear=[1, 2] * 20)
    assert guess_series_roles(table, state="gear").channels == ("load", "mode")
    roles = guess_series_roles(table, state=False)
    assert roles.channels == ("load", "mode", "gear")
    assert extract_series(table, roles)[0].states is None
    assert replace(roles, state="mode").state is None
    with pytest.raises(InputError, match="no column 'shift'"):
        guess_series_roles(table, state="shift")
    with pytest.raises(InputError, match="'mode' cannot be the state"):
        guess_series_roles(table, ignore=["mode"], state="mode")


def test_spellings_are_one_state_and_follow_the_sorted_rows():
    table = make_table(time=TIMES[::-1], mode=["ON", "on ", "On", None, "1.0"] * 8)
    (series,) = extract_series(table, guess_series_roles(table, state="mode"))
    assert series.states.fillna("missing").tolist()[:5] == ["1", "missing", "on", "on", "on"]


def test_long_form_has_names_and_a_state_for_each_series():
    modes = np.c_[["a"] * 10 + ["b"] * 10, ["b"] * 20].ravel()
    table = make_table(time=TIMES[:20].repeat(2), mode=modes, room=["x", "y"] * 20)
    roles = guess_series_roles(table)
    assert (roles.names, roles.state) == (("room",), "mode")
    assert [series.states.iloc[0] for series in extract_series(table, roles)] == ["a", "b"]
    (joined,) = extract_series(table, replace(roles, split=False))
    assert joined.states.tolist() == modes[::2].tolist()
    assert any("differ in their state" in note for note in joined.notes)


def test_column_that_distinguishes_equal_times_is_a_name():
    roles = guess_series_roles(make_table(time=[*TIMES[:20]] * 2, product=["A"] * 20 + ["B"] * 20))
    assert (roles.names, roles.state) == (("product",), None)


def test_model_options_round_trip_through_json():
    roles = SeriesRoles("time", ["load"], state="mode", counters=["load"], sentinels=[-9999.0])
    assert SeriesRoles(**json.loads(json.dumps(asdict(roles)))) == roles
