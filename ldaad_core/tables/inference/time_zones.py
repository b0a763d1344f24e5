"""Infers the named time zone of a column whose times were converted to UTC."""

from collections.abc import Iterator
from zoneinfo import ZoneInfo, available_timezones

import numpy as np
import pandas as pd

from ldaad_core.tables.cells import is_time, normalize_text, to_text_array
from ldaad_core.tables.inference.times import parse_written_offsets
from ldaad_core.tables.table import Table

# In order of preference. One offset fits many zones, and the first that fits is used.
_COMMON_ZONES = (
    *("Europe/Berlin", "Europe/London", "America/New_York", "America/Chicago"),
    *("America/Los_Angeles", "America/Denver", "Asia/Shanghai", "Asia/Kolkata", "Asia/Tokyo"),
    *("Australia/Sydney", "America/Sao_Paulo", "Europe/Helsinki", "Europe/Moscow", "Asia/Dubai"),
    *("Asia/Karachi", "Asia/Dhaka", "Asia/Bangkok", "Pacific/Auckland", "Australia/Adelaide"),
    *("Australia/Brisbane", "America/Halifax", "America/Anchorage", "America/Phoenix"),
    *("America/Mexico_City", "America/Bogota", "Pacific/Honolulu", "Africa/Lagos"),
    "Africa/Johannesburg",
)
_PROBE_COUNT = 24


def infer_time_zone(table: Table, name: str) -> tuple[str | None, list[str]]:
    """Return the local zone of the time column `name`, and notes; None keeps the column's zone."""
    times, cells = table.frame[name], table.cells[name]
    first_zone = table.conventions.local_time_zone
    if not is_time(times) or times.dt.tz is None or (table.options.time_zone and not first_zone):
        return None, []
    if is_time(cells) and not first_zone and (stored_zone := getattr(cells.dt.tz, "key", None)):
        return (None if stored_zone == "UTC" else stored_zone), []
    offsets = _get_offsets(cells)[times.notna()]
    if not offsets.astype(bool).any():
        return first_zone, []
    instants = pd.DatetimeIndex(times.dropna())
    if first_zone:
        return first_zone, [] if _has_offsets(first_zone, instants, offsets) else [
            f"The UTC offsets in column {name!r} do not fit {first_zone}, the time zone inferred "
            "from the first file, so daily cycles may be shifted. Set the time zone and train "
            "again."
        ]
    zone = _find_zone(instants, offsets)
    if zone is None:
        note = f"No time zone has the UTC offsets in column {name!r}, so daily cycles follow UTC."
    elif (offsets == offsets[0]).all():
        note = (
            f"Column {name!r} has one UTC offset, which does not tell when the clocks change. "
            f"The time zone was taken to be {zone}."
        )
    else:
        note = f"The UTC offsets in column {name!r} fit {zone}, so daily cycles follow that zone."
    return zone, [f"{note} Set the time zone to choose another."]


def _get_offsets(cells: pd.Series) -> np.ndarray:
    """Return each cell's UTC offset as a timedelta; zero where it has none."""
    if is_time(cells) and cells.dt.tz is not None:
        return _compute_offsets(pd.DatetimeIndex(cells))
    if cells.dtype.kind != "O":
        return np.zeros(len(cells), "m8[m]")
    return parse_written_offsets(normalize_text(to_text_array(cells)))


def _compute_offsets(times: pd.DatetimeIndex) -> np.ndarray:
    return (times.tz_localize(None) - times.tz_convert(None)).to_numpy()


def _has_offsets(zone: str, instants: pd.DatetimeIndex, offsets: np.ndarray) -> bool:
    return bool((_compute_offsets(instants.tz_convert(zone)) == offsets).all())


def _find_zone(instants: pd.DatetimeIndex, offsets: np.ndarray) -> str | None:
    """Return the first zone with all `offsets`. A few probe rows reject most zones cheaply."""
    changes = np.flatnonzero(offsets[1:] != offsets[:-1])[:_PROBE_COUNT]
    rows = np.r_[changes, changes + 1, np.linspace(0, len(offsets) - 1, _PROBE_COUNT).astype(int)]
    probes = list(
        zip(
            instants[rows].as_unit("s").to_pydatetime(),
            offsets[rows].astype("m8[s]").tolist(),
            strict=True,
        )
    )
    for zone in _iter_zones():
        rules = ZoneInfo(zone)
        fits_probes = all(time.astimezone(rules).utcoffset() == offset for time, offset in probes)
        if fits_probes and _has_offsets(zone, instants, offsets):
            return zone
    return None


def _iter_zones() -> Iterator[str]:
    yield from _COMMON_ZONES
    yield from sorted(zone for zone in available_timezones() if "/" in zone)
