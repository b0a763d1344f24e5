"""Marks suppress the repeats of an event, and no other event."""

import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

from ldaad_core import UnifiedVAE
from ldaad_core.errors import InputError

FLUSHES = {f"flush {number}" for number in range(1, 6)}
MARKED = ["flush 1", "flush 2", "flush 3"]


def find_suppressed_events(plant, base_scores, model):
    return plant.find_alarming_events(base_scores) - plant.find_alarming_events(
        model.detect(plant.series)
    )


def test_three_marks_suppress_only_the_repeats(plant, base_scores, tuned_model):
    assert find_suppressed_events(plant, base_scores, tuned_model) == FLUSHES


def test_false_alarm_marks_change_only_p(plant, base_model, base_scores, tuned_model):
    result = tuned_model.detect(plant.series)
    assert result.score.equals(base_scores.score)
    assert tuned_model.threshold_ == base_model.threshold_
    assert result.suppressed.equals((1 - result.p_false_alarm) * result.score)
    assert result.p_false_alarm.between(0, 1).all()
    assert_frame_equal(base_model.detect(plant.series), base_scores, check_exact=True)


def test_a_known_score_gives_the_same_result(plant, base_scores, tuned_model):
    series, score = plant.series[::-1], base_scores.score[::-1]
    result = tuned_model.detect(series, known_score=score)
    assert_frame_equal(result, tuned_model.detect(series), check_exact=True)
    with pytest.raises(InputError, match="7000 rows"):
        tuned_model.detect(series, known_score=score[:10])


def test_normal_rows_have_zero_p_with_many_channels():
    series = np.random.default_rng(0).normal(size=(1500, 120))
    series[700:706, 3] += 15
    marks = pd.DataFrame({"start": [695], "end": [710], "kind": ["false_alarm"]})
    result = UnifiedVAE(16, random_state=0).fit(series).fine_tune(series, marks).detect(series)
    assert result.p_false_alarm[702] > 0.5
    assert not result.p_false_alarm.drop(range(680, 725)).any()


@pytest.mark.parametrize("event", ["doubled", "inverted", "other channels", "other shape", "spike"])
def test_event_that_matches_no_mark_has_zero_p(plant, tuned_model, event):
    result = tuned_model.detect(plant.series).iloc[plant.get_event_rows(event)]
    assert result.p_false_alarm[result.score.idxmax()] == 0


@pytest.mark.parametrize(
    "marked_rows", [slice(465, 550), slice(508, 509), slice(500, 501), slice(0, 2400)], ids=str
)
def test_imprecise_mark_boundaries_suppress_the_same_events(
    plant, base_model, base_scores, marked_rows
):
    tuned = base_model.fine_tune(plant.series, plant.build_marks(marked_rows))
    assert find_suppressed_events(plant, base_scores, tuned) == FLUSHES


@pytest.mark.parametrize("targets", [["flush 1", "oscillation 1"], [slice(0, 3500)]], ids=str)
def test_marks_on_several_event_types_suppress_each_type(plant, base_model, base_scores, targets):
    tuned = base_model.fine_tune(plant.series, plant.build_marks(*targets))
    assert find_suppressed_events(plant, base_scores, tuned) == FLUSHES | {
        "oscillation 1",
        "oscillation 2",
    }


def test_marks_without_examples_change_nothing_and_add_notes(plant, base_model, base_scores):
    marks = plant.build_marks(slice(800, 900), "flush 4")
    tuned = base_model.fine_tune(plant.series.iloc[:3000], marks)
    assert_frame_equal(tuned.detect(plant.series), base_scores, check_exact=True)
    assert "outside" in tuned.notes_[0]
    assert "quiet" in tuned.notes_[1]


def test_incident_overrides_an_overlapping_mark(plant, base_model):
    tuned = base_model.fine_tune(plant.series, plant.build_marks(*MARKED, incidents=["flush 2"]))
    assert (
        tuned.detect(plant.series).p_false_alarm.iloc[plant.get_event_rows("flush 2")] == 0
    ).all()
    conflict = ["incident: flush 2", "false_alarm: flush 2", "overlaps"]
    assert conflict in tuned.conflicts_.to_numpy().tolist()


