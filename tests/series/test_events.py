import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from ldaad_core.series.events.clustering import cluster_events, select_representatives
from ldaad_core.series.events.comparison import (
    EventCounts,
    compare_suppression,
    compute_raised_threshold,
)
from ldaad_core.series.events.downsampling import TimeBins
from ldaad_core.series.events.extraction import (
    SamplingInterval,
    count_alarms,
    find_events,
    find_overlapping_spans,
)

HYPOTHESIS_SETTINGS = settings(derandomize=True, deadline=None, max_examples=60)
INTERVAL = SamplingInterval(step=1, pause=1.5, join=3)


def make_irregular_series(seed, row_count):
    rng = np.random.default_rng(seed)
    times = np.cumsum(rng.choice([0, 1, 500], row_count, p=[0.02, 0.97, 0.01]))
    return times, rng.exponential(1, row_count), rng


def test_close_rows_merge_but_not_across_a_gap():
    times, score = np.r_[0:20, 100:110], np.zeros(30)
    score[[2, 4, 10, 19, 20]] = [3, 5, 2, 2, 4]
    events = find_events(times, score, score, 1, INTERVAL)
    expected = [[2, 4, 4], [10, 10, 10], [19, 19, 19], [20, 20, 20]]
    assert events[["first", "last", "peak"]].to_numpy().tolist() == expected
    assert find_overlapping_spans(events, np.array([[3, 4], [11, 19], [20, 20]])).tolist() == [
        0,
        -1,
        -1,
        -1,
    ]


def test_an_event_alarms_while_any_row_does_and_peaks_there():
    score, suppressed = np.array([0, 9, 3, 0.0]), np.array([0, 0.1, 3, 0])
    event = find_events(np.arange(4), score, suppressed, 1, INTERVAL).iloc[0]
    assert (event["alarm"], event["peak"], event["score"]) == (True, 2, 9)


@HYPOTHESIS_SETTINGS
@given(st.integers(0, 999), st.integers(1, 400), st.floats(0.5, 12))
def test_events_cover_each_row_over_the_threshold_once_and_match_the_counts(
    seed, row_count, threshold
):
    times, score, rng = make_irregular_series(seed, row_count)
    suppressed = score * rng.random(row_count)
    events = find_events(times, score, suppressed, threshold, INTERVAL)
    covered = np.zeros(row_count, int)
    for event in events.itertuples():
        covered[event.first : event.last + 1] += 1
        assert event.alarm == (suppressed[event.first : event.last + 1] > threshold).any()
    assert covered.max() <= 1 and covered[score > threshold].all()
    counts = count_alarms(times, score, suppressed, np.array([0.4, threshold]), INTERVAL)
    assert counts[1] == events["alarm"].sum()


@HYPOTHESIS_SETTINGS
@given(st.integers(0, 999), st.integers(2, 5000), st.floats(0, 0.9), st.integers(1, 60))
def test_downsampling_preserves_the_extremes_and_their_times(seed, row_count, skipped, bin_count):
    times, values, rng = make_irregular_series(seed, row_count)
    values[1:-1][rng.random(row_count - 2) < 0.05] = np.nan
    start, end = int(times[int(skipped * row_count)]), int(times[-1])
    bins = TimeBins(times, start, end, bin_count, INTERVAL.pause)
    visible_values, maxima = values[bins.rows], bins.compute_maxima(values)
    assert len(maxima) <= 4 * bin_count + 4 and (np.diff(bins.times) >= 0).all()
    assert np.nanmax(maxima) == np.nanmax(visible_values)
    assert np.nanmin(bins.compute_minima(values)) == np.nanmin(visible_values)
    binned_peak_time = bins.times[np.nanargmax(maxima)]
    true_peak_times = times[np.isin(values, np.nanmax(visible_values))]
    assert abs(binned_peak_time - true_peak_times[0]) <= (end - start) / bin_count + 1


def test_a_gap_breaks_the_line_at_every_zoom():
    times = np.r_[0:5000, 9000:14_000]
    for bin_count in (50, 10_000):
        bins = TimeBins(times, 0, 13_999, bin_count, INTERVAL.pause)
        assert bins.times[np.isnan(bins.compute_maxima(np.ones(10_000)))].tolist() == [4999]


def test_clusters_separate_shapes_sizes_and_channels():
    bump, rng = np.r_[np.zeros(12), np.hanning(9), np.zeros(12)], np.random.default_rng(0)
    base, moved = np.stack([bump, 0 * bump]), np.stack([0 * bump, bump])
    shapes = [base, np.roll(base, 2, 1), base, base, -base, -base, moved, 1.6 * base]
    sizes = np.array([5, 5.4, 4.8, 5.2, 5, 5.1, 5, 8])
    result = cluster_events(shapes + rng.normal(0, 0.02, np.shape(shapes)), sizes)
    assert [family.tolist() for family in result] == [[2, 0, 3, 1], [4, 5]]
    assert select_representatives(result[0]).tolist() == [2, 3, 1]


def test_raised_threshold_is_evaluated_on_the_same_rows():
    score = np.zeros(100)
    score[[10, 30, 50, 70]] = [6, 5, 3, 7]
    suppressed = np.where(np.arange(100) == 50, score, 0)
    events = find_events(np.arange(100), score, suppressed, 1, INTERVAL)
    raised = compute_raised_threshold(score, np.array([[8, 12]]), 1)
    later = compare_suppression(
        events, score, suppressed, np.array([[48, 53]]), (1, raised), first_row=12
    )
    assert (later.before, later.after, later.raised) == (
        EventCounts(3, 1),
        EventCounts(1, 1),
        EventCounts(1, 0),
    )
    assert (raised, later.row_count, later.lost_by_raising) == (6, 88, 1)
