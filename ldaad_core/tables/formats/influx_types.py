"""Applies the types of InfluxDB's `#datatype` annotation."""

import re

import pandas as pd

from ldaad_core.tables.inference.date_patterns import parse_go_dates
from ldaad_core.tables.inference.times import convert_epoch_times
from ldaad_core.tables.table import DeclaredColumn

_NUMERIC_TYPES = {"double", "long", "unsignedLong"}
_TEXT_TYPES = {"string", "measurement", "tag", "ignore", "ignored", "base64Binary"}


def declare_column(cells: pd.Series, types: set[str], utc_offset: str) -> DeclaredColumn:
    """`types` has the column's `type` or `type:format` in each result table."""
    if types and types <= _NUMERIC_TYPES:
        return DeclaredColumn("number")
    if len(types) != 1:
        return DeclaredColumn(None)
    type_name, _, cell_format = next(iter(types)).partition(":")
    if type_name in _TEXT_TYPES:
        return DeclaredColumn("text")
    if type_name in _NUMERIC_TYPES:
        return DeclaredColumn("number", _normalize_numbers(cells, cell_format))
    if type_name == "boolean":
        return DeclaredColumn("number", _convert_booleans(cells, cell_format))
    if type_name in ("dateTime", "time"):
        return DeclaredColumn("time", _parse_times(cells, cell_format, utc_offset))
    return DeclaredColumn(None)


def _normalize_numbers(cells: pd.Series, cell_format: str) -> pd.Series:
    """The format's first character is the decimal mark, and the others separate groups."""
    characters = cell_format.removeprefix("strict") or "."
    for character in characters[1:]:
        cells = cells.str.replace(character, "")
    return cells.str.replace(characters[0], ".")


def _convert_booleans(cells: pd.Series, cell_format: str) -> pd.Series:
    """The format is `truthy:falsy`. An empty list stands for all other values."""
    truthy, _, falsy = cell_format.partition(":")
    if cell_format:
        is_true, is_false = cells.isin(truthy.split(",")), cells.isin(falsy.split(","))
        is_true, is_false = is_true if truthy else ~is_false, is_false if falsy else ~is_true
    else:
        is_true, is_false = cells.str.match("[tTyY1]"), cells.str.match("[fFnN0]")
    return cells.mask(is_true, "1").mask(is_false, "0").mask(cells == "")


def _parse_times(cells: pd.Series, layout: str, utc_offset: str) -> pd.Series | None:
    if layout in ("", "number") and cells.str.fullmatch(r"\d*").all():
        # `influx write --precision` sets the unit outside the file, so the magnitude decides.
        digit_count = cells.str.len().max()
        return convert_epoch_times(cells, {10: "s", 13: "ms", 16: "us"}.get(digit_count, "ns"))
    times = parse_go_dates(cells, layout)
    if times is None or times.dt.tz or not re.fullmatch(r"[+\-](0\d|1[0-4])[0-5]\d", utc_offset):
        return times
    return times.dt.tz_localize(f"{utc_offset[:3]}:{utc_offset[3:]}")