def test_incident_overrides_similar_marks(plant, base_model, base_scores):
    tuned = base_model.fine_tune(plant.series, plant.build_marks(*MARKED, incidents=["flush 4"]))
    suppressed_events = find_suppressed_events(plant, base_scores, tuned)
    assert "flush 4" not in suppressed_events
    assert suppressed_events >= set(MARKED)
    assert tuned.conflicts_[["incident", "reason"]].to_numpy().tolist() == [
        ["incident: flush 4", "resembles"]
    ]
    shifted_series = plant.series.shift(freq="700D")
    assert "flush 4" in plant.find_alarming_events(tuned.detect(shifted_series))


def test_an_incident_under_the_threshold_is_reported_as_missed(plant, base_model):
    marks = plant.build_marks(incidents=[slice(800, 900), "inverted"])
    tuned = base_model.fine_tune(plant.series, marks)
    assert tuned.missed_.incident.tolist() == [marks.index[0]]
    assert tuned.conflicts_.empty


def test_the_result_depends_on_the_set_of_marks_alone(plant, base_model, base_scores, tuned_model):
    marks = plant.build_marks(*reversed(MARKED)).assign(note="ignored")
    earlier = base_model.fine_tune(
        plant.series, plant.build_marks("oscillation 1", incidents=["flush 4"])
    )
    retuned = earlier.fine_tune(plant.series.iloc[:3000], marks)
    assert_frame_equal(retuned.detect(plant.series), tuned_model.detect(plant.series))
    cleared = retuned.fine_tune(plant.series, marks.iloc[:0])
    assert_frame_equal(cleared.detect(plant.series), base_scores, check_exact=True)


def test_marks_accept_strings_and_other_time_zones(plant, base_model, tuned_model):
    marks = plant.build_marks(*MARKED)
    marks["start"] = marks.start.dt.tz_convert("Asia/Tokyo") - pd.Timedelta(1, "ns")
    marks["end"] = marks.end.dt.tz_localize(None).astype(str)
    tuned = base_model.fine_tune(plant.series, marks)
    assert_frame_equal(tuned.detect(plant.series), tuned_model.detect(plant.series))


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda marks: marks.drop(columns="kind"), "columns start, end and kind"),
        (lambda marks: marks.assign(kind="noise"), "false_alarm"),
        (lambda marks: marks.assign(start=marks.end, end=marks.start), "before it starts"),
        (lambda marks: marks.assign(start=5), "give a time"),
        (lambda marks: marks.assign(end=None), "not a time"),
        (lambda marks: marks.assign(end="soon"), "soon"),
    ],
)
def test_invalid_marks_are_rejected(plant, base_model, change, message):
    with pytest.raises(InputError, match=message):
        base_model.fine_tune(plant.series, change(plant.build_marks("flush 1")))


def test_spike_50_percent_higher_than_the_marked_ones_keeps_the_top_score():
    values = np.random.default_rng(1).normal(0, 0.03, 4000)
    daily = np.arange(150, 4000, 288)
    values[daily] = np.random.default_rng(2).uniform(1.4, 1.6, len(daily))
    values[3500] = 2.3
    series = pd.Series(values, pd.date_range("2024-01-01", periods=4000, freq="5min"))
    mark_rows = [
        (series.index[position - 40], series.index[position + 25], "false_alarm")
        for position in daily[1:3]
    ]
    model = UnifiedVAE(random_state=0).fit(series)
    assert model.detect(series).alarm.iloc[daily].all()
    marks = pd.DataFrame(mark_rows, columns=["start", "end", "kind"])
    result = model.fine_tune(series, marks).detect(series)
    assert not result.alarm.iloc[daily].any()
    assert result.suppressed.argmax() == pytest.approx(3500, abs=3)


