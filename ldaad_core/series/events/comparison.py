"""Compares suppression by marks with the baseline of raising the threshold."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from ldaad_core.series.events.extraction import compute_span_maxima


@dataclass(frozen=True)
class EventCounts:
    """The count of alarm events, and the count of known incidents that alarm.

    Examples
    --------
    >>> EventCounts(alarms=3, incidents=2).incidents
    2
    """

    alarms: int
    incidents: int


@dataclass(frozen=True)
class Comparison:
    """The event counts of one interval of a series under three alarm rules.

    Attributes
    ----------
    row_count, incident_count : the rows and the known incidents in the interval.
    before, after : without the marks, and with them.
    raised : without the marks, at the lowest threshold that silences every false-alarm mark.
    lost_by_raising : alarms that remain with the marks, but that this threshold would drop.

    Examples
    --------
    >>> before, after, raised = EventCounts(20, 1), EventCounts(1, 1), EventCounts(2, 0)
    >>> Comparison(900, 1, before, after, raised, 1).after.alarms
    1
    """

    row_count: int
    incident_count: int
    before: EventCounts
    after: EventCounts
    raised: EventCounts
    lost_by_raising: int


def compute_raised_threshold(
    score: np.ndarray, false_alarms: np.ndarray, threshold: float
) -> float:
    """The lowest value, at least `threshold`, at which no span of `false_alarms` alarms."""
    return float(compute_span_maxima(score, false_alarms).max(initial=threshold))


def compare_suppression(
    events: pd.DataFrame,
    score: np.ndarray,
    suppressed: np.ndarray,
    incidents: np.ndarray,
    thresholds: tuple[float, float],
    first_row: int = 0,
) -> Comparison:
    """Count from `first_row` on. `thresholds` is (original, raised); `incidents` are spans."""
    threshold, raised = thresholds
    events = events[events["first"] >= first_row]
    incidents = incidents[incidents[:, 0] >= first_row]
    before = compute_span_maxima(score, incidents)
    after = compute_span_maxima(suppressed, incidents)
    is_above_raised = events["score"] > raised
    return Comparison(
        row_count=len(score) - first_row,
        incident_count=len(incidents),
        before=EventCounts(len(events), int((before > threshold).sum())),
        after=EventCounts(int(events["alarm"].sum()), int((after > threshold).sum())),
        raised=EventCounts(int(is_above_raised.sum()), int((before > raised).sum())),
        lost_by_raising=int((events["alarm"] & ~is_above_raised).sum()),
    )
