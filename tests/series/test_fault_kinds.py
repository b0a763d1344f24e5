"""Each kind of fault alarms while it lasts, in one channel of several, and is named."""

import numpy as np
import pandas as pd
import pytest

from ldaad_core import UnifiedVAE

ROWS_PER_DAY, ROW_COUNT, HISTORY_ROW_COUNT = 288, 5000, 3000
FAULT = slice(3800, 4200)
FAULT_ROWS = np.arange(FAULT.start, FAULT.stop)
NOISE = np.random.default_rng(1).normal(size=len(FAULT_ROWS))


def compute_cycle(rows):
    return 50 + 10 * np.sin(2 * np.pi * rows / ROWS_PER_DAY)


@pytest.fixture(scope="module")
def series():
    """Simulated: one channel with a daily cycle, two that follow one load, and five of noise."""
    rng = np.random.default_rng(0)
    index = pd.date_range("2025-01-06", periods=ROW_COUNT, freq="5min")
    frame = pd.DataFrame(rng.normal(size=(ROW_COUNT, 5)), index).add_prefix("noise ")
    load = 20 * pd.Series(rng.normal(size=ROW_COUNT)).ewm(span=150).mean().to_numpy()
    return frame.assign(
        flow=compute_cycle(np.arange(ROW_COUNT)) + rng.normal(size=ROW_COUNT),
        current=load + rng.normal(0, 0.3, ROW_COUNT),
        power=2 * load + rng.normal(0, 0.6, ROW_COUNT),
    )


@pytest.fixture(scope="module")
def model(series):
    return UnifiedVAE(random_state=0).fit(series[:HISTORY_ROW_COUNT])


def inject_fault(series, values, channel="flow", rows=FAULT):
    faulty = series.copy()
    faulty.loc[faulty.index[rows], channel] = values
    return faulty


@pytest.mark.parametrize(
    ("values", "kinds", "min_coverage"),
    [
        pytest.param(compute_cycle(FAULT_ROWS) + NOISE + 12, {"level"}, 0.98, id="level shift"),
        pytest.param(
            compute_cycle(FAULT_ROWS) + NOISE + np.linspace(0, 25, 400), {"level"}, 0.7, id="drift"
        ),
        pytest.param(0.0, {"stuck"}, 1.0, id="outage"),
        pytest.param(52.5, {"stuck"}, 1.0, id="stuck"),
        pytest.param(compute_cycle(FAULT_ROWS) + 6 * NOISE, {"more_noise"}, 0.8, id="more noise"),
        pytest.param(compute_cycle(FAULT_ROWS) + NOISE / 20, {"less_noise"}, 0.8, id="less noise"),
        pytest.param(compute_cycle(FAULT_ROWS + 144) + NOISE, {"level"}, 0.7, id="out of phase"),
    ],
)
def test_a_fault_alarms_while_it_lasts_and_is_named(series, model, values, kinds, min_coverage):
    faulty = inject_fault(series, values)
    alarm = model.detect(faulty).alarm
    assert alarm.iloc[FAULT].mean() >= min_coverage
    assert not alarm.iloc[HISTORY_ROW_COUNT : FAULT.start - 32].any()
    assert not alarm.iloc[FAULT.stop + 32 :].any()
    explanation = model.explain(faulty, *faulty.index[[FAULT.start, FAULT.stop - 1]])
    assert explanation.shares.idxmax() == "flow"
    assert explanation.kinds[alarm].mode()[0] in kinds


def test_a_quantised_channel_that_sticks_at_an_ordinary_value_alarms_throughout():
    values = np.random.default_rng(0).normal(size=5000).cumsum().round() % 7
    values[4000:4400] = values[3999]
    model = UnifiedVAE(random_state=0).fit(values[:3000])
    assert model.detect(values).alarm[4000:4400].all()
    assert set(model.explain(values).kinds[4000:4400]) == {"stuck"}


def test_a_spike_is_named(series, model):
    faulty = inject_fault(series, 120.0, rows=slice(4000, 4003))
    assert set(model.explain(faulty).kinds.iloc[4000:4003]) == {"spike"}


def test_a_broken_relation_alarms_although_each_channel_is_ordinary(series, model):
    ramp = np.minimum(1, np.minimum(np.arange(400), np.arange(400)[::-1]) / 60)
    faulty = inject_fault(series, series["power"].iloc[FAULT] + 4 * ramp, "power")
    assert model.detect(faulty).alarm.iloc[FAULT].mean() > 0.6
    assert model.explain(faulty).kinds.iloc[FAULT].mode()[0] == "relation"


@pytest.mark.parametrize("row_count", [1, 3])
def test_an_abrupt_fault_alarms_at_the_end_of_the_data(series, model, row_count):
    faulty = series[:4000].copy()
    faulty.loc[faulty.index[-row_count:], "flow"] += 15
    assert model.detect(faulty).alarm.iloc[-row_count:].all()
    assert not model.detect(series[:4000]).alarm.iloc[-64:].any()


@pytest.mark.parametrize("row_count", [1, 12])
def test_a_saved_model_judges_a_short_file(series, model, tmp_path, row_count):
    model.save(tmp_path)
    loaded, rows = UnifiedVAE.load(tmp_path), series[-row_count:]
    assert loaded.detect(rows).score.lt(loaded.threshold_).all()
    assert loaded.detect(rows.assign(flow=0.0)).alarm.all()


@pytest.mark.parametrize("fault", ["shift", "noise"])
def test_a_history_that_is_one_third_fault_is_learned_without_it(fault):
    rng = np.random.default_rng(0)
    values = rng.normal(size=1200)
    values[500:900] += 12 if fault == "shift" else rng.normal(0, 8, 400)
    alarm = UnifiedVAE(random_state=0).fit(values).detect(values).alarm
    assert alarm[500:900].mean() > 0.8
    assert not alarm.drop(range(470, 930)).any()
