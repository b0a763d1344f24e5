"""Puts the readings' times and the tickets' bounds on one axis, and formats corrected bounds."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from pandas.tseries.api import guess_datetime_format

from ldaad_core.errors import AmbiguousInput, InputError
from ldaad_core.tables.cells import (
    is_number,
    is_text,
    is_time,
    normalize_text,
    sample_cells,
    to_series,
    to_text_array,
)
from ldaad_core.tables.inference.times import (
    DateParseResult,
    apply_time_zone,
    is_time_of_day_sample,
    parse_date_candidates,
    parse_numeric_times,
    parse_times_of_day,
)
from ldaad_core.tables.table import Table
from ldaad_core.tables.tickets.columns import TicketColumns, get_cell_text

_MAX_DATE_DIGITS = 8


@dataclass(frozen=True, eq=False)
class TicketBounds:
    """Times of one dtype: `times` of each reading, and the inclusive `starts` and `ends`.

    `is_whole_day` marks the tickets whose end is a date, which `ends` extends to the day's end.
    """

    times: pd.Series
    starts: pd.Series
    ends: pd.Series
    is_whole_day: np.ndarray


def parse_bounds(
    readings: Table, time_column: str, tickets: Table, columns: TicketColumns
) -> TicketBounds:
    """Raises `AmbiguousInput` if only one file has a time zone, and `tickets` was given none."""
    zone = tickets.options.time_zone
    times = _get_reading_times(readings, time_column, zone)
    starts, ends = (
        _parse_bound(tickets, name, is_time(times), zone) for name in (columns.start, columns.end)
    )
    is_whole_day = np.zeros(len(ends), bool)
    if is_time(times):
        times = _align_zones(times, starts, ends, zone)
        is_whole_day = _find_date_ends(tickets, columns.end, starts, ends)
        day_ends = ends + pd.DateOffset(days=1) - pd.Timedelta(microseconds=1)
        ends = ends.mask(is_whole_day, day_ends)
    if (is_reversed := (ends < starts).to_numpy()).any():
        cell = tickets.describe_cell(columns.end, int(is_reversed.argmax()))
        raise InputError(f"The ticket's {cell} lies before its start. Swap the two.")
    return TicketBounds(times, starts, ends, is_whole_day)


def format_bounds(tickets: Table, name: str, times: pd.Series) -> pd.Series | None:
    """Return `times` in the notation of the column `name`; None if it cannot express them."""
    cells = tickets.cells[name]
    if not is_time(times):
        text = to_series(to_text_array(times))
        return (
            text.str.replace(".", tickets.decimal_marks.get(name, ".")) if is_text(cells) else times
        )
    if is_time(cells):
        return times.dt.tz_convert(cells.dt.tz) if cells.dt.tz else times.dt.tz_localize(None)
    stored, text = tickets.frame[name], get_cell_text(tickets, name)
    if not (is_text(cells) and is_time(stored)):
        return None
    is_day_first = tickets.get_option("date_order") == "dmy"
    pattern = guess_datetime_format(text[0], dayfirst=is_day_first) or ""
    wall_times = times.dt.tz_localize(None)
    for candidate in dict.fromkeys(pattern.replace("%z", offset) for offset in ("%:z", "%z", "Z")):
        if candidate and (stored.dt.strftime(candidate) == text).all():
            formatted = times.dt.strftime(candidate)
            wall_pattern = pattern.replace("%z", "")
            parsed = pd.to_datetime(times.dt.strftime(wall_pattern), format=wall_pattern)
            # Without an offset, a time in the hour that repeats when the clocks go back is lost.
            is_ambiguous = wall_times.dt.tz_localize(times.dt.tz, ambiguous="NaT").hasnans
            is_exact = (parsed == wall_times).all() and ("%z" in pattern or not is_ambiguous)
            return formatted if is_exact else None
    return None


def _get_reading_times(readings: Table, name: str, zone: str | None) -> pd.Series:
    readings.require_columns([name])
    times = readings.frame[name]
    if parsed := parse_numeric_times(times, allow_integer_serials=False):
        return apply_time_zone(parsed[0], zone)
    if not (is_time(times) or is_number(times)):
        raise InputError(f"Column {name!r} of the readings holds no times. Choose another.")
    if is_time(times) and _is_midnight(times).all():
        for _, column in readings.frame.items():
            if is_text(column) and is_time_of_day_sample(
                sample_cells(text := to_text_array(column))
            ):
                wall_times = times.dt.tz_localize(None) + parse_times_of_day(normalize_text(text))
                return _localize_times(wall_times, times.dt.tz and str(times.dt.tz))
    return times


def _parse_bound(tickets: Table, name: str, expects_times: bool, zone: str | None) -> pd.Series:
    column = tickets.frame[name]
    if expects_times and (parsed := parse_numeric_times(column, allow_integer_serials=True)):
        column = apply_time_zone(parsed[0], zone)
    is_blank = get_cell_text(tickets, name).isna().to_numpy()
    if is_blank.any():
        raise InputError(
            f"The ticket in row {tickets.file_rows[is_blank.argmax()]} has nothing in column "
            f"{name!r}. Give every ticket a start and an end."
        )
    has_type = is_time(column) if expects_times else is_number(column)
    if not has_type or column.hasnans:
        is_invalid = column.isna().to_numpy()
        if is_text(column):
            results = parse_date_candidates(normalize_text(to_text_array(column))).values()
            is_invalid = np.all([np.isnat(result.times) for result in results], axis=0)
        cell = tickets.describe_cell(name, int(is_invalid.argmax()))
        expected = "a time, such as 2024-01-31 23:59:00" if expects_times else "a number"
        raise InputError(f"The ticket's {cell} must be {expected}, like the readings' times.")
    return column


def _align_zones(
    times: pd.Series, starts: pd.Series, ends: pd.Series, zone: str | None
) -> pd.Series:
    """Return the readings' `times` in the zone of the tickets."""
    has_zone = [column.dt.tz is not None for column in (times, starts, ends)]
    if all(has_zone):
        return times.dt.tz_convert(starts.dt.tz)
    if not any(has_zone) or zone:
        return _localize_times(times, zone)
    naive_name = "tickets'" if not all(has_zone[1:]) else "readings'"
    other_name = "readings'" if has_zone[0] else "tickets'"
    raise AmbiguousInput(
        f"The {other_name} times have a time zone, but some or all of the {naive_name} times name "
        "none. Say which time zone those are in.",
        option="time_zone",
        choices=("UTC",),
    )


def _localize_times(times: pd.Series, zone: str | None) -> pd.Series:
    if zone is None:
        return times
    return apply_time_zone(DateParseResult(times.to_numpy(), np.zeros(len(times), bool)), zone)


def _is_midnight(times: pd.Series) -> np.ndarray:
    wall_times = times.dt.tz_localize(None)
    return np.asarray((wall_times == wall_times.dt.normalize()) | times.isna())


def _find_date_ends(tickets: Table, name: str, starts: pd.Series, ends: pd.Series) -> np.ndarray:
    if is_text(tickets.cells[name]):
        text = get_cell_text(tickets, name)
        has_no_clock = (text.str.count(r"\d") <= _MAX_DATE_DIGITS) & ~text.str.contains(":")
        return _is_midnight(ends) & has_no_clock.to_numpy()
    # A typed cell does not tell a date from midnight, so all bounds must be dates.
    return np.full(len(ends), _is_midnight(starts).all() and _is_midnight(ends).all())
