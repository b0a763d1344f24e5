"""Parses text and numbers as timestamps."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from ldaad_core.tables.cells import (
    has_any_character,
    is_dominant,
    match_cells,
    replace_empty_with_null,
    sample_cells,
    to_bool_mask,
    to_text_array,
)

_TIME_OF_DAY = (
    r"(?P<hour>\d{1,2})[:.](?P<minute>\d\d)(?:[:.](?P<second>\d\d)(?:[.,:](?P<fraction>\d{1,9})\d*)?)?"
    r"[\s\x{202f}]?(?P<half>[ap]\.?m\.?)?"
)
_ZONE_OFFSET_HOURS = {
    "z": 0,
    "utc": 0,
    "gmt": 0,
    "cet": 1,
    "cest": 2,
    "eet": 2,
    "eest": 3,
    "jst": 9,
}
_ZONE_OFFSET_HOURS |= {"est": -5, "edt": -4, "cdt": -5, "mst": -7, "mdt": -6, "pst": -8, "pdt": -7}
_MONTH = "[a-zä]{3,9}"
_DATE_TIME = (
    r"(?i)^(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? )?"
    rf"(?P<first>\d{{4}}|\d\d?|{_MONTH})(?:st|nd|rd|th)?(?P<joint>[\-/. ]) ?"
    rf"(?P<middle>\d\d?|{_MONTH})(?:st|nd|rd|th)?[\-/., ] ?(?P<last>\d{{4}}|\d\d?)"
    rf"(?:(?:[T_:]|,? +|, ?| at ){_TIME_OF_DAY})? ?(?P<zone>{'|'.join(_ZONE_OFFSET_HOURS)})?"
    r"(?:(?P<sign>[+\-])(?P<zone_hours>\d\d?):?(?P<zone_minutes>\d\d)?(?: [a-z]{3,4})?)?$"
)
# Other layouts, and how to rewrite each as one that the pattern above reads.
_LAYOUT_REWRITES = {
    r"^(\d{4})(\d\d)(\d\d)[T_ ](\d\d):?(\d\d):?(\d\d)": r"\1-\2-\3 \4:\5:\6",
    r"^((?:19|20)\d\d)[\-/](\d\d)$": r"\1-\2-01",
    r"(?i)^([a-z]{3,9})[ \-]((?:19|20)\d\d)$": r"1 \1 \2",
    r"^\w{3} (\w{3}) +(\d\d?) ([\d:]{8})( \w+)? (\d{4})$": r"\2 \1 \5 \3\4",
}
_MONTHS = "jan feb mar apr may jun jul aug sep oct nov dec".split()  # noqa: SIM905
_MONTH_NUMBERS = {name: number for number, name in enumerate(_MONTHS, start=1)}
_MONTH_NUMBERS |= {"mär": 3, "mrz": 3, "mai": 5, "okt": 10, "dez": 12}
_SECOND_NS = 10**9
_DAY_NS = 86_400 * _SECOND_NS
_NAT = np.datetime64("NaT", "ns")
_EPOCH_UNIT_NS = {"seconds": 10**9, "milliseconds": 10**6, "microseconds": 10**3, "nanoseconds": 1}


@dataclass(frozen=True)
class DateParseResult:
    """Timestamps parsed with one date order. Where `has_zone` is True, `times` are in UTC."""

    times: np.ndarray
    has_zone: np.ndarray


def is_date_sample(sample: pa.Array) -> bool:
    if match_cells(sample, r"-?[\d,]*\.?\d*|\D*").all():
        return False
    is_date = to_bool_mask(_extract_date_parts(sample).is_valid())
    is_version = match_cells(sample, r"\d\.\d+\.\d\d?|\d+\.\d\.\d\d?|\d+\.\d+\.\d|\d\d? \d\d? \d+")
    return is_dominant(int((is_date & ~is_version).sum()), len(sample))


def parse_date_candidates(text: pa.Array) -> dict[str, DateParseResult]:
    """Return a result for each date order, or one under "" if the order is unambiguous."""
    for zone in (None, "UTC"):
        try:
            text[:100].cast(pa.timestamp("ns", zone))
            times = text.cast(pa.timestamp("ns", zone)).to_numpy(zero_copy_only=False)
        except pa.ArrowInvalid:
            continue
        return {"": DateParseResult(times, np.full(len(text), zone is not None))}
    parts = _get_struct_fields(_extract_date_parts(text))
    first, middle, last = (_parse_integers(parts[name]) for name in ("first", "middle", "last"))
    first_month, middle_month = (
        _parse_month_names(parts["first"]),
        _parse_month_names(parts["middle"]),
    )
    year_first = to_bool_mask(pc.equal(pc.utf8_length(parts["first"]), 4)) & (first_month == 0)
    offset, has_zone = _parse_utc_offsets(parts)
    time_of_day = _compute_time_of_day(parts)
    is_ambiguous = (first > 0) & ~year_first & (middle_month == 0)
    first, middle = first + first_month, middle + middle_month

    def parse_with_order(order: str) -> DateParseResult:
        ymd = year_first | (is_ambiguous & (order == "ymd"))
        mdy = (first_month > 0) | (is_ambiguous & (order == "mdy"))
        day = np.select([ymd, mdy], [last, middle], first)
        dates = _build_dates(np.where(ymd, first, last), np.where(mdy, first, middle), day)
        return DateParseResult(dates + time_of_day - offset, has_zone)

    if not is_ambiguous.any():
        return {"": parse_with_order("")}
    return {order: parse_with_order(order) for order in ("dmy", "mdy", "ymd")}


def parse_written_offsets(text: pa.Array) -> np.ndarray:
    """Return the UTC offset that each date in `text` is written with; zero where it has none."""
    suffixes = pc.utf8_slice_codeunits(text, -6).fill_null("+00:00").dictionary_encode()
    if match_cells(suffixes.dictionary, r"[+\-]\d\d:\d\d|.*Z").all():  # Fast path for ISO 8601.
        minutes = [
            0 if suffix[-1] == "Z" else int(suffix[:3]) * 60 + int(suffix[0] + suffix[4:])
            for suffix in suffixes.dictionary.to_pylist()
        ]
        return np.array(minutes, "m8[m]")[suffixes.indices.to_numpy()]

    def parse_offsets(cells: pa.Array) -> np.ndarray:
        return _parse_utc_offsets(_get_struct_fields(_extract_date_parts(cells)))[0]

    has_offsets = parse_offsets(sample_cells(text)).astype(bool).any()
    return parse_offsets(text) if has_offsets else np.zeros(len(text), "m8[m]")


def parse_times_of_day(text: pa.Array) -> np.ndarray:
    """Return cells such as 13:05 or 1:05:00 PM as time since midnight; otherwise NaT."""
    parts = pc.extract_regex(text, f"(?i)^{_TIME_OF_DAY}$")
    is_valid = to_bool_mask(parts.is_valid()) & to_bool_mask(pc.match_substring(text, ":"))
    return np.where(
        is_valid, _compute_time_of_day(_get_struct_fields(parts)), np.timedelta64("NaT", "ns")
    )


def is_time_of_day_sample(sample: pa.Array) -> bool:
    return has_any_character(sample, ":") and is_dominant(
        int((~np.isnat(parse_times_of_day(sample))).sum()), len(sample)
    )


def has_regular_steps(times: np.ndarray) -> bool:
    steps = np.diff(np.unique(times[~np.isnat(times)])).astype(np.int64)
    if len(steps) < 2:
        return False
    median_step = float(np.median(steps))
    # The tolerance covers month lengths, which differ by up to 10%.
    regular_fraction = np.mean(np.abs(steps - median_step) <= 0.12 * median_step)
    return bool(regular_fraction >= 0.7 and steps.max() <= max(4 * median_step, _DAY_NS))


def parse_numeric_times(
    column: pd.Series, allow_integer_serials: bool
) -> tuple[DateParseResult, str] | None:
    """Return numeric timestamps and their format's name; None if no format matches.

    Whole numbers in the range of spreadsheet dates are as likely a counter, so they are read
    as dates only with `allow_integer_serials`.
    """
    is_present = column.notna().to_numpy()
    values = column[is_present].to_numpy()
    if column.dtype.kind not in "iuf" or not len(values):
        return None
    parsed = (
        _parse_compact_dates(values)
        or _parse_epoch_times(values)
        or _parse_serial_dates(values, allow_integer_serials)
    )
    if parsed is None:
        return None
    times = np.full(len(column), _NAT)
    times[is_present], format_name = parsed
    return DateParseResult(
        times, np.full(len(column), format_name.startswith("epoch"))
    ), format_name


def convert_epoch_times(cells: pd.Series, unit: str) -> pd.Series | None:
    """Return text `cells` that are declared as epoch times in `unit`; None if one is invalid."""
    text = replace_empty_with_null(to_text_array(cells))
    try:
        if unit == "s":  # float64 resolves current epoch seconds to about a microsecond.
            text, unit = pc.round(pc.multiply(text.cast(pa.float64()), 1e6)), "us"
        return text.cast(pa.int64()).cast(pa.timestamp(unit, "UTC")).to_pandas()
    except pa.ArrowInvalid:
        return None


def apply_time_zone(result: DateParseResult, zone: str | None) -> pd.Series:
    """Return the times in `zone`. If it is None: UTC, or naive if any time is naive."""
    times = pd.Series(result.times, dtype="datetime64[ns]")
    is_naive = ~result.has_zone & ~np.isnat(result.times)
    if zone is None:
        return times if is_naive.any() else times.dt.tz_localize("UTC")
    instants = times.dt.tz_localize("UTC").dt.tz_convert(zone)
    return instants.mask(is_naive, _localize_times(times, zone)) if is_naive.any() else instants


def _localize_times(times: pd.Series, zone: str) -> pd.Series:
    """Localise naive `times`; row order resolves the repeated hour at the end of DST."""
    hour = pd.Timedelta(hours=1)
    is_ambiguous = (
        times.dt.tz_localize(zone, ambiguous="NaT", nonexistent=hour).isna() & times.notna()
    )
    is_dst = np.ones(len(times), bool)
    rows = np.flatnonzero(is_ambiguous)
    if len(rows):
        values = times.to_numpy().view(np.int64)
        direction = -1 if np.sign(np.diff(values)).sum() < 0 else 1
        for run in np.split(rows, np.flatnonzero(np.diff(rows) > 1) + 1):
            run = run[::direction]
            steps = np.diff(values[run])
            if (steps < 0).any():
                is_dst[run[np.argmax(steps < 0) + 1 :]] = False
            elif not steps.any():
                is_dst[run[(len(run) + 1) // 2 :]] = False
    return times.dt.tz_localize(zone, ambiguous=is_dst, nonexistent=hour)


def _extract_date_parts(text: pa.Array) -> pa.StructArray:
    for layout, rewritten in _LAYOUT_REWRITES.items():
        if to_bool_mask(pc.match_substring_regex(text, layout)).any():
            text = pc.replace_substring_regex(text, layout, rewritten)
    return pc.extract_regex(text, _DATE_TIME)


def _get_struct_fields(parts: pa.StructArray) -> dict[str, pa.Array]:
    return {field.name: values for field, values in zip(parts.type, parts.flatten(), strict=True)}


def _parse_integers(text: pa.Array) -> np.ndarray:
    digits = pc.if_else(pc.ascii_is_decimal(text), text, None)
    return digits.cast(pa.int64()).fill_null(0).to_numpy()


def _map_to_integers(text: pa.Array, mapping: dict[str, int]) -> np.ndarray:
    indices = pc.index_in(pc.utf8_lower(text), pa.array(list(mapping), text.type))
    return np.array([*mapping.values(), 0])[indices.fill_null(-1).to_numpy()]


def _parse_month_names(text: pa.Array) -> np.ndarray:
    return _map_to_integers(pc.utf8_slice_codeunits(text, 0, 3), _MONTH_NUMBERS)


def _parse_utc_offsets(parts: dict[str, pa.Array]) -> tuple[np.ndarray, np.ndarray]:
    minutes = _parse_integers(parts["zone_hours"]) * 60 + _parse_integers(parts["zone_minutes"])
    minutes = np.where(to_bool_mask(pc.equal(parts["sign"], "-")), -minutes, minutes)
    minutes += 60 * _map_to_integers(parts["zone"], _ZONE_OFFSET_HOURS)
    has_zone = to_bool_mask(pc.not_equal(parts["zone"], "")) | to_bool_mask(
        pc.not_equal(parts["sign"], "")
    )
    return minutes.astype("timedelta64[m]"), has_zone


def _compute_time_of_day(parts: dict[str, pa.Array]) -> np.ndarray:
    hour, minute, second = (_parse_integers(parts[name]) for name in ("hour", "minute", "second"))
    meridiem = _map_to_integers(pc.utf8_slice_codeunits(parts["half"], 0, 1), {"a": 1, "p": 2})
    hour = np.where((meridiem > 0) & (hour <= 12), hour % 12 + 12 * (meridiem - 1), hour)
    fraction = _parse_integers(pc.utf8_rpad(parts["fraction"], 9, "0")).astype("timedelta64[ns]")
    return _build_timedeltas(hour, minute, second) + fraction


def _build_timedeltas(hour: np.ndarray, minute: np.ndarray, second: np.ndarray) -> np.ndarray:
    seconds = hour * 3600 + minute * 60 + second
    is_valid = (seconds <= 86_400) & (minute < 60) & (second <= 60)
    return np.where(is_valid, (seconds * _SECOND_NS).astype("m8[ns]"), np.timedelta64("NaT", "ns"))


def _build_dates(year: np.ndarray, month: np.ndarray, day: np.ndarray) -> np.ndarray:
    year = np.select([year < 69, year < 100], [year + 2000, year + 1900], year)
    months = ((year - 1970) * 12 + month - 1).astype("datetime64[M]")
    days = months.astype("datetime64[D]") + (day - 1).astype("timedelta64[D]")
    is_valid = (month >= 1) & (month <= 12) & (days.astype("datetime64[M]") == months)
    is_valid &= (year > 1677) & (year < 2262)  # The range of datetime64[ns].
    return np.where(is_valid, days, np.datetime64("NaT", "D")).astype("datetime64[ns]")


def _parse_compact_dates(values: np.ndarray) -> tuple[np.ndarray, str] | None:
    for format_name in ("yyyymmdd", "yyyymmddhh", "yyyymmddhhmm", "yyyymmddhhmmss"):
        year = 10 ** (len(format_name) - 4)
        if values.min() >= 1900 * year and values.max() < 2100 * year and not (values % 1).any():
            padded = values.astype(np.int64) * 10 ** (14 - len(format_name))
            month, day, *time_parts = (
                padded // 100**exponent % 100 for exponent in (4, 3, 2, 1, 0)
            )
            times = _build_dates(padded // 10**10, month, day) + _build_timedeltas(*time_parts)
            if not np.isnat(times).any():
                return times, format_name
    return None


def _parse_epoch_times(values: np.ndarray) -> tuple[np.ndarray, str] | None:
    for name, unit_ns in _EPOCH_UNIT_NS.items():
        if float(values.min()) * unit_ns >= 1e17 and float(values.max()) * unit_ns < 4.2e18:
            # float64 resolves current epoch seconds to about a microsecond.
            fraction = np.round(values % 1 * unit_ns, -3).astype(np.int64)
            return (values.astype(np.int64) * unit_ns + fraction).view("M8[ns]"), f"epoch {name}"
    return None


def _parse_serial_dates(
    values: np.ndarray, allow_integer_serials: bool
) -> tuple[np.ndarray, str] | None:
    if (
        values.min() < 25_569
        or values.max() > 73_050
        or not (allow_integer_serials or (values % 1).any())
    ):
        return None
    milliseconds = np.round((values.astype(float) - 25_569) * 86_400_000).astype(np.int64)
    return milliseconds.astype("M8[ms]").astype("M8[ns]"), "spreadsheet dates"
