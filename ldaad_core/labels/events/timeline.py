"""The chronological order of each device's rows, and the runs of equal values along it."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from pandas.api import types

from ldaad_core.errors import InputError
from ldaad_core.labels.preprocessing.dataset import convert_to_column

NO_EVENT = -1


@dataclass(frozen=True)
class Timeline:
    """The rows that have a time, sorted by device and then by time. Ties keep the table's order.

    Attributes
    ----------
    rows : array of shape (n_timed_rows,)
        Row indices into the table.
    devices : array of shape (n_timed_rows,)
        Ascending device codes from 0. Rows with a missing device share one code.
    times : array of shape (n_timed_rows,)
        Seconds for dates and durations; otherwise the given numbers.
    """

    rows: np.ndarray
    devices: np.ndarray
    times: np.ndarray

    def find_run_starts(self, *columns: np.ndarray) -> np.ndarray:
        """Mask over `rows`: True where the device or one of the table's `columns` changes."""
        is_start = np.diff(self.devices, prepend=-1) != 0
        for column in columns:
            values = column[self.rows]
            is_start[1:] |= values[1:] != values[:-1]
        return is_start


def build_timeline(groups: Any, times: Any, row_count: int) -> Timeline:
    """Validate the `groups` and `times` of `LDAAD.fit`. Without `groups` there is one device.

    Examples
    --------
    >>> build_timeline(["b", "a", "b", "a"], [2, None, 1, 5], 4).rows.tolist()
    [3, 2, 0]
    """
    seconds = _convert_to_seconds(convert_to_column(times, row_count, "times"))
    rows = np.flatnonzero(np.isfinite(seconds))
    if not len(rows):
        raise InputError("`times` has only missing values. Choose another time column, or none.")
    devices = np.zeros(len(rows), np.intp)
    if groups is not None:
        column = convert_to_column(groups, row_count, "groups")
        devices = pd.factorize(column.iloc[rows], sort=True, use_na_sentinel=False)[0]
    order = np.lexsort((seconds[rows], devices))
    return Timeline(rows[order], devices[order], seconds[rows[order]])


def select_fold_groups(groups: Any, timeline: Timeline, row_count: int) -> Any:
    """Return what cross-validation holds out: `groups`; with one device, times; else None."""
    if timeline.devices[-1] > 0:
        return groups
    if timeline.times[0] == timeline.times[-1]:
        return None
    ranks = np.full(row_count, np.timedelta64("NaT", "s"))
    ranks[timeline.rows] = np.cumsum(np.diff(timeline.times, prepend=-np.inf) > 0)
    return ranks


def number_events(
    timeline: Timeline | None, given: np.ndarray, proposed: np.ndarray
) -> pd.arrays.IntegerArray:
    """Number from 1 the runs of labelled rows with equal `given` and equal, other `proposed` codes.

    Examples
    --------
    >>> timeline = build_timeline(None, range(5), 5)
    >>> number_events(timeline, np.array([0, 0, 0, 1, 1]), np.array([1, 1, 0, 0, 1])).tolist()
    [1, 1, <NA>, 2, <NA>]
    """
    events = np.full(len(given), NO_EVENT, np.int64)
    if timeline is not None:
        is_suspect = ((given >= 0) & (proposed != given))[timeline.rows]
        numbers = np.cumsum(timeline.find_run_starts(given, proposed) & is_suspect)
        events[timeline.rows[is_suspect]] = numbers[is_suspect]
    return pd.arrays.IntegerArray(events, events == NO_EVENT)


def _convert_to_seconds(times: pd.Series) -> np.ndarray:
    times = pd.Series(times.to_numpy()) if times.dtype == "category" else times
    inferred_type = types.infer_dtype(times, skipna=True)
    if inferred_type in {"integer", "floating", "mixed-integer-float", "decimal", "empty"}:
        return pd.to_numeric(times).to_numpy(np.float64, na_value=np.nan)
    if inferred_type in {"timedelta", "timedelta64"}:
        return pd.to_timedelta(times).dt.total_seconds().to_numpy(np.float64, na_value=np.nan)
    if inferred_type == "period":
        times = times.dt.to_timestamp()
    dates = pd.to_datetime(times, utc=True, format="ISO8601", errors="coerce")
    if (is_invalid := dates.isna() & times.notna()).any():
        raise InputError(
            f"`times` contains {times[is_invalid].iloc[0]!r}. "
            "Use datetimes, ISO 8601 text, durations or numbers."
        )
    return (dates - dates.min()).dt.total_seconds().to_numpy(np.float64, na_value=np.nan)
