"""Extracts events: runs of rows over the threshold, merged when they are close."""

from dataclasses import dataclass

import numpy as np
import pandas as pd


@dataclass(frozen=True)
class SamplingInterval:
    """The spacing of a series' rows, in the unit of its times.

    Attributes
    ----------
    step : the mean distance between rows, gaps aside.
    pause : the longest distance that is not a gap.
    join : rows over the threshold at most this many rows apart are one event.

    Notes
    -----
    The field names are keys in a run's about.json.

    Examples
    --------
    >>> SamplingInterval.from_times(np.r_[0:100:5, 500:600:5], window=64)
    SamplingInterval(step=5.0, pause=7.5, join=16)
    """

    step: float
    pause: float
    join: int

    @classmethod
    def from_times(cls, times: np.ndarray, window: int) -> SamplingInterval:
        steps = np.diff(times)
        positive_steps = steps[steps > 0]
        pause = 1.5 * float(np.quantile(positive_steps, 0.9)) if len(positive_steps) else 1.0
        step = float(steps[steps <= pause].mean()) if len(steps) else 0.0
        return cls(step or pause, pause, max(1, window // 4))


def find_events(
    times: np.ndarray,
    score: np.ndarray,
    suppressed: np.ndarray,
    threshold: float,
    interval: SamplingInterval,
) -> pd.DataFrame:
    """One row per event of `score` over `threshold`, in time order, including suppressed ones.

    `first`, `last` and `peak` are row positions. `score` and `suppressed` are the highest x and
    (1 - p) x. An event is an `alarm` while any of its rows is, and peaks at the highest of them.
    """
    rows = np.flatnonzero(score > threshold)
    starts = _find_event_starts(rows, times, interval)
    maxima, peak_indices = _find_peaks(score[rows], starts)
    suppressed_maxima, suppressed_peak_indices = _find_peaks(suppressed[rows], starts)
    alarm = suppressed_maxima > threshold
    return pd.DataFrame(
        {
            "first": rows[starts],
            "last": rows[np.r_[starts, len(rows)][1:] - 1],
            "peak": rows[np.where(alarm, suppressed_peak_indices, peak_indices)],
            "score": maxima,
            "suppressed": suppressed_maxima,
            "alarm": alarm,
        }
    )


def count_alarms(
    times: np.ndarray,
    score: np.ndarray,
    suppressed: np.ndarray,
    thresholds: np.ndarray,
    interval: SamplingInterval,
) -> list[int]:
    """The count of alarm events at each of the ascending `thresholds`."""
    rows, counts = np.flatnonzero(score > thresholds[0]), []
    for threshold in thresholds:
        rows = rows[score[rows] > threshold]
        maxima = np.maximum.reduceat(suppressed[rows], _find_event_starts(rows, times, interval))
        counts.append(int((maxima > threshold).sum()))
    return counts


def find_overlapping_spans(events: pd.DataFrame, spans: np.ndarray) -> np.ndarray:
    """For each event, the index of the last span (first row, stop row) that overlaps it, or -1."""
    span_indices = np.full(len(events), -1)
    first_events = events["last"].to_numpy().searchsorted(spans[:, 0])
    stop_events = events["first"].to_numpy().searchsorted(spans[:, 1])
    for span_index in np.flatnonzero(spans[:, 1] > spans[:, 0]):
        span_indices[first_events[span_index] : stop_events[span_index]] = span_index
    return span_indices


def compute_span_maxima(values: np.ndarray, spans: np.ndarray) -> np.ndarray:
    """The maximum of `values` in each span (first row, stop row); 0 for an empty span."""
    return np.array([values[first:stop].max(initial=0) for first, stop in spans], float)


def select_top_channels(shares: np.ndarray, max_count: int = 3) -> list[int]:
    """Up to `max_count` channel indices with at least 20% of the largest share, descending."""
    order = np.argsort(-shares.astype(float), kind="stable")[:max_count]
    return [int(channel) for channel in order if shares[channel] >= 0.2 * shares[order[0]]]


def _find_event_starts(
    rows: np.ndarray, times: np.ndarray, interval: SamplingInterval
) -> np.ndarray:
    is_separated = (np.diff(rows) > interval.join) | (
        np.diff(times[rows]) > interval.join * interval.pause
    )
    return np.flatnonzero(np.r_[True, is_separated][: len(rows)])


def _find_peaks(values: np.ndarray, starts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The maximum of each group that begins at `starts`, and the index of its first occurrence."""
    maxima = np.maximum.reduceat(values, starts)
    max_indices = np.flatnonzero(values == np.repeat(maxima, np.diff(np.r_[starts, len(values)])))
    return maxima, max_indices[max_indices.searchsorted(starts)]
