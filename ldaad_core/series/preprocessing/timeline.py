"""Validates a series once, and reads its rows in time order without copying all of it."""

from collections.abc import Hashable, Sequence
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from ldaad_core.errors import InputError

MIN_ROWS_FOR_STEP = 16


class Timeline:
    """A series with a stable sort order by index value.

    A *rank* is a row's index in the sorted order; a *position* is its index in `frame`.
    """

    def __init__(
        self, series: Any, channels: Sequence[Hashable] | None = None, state: Hashable | None = None
    ) -> None:
        """`state` names a column of any type that is context, and not a channel."""
        series, self._state_codes, self.state_names = _split_states(series, state)
        self.frame = _validate_frame(series, channels)
        self.has_states = state is not None
        index = _validate_index(self.frame.index)
        self.order = None if index.is_monotonic_increasing else index.argsort(kind="stable")
        self.index = index if self.order is None else index[self.order]
        self.has_times = isinstance(index, pd.DatetimeIndex)
        self._index_values = (
            self.index.to_numpy(f"M8[{index.unit}]") if self.has_times else self.index
        )

    def __len__(self) -> int:
        return len(self.index)

    def get_positions(self, ranks: slice) -> slice | np.ndarray:
        return ranks if self.order is None else self.order[ranks]

    def restore_order(self, values: np.ndarray) -> np.ndarray:
        """`values`, which are in rank order, in the order of `frame`."""
        return values if self.order is None else values[np.argsort(self.order)]

    def get_ranks(self, positions: np.ndarray) -> np.ndarray:
        return positions if self.order is None else np.argsort(self.order)[positions]

    def sort_positions(self, ranks: slice) -> tuple[slice | np.ndarray, np.ndarray]:
        """The positions of `ranks` in ascending order, and each rank's index among them."""
        if self.order is None:
            return ranks, np.arange(ranks.stop - ranks.start)
        return np.unique(self.order[ranks], return_inverse=True)

    def read_values(self, ranks: slice) -> np.ndarray:
        """Rows x channels as float64, with NaN in place of non-finite values."""
        rows = self.frame.iloc[self.get_positions(ranks)].to_numpy(float, na_value=np.nan)
        return np.where(np.isfinite(rows), rows, np.nan)

    def read_states(self, ranks: slice, known_states: Sequence[str]) -> np.ndarray:
        """Each row's index in `known_states`, or -1. Without a state column it is 0."""
        if self._state_codes is None:
            return np.zeros(len(self.index[ranks]), int)
        indices = np.append(pd.Index(known_states).get_indexer(self.state_names), -1)
        return indices[self._state_codes[self.get_positions(ranks)]]

    def compute_times(self, ranks: slice) -> np.ndarray:
        """Seconds since the epoch (in UTC, if there is a zone), or row numbers."""
        values = self._index_values[ranks]
        if self.has_times:
            return (values - np.datetime64(0, "s")) / np.timedelta64(1, "s")
        return values.to_numpy(float)

    def compute_steps(self, ranks: slice) -> np.ndarray:
        """The distance from each row to the next, in seconds or in row numbers."""
        steps = np.diff(self._index_values[ranks])
        return steps / np.timedelta64(1, "s") if self.has_times else steps.astype(float)

    def infer_regular_step(self) -> float | None:
        """The mean step if the first 999 steps are within 10% of it, otherwise None."""
        first = self.compute_steps(slice(0, 1000))
        mean = self.compute_steps(slice(0, len(self), len(self) - 1))[0] / (len(self) - 1)
        return float(mean) if np.allclose(first, mean, rtol=0.1, atol=0) else None

    def validate_sampling(self, has_times: bool, step: float) -> None:
        """Raise InputError if the index type or the sampling step differs from the given ones."""
        if len(self) and self.has_times != has_times:
            expected_index = "times" if has_times else "row numbers"
            raise InputError(
                f"The model learned a series indexed by {expected_index}, but this one is "
                f"indexed by {self.index_unit}s. Index it by {expected_index}, "
                "or train a new model."
            )
        own_step = self.infer_regular_step() if len(self) > MIN_ROWS_FOR_STEP else None
        if own_step and not step / 1.9 < own_step < step * 1.9:
            unit = "seconds" if has_times else "numbers"
            raise InputError(
                f"The series has a row every {own_step:g} {unit}, but the model learned "
                f"one every {step:g}. Resample the series, or train a new model."
            )

    def compute_wall_clock(self, ranks: slice, zone: str | None) -> np.ndarray:
        """Local time in `zone` as seconds since the epoch, or row numbers if there are no times."""
        index = self.index[ranks]
        if not self.has_times:
            return index.to_numpy(float)
        if index.tz is not None:
            index = (index.tz_convert(zone) if zone else index).tz_localize(None)
        return (index.to_numpy() - np.datetime64(0, "s")) / np.timedelta64(1, "s")

    def get_time_zone(self) -> str | None:
        """The IANA name of the index's time zone; "UTC" if it has no name, None if naive."""
        zone = getattr(self.index, "tz", None)
        return None if zone is None else getattr(zone, "key", "UTC")

    def parse_index_value(self, value: Any) -> Any:
        """Convert `value` to a timestamp or a number that is comparable with the index."""
        try:
            point = self._parse_timestamp(value) if self.has_times else pd.to_numeric(value)
        except (TypeError, ValueError) as error:
            raise InputError(
                f"{value!r} is not a valid index value of the series: {error}"
            ) from error
        if pd.isna(point) or not (self.has_times or pd.api.types.is_number(point)):
            raise InputError(f"{value!r} is not a {self.index_unit}. Give the start and the end.")
        return point

    def find_ranks(self, start: Any, end: Any) -> slice:
        """The ranks from `start` to `end`, both inclusive; None leaves that side open."""
        first = 0 if start is None else self._search_index(self.parse_index_value(start), "left")
        stop = (
            len(self) if end is None else self._search_index(self.parse_index_value(end), "right")
        )
        return slice(first, max(first, stop))

    def find_stored_ranks(self, start: Any, end: Any) -> slice:
        """As `find_ranks`, for JSON bounds from a series whose index type or zone may differ."""
        if isinstance(start, str) != self.has_times:
            return slice(0, 0)
        if not self.has_times:
            return self.find_ranks(start, end)
        first, last = pd.Timestamp(start), pd.Timestamp(end)
        if self.index.tz is None:
            return self.find_ranks(first.tz_localize(None), last.tz_localize(None))
        if first.tz is None:
            # Where the clock changes, take the wider interval.
            first = first.tz_localize(self.index.tz, ambiguous=True, nonexistent="shift_backward")
            last = last.tz_localize(self.index.tz, ambiguous=False, nonexistent="shift_forward")
        return self.find_ranks(first, last)

    @property
    def index_unit(self) -> str:
        return "time" if self.has_times else "row number"

    def _parse_timestamp(self, value: Any) -> pd.Timestamp:
        if pd.api.types.is_number(value):
            raise ValueError("the series has times, so give a time, not a number.")
        time = pd.Timestamp(value)
        if time.tz is None:
            return time.tz_localize(self.index.tz)
        if self.index.tz is None:
            raise ValueError("the series' times have no zone, so give a time without one.")
        return time.tz_convert(self.index.tz)

    def _search_index(self, point: Any, side: str) -> int:
        if self.has_times:
            # pandas rejects a point that is finer than the index's unit.
            round_up_offset = np.timedelta64(1, self.index.unit) - np.timedelta64(1, "ns")
            instant = point.to_datetime64()
            rounded = instant.astype(self._index_values.dtype)
            point = rounded if side == "right" or rounded == instant else instant + round_up_offset
            return int(self._index_values.searchsorted(point.astype(rounded.dtype), side))
        return int(self.index.searchsorted(point, side))


