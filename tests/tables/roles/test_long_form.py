"""Series that report at different instants, and columns that are not channels."""

import numpy as np
import pandas as pd
import pytest

from ldaad_core.tables.reader import read_table
from ldaad_core.tables.roles.series import guess_series_roles, is_series_table
from ldaad_core.tables.roles.series_data import extract_series

ROW_COUNT = 120
TIMES = pd.date_range("2024-01-31", periods=ROW_COUNT, freq="7s")


def read_frame(**columns):
    return read_table(pd.DataFrame(columns).to_csv(index=False).encode())


@pytest.mark.parametrize("word_share", [0.05, 0.4])
@pytest.mark.parametrize(
    ("key", "names", "value"),
    [
        ("entity_id", ["sensor.hall", "sensor.attic"], "state"),
        ("sensor_id", [11, 12], "value"),
        ("room", ["hall", "attic"], "value"),
    ],
)
def test_sensors_at_different_instants_are_separate_series(key, names, value, word_share):
    rng = np.random.default_rng(0)
    codes = rng.integers(0, 2, ROW_COUNT)
    readings = (20 + 30 * codes + rng.normal(size=ROW_COUNT)).round(2)
    is_word = rng.random(ROW_COUNT) < word_share
    words = rng.choice(["unavailable", "unknown", "timeout"], ROW_COUNT)
    cells = np.where(is_word, words, readings.astype(str))
    table = read_frame(**{key: np.array(names)[codes], value: cells}, last_changed=TIMES)
    assert is_series_table(table)
    series = {data.name: data.frame for data in extract_series(table, guess_series_roles(table))}
    assert set(series) == set(map(str, names))
    for code, name in enumerate(names):
        expected = np.where(is_word, np.nan, readings)[codes == code]
        np.testing.assert_equal(series[str(name)][value].to_numpy(), expected)


def test_a_switch_among_sensors_is_zero_or_one():
    cells = [[f"{index}.5", "on", "off"][index % 3] for index in range(ROW_COUNT)]
    table = read_frame(entity_id=["heat", "door", "door"] * 40, state=cells, time=TIMES)
    heat, door = extract_series(table, guess_series_roles(table))
    assert (heat.frame["state"].iloc[1], door.frame["state"].tolist()) == (3.5, [1, 0] * 40)


def test_two_name_columns_at_different_instants():
    hosts, metrics = ["a", "a", "b", "b"] * 30, ["cpu", "disk"] * 60
    table = read_frame(time=TIMES, host=hosts, metric=metrics, value=np.arange(ROW_COUNT) / 2)
    assert guess_series_roles(table).names == ("host", "metric")


@pytest.mark.parametrize("words", [["north", "south"], ["ok", "fault"]])
def test_a_category_does_not_split_one_series(words):
    rng = np.random.default_rng(0)
    codes = rng.integers(0, 2, ROW_COUNT)
    load = rng.normal(size=ROW_COUNT) + 9 * codes * ("fault" in words)
    table = read_frame(time=TIMES, load=load, wind=np.array(words)[codes])
    assert guess_series_roles(table).names == ()


@pytest.mark.parametrize("second_label", ["changepoint", "change_point", "is_outlier", "label_2"])
def test_a_second_label_is_no_channel(second_label):
    flags = (np.arange(ROW_COUNT) % 50 > 40).astype(float)
    table = read_frame(
        datetime=TIMES,
        load=np.sin(np.arange(ROW_COUNT)),
        valve=np.arange(ROW_COUNT) % 2,
        anomaly=flags,
        **{second_label: np.roll(flags, 3)},
    )
    roles = guess_series_roles(table)
    assert roles.channels == ("load", "valve") and is_series_table(table)
    assert "it holds labels" in roles.reasons.values()


def test_a_record_counter_is_no_channel_but_a_metric_that_counts_is():
    records = np.r_[500:560, 0:60]
    table = read_frame(
        time=TIMES, RECORD=records, tick=np.arange(ROW_COUNT) + 9, jobs_total=records, load=1.5
    )
    assert guess_series_roles(table).channels == ("jobs_total", "load")
