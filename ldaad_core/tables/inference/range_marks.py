"""Finds range marks, such as OVERLOAD or >100, and parses the readings around them."""

from contextlib import suppress
from dataclasses import replace

import numpy as np
import pandas as pd
import pyarrow.compute as pc

from ldaad_core.errors import InputError
from ldaad_core.tables.cells import (
    MISSING_VALUE_PATTERN,
    is_number,
    is_text,
    match_cells,
    normalize_text,
    sample_cells,
    to_series,
    to_text_array,
)
from ldaad_core.tables.inference.column_types import infer_column_types
from ldaad_core.tables.inference.unit_conversion import convert_unit
from ldaad_core.tables.options import ReadConventions
from ldaad_core.tables.table import Table

_COMPARISON = r"(?:[<>]=?|[≤≥＜＞])\s*"
_BOUND_MARK = rf"{_COMPARISON}[+\-−]?[.,]?\d[^<>]*"
_WORD_MARK = (
    r"(?i:[+\-−]?\s?(?:(?:over|under)(?:[ _\-]?(?:load|range|flow|scale))?|o[./]?l\.?"
    r"|ovld?|ovf|ovr|oor|out[ _\-]of[ _\-]range|saturated))"
)
_RANGE_MARK = f"{_BOUND_MARK}|{_WORD_MARK}"
_BELOW_RANGE = r"(?i)(?:[<≤＜\-−]|under).*"


def find_range_marks(table: Table, name: str) -> pd.DataFrame:
    """Return `is_below` and `has_bound` for each range mark of a column, indexed by table row."""
    column = table.frame[name]
    rows = np.flatnonzero(column.isna()) if is_number(column) else np.arange(len(column))
    text = normalize_text(to_text_array(table.cells[name].iloc[rows]))
    is_mark = match_cells(text, _RANGE_MARK)
    text = text.filter(is_mark)
    return pd.DataFrame(
        {"is_below": match_cells(text, _BELOW_RANGE), "has_bound": match_cells(text, _BOUND_MARK)},
        index=rows[is_mark],
    )


def parse_marked_text_columns(table: Table) -> dict[str, Table]:
    """Return `parse_readings` of each column that is text only because of its range marks."""
    parsed = {}
    for name in table.frame:
        column = table.frame[name]
        if is_text(column) and match_cells(sample_cells(to_text_array(column)), _RANGE_MARK).any():
            with suppress(InputError):
                readings = parse_readings(table, name, find_range_marks(table, name).index)
                if is_number(readings.frame[name]) and readings.frame[name].count():
                    parsed[name] = readings
    return parsed


def parse_readings(table: Table, name: str, mark_rows: pd.Index) -> Table:
    """Return a table whose column `name` is typed without the cells at `mark_rows`."""
    if is_number(table.frame[name]):
        return table
    cells = table.cells[name]
    return _parse_column(table, name, cells.mask(cells.index.isin(mark_rows)), table.conventions)


def parse_bounds(readings: Table, name: str, marks: pd.Series) -> pd.Series:
    """Return the number in each cell of `marks`, on the scale of `readings`; NaN if invalid."""
    text = pc.replace_substring_regex(normalize_text(to_text_array(marks)), f"^{_COMPARISON}", "")
    scale = readings.conventions
    if readings.frame[name].count():
        scale = ReadConventions(units={name: readings.units.get(name, "")}, scales=readings.scales)
    marked_rows = replace(readings, file_rows=readings.file_rows[marks.index], units={}, scales={})
    bounds = _parse_column(marked_rows, name, to_series(text), scale).frame[name]
    return pd.to_numeric(bounds, errors="coerce").set_axis(marks.index)


def _parse_column(table: Table, name: str, cells: pd.Series, scale: ReadConventions) -> Table:
    """Type `cells` with the decimal mark of `table`, and convert them to the unit in `scale`."""
    parsed = Table(
        cells=cells.to_frame(name),
        header=[name],
        file_rows=table.file_rows,
        guesses=[guess for guess in table.guesses if guess.option == "separator"],
        units=dict(table.units),
        scales=dict(table.scales),
        options=table.options,
        conventions=table.conventions,
    )
    if match_cells(normalize_text(to_text_array(cells)).drop_null(), MISSING_VALUE_PATTERN).all():
        parsed.frame = pd.DataFrame({name: np.nan}, index=cells.index)
        return parsed
    conventions = replace(table.conventions, text_columns=[])
    if "decimal" not in table.defaulted_options and (decimal := table.get_option("decimal")):
        conventions = replace(
            conventions,
            decimal=table.decimal_marks.get(name, str(decimal)),
            separator=str(table.get_option("separator") or "") or None,
        )
    infer_column_types(parsed, table.options, conventions)
    if name in scale.units and is_number(parsed.frame[name]):
        convert_unit(parsed, name, scale)
    return parsed