def _split_states(series: Any, state: Hashable | None) -> tuple[Any, np.ndarray | None, list[str]]:
    """Return `series` without the column `state`, its codes (-1 if empty), and their names."""
    if state is None:
        return series, None, []
    if not isinstance(series, pd.DataFrame) or list(series.columns).count(state) != 1:
        raise InputError(f"state is {state!r}, but the series has no such column, or several.")
    codes, values = pd.factorize(series[state])
    # 1, 1.0 and True are one state, as are "ON" and "on": files differ in types and spelling.
    names = [
        f"{float(v):.15g}" if isinstance(v, Real | np.bool_) else str(v).strip().lower()
        for v in values
    ]
    return series.drop(columns=state), codes, names


def _validate_frame(series: Any, channels: Sequence[Hashable] | None) -> pd.DataFrame:
    try:
        frame = pd.DataFrame(series, copy=False)
    except (TypeError, ValueError) as error:
        raise InputError(
            f"The series is a {type(series).__name__}. Pass a table with one column per channel."
        ) from error
    names = [str(name) for name in frame.columns]
    if not names:
        raise InputError("The series has no channels. Give it at least one column of numbers.")
    if len(set(names)) < len(names):
        repeated_names = pd.Index(names)[pd.Index(names).duplicated()]
        raise InputError(f"Channel names repeat: {_format_names(repeated_names)}. Rename them.")
    if channels is not None and names != (expected := [str(name) for name in channels]):
        frame = _select_channels(frame, pd.Index(names), pd.Index(expected))
    types = pd.api.types
    non_numeric = [
        name
        for name, dtype in frame.dtypes.items()
        if not types.is_numeric_dtype(dtype) or types.is_complex_dtype(dtype)
    ]
    if non_numeric:
        raise InputError(
            f"These columns do not hold numbers: {_format_names(non_numeric)}. "
            "Convert them or leave them out; times belong in the index."
        )
    return frame


def _select_channels(frame: pd.DataFrame, names: pd.Index, expected: pd.Index) -> pd.DataFrame:
    differences = {"lacks": expected.difference(names), "also has": names.difference(expected)}
    description = " and ".join(
        f"{verb} {_format_names(channels)}"
        for verb, channels in differences.items()
        if len(channels)
    )
    if description:
        raise InputError(
            f"The series {description}. The model requires the channels: {_format_names(expected)}."
        )
    # Column by column, because selecting them at once copies the whole series.
    columns = {
        frame.columns[position]: frame.iloc[:, position] for position in names.get_indexer(expected)
    }
    return pd.DataFrame(columns, copy=False)


def _validate_index(index: pd.Index) -> pd.Index:
    if isinstance(index, pd.PeriodIndex):
        index = index.to_timestamp()
    if isinstance(index, pd.RangeIndex) or index.empty:
        return index
    if not (isinstance(index, pd.DatetimeIndex) or pd.api.types.is_any_real_numeric_dtype(index)):
        raise InputError(
            "The index holds neither times nor row numbers. "
            "Convert it with pandas.to_datetime, or drop it with reset_index(drop=True)."
        )
    if index.hasnans:
        raise InputError(f"{index.isna().sum()} rows have no time. Give them one or drop them.")
    return index


def _format_names(names: Any, max_count: int = 8) -> str:
    shown = ", ".join(f"'{name}'" for name in list(names)[:max_count])
    return shown if len(names) <= max_count else f"{shown} and {len(names) - max_count} more"