@pytest.mark.parametrize("channels", [1, 3])
def test_a_much_smaller_spike_is_not_a_repeat(channels):
    series = np.random.default_rng(0).normal(size=(4000, channels))
    series[[500, 3000], 0] += [150, 30]
    model = UnifiedVAE(random_state=0).fit(series[:2000])
    assert model.detect(series).alarm[3000]
    marks = pd.DataFrame({"start": [495], "end": [505], "kind": ["false_alarm"]})
    assert model.fine_tune(series, marks).detect(series).alarm[3000]


def test_with_a_window_of_one_each_marked_row_is_an_example():
    rng = np.random.default_rng(0)
    rows = rng.normal(size=(2000, 3)) @ rng.normal(size=(3, 12)) + rng.normal(0, 0.2, (2000, 12))
    benign, other = 4 * np.eye(12)[[0, 1]].sum(0), 4 * np.eye(12)[[5, 6]].sum(0)
    model = UnifiedVAE(window=1, random_state=0).fit(rows[:1500])
    later = rows[1500:] + np.repeat([benign, benign, 2.5 * benign, -benign, other], 100, axis=0)
    marks = pd.DataFrame({"start": [0], "end": [19], "kind": ["false_alarm"]})
    assert model.detect(later).alarm.mean() > 0.95
    alarms = model.fine_tune(later, marks).detect(later).alarm.to_numpy().reshape(5, 100).mean(1)
    assert alarms[1] < 0.15
    assert alarms[2:].min() > 0.95
    assert (model.lookahead_, model.context_) == (0, 0)


@pytest.mark.parametrize(("rows", "period_rows"), [(10, 500), (40, 1500), (100, 1500), (100, 500)])
def test_marked_plateau_suppresses_neither_its_inverse_nor_a_longer_one(rows, period_rows):
    series = np.random.default_rng(0).normal(size=15_000)
    marked = [slice(first, first + rows) for first in range(400, 6000, period_rows)]
    later = {
        "repeat": slice(7000, 7000 + rows),
        "inverted": slice(8500, 8500 + rows),
        "longer": slice(10_000, 10_000 + rows * 5 // 2),
        "endless": slice(13_000, 15_000),
    }
    for plateau in [*marked, *later.values()]:
        series[plateau] += -20 if plateau == later["inverted"] else 20
    mark_rows = [(plateau.start - 5, plateau.stop + 5, "false_alarm") for plateau in marked[1:4]]
    marks = pd.DataFrame(mark_rows, columns=["start", "end", "kind"])
    model = UnifiedVAE(random_state=0).fit(series[:6000])
    alarm = model.fine_tune(series, marks).detect(series).alarm
    alarm_names = {
        name
        for name, position in later.items()
        if alarm[position.start - 40 : position.stop + 40].any()
    }
    assert alarm_names == {"inverted", "longer", "endless"}


def test_a_mark_on_a_well_reconstructed_independent_row_changes_nothing():
    rows = pd.DataFrame(np.random.default_rng(0).normal(size=(300, 3)))
    model = UnifiedVAE(window=1, random_state=0).fit(rows)
    row = model.detect(rows)["score"].idxmin()
    marks = pd.DataFrame({"start": [row], "end": [row], "kind": ["false_alarm"]})
    tuned = model.fine_tune(rows, marks)
    assert "only quiet data" in tuned.notes_[0]
    assert tuned.detect(rows).equals(model.detect(rows))


def test_a_marked_shutdown_does_not_silence_a_later_outage():
    series = pd.Series(np.random.default_rng(0).normal(100, 1, 4000))
    series[2000:2040] = series[3000:3040] = 0
    marks = pd.DataFrame({"start": [2000], "end": [2039], "kind": ["false_alarm"]})
    model = UnifiedVAE(random_state=0).fit(series[:1500]).fine_tune(series[:2500], marks)
    alarm = model.detect(series).alarm
    assert not alarm[:2900].any()
    assert alarm[3000:3040].all()
