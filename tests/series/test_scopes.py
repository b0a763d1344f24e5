"""A mark's scope: once, on a schedule, always, or inferred; and the new normal."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pandas.testing import assert_frame_equal

from ldaad_core import UnifiedVAE
from ldaad_core.errors import InputError
from ldaad_core.series.feedback.marks import MAX_MARK_COUNT

DAY_ROWS, DAY_COUNT, JOB_ROW, LATE_ROW = 288, 22, 36, 204  # 03:00 and 17:00
JOB = 30 * np.sin(np.linspace(0, np.pi, 12))


@pytest.fixture(scope="module")
def ordinary():
    """Starts on a Monday; the clocks change on day 13."""
    index = pd.date_range(
        "2024-03-18", periods=DAY_ROWS * DAY_COUNT, freq="5min", tz="Europe/Berlin"
    )
    cycle = 10 * np.sin(2 * np.pi * (index.hour + index.minute / 60).to_numpy() / 24)
    return pd.Series(100 + cycle + np.random.default_rng(0).normal(size=len(index)), index)


@pytest.fixture(scope="module")
def model(ordinary):
    return UnifiedVAE(random_state=0).fit(ordinary[: 6 * DAY_ROWS])


def find_rows(series, day, row=JOB_ROW, row_count=JOB.size):
    """The rows from a wall-clock time on `day`."""
    start = series.index[0].tz_localize(None) + pd.Timedelta(days=day, minutes=5 * row)
    first = series.index.get_loc(start.tz_localize(series.index.tz))
    return slice(first, first + row_count)


def add_jobs(series, spans):
    series = series.copy()
    for span in spans:
        series.iloc[span] += JOB
    return series


def build_marks(series, spans, kind="false_alarm", **columns):
    bounds = [(series.index[span.start], series.index[span.stop - 1]) for span in spans]
    return pd.DataFrame(bounds, columns=["start", "end"]).assign(kind=kind, **columns)


def list_alarms(model, series, spans):
    alarm = model.detect(series).alarm
    return [bool(alarm.iloc[span].any()) for span in spans]


@pytest.mark.parametrize(
    ("days", "description"),
    [
        (range(DAY_COUNT), "Every day near 03:0"),
        ([day for day in range(DAY_COUNT) if day % 7 < 5], "Every weekday near 03:0"),
        (range(1, DAY_COUNT, 7), "Every Tuesday near 03:0"),
    ],
)
def test_auto_finds_the_schedule_that_look_alikes_keep(ordinary, model, days, description):
    jobs = [find_rows(ordinary, day) for day in days]
    others = [find_rows(ordinary, 15, LATE_ROW), find_rows(ordinary, 19)]
    series = add_jobs(ordinary, jobs + [span for span in others if span not in jobs])
    tuned = model.fine_tune(series[: 15 * DAY_ROWS + 100], build_marks(series, jobs[:1]))
    assert tuned.interpretations_.scope[0] == "schedule"
    assert tuned.interpretations_.description[0].startswith(description)
    assert not any(list_alarms(tuned, series, jobs))
    assert list_alarms(tuned, series, others) == [span not in jobs for span in others]


def test_a_schedule_widens_for_a_job_that_starts_early_or_late(ordinary, model):
    rows = [36, 38, 34, 60, 37, 12, 55, 35, 20]
    jobs = [find_rows(ordinary, day, row) for day, row in enumerate(rows, 3)]
    late = find_rows(ordinary, 15, LATE_ROW)
    series = add_jobs(ordinary, [*jobs, late])
    tuned = model.fine_tune(series, build_marks(series, jobs[:2]))
    assert list_alarms(tuned, series, [*jobs, late]) == [False] * len(jobs) + [True]
    assert tuned.interpretations_.description[0].startswith("Every day within 2 hours of 03:0")


@pytest.mark.parametrize(
    ("scope", "resolved", "expected_alarms"),
    [
        ("once", "once", [False, True, True]),
        ("schedule", "schedule", [False, False, True]),
        ("always", "always", [False, False, False]),
        (None, "always", [False, False, False]),
    ],
)
def test_each_scope_silences_what_it_names(ordinary, model, scope, resolved, expected_alarms):
    jobs = [find_rows(ordinary, 7), find_rows(ordinary, 16), find_rows(ordinary, 17, LATE_ROW)]
    series = add_jobs(ordinary, jobs)
    tuned = model.fine_tune(series[: 8 * DAY_ROWS], build_marks(series, jobs[:1], scope=scope))
    assert tuned.interpretations_.scope.tolist() == [resolved]
    assert list_alarms(tuned, series, jobs) == expected_alarms


@pytest.mark.parametrize("scope", ["auto", "always"])
@pytest.mark.parametrize("loss", ["zero", "near zero", "stuck", "one zero"])
def test_mondays_maintenance_does_not_hide_tuesdays_outage(ordinary, model, scope, loss):
    spans = [find_rows(ordinary, day, row_count=1 if loss == "one zero" else 30) for day in (7, 8)]
    series = ordinary.copy()
    for span in spans:
        values = {"stuck": series.iloc[span.start], "near zero": series.iloc[span] / 100}
        series.iloc[span] = values.get(loss, 0)
    tuned = model.fine_tune(series, build_marks(series, spans[:1], scope=scope))
    assert list_alarms(tuned, series, spans) == [False, True]
    assert "loss of signal" in tuned.interpretations_.description[0]


def test_a_nightly_shutdown_is_silenced_only_on_schedule(ordinary, model):
    spans = [find_rows(ordinary, day, row_count=12) for day in range(6, 12)]
    spans += [find_rows(ordinary, 14, LATE_ROW, 12), find_rows(ordinary, 15, row_count=100)]
    series = ordinary.copy()
    series.iloc[np.r_[*spans]] = 0
    tuned = model.fine_tune(series[: 10 * DAY_ROWS], build_marks(series, spans[:1]))
    assert list_alarms(tuned, series, spans) == [False] * 6 + [True, True]


def test_a_mark_does_not_silence_another_series_at_the_same_time(ordinary, model):
    span = find_rows(ordinary, 7)
    marked, other = add_jobs(ordinary, [span]), ordinary.copy()
    other.iloc[span] -= 2 * JOB
    assert list_alarms(model.fine_tune(marked, build_marks(marked, [span])), other, [span]) == [
        True
    ]


def test_a_planned_window_silences_its_rows_except_an_incident(ordinary, model):
    inside, incident, after = (find_rows(ordinary, 10, row) for row in (20, 100, 220))
    series = add_jobs(ordinary, [inside, incident, after])
    window = build_marks(series, [find_rows(series, 10, 0, 200)], scope="once")
    marks = pd.concat([window, build_marks(series, [incident], "incident")], ignore_index=True)
    tuned = model.fine_tune(series[: 8 * DAY_ROWS], marks)
    assert list_alarms(tuned, series, [inside, incident, after]) == [False, True, True]


@pytest.mark.parametrize(
    ("factor", "offset", "row_count"), [(1, 40, 60), (2, 0, 2 * DAY_ROWS), (0, 0, 100)]
)
def test_a_new_normal_silences_the_shift_but_no_later_fault(
    ordinary, model, factor, offset, row_count, tmp_path
):
    shift, fault, back = 8 * DAY_ROWS, find_rows(ordinary, 15), 20 * DAY_ROWS
    series = ordinary.copy()
    series.iloc[shift:back] = factor * series.iloc[shift:back] + offset
    series = add_jobs(series, [fault])
    marks = build_marks(series, [slice(shift - 10, shift + row_count)], "new_normal")
    before, tuned = model.detect(series), model.fine_tune(series[: 12 * DAY_ROWS], marks)
    after = tuned.detect(series)
    assert before.alarm.iloc[shift:back].mean() > 0.9
    assert not after.alarm.iloc[shift - 100 : fault.start - 50].any()
    assert after.alarm.iloc[fault].any() and after.alarm.iloc[back : back + 50].all()
    assert_frame_equal(tuned.detect(series, known_score=before.score), after)
    tuned.save(tmp_path)
    assert_frame_equal(UnifiedVAE.load(tmp_path).detect(series), after, check_exact=True)


def test_an_onset_matches_only_a_mark_that_it_starts_like(ordinary, model):
    marked, repeat = find_rows(ordinary, 7), find_rows(ordinary, 9, LATE_ROW)
    series = add_jobs(ordinary, [marked])
    tuned = model.fine_tune(series, build_marks(series, [marked]).set_axis(["backup"]))
    matches = {}
    for factor in (1, -1, 4, 0):
        changed = series.copy()
        changed.iloc[repeat] += factor * JOB
        matches[factor] = [tuned.match_onset(changed[: repeat.start + count]) for count in (4, 8)]
    assert all(
        match.mark == "backup" and 10 <= match.max_row_count < 40 for match in matches.pop(1)
    )
    assert matches == {factor: [None, None] for factor in (-1, 4, 0)}


@settings(max_examples=8, deadline=None, derandomize=True)
@given(
    st.lists(
        st.tuples(
            st.integers(0, 1400),
            st.integers(1, 300),
            st.sampled_from(["false_alarm", "incident", "new_normal"]),
            st.sampled_from(["auto", "once", "schedule", "always"]),
        ),
        min_size=1,
        max_size=5,
    )
)
def test_a_confirmed_incident_alarms_whatever_else_is_marked(ordinary, model, drawn):
    series = add_jobs(ordinary[:1700], [slice(row, row + len(JOB)) for row in (200, 700, 1200)])
    series.iloc[900:920] = np.nan
    spans = [slice(start, start + length) for start, length, *_ in drawn] + [slice(700, 712)]
    kinds, scopes = ([mark[index] for mark in drawn] for index in (2, 3))
    marks = build_marks(series, spans, [*kinds, "incident"], scope=[*scopes, "auto"])
    result = model.fine_tune(series, marks).detect(series)
    assert result.suppressed.equals((1 - result.p_false_alarm) * result.score)
    for span, kind in zip(spans, marks.kind, strict=True):
        if kind == "incident" and series.iloc[span].notna().any():
            assert result.alarm.iloc[span].any()


def test_invalid_scopes_and_too_many_marks_are_refused(ordinary, model):
    marks = build_marks(ordinary, [slice(0, 5)])
    with pytest.raises(InputError, match="scope is 'daily'"):
        model.fine_tune(ordinary, marks.assign(scope="daily"))
    with pytest.raises(InputError, match=f"limit for one series is {MAX_MARK_COUNT:,}"):
        model.fine_tune(ordinary, marks.iloc[[0] * (MAX_MARK_COUNT + 1)])
