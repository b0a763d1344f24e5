import numpy as np
import pytest
from pandas.testing import assert_frame_equal

from ldaad_core.errors import InputError


def explain_event(model, plant, event):
    times = plant.series.index[plant.get_event_rows(event)]
    return model.explain(plant.series, times[0], times[-1])


def test_band_contains_normal_values_and_excludes_an_event(plant, base_model):
    explanation = base_model.explain(plant.series)
    inside = (explanation.lower <= plant.series) & (plant.series <= explanation.upper)
    assert inside.iloc[6300:].to_numpy().mean() > 0.98
    assert not inside.flow.iloc[3304:3312].any()
    assert (explanation.upper - explanation.lower).to_numpy().max() < 2


def test_contributions_add_up_to_the_score(plant, base_model, base_scores):
    contributions = base_model.explain(plant.series).contributions
    np.testing.assert_allclose(contributions.sum(axis=1), base_scores.score, rtol=1e-4, atol=1e-6)


def test_shares_identify_the_faulty_channels(plant, base_model):
    shares = explain_event(base_model, plant, "other channels").shares
    assert shares.sum() == pytest.approx(1)
    assert shares[["load", "speed"]].sum() > 0.9


def test_interval_of_shuffled_rows_keeps_their_order(plant, base_model):
    shuffled = plant.series.sample(frac=1, random_state=0)
    start, end = plant.series.index[[9, 99]]
    expected = base_model.explain(shuffled, start, end).expected
    assert expected.index.equals(
        shuffled.index[(shuffled.index >= start) & (shuffled.index <= end)]
    )
    whole = base_model.explain(plant.series).expected
    assert_frame_equal(expected.sort_index(), whole.loc[start:end], check_freq=False, atol=1e-5)


def test_suppressed_alarm_reports_its_matching_mark(plant, base_model):
    tuned = base_model.fine_tune(plant.series, plant.build_marks("flush 1", "oscillation 1"))
    flush, oscillation = "false_alarm: flush 1", "false_alarm: oscillation 1"
    assert explain_event(tuned, plant, "oscillation 2").mark == oscillation
    assert explain_event(tuned, plant, "inverted").mark is None
    positions = np.array([5758, 3308, 4358, 0, 3308])
    labels = [oscillation, flush, None, None, flush]
    assert tuned.resembles(plant.series, positions) == labels
    assert tuned.resembles(plant.series.iloc[::-1], len(plant.series) - 1 - positions) == labels
    assert tuned.resembles(plant.series, []) == []


def test_intervals_and_positions_outside_the_series_are_rejected(plant, base_model):
    with pytest.raises(InputError, match="no rows"):
        base_model.explain(plant.series, "2030-01-01", "2030-01-02")
    with pytest.raises(InputError, match="positions"):
        base_model.resembles(plant.series, [len(plant.series)])
