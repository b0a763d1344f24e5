"""The score x: detection on regular, irregular and invalid input."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from pandas.testing import assert_frame_equal

from ldaad_core import UnifiedVAE
from ldaad_core.errors import Cancelled, InputError

HYPOTHESIS_SETTINGS = settings(derandomize=True, deadline=None, max_examples=20)


def make_sine_series(rows=1500, period=50, noise=0.05):
    rng = np.random.default_rng(0)
    return pd.Series(np.sin(2 * np.pi * np.arange(rows) / period) + rng.normal(0, noise, rows))


def test_every_event_alarms_and_normal_rows_rarely_do(plant, base_scores):
    assert list(base_scores) == ["score", "p_false_alarm", "suppressed", "alarm"]
    assert len(plant.find_alarming_events(base_scores)) == 13
    is_normal = np.ones(len(base_scores), bool)
    for event in plant.find_alarming_events(base_scores):
        is_normal[plant.get_event_rows(event, margin=10)] = False
    assert base_scores.alarm[is_normal].mean() < 0.002
    assert (base_scores.p_false_alarm == 0).all()
    assert (base_scores.score >= 0).all()


def test_concurrent_fits_are_deterministic_and_seeds_agree_on_events(plant, base_scores):
    def fit_and_detect(seed):
        return UnifiedVAE(random_state=seed).fit(plant.series.iloc[:3000]).detect(plant.series)

    state = torch.get_rng_state()
    with ThreadPoolExecutor(2) as pool:
        same, other = pool.map(fit_and_detect, [0, 1])
    assert_frame_equal(same, base_scores, check_exact=True)
    assert plant.find_alarming_events(other) == plant.find_alarming_events(base_scores)
    assert torch.get_rng_state().equal(state)


@HYPOTHESIS_SETTINGS
@given(st.integers(0, 6900), st.integers(1, 800))
def test_chunk_with_context_scores_like_the_full_series(plant, tuned_model, first, rows):
    series = plant.series.drop(plant.series.index[4100:4180])
    series.iloc[3305:3308, 0] = np.nan
    start, stop = max(0, first - tuned_model.context_), first + rows
    chunk = tuned_model.detect(series.iloc[start : stop + tuned_model.lookahead_])
    whole = tuned_model.detect(series.iloc[: stop + 1000])
    assert_frame_equal(chunk.iloc[first - start : stop - start], whole.iloc[first:stop], atol=1e-3)


def test_scores_are_continuous_across_segment_boundaries(plant, base_model):
    week = plant.series.iloc[: 7 * 288].to_numpy()
    index = pd.date_range("2024-01-01", periods=125 * len(week), freq="5min")
    series = pd.DataFrame(np.tile(week, (125, 1)), index, plant.series.columns)
    weeks = base_model.detect(series).score.to_numpy().reshape(125, -1)
    final_count = 2 * len(week) - base_model.lookahead_
    np.testing.assert_allclose(
        weeks[-2:].ravel()[:final_count], weeks[3:5].ravel()[:final_count], atol=1e-3
    )
    np.testing.assert_allclose(weeks[5:-2], weeks[3:-4], atol=1e-3)


@pytest.mark.parametrize(
    "transform",
    [
        lambda series: series.sample(frac=1, random_state=0),
        lambda series: series.iloc[::-1, ::-1],
        lambda series: series.tz_convert("America/Lima"),
        lambda series: series.set_axis(series.index.as_unit("s")),
        lambda series: series.astype("Float64"),
    ],
)
def test_scores_are_invariant_to_order_time_zone_and_dtype(plant, tuned_model, transform):
    series = transform(plant.series)
    result = tuned_model.detect(series)
    assert result.index.equals(series.index)
    np.testing.assert_allclose(
        result.sort_index().suppressed, tuned_model.detect(plant.series).suppressed
    )


def test_duplicate_timestamps_keep_their_rows(plant, base_model):
    series = pd.concat([plant.series.iloc[:400], plant.series.iloc[388:400]])
    result = base_model.detect(series)
    assert result.index.equals(series.index)
    assert not result.alarm.any()


@pytest.fixture(scope="module")
def sine_model():
    return UnifiedVAE(random_state=0).fit(make_sine_series())


@settings(HYPOTHESIS_SETTINGS, max_examples=100)
@given(st.integers(0, 1400), st.sampled_from([1, 3, 10, 25, 60, 200, 600]), st.booleans())
def test_a_gap_alone_never_alarms(sine_model, first, rows, drop):
    series, gap = make_sine_series(), slice(first, first + rows)
    series.iloc[gap] = np.inf if rows == 3 else np.nan
    result = sine_model.detect(series.dropna() if drop else series)
    assert not result.alarm.any()
    assert result.suppressed.isna().equals(~np.isfinite(series[result.index]))


def test_a_gap_in_one_channel_neither_alarms_nor_hides_a_fault(plant, base_model):
    series = plant.series.copy()
    series.iloc[3000:6500, 3] = np.nan
    result = base_model.detect(series)
    assert plant.find_alarming_events(result) >= {"flush 4", "inverted", "other channels", "spike"}
    assert not result.alarm.iloc[2900:3250].any()


def test_a_level_shift_alarms_for_as_long_as_it_lasts(sine_model):
    series = make_sine_series(8000)
    series.iloc[1000:6000] += 8
    alarm = sine_model.detect(series).alarm
    assert alarm.iloc[1000:6000].all()
    assert not alarm.iloc[6050:].any()


def test_extreme_channel_scales_and_irregular_steps():
    rng, values = np.random.default_rng(0), make_sine_series(1000).to_numpy()
    index = pd.Timestamp("2024-01-01") + pd.to_timedelta(rng.exponential(60, 1000).cumsum(), "s")
    channels = {"huge": 1e12 + values, "tiny": 1e-9 * values, "flat": 7, "empty": np.nan}
    series = pd.DataFrame({**channels, "drifting": np.arange(1000) + values}, index)
    model = UnifiedVAE(random_state=0).fit(series)
    for row, channel, change in ((200, 0, 9), (500, 1, 9e-9), (800, 2, 1), (900, 1, 1e300)):
        series.iloc[row : row + 5, channel] += change
    result = model.detect(series)
    assert np.isfinite(result.to_numpy(float)).all()
    assert result.alarm.iloc[[202, 502, 802, 902]].all()
    assert result.alarm.mean() < 0.1
    expected = model.explain(series).expected.huge
    assert (expected - series.huge).abs().median() < 0.5


def test_lstm_with_explicit_parameters():
    series = make_sine_series(400, period=8)
    series.iloc[200:202] += 5
    options = {"window": 8, "threshold": 2.0, "scaling": 1.0, "seasons": [8], "device": "cpu"}
    model = UnifiedVAE(network="lstm", random_state=0, **options).fit(series)
    assert (model.window_, model.threshold_) == (8, 2.0)
    assert np.flatnonzero(model.detect(series).alarm).mean() == pytest.approx(200.5, abs=1)
    marks = pd.DataFrame({"start": [200], "end": [201], "kind": ["false_alarm"]})
    assert not model.fine_tune(series, marks).detect(series).alarm.any()


@pytest.mark.parametrize("rows", [0, 1, 5])
def test_a_short_series_can_be_scored(plant, tuned_model, rows):
    result = tuned_model.detect(plant.series.iloc[:rows])
    assert len(result) == rows
    assert not result.alarm.any()


@pytest.mark.parametrize(
    ("corrupt", "message"),
    [
        (lambda series: series.drop(columns="heat"), "lacks 'heat'"),
        (lambda series: series.assign(extra=1), "also has 'extra'"),
        (lambda series: series.assign(heat="hot"), "do not hold numbers: 'heat'"),
        (lambda series: series.iloc[:, [0, 0, 1, 2, 3]], "repeat: 'flow'"),
        (lambda series: series.reset_index(drop=True), "indexed by times"),
        (lambda series: series.set_axis(series.index.astype(str)), "neither times nor"),
        (lambda series: series.set_axis(series.index.where(series.flow > 0)), "have no time"),
        (lambda series: series.iloc[::12], "a row every"),
    ],
)
def test_incompatible_series_is_rejected(plant, base_model, corrupt, message):
    with pytest.raises(InputError, match=message):
        base_model.detect(corrupt(plant.series))


@pytest.mark.parametrize(
    ("options", "rows", "message"),
    [
        ({}, 20, "20 rows with values; window=.* requires at least 64"),
        ({}, 0, "at least 64"),
        ({"window": 500}, 900, "at least 1000"),
        ({"window": 0}, 900, "window"),
        ({"network": "gru"}, 900, "dense"),
        ({"threshold": -1}, 900, "threshold"),
        ({"scaling": {"other": 1}}, 900, "scaling"),
        ({"seasons": ["1D"]}, 900, "row counts"),
        ({"device": "abacus"}, 900, "abacus"),
        ({"random_state": "one"}, 900, "random_state"),
    ],
)
def test_invalid_parameters_and_short_histories_are_rejected(options, rows, message):
    with pytest.raises(InputError, match=message):
        UnifiedVAE(**options).fit(make_sine_series(rows))


def test_a_cancelled_fit_leaves_the_model_untrained():
    def cancel_training(done, step):
        if done > 0.1:
            raise Cancelled

    model = UnifiedVAE()
    with pytest.raises(Cancelled):
        model.fit(make_sine_series(), progress=cancel_training)
    with pytest.raises(InputError, match="fit first"):
        model.detect(make_sine_series())
