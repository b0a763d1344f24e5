"""Guessing the device and time columns of a labelled table."""

import numpy as np
import pytest

from harness.tickets import simulate_recordings
from ldaad_core import read_table
from ldaad_core.tables.roles.labelled import extract_labelled_data, guess_roles

TABLE = simulate_recordings(device_count=3, row_count=400, event_rows=30, channel_count=2)
STEPS = np.tile(np.arange(400), 3)


def guess_columns(frame, **options):
    roles = guess_roles(read_table(frame.to_csv(index=False).encode()), "label", **options)
    assert not {roles.group, roles.time} & {*roles.features, *roles.reasons}
    return roles.group, roles.time


@pytest.mark.parametrize("name", ["device", "Standort"])
@pytest.mark.parametrize("layout", ["simultaneous", "consecutive", "jittered", "shuffled"])
def test_the_device_is_found_by_its_structure_in_any_row_order(layout, name):
    frame, indices = TABLE.copy(), np.repeat([0, 1, 2], 400)
    frame["time"] += indices * np.timedelta64(
        {"consecutive": 86400, "jittered": 7}.get(layout, 0), "s"
    )
    frame = (
        frame.sample(frac=1, random_state=0) if layout == "shuffled" else frame.sort_values("time")
    )
    assert guess_columns(frame.rename(columns={"device": name})) == (name, "time")


def test_other_categories_and_coarser_times_are_not_chosen():
    frame = TABLE.assign(
        protocol=np.random.default_rng(0).choice(["tcp", "udp"], len(TABLE)),
        mode=np.where(STEPS // 50 % 2, "loaded", "idle"),
        site=np.where(TABLE.device == "pump-1", "north", "south"),
        ticket_id=(TABLE.label != TABLE.label.shift()).cumsum(),
        installed=np.repeat(["2020-01-01", "2021-01-01", "2022-01-01"], 400),
    )
    assert guess_columns(frame.iloc[:, ::-1]) == ("device", "time")
    assert guess_columns(frame[frame.device == "pump-1"]) == (None, "time")


def test_numbered_units_and_cycles_are_a_device_and_a_time():
    frame = TABLE.drop(columns=["device", "time"]).assign(
        unit=np.repeat([7, 8, 9], 400), cycle=STEPS
    )
    assert guess_columns(frame) == ("unit", "cycle")


def test_independent_rows_keep_their_categories_as_features():
    frame = TABLE.assign(label=np.random.default_rng(0).permutation(TABLE.label))
    assert guess_columns(frame) == (None, "time")
    assert guess_columns(frame.assign(time=STEPS)) == (None, None)
    sorted_by_label = frame.assign(
        time=np.datetime64("2026-01-01") + STEPS // 10 * np.timedelta64(1, "D")
    ).sort_values("label")
    assert guess_columns(sorted_by_label) == (None, "time")
    assert guess_columns(TABLE.drop(columns="time")) == (None, None)


def test_the_guess_can_be_switched_off():
    assert guess_columns(TABLE, group=False) == (None, "time")
    roles = guess_roles(read_table(TABLE.to_csv(index=False).encode()), "label", time=False)
    assert (roles.group, roles.time, roles.features) == (None, None, ("device", "x0", "x1"))
    assert guess_columns(TABLE, ignore=["device"]) == (None, "time")


def test_a_time_column_of_text_groups_the_rows_without_ordering_them():
    table = read_table(TABLE.drop(columns="time").to_csv(index=False).encode())
    data = extract_labelled_data(table, guess_roles(table, "label", time="device"))
    assert data.times is None and data.groups.nunique() == 3
