"""Parses a table of marks, and converts its bounds to the type of a series' index."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from ldaad_core.errors import AmbiguousInput, InputError
from ldaad_core.tables.cells import is_number, is_time, match_cells, normalize_text, to_text_array
from ldaad_core.tables.inference.column_names import normalize_name
from ldaad_core.tables.inference.times import (
    DateParseResult,
    apply_time_zone,
    parse_date_candidates,
    parse_numeric_times,
)
from ldaad_core.tables.marks.schema import DEFAULT_SCOPE, KINDS_BY_NAME, MARK_COLUMNS, SCOPES
from ldaad_core.tables.messages import format_names
from ldaad_core.tables.table import Table


def parse_marks_table(table: Table, index: pd.Index) -> pd.DataFrame:
    columns = {normalize_name(column): column for column in table.frame}
    if missing := [column for column in MARK_COLUMNS if column not in columns]:
        raise InputError(
            f"The marks have no column {format_names(missing)}. Give the columns start, end and "
            "kind."
        )
    start, end = (
        _convert_to_index_type(table, columns[column], index) for column in ("start", "end")
    )
    if (end < start).any():
        cell = table.describe_cell(columns["end"], int((end < start).argmax()))
        raise InputError(f"{cell} lies before the mark's start. Swap the two.")
    note = _get_cell_text(table, columns["note"]) if "note" in columns else ""
    kind = _parse_kinds(table, columns["kind"])
    scope = _parse_scopes(table, columns["scope"], kind) if "scope" in columns else DEFAULT_SCOPE
    return pd.DataFrame({"start": start, "end": end, "kind": kind, "scope": scope, "note": note})


def _get_cell_text(table: Table, column: str) -> list[str]:
    return [cell or "" for cell in normalize_text(to_text_array(table.cells[column])).to_pylist()]


def get_series_names(table: Table, name_columns: Sequence[str]) -> pd.Series:
    """Return each row's series name, joining several `name_columns` with spaces."""
    columns = {normalize_name(column): column for column in table.frame}
    keys = ["series"] if "series" in columns else map(normalize_name, name_columns)
    parts = [_get_cell_text(table, columns[key]) for key in keys if key in columns]
    names = [" ".join(filter(None, row)) for row in zip(*parts, strict=True)]
    return pd.Series(names or "", table.frame.index)


def _parse_kinds(table: Table, column: str) -> pd.Series:
    kinds = table.frame[column].astype("str").fillna("").map(normalize_name).map(KINDS_BY_NAME)
    if kinds.isna().any():
        cell = table.describe_cell(column, int(kinds.isna().argmax()))
        raise InputError(
            f"{cell} is not a kind of mark. Write false_alarm, incident or new_normal."
        )
    return kinds.astype("str")


def _parse_scopes(table: Table, column: str, kinds: pd.Series) -> pd.Series:
    """Only a false alarm has a scope, so the cells of other marks are not read."""
    scopes = pd.Series(_get_cell_text(table, column), kinds.index, "str").str.lower()
    scopes = scopes.where((scopes != "") & (kinds == "false_alarm"), DEFAULT_SCOPE)
    if (is_invalid := ~scopes.isin(SCOPES)).any():
        cell = table.describe_cell(column, int(is_invalid.argmax()))
        raise InputError(
            f"{cell} is not a scope. Write once, schedule, always or auto, or leave it empty."
        )
    return scopes


def _convert_to_index_type(table: Table, name: str, index: pd.Index) -> pd.Series:
    column = table.frame[name]
    if not isinstance(index, pd.DatetimeIndex):
        numbers = column if is_number(column) else pd.Series(np.nan, column.index)
        _require_valid_cells(
            table, name, numbers.notna(), "a row number, as this series has no times"
        )
        return numbers.round().astype("int64")
    if parsed := parse_numeric_times(column, allow_integer_serials=False):
        column = apply_time_zone(parsed[0], None)
    elif not is_time(column):
        column = pd.Series(
            next(iter(parse_date_candidates(normalize_text(to_text_array(column))).values())).times
        )
    _require_valid_cells(table, name, column.notna(), "a time, such as 2024-01-31 23:59:00")
    if column.dt.tz is not None and index.tz is not None:
        return column.dt.tz_convert(index.tz)
    if index.tz is not None:
        return apply_time_zone(
            DateParseResult(column.to_numpy(), np.zeros(len(column), bool)), index.tz
        )
    has_offset = match_cells(
        to_text_array(table.cells[name]), r".*:\d\d[\d.]* ?[+\-](0[1-9]|1\d|00:?[1-9]).*"
    )
    if has_offset.any() and table.get_option("time_zone") == "UTC":
        raise AmbiguousInput(
            f"The mark's {table.describe_cell(name, int(has_offset.argmax()))} names a time zone, "
            "but the series' times name none. Say which time zone the series is in.",
            option="time_zone",
            choices=("UTC",),
        )
    return column.dt.tz_localize(None)


def _require_valid_cells(table: Table, name: str, is_valid: pd.Series, expected: str) -> None:
    if not is_valid.all():
        cell = table.describe_cell(name, int(is_valid.argmin()))
        raise InputError(f"The mark's {cell} must be {expected}. Correct it, or use other marks.")
