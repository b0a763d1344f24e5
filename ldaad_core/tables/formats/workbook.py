"""Spreadsheet workbooks, read with calamine. Cells keep the types they were stored with."""

import io
import zipfile
import zlib
from typing import Any
from xml.etree.ElementTree import ParseError
from xml.parsers.expat import ExpatError

import numpy as np
import pandas as pd
from python_calamine import (
    CalamineError,
    CalamineSheet,
    CalamineWorkbook,
    CellError,
    SheetTypeEnum,
    SheetVisibleEnum,
)
lazy from xlsxwriter.utility import xl_rowcol_to_cell

from ldaad_core.errors import AmbiguousInput, InputError
from ldaad_core.tables import limits
from ldaad_core.tables.cells import format_cell
from ldaad_core.tables.formats.workbook_styles import find_percent_cells
from ldaad_core.tables.inference.data_rows import build_table, get_used_columns
from ldaad_core.tables.inference.header import is_value
from ldaad_core.tables.inference.header_blocks import find_table_layout, get_head_row_count
from ldaad_core.tables.messages import format_names
from ldaad_core.tables.options import ReadOptions
from ldaad_core.tables.table import Guess, Table

_CORRUPT_FILE_ERRORS = (
    zipfile.BadZipFile,
    zlib.error,
    EOFError,
    RuntimeError,
    OSError,
    ValueError,
    KeyError,
    ParseError,
    ExpatError,
)
_STRAY_CELL_ADVICE = (
    "If a stray cell lies far from the table, Ctrl+End in the spreadsheet shows its last row and "
    "column: delete them and save again."
)


def read_workbook(data: bytes, options: ReadOptions) -> Table:
    try:
        _check_size(data)
        workbook = CalamineWorkbook.from_filelike(io.BytesIO(data))
        name = _resolve_sheet_name(workbook, options.sheet) if options.sheet else None
        sheet = _load_sheet(workbook, name) if name else _guess_sheet(workbook)
        rows = _read_rows(sheet)
        percent_cells = find_percent_cells(data, sheet.name)
    except InputError:
        raise
    except (CalamineError, *_CORRUPT_FILE_ERRORS) as error:
        raise InputError(
            f"The file cannot be opened as a workbook ({error}). Save it again as xlsx without "
            "a password or, if it is a zip archive, unpack it."
        ) from None
    head = [list(map(format_cell, row)) for row in rows[: get_head_row_count(options)]]
    layout = find_table_layout(head, options)
    body = pd.DataFrame(rows[layout.data_start_index :], columns=range(len(head[0])), dtype=object)
    table = build_table(head, layout, body, options)
    for name, column_index in zip(table.cells, get_used_columns(head, layout, body), strict=True):
        if np.isin(percent_cells.get(column_index, []), table.file_rows).any():
            table.units[name], table.scales[name] = "%", 0.01
    table.guesses.insert(0, Guess("sheet", sheet.name, tuple(workbook.sheet_names)))
    if others := [other for other in workbook.sheet_names if other != sheet.name]:
        table.notes.insert(0, f"Read sheet {sheet.name!r} and skipped {format_names(others)}.")
    return table


def _check_size(data: bytes) -> None:
    if data.startswith(b"PK"):
        members = zipfile.ZipFile(io.BytesIO(data)).infolist()
        limits.check_unpacked_size(sum(member.file_size for member in members))


def _load_sheet(workbook: CalamineWorkbook, name: str) -> CalamineSheet:
    try:
        return workbook.get_sheet_by_name(name, load_merged_cells=False)
    except CalamineError as error:
        if "Cell limit exceeded" not in str(error):  # Calamine has no class for this error.
            raise
        raise InputError(
            f"Sheet {name!r} spans too many cells ({error}). {_STRAY_CELL_ADVICE}"
        ) from None


def _check_sheet_shape(sheet: CalamineSheet, row_count: int, column_count: int) -> None:
    try:
        limits.check_shape(row_count, column_count)
    except InputError as error:
        last_cell = xl_rowcol_to_cell(*sheet.end or (0, 0))
        raise InputError(
            f"{error} Sheet {sheet.name!r} extends to cell {last_cell}. {_STRAY_CELL_ADVICE}"
        ) from None


def _resolve_sheet_name(workbook: CalamineWorkbook, name_or_number: str) -> str:
    names_by_number = {
        str(number): name for number, name in enumerate(workbook.sheet_names, start=1)
    }
    name = (
        name_or_number
        if name_or_number in workbook.sheet_names
        else names_by_number.get(name_or_number)
    )
    if name is None:
        raise InputError(
            f"There is no sheet {name_or_number!r}. Choose one of "
            f"{format_names(workbook.sheet_names)}."
        )
    return name


def _guess_sheet(workbook: CalamineWorkbook) -> CalamineSheet:
    """Return the only visible sheet with a table, ignoring cover pages and notes."""
    sheets = [
        _load_sheet(workbook, metadata.name)
        for metadata in workbook.sheets_metadata
        if metadata.typ == SheetTypeEnum.WorkSheet and metadata.visible == SheetVisibleEnum.Visible
    ]
    if not sheets:
        raise InputError("The workbook shows no sheet. Name the sheet to read.")
    largest = max(sheets, key=lambda sheet: sheet.height * sheet.width)
    tables = [sheet for sheet in sheets if len(sheets) > 1 and _has_table(sheet)]
    if len(tables) > 1:
        names = [sheet.name for sheet in tables]
        raise AmbiguousInput(
            f"The sheets {format_names(names)} each hold a table. Say which sheet to read.",
            option="sheet",
            choices=names,
        )
    return tables[0] if tables and tables[0].height * 2 > largest.height else largest


def _has_table(sheet: CalamineSheet) -> bool:
    _check_sheet_shape(sheet, sheet.height, sheet.width)
    rows = [list(map(format_cell, row)) for row in sheet.to_python(nrows=50)]
    if sheet.width > 2 and sum(sum(map(bool, row)) > 2 for row in rows) > 2:
        return True
    return any(
        sum(map(is_value, column)) * 3 >= 2 * len(rows) > 4 for column in zip(*rows, strict=True)
    )


def _read_rows(sheet: CalamineSheet) -> list[list[Any]]:
    last_row, last_column = sheet.end or (0, 0)
    _check_sheet_shape(sheet, last_row + 1, last_column + 1)
    rows: list[list[Any]] = sheet.to_python(
        skip_empty_area=False, preserve_errors=True, empty_as_none=True
    )
    empty_row = [None] * (last_column + 1)  # Shared, since a stray cell can add a million of them.
    for index, row in enumerate(rows):
        rows[index] = empty_row if row == empty_row else [_convert_cell(cell) for cell in row]
    return rows


def _convert_cell(cell: Any) -> Any:
    if isinstance(cell, float):  # A workbook stores every number as a float.
        return int(cell) if cell.is_integer() and abs(cell) < 2**53 else cell
    return cell.value if isinstance(cell, CellError) else cell
