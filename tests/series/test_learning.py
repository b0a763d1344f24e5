"""What a fine-tune trains, and what incidents teach."""

import numpy as np
import pandas as pd
import pytest
import torch
from pandas.testing import assert_frame_equal
from safetensors.torch import load_file

from ldaad_core import UnifiedVAE
from ldaad_core.series.feedback.head import PiHead

REPEATS = {"flush 4", "flush 5"}
FAINT_ROWS, FAINT_STARTS = 30, range(500, 9000, 700)


def test_fine_tune_trains_the_encoder_the_decoder_and_the_head(tuned_model, tmp_path):
    tuned_model.save(tmp_path)
    tensors = load_file(tmp_path / "weights.safetensors")
    for name in ("coder.input.weight", "to_latent.weight", "coder.output.weight"):
        assert not torch.equal(tensors[f"tuned_network.{name}"], tensors[f"network.{name}"])
    assert tensors["pi.projection"].any()


@pytest.mark.parametrize("logit", [-100.0, 100.0])
def test_the_head_decides_which_alarms_are_silenced(plant, tuned_model, monkeypatch, logit):
    expected_events = plant.find_alarming_events(tuned_model.detect(plant.series))
    forward = PiHead.forward
    monkeypatch.setattr(PiHead, "forward", lambda *args: forward(*args) + logit)
    events = plant.find_alarming_events(tuned_model.detect(plant.series))
    assert not REPEATS & expected_events
    if logit < 0:
        assert events == expected_events | REPEATS
    else:
        # What is far from every mark keeps its score, whatever the head says.
        assert events < expected_events
        assert events >= {"doubled", "inverted", "other channels"}


def test_an_alarm_that_an_incident_keeps_names_it(plant, base_model):
    marks = plant.build_marks("flush 1", "flush 2", incidents=["flush 3"])
    result = base_model.fine_tune(plant.series, marks).detect(plant.series, include_marks=True)
    marks_by_event = {
        event: set(
            result[result.score > 1]
            .loc[plant.series.index[plant.get_event_rows(event)][0] :]
            .mark[:8]
        )
        for event in ("flush 1", "flush 5")
    }
    assert marks_by_event == {"flush 1": {"false_alarm: flush 1"}, "flush 5": {"incident: flush 3"}}
    assert result.mark.iloc[plant.get_event_rows("inverted")].isna().all()


@pytest.fixture(scope="module")
def faint():
    """A series with faint oscillations, its model, and the marks on the first three."""
    series = pd.DataFrame(np.random.default_rng(0).normal(size=(9000, 2)))
    for start in FAINT_STARTS:
        series.iloc[start : start + FAINT_ROWS, 1] += 2 * np.sin(np.arange(FAINT_ROWS) * 0.9)
    bounds = [(start - 8, start + FAINT_ROWS + 8) for start in FAINT_STARTS[:3]]
    marks = pd.DataFrame(bounds, columns=["start", "end"]).assign(kind="incident")
    return series, UnifiedVAE(random_state=0).fit(series[:4500]), marks


def list_faint_alarms(result):
    return [bool(result.alarm[start : start + FAINT_ROWS].any()) for start in FAINT_STARTS]


def test_a_missed_incident_and_its_repeats_alarm_once_it_is_marked(faint):
    series, model, marks = faint
    before, tuned = model.detect(series), model.fine_tune(series[:2400], marks)
    after = tuned.detect(series, include_marks=True)
    assert sum(list_faint_alarms(before)) <= 2
    assert all(list_faint_alarms(after))
    raised = after[after.score != before.score]
    assert ((raised.index - FAINT_STARTS[0] + 12) % FAINT_STARTS.step < FAINT_ROWS + 24).all()
    assert raised.alarm.all() and raised.mark.notna().all()
    assert_frame_equal(tuned.detect(series, known_score=before.score, include_marks=True), after)
    contributions = tuned.explain(series, 5000, 6000).contributions
    np.testing.assert_allclose(contributions.sum(axis=1), after.score[5000:6001], rtol=1e-4)
    piece = tuned.detect(series[7000 - tuned.context_ : 7800 + tuned.lookahead_])
    assert_frame_equal(piece.loc[7000:7799], after.loc[7000:7799].drop(columns="mark"))


def test_a_raised_alarm_that_is_marked_false_stops(faint):
    series, model, marks = faint
    start = FAINT_STARTS[5]
    rejected = pd.DataFrame({"start": [start], "end": [start + FAINT_ROWS], "kind": "false_alarm"})
    tuned = model.fine_tune(series, pd.concat([marks, rejected], ignore_index=True))
    alarms = list_faint_alarms(tuned.detect(series))
    assert alarms[:3] == [True] * 3
    assert not alarms[5]


def test_a_repeat_is_recognised_between_other_repeats():
    rng = np.random.default_rng(0)
    series = pd.Series(rng.normal(size=3000))
    starts = np.arange(2100, 2900, 50) + rng.integers(20, size=16)
    for start in starts:
        series[start : start + 4] += [15, 22, 16, 8]
    marks = pd.DataFrame({"start": [starts[0]], "end": [starts[0] + 4], "kind": "false_alarm"})
    model = UnifiedVAE(random_state=0).fit(series[:2000])
    assert model.detect(series).alarm[starts + 1].all()
    assert model.fine_tune(series, marks).detect(series).alarm[starts + 1].sum() <= 1
