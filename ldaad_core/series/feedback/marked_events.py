"""Finds the events that a mark covers, and cuts their patterns."""

from dataclasses import dataclass

import numpy as np
from scipy.ndimage import maximum_filter1d

from ldaad_core.series.detector.arrays import concatenate_records
from ldaad_core.series.feedback.head import build_directions
from ldaad_core.series.feedback.patterns import Patterns
from ldaad_core.series.feedback.trace import Trace, find_runs

# A mark this many slots beside an alarm still refers to it.
MAX_MARK_DISTANCE = 3
# A repeat's alarm can start or end this many slots beyond the marked one's.
EDGE_SLOTS = 6
PROTOTYPE_STRETCHES = (1.0, 0.86, 1.16)
REPEAT_STRETCH_RANGE, LONGER_STRETCH_RANGE = (0.8, 1.25), (3.0, 5.0)
MAX_CANDIDATE_SLOTS, MAX_CHANNELS_PER_EVENT = 96, 64
# An incident's patterns are where its score is near its peak: a wide mark covers other rows too.
MIN_INCIDENT_SCORE_SHARE = 0.8
# An event starts where its score first reaches this share of its peak.
MIN_ONSET_SHARE = 0.7
# Of an incident without an alarm, these many channels are candidates for its cause.
MISSED_CHANNEL_COUNT = 2


@dataclass(frozen=True)
class MarkedEvent:
    mark_index: int
    is_incident: bool
    start_clock: float
    row_count: int
    peak: Patterns  # one pattern
    prototypes: Patterns
    repeats: Patterns  # variants that are the same event
    longer: Patterns  # variants that last several times as long


def find_marked_runs(trace: Trace, marked: slice, window: int) -> list[slice]:
    """The alarms that the slots `marked` touch, up to `window` slots beyond them."""
    start = max(0, marked.start - window)
    runs = find_runs(trace.is_alarm[:, start : marked.stop + window].any(0)) + start
    return [
        slice(first, stop)
        for first, stop in runs.tolist()
        if first < marked.stop + MAX_MARK_DISTANCE and marked.start < stop + MAX_MARK_DISTANCE
    ]


def cut_false_alarm(
    trace: Trace, run: slice, mark_index: int, budget: int, rng: np.random.Generator
) -> MarkedEvent:
    """`budget` is the number of prototypes for each channel that alarms."""
    peaks = trace.scores[:, run].max(1)
    channels = np.argsort(-peaks, kind="stable")[:MAX_CHANNELS_PER_EVENT]
    selections = {
        int(channel): run.start + np.flatnonzero(trace.is_alarm[channel, run])
        for channel in channels[peaks[channels] > trace.threshold]
    }
    return _cut_event(trace, run, selections, EDGE_SLOTS, mark_index, False, budget, rng)


def cut_incident(
    trace: Trace, marked: slice, mark_index: int, budget: int, rng: np.random.Generator
) -> MarkedEvent:
    scores = trace.scores[:, marked]
    limit = max(trace.threshold, MIN_INCIDENT_SCORE_SHARE * scores.max())
    channels = np.argsort(-scores.max(1), kind="stable")[:MAX_CHANNELS_PER_EVENT]
    selections = {
        int(channel): marked.start + np.flatnonzero(scores[channel] > limit)
        for channel in channels
        if scores[channel].max() > limit
    } or {
        int(channel): _find_largest_deviation(trace, channel, marked)
        for channel in channels[:MISSED_CHANNEL_COUNT]
    }
    return _cut_event(trace, marked, selections, EDGE_SLOTS // 2, mark_index, True, budget, rng)


def _find_largest_deviation(trace: Trace, channel: int, marked: slice) -> np.ndarray:
    slots = np.arange(marked.start, marked.stop, -(-(marked.stop - marked.start) // 2048))
    return slots[[build_directions(trace.describe_slots(channel, slots))[1].argmax()]]


def _cut_event(
    trace: Trace,
    span: slice,
    selections: dict[int, np.ndarray],
    edge_slots: int,
    mark_index: int,
    is_incident: bool,
    budget: int,
    rng: np.random.Generator,
) -> MarkedEvent:
    """`selections` has each channel's slots; the first channel is the leading one."""
    parts = []
    for channel, slots in selections.items():
        strength = trace.scores[channel, slots] * trace.get_deviations(channel)[slots]
        peak = slots[[strength.argmax()]]
        candidates = _widen_slots(trace, channel, slots, edge_slots, rng)
        stretches = PROTOTYPE_STRETCHES[: 1 + 2 * (budget > len(PROTOTYPE_STRETCHES) * 8)]
        variant_count = max(1, budget // 8)
        anchors = slots[np.unique(slots // 4, return_index=True)[1]]
        groups = [
            (
                np.r_[peak, np.tile(candidates, len(stretches))],
                np.r_[1, np.repeat(stretches, len(candidates))],
            ),
            (rng.choice(anchors, variant_count), rng.uniform(*REPEAT_STRETCH_RANGE, variant_count)),
            (peak.repeat(2), rng.uniform(*LONGER_STRETCH_RANGE, 2)),
        ]
        patterns = trace.describe_slots(channel, *map(np.concatenate, zip(*groups, strict=True)))
        pool = patterns[: len(groups[0][0])]
        parts.append(
            (pool[:1], pool[_select_diverse(pool, budget)], patterns[len(pool) : -2], patterns[-2:])
        )
    peaks, *others = (concatenate_records(part, 0) for part in zip(*parts, strict=True))
    row_count = trace.get_rank(span.stop) - trace.get_rank(span.start)
    channel, slots = next(iter(selections.items()))
    scores = trace.scores[channel, slots]
    onset = slots[np.argmax(scores >= MIN_ONSET_SHARE * scores.max())]
    return MarkedEvent(
        mark_index, is_incident, trace.get_clock(onset), row_count, peaks[:1], *others
    )


def _widen_slots(
    trace: Trace, channel: int, slots: np.ndarray, edge_slots: int, rng: np.random.Generator
) -> np.ndarray:
    """`slots` and their neighbours. Of a long event: both ends, the largest rows and a sample."""
    start = max(0, slots[0] - edge_slots)
    is_selected = np.zeros(min(slots[-1] + edge_slots + 1, trace.scores.shape[1]) - start, bool)
    is_selected[slots - start] = True
    slots = start + np.flatnonzero(maximum_filter1d(is_selected, 2 * edge_slots + 1))
    if len(slots) <= MAX_CANDIDATE_SLOTS:
        return slots
    count = MAX_CANDIDATE_SLOTS // 4
    largest = slots[np.argsort(-trace.get_deviations(channel)[slots], kind="stable")[:count]]
    sample = rng.choice(slots, 2 * count)
    return np.unique(np.r_[slots[:count], slots[-count:], largest, sample])


def _select_diverse(patterns: Patterns, count: int) -> np.ndarray:
    """Farthest-point sampling, from the first pattern."""
    if len(patterns) <= count:
        return np.arange(len(patterns))
    directions, norms = build_directions(patterns)
    points = np.c_[directions, np.log(norms), np.log(patterns.ages + 32)]
    products = points @ points.T
    distances = np.diag(products) + np.diag(products)[:, None] - 2 * products
    selected, nearest = [0], distances[0].copy()
    for _ in range(count - 1):
        selected.append(int(nearest.argmax()))
        np.minimum(nearest, distances[selected[-1]], out=nearest)
    return np.array(selected)
