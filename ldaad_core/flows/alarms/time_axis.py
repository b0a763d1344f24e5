"""Converts a series' times to and from integers: nanoseconds since 1970, or row numbers."""

import re
from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from ldaad_core.errors import InputError

NANOSECONDS_PER_SECOND = 10**9
NANOSECONDS_PER_DAY = 86_400 * NANOSECONDS_PER_SECOND
# The inclusive start and end, as integer times.
type TimeSpan = tuple[int, int]
# A time as the page prints it: "18 Feb 2014", "18 Feb 2014 04:00" or "26 Oct 2025 02:30:00 CEST".
_PRINTED_TIME = re.compile(
    r"(?P<local>\d\d? [A-Za-z]{3,9} \d{4}(?: \d\d?:\d\d(?::\d\d)?)?)(?: (?P<zone>[A-Za-z+\-]\S*))?"
)


@dataclass(frozen=True)
class TimeAxis:
    """The type of a series' index. The field names are stored keys.

    Attributes
    ----------
    unit : the resolution of the `DatetimeIndex`, such as "us"; None for row numbers.
    zone : the time zone name; None for naive timestamps and row numbers.
    """

    unit: str | None = None
    zone: str | None = None

    @classmethod
    def from_index(cls, index: pd.Index) -> Self:
        if not isinstance(index, pd.DatetimeIndex):
            return cls()
        return cls(index.unit, None if index.tz is None else str(index.tz))

    @property
    def has_timestamps(self) -> bool:
        return self.unit is not None

    @property
    def chart_scale(self) -> int:
        """Integer times per chart unit: a float64 holds milliseconds, but not nanoseconds."""
        return 10**6 if self.has_timestamps else 1

    def to_integers(self, values: ArrayLike) -> np.ndarray:
        if not self.has_timestamps:
            return np.asarray(values, np.int64)
        try:
            return pd.DatetimeIndex(values).as_unit("ns").asi8
        except pd.errors.OutOfBoundsDatetime as error:
            raise InputError("Times must lie between the years 1678 and 2261.") from error

    def to_index(self, times: ArrayLike) -> pd.Index:
        integers = np.asarray(times, np.int64)
        if not self.has_timestamps:
            return pd.Index(integers)
        index = pd.DatetimeIndex(integers.view("M8[ns]"), copy=False)
        return index.tz_localize("UTC").tz_convert(self.zone) if self.zone else index

    def to_local_integers(self, times: np.ndarray) -> np.ndarray:
        """Return `times` shifted by the UTC offset that `zone` had at each of them."""
        return self.to_index(times).tz_localize(None).asi8 if self.zone else times

    def format_time(self, time: int) -> str:
        """Return the text from which `parse_time` recovers `time` exactly."""
        return str(self.to_index([time])[0])

    def parse_time(self, text: str) -> int:
        try:
            if not self.has_timestamps:
                return int(np.int64(text.strip().removeprefix("row").replace(",", "")))
            if match := _PRINTED_TIME.fullmatch(" ".join(text.split())):
                return self._parse_printed_time(match["local"], match["zone"])
            time = pd.to_datetime(text.strip(), format="ISO8601")
            if time is pd.NaT or (time.tz and not self.zone):
                raise ValueError(text)
            return int((time if time.tz else time.tz_localize(self.zone)).value)
        except (ValueError, OverflowError) as error:
            expected = "a row number"
            if self.has_timestamps:
                expected = "a time such as 31 Jan 2024 23:59 or 2024-01-31 23:59"
            offset = ", with an offset such as +01:00 where the clocks change" * bool(self.zone)
            raise InputError(f"{text!r} cannot be used. Write {expected}{offset}.") from error

    def _parse_printed_time(self, local_text: str, zone_name: str | None) -> int:
        """`zone_name` is an abbreviation of `zone`, or an offset. It resolves a repeated hour."""
        time = pd.Timestamp(local_text)
        if zone_name is None:
            return int(time.tz_localize(self.zone).value)
        if self.zone is None:
            raise ValueError(zone_name)
        if zone_name == "UTC" or zone_name[0] in "+-":
            return int(pd.Timestamp(f"{time.isoformat()} {zone_name}").value)
        for is_summer_time in (True, False):
            candidate = time.tz_localize(self.zone, ambiguous=is_summer_time)
            if f"{candidate:%Z}".lower() == zone_name.lower():
                return int(candidate.value)
        raise ValueError(zone_name)


def find_row_spans(times: np.ndarray, time_spans: ArrayLike) -> np.ndarray:
    """Return the first row and the stop row in `times` of each (start, end), shape (spans, 2)."""
    starts, ends = np.asarray(time_spans, np.int64).reshape(-1, 2).T
    return np.c_[times.searchsorted(starts), times.searchsorted(ends, "right")]
