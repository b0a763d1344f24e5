"""Counters, trends, sparse series, sentinel values, range marks, local time and states."""

import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

from ldaad_core import UnifiedVAE
from ldaad_core.errors import InputError
from ldaad_core.readings import RANGE_MARK

ROW_COUNT = 3000


@pytest.fixture
def load():
    rows = np.arange(ROW_COUNT)
    noise = np.random.default_rng(0).normal(size=ROW_COUNT)
    index = pd.date_range("2025-03-24", periods=ROW_COUNT, freq="5min", tz="Europe/Berlin")
    return pd.Series(200 + 30 * np.sin(2 * np.pi * rows / 100) + noise, index, name="load")


def assert_alarms_only_near(result, rows):
    alarm = result.alarm.to_numpy()
    assert alarm[rows].all()
    distances = np.abs(np.subtract.outer(np.flatnonzero(alarm), [*rows, -1000])).min(1)
    assert np.count_nonzero(distances > 32) == 0


def test_a_counter_is_scored_as_its_rate(load):
    load.iloc[2500] *= 3
    total = load.round().groupby(np.arange(ROW_COUNT) // 1100).cumsum().drop(load.index[700:720])
    model = UnifiedVAE(random_state=0).fit(total)
    result = model.detect(total)
    assert model.guesses_ == ["'load' is a counter, and is scored as its rate."]
    assert_alarms_only_near(result, [2480])
    assert np.flatnonzero(result.score.isna()).tolist() == [0, 1080, 2180]
    assert (model.explain(total).expected["load"] - total).abs().median() < 5


def test_the_counter_guess_can_be_overridden(load):
    assert UnifiedVAE(16, counters=[]).fit(load.cumsum()[:300]).guesses_ == []
    with pytest.raises(InputError, match="counters names 'total'"):
        UnifiedVAE(counters=["total"]).fit(load)


def test_a_trend_is_no_alarm_and_hides_no_spike(load):
    load += 0.3 * np.arange(ROW_COUNT)
    load.iloc[2500] += 30
    model = UnifiedVAE(random_state=0).fit(load[:1500])
    assert_alarms_only_near(model.detect(load), [2500])
    assert not model.detect(load[-100:]).alarm.any()


def test_a_sparse_series_alarms_only_on_unusual_sizes():
    rng = np.random.default_rng(0)
    errors = rng.poisson(0.04, ROW_COUNT) * rng.integers(1, 4, ROW_COUNT)
    errors[2500:2504] = 30
    assert_alarms_only_near(UnifiedVAE(random_state=0).fit(errors).detect(errors), [2501])


def test_sentinel_values_are_gaps_unless_overridden(load):
    load.iloc[[300, 301, 900]] = -9999
    model = UnifiedVAE(random_state=0).fit(load)
    assert model.guesses_ == ["In 'load', -9999 is read as a missing value (3 rows)."]
    result = model.detect(load)
    assert np.flatnonzero(result.score.isna()).tolist() == [300, 301, 900]
    assert not result.alarm.any()
    assert UnifiedVAE(random_state=0, sentinels=[]).fit(load).detect(load).alarm.iloc[900]


def test_a_range_mark_alarms_on_its_row_alone(load):
    load.iloc[[300, 2000]] = RANGE_MARK, -RANGE_MARK
    model = UnifiedVAE(random_state=0).fit(load)
    assert np.flatnonzero(model.detect(load).alarm).tolist() == [300, 2000]
    assert model.explain(load).kinds.iloc[300] == "out_of_range"


def test_a_daily_schedule_follows_local_time_across_a_clock_change(load):
    hours = load.index.hour
    shifts = pd.Series(np.where((hours >= 7) & (hours < 18), 90.0, 10.0), load.index)
    shifts += np.random.default_rng(0).normal(size=ROW_COUNT)
    assert not UnifiedVAE(random_state=0).fit(shifts[:1600]).detect(shifts).alarm.any()


@pytest.mark.parametrize("idle_noise", [0.0, 0.1])
def test_a_state_column_is_context(idle_noise, tmp_path):
    rng = np.random.default_rng(0)
    is_on = (np.arange(60) % 2 == 0).repeat(rng.integers(20, 120, 60))[:ROW_COUNT]
    is_on[2400:2700] = True
    speed = np.where(is_on, rng.normal(1500, 5, ROW_COUNT), rng.normal(0, idle_noise, ROW_COUNT))
    machine = pd.DataFrame({"speed": speed, "mode": np.where(is_on, "on", "off")})
    model = UnifiedVAE(random_state=0, state="mode").fit(machine[:2000])
    assert model.channels_ == ["speed"]
    machine.loc[2500:2549, "speed"] = 0
    machine.loc[2900, "mode"] = "cleaning"
    result = model.detect(machine)
    assert_alarms_only_near(result, np.arange(2500, 2550))
    assert np.flatnonzero(result.score.isna()).tolist() == [2900]
    model.save(tmp_path)
    assert_frame_equal(UnifiedVAE.load(tmp_path).detect(machine), result)
    with pytest.raises(InputError, match="no such column"):
        model.detect(machine[["speed"]])
