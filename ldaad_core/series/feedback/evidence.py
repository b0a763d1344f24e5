"""Reads the history around the marks: their events, the other alarms, and rows to replay."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from ldaad_core.series.feedback.marked_events import (
    MarkedEvent,
    cut_false_alarm,
    cut_incident,
    find_marked_runs,
)
from ldaad_core.series.feedback.marked_spans import MarkedSpans, record_spans
from ldaad_core.series.feedback.marks import FALSE_ALARM, INCIDENT, Mark
from ldaad_core.series.feedback.patterns import Patterns
from ldaad_core.series.feedback.trace import Trace, find_runs

# Prototypes are shared out among the events, so that the cost of a comparison is bounded.
PROTOTYPE_BUDGET, BUDGET_RANGE = 6000, (8, 128)
MAX_EVENTS_PER_MARK, MAX_UNMARKED_EVENTS, REPLAY_COUNT = 200, 1000, 256


@dataclass
class Evidence:
    """What the history's rows show about the marks."""

    events: list[MarkedEvent] = field(default_factory=list)
    spans: list[MarkedSpans] = field(default_factory=list)
    unmarked: list[Patterns] = field(default_factory=list)
    replay: list[Patterns] = field(default_factory=list)
    peak_scores: dict[int, float] = field(default_factory=dict)  # by an incident's mark index
    event_counts: dict[int, int] = field(default_factory=dict)  # by a false alarm's mark index


def collect_evidence(
    evidence: Evidence,
    trace: Trace,
    span: slice,
    marks: Sequence[Mark],
    window: int,
    share: float,
    rng: np.random.Generator,
) -> None:
    """Add the rows `span` of `trace`, which get `share` of the samples."""
    inner = trace.get_slots(span)
    is_unmarked, is_protected = np.zeros((2, trace.scores.shape[1]), bool)
    is_unmarked[inner] = True
    parts = [
        (
            index,
            mark,
            trace.get_slots(
                slice(max(span.start, mark.ranks.start), min(span.stop, mark.ranks.stop))
            ),
        )
        for index, mark in enumerate(marks)
        if max(span.start, mark.ranks.start) < min(span.stop, mark.ranks.stop)
    ]
    for _, mark, slots in parts:
        is_protected[slots] |= mark.kind == INCIDENT
    for index, mark, slots in parts:
        runs = find_marked_runs(trace, slots, window) if mark.kind == FALSE_ALARM else []
        budget = int(np.clip(PROTOTYPE_BUDGET // (len(marks) * max(1, len(runs))), *BUDGET_RANGE))
        if mark.kind == INCIDENT:
            peak_score = float(trace.scores[:, slots].max())
            evidence.peak_scores[index] = max(peak_score, evidence.peak_scores.get(index, 0))
            evidence.spans += record_spans(trace, slots, index, is_incident=True)
            evidence.events.append(cut_incident(trace, slots, index, budget, rng))
        for run in runs:
            evidence.spans += record_spans(trace, run, index, is_incident=False)
            evidence.event_counts[index] = evidence.event_counts.get(index, 0) + 1
            is_unmarked[run] = False
            is_overruled = is_protected[run.start + trace.scores[:, run].max(0).argmax()]
            if evidence.event_counts[index] <= MAX_EVENTS_PER_MARK and not is_overruled:
                evidence.events.append(cut_false_alarm(trace, run, index, budget, rng))
    is_unmarked &= ~is_protected
    evidence.unmarked.append(
        _describe_peaks(trace, is_unmarked, round(share * MAX_UNMARKED_EVENTS), rng)
    )
    quiet = np.flatnonzero(is_unmarked & ~trace.is_alarm.any(0))
    channels = trace.get_described_channels() or [0]
    count = min(len(quiet), int(np.ceil(share * REPLAY_COUNT / len(channels))))
    evidence.replay.append(
        trace.describe_anchors((channel, rng.choice(quiet, count)) for channel in channels)
    )


def _describe_peaks(
    trace: Trace, is_selected: np.ndarray, max_count: int, rng: np.random.Generator
) -> Patterns:
    """A pattern at the peak of each alarm in the slots `is_selected`, channel by channel."""
    runs = [
        (channel, first, stop)
        for channel, is_alarm in enumerate(trace.is_alarm)
        for first, stop in find_runs(is_alarm & is_selected).tolist()
    ]
    peaks: dict[int, list[int]] = {}
    for index in np.sort(rng.permutation(len(runs))[:max_count]):
        channel, first, stop = runs[index]
        strength = trace.scores[channel, first:stop] * trace.get_deviations(channel)[first:stop]
        peaks.setdefault(channel, []).append(first + int(strength.argmax()))
    return trace.describe_anchors((channel, np.array(slots)) for channel, slots in peaks.items())
