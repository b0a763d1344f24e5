"""Counts what marks do to a series' alarms and incidents, for the page, the report and the CLI."""

from dataclasses import astuple, dataclass

import numpy as np
import pandas as pd

from ldaad_core.series.events.extraction import (
    SamplingInterval,
    compute_span_maxima,
    find_events,
    find_overlapping_spans,
)


@dataclass(frozen=True)
class Outcome:
    """The effect of marks. Outcomes of several series can be added.

    Attributes
    ----------
    alarm_count : the alarms with the marks.
    raised_count : those of them that only the marks cause.
    silenced_count : the silenced alarms outside the known incidents.
    incident_count : all known incidents, whether or not they ever alarmed.
    caught_count : those of them that alarm with the marks.
    lost_count : those of them that alarm only without the marks.
    """

    alarm_count: int = 0
    raised_count: int = 0
    silenced_count: int = 0
    incident_count: int = 0
    caught_count: int = 0
    lost_count: int = 0

    def __add__(self, other: Outcome) -> Outcome:
        return Outcome(*map(sum, zip(astuple(self), astuple(other), strict=True)))


def extract_events(
    times: np.ndarray,
    baseline: np.ndarray,
    score: np.ndarray,
    suppressed: np.ndarray,
    threshold: float,
    sampling: SamplingInterval,
) -> pd.DataFrame:
    """Return the events of the tuned `score`, and those that only the untuned `baseline` has.

    The columns are those of `find_events`, and `baseline`: its maximum in the event.
    """
    events = find_events(times, score, suppressed, threshold, sampling)
    if score is not baseline and (score < baseline).any():
        lowered = _find_lowered_events(times, baseline, suppressed, events, threshold, sampling)
        events = pd.concat([events, lowered]).sort_values("first", ignore_index=True)
    edges = (events[["first", "last"]].to_numpy() + np.array([0, 1])).ravel()
    return events.assign(baseline=np.maximum.reduceat(baseline, edges[edges < len(times)])[::2])


def _find_lowered_events(
    times: np.ndarray,
    baseline: np.ndarray,
    suppressed: np.ndarray,
    tuned_events: pd.DataFrame,
    threshold: float,
    sampling: SamplingInterval,
) -> pd.DataFrame:
    """Return the longest part of each event of `baseline` that is apart from `tuned_events`.

    A shift alarms in `baseline` for as long as it lasts. After a new normal, a fault within it is
    an alarm of its own, and the shift is still one silenced event.
    """
    remainder = np.array(baseline)
    for first, last in tuned_events[["first", "last"]].to_numpy():
        remainder[max(0, first - sampling.join) : last + sampling.join + 1] = 0
    parts = find_events(times, remainder, suppressed, threshold, sampling)
    starts = find_events(times, baseline, baseline, threshold, sampling)["first"].to_numpy()
    lengths = parts["last"] - parts["first"]
    return parts.loc[lengths.groupby(starts.searchsorted(parts["first"], "right")).idxmax()]


def count_outcome(
    events: pd.DataFrame,
    baseline: np.ndarray,
    suppressed: np.ndarray,
    incident_spans: np.ndarray,
    threshold: float,
) -> Outcome:
    """`events` are from `extract_events`, and `incident_spans` from `merge_spans`."""
    was_caught, is_caught = (
        compute_span_maxima(score, incident_spans) > threshold for score in (baseline, suppressed)
    )
    is_in_incident = find_overlapping_spans(events, incident_spans) >= 0
    return Outcome(
        alarm_count=int(events["alarm"].sum()),
        raised_count=int((events["baseline"] <= threshold).sum()),
        silenced_count=int((~events["alarm"] & ~is_in_incident).sum()),
        incident_count=len(incident_spans),
        caught_count=int(is_caught.sum()),
        lost_count=int((was_caught & ~is_caught).sum()),
    )


def merge_spans(spans: np.ndarray) -> np.ndarray:
    """Return the non-empty (first row, stop row) `spans` in order, with overlaps merged."""
    merged: list[list[int]] = []
    for first, stop in sorted(spans[spans[:, 1] > spans[:, 0]].tolist()):
        if merged and first < merged[-1][1]:
            merged[-1][1] = max(merged[-1][1], stop)
        else:
            merged.append([first, stop])
    return np.array(merged, int).reshape(-1, 2)
