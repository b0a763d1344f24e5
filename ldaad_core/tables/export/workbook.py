"""Writes xlsx. A value that a sheet cannot hold exactly is written as text."""

import datetime
import io
import math
import tempfile
import traceback
from contextlib import suppress
from typing import Any

import pandas as pd
lazy import xlsxwriter
lazy from xlsxwriter.exceptions import FileCreateError
lazy from xlsxwriter.worksheet import Worksheet

from ldaad_core.errors import InputError, StorageError
from ldaad_core.tables.cells import to_python_values

_MAX_SHEET_ROWS = 1_048_575


class _ExactFloat(float):
    """Formats with `repr`: XlsxWriter's 16 digits do not round-trip every float."""

    def __format__(self, _: str) -> str:
        return repr(self)


def write_workbook(header: list[str], columns: list[pd.Series]) -> bytes:
    """Return an xlsx file. Its rows are buffered in the temporary directory, to bound memory."""
    if len(columns[0]) > _MAX_SHEET_ROWS:
        raise InputError(
            f"A sheet holds {_MAX_SHEET_ROWS:,} rows at most. Export as CSV or Parquet."
        )
    output = io.BytesIO()
    try:
        with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as directory:
            options = {"constant_memory": True, "use_zip64": True, "tmpdir": directory}
            workbook = xlsxwriter.Workbook(output, options)
            sheet = workbook.add_worksheet("data")
            try:
                _write_sheet(workbook, sheet, header, columns)
                workbook.close()
            finally:
                # After a failed write XlsxWriter leaves these open, and they raise when collected.
                for file in (sheet.fh, sheet.row_data_fh):
                    with suppress(OSError):
                        file.close()
    except (OSError, FileCreateError) as error:
        # The failed call's frame holds an open ZipFile, which must be collected before `output`.
        traceback.clear_frames((error.__context__ or error).__traceback__)
        raise StorageError(
            f"The xlsx file could not be assembled in the temporary directory: {error}. Free "
            "space there, set TMPDIR to another directory, or export as CSV or Parquet."
        ) from None
    return output.getvalue()


def _write_sheet(
    workbook: xlsxwriter.Workbook, sheet: Worksheet, header: list[str], columns: list[pd.Series]
) -> None:
    sheet.freeze_panes(1, 0)
    sheet.set_column(0, len(header) - 1, 19)
    datetime_format = workbook.add_format({"num_format": "yyyy-mm-dd hh:mm:ss"})
    styles = {datetime.date: workbook.add_format({"num_format": "yyyy-mm-dd"})}
    for column_index, name in enumerate(header):
        sheet.write_string(0, column_index, name)
    for row_index, row in enumerate(
        zip(*map(_convert_to_sheet_values, columns), strict=True), start=1
    ):
        for column_index, value in enumerate(row):
            if isinstance(value, str):
                sheet.write_string(row_index, column_index, value)
            elif isinstance(value, datetime.date):
                sheet.write_datetime(
                    row_index, column_index, value, styles.get(type(value), datetime_format)
                )
            elif isinstance(value, float):
                sheet.write_number(row_index, column_index, _ExactFloat(value))
            elif value is not None:
                sheet.write(row_index, column_index, value)


def _convert_to_sheet_values(column: pd.Series) -> list[Any]:
    """Return the cell values, as text where xlsx cannot represent them exactly."""
    return [
        value if _is_representable(value) else str(value) or None
        for value in to_python_values(column)
    ]


def _is_representable(value: Any) -> bool:
    if isinstance(value, datetime.datetime):
        sub_millisecond = value.microsecond % 1000 or getattr(value, "nanosecond", 0)
        return value.tzinfo is None and value.year > 1900 and not sub_millisecond
    if isinstance(value, datetime.date):
        return value.year > 1900
    if isinstance(value, float):
        return math.isfinite(value)
    return abs(value) < 10**15 if isinstance(value, int) else value is None
