"""Reads Parquet files."""

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from ldaad_core.errors import InputError
from ldaad_core.tables import limits
from ldaad_core.tables.cells import match_cells
from ldaad_core.tables.formats.parquet_columns import is_binary_type, select_leaves
from ldaad_core.tables.formats.parquet_decoder import decode_parquet
from ldaad_core.tables.formats.records import build_table_from_columns, serialize_nested_cell
from ldaad_core.tables.messages import describe_excluded_columns, format_names
from ldaad_core.tables.options import ReadOptions
from ldaad_core.tables.source import FileContent
from ldaad_core.tables.table import Table

_NULLABLE_DTYPES = {pa.bool_(): pd.BooleanDtype()} | {
    pa.type_for_alias(name.lower()): pd.api.types.pandas_dtype(name)
    for name in (f"{sign}Int{bits}" for sign in ("", "U") for bits in (8, 16, 32, 64))
}


def read_parquet(data: FileContent, options: ReadOptions) -> Table:
    notes: list[str]
    try:
        if options.is_legacy:
            arrow_table, notes = decode_parquet(data, None, int96_unit="ns"), []
        else:
            arrow_table, notes = _decode_usable_columns(data)
        columns = [_convert_column(column) for column in arrow_table.columns]
        header = arrow_table.column_names
    except (pa.ArrowException, OSError, ValueError, LookupError, OverflowError) as error:
        if isinstance(error, InputError | MemoryError):
            raise
        raise InputError(f"The Parquet file is damaged ({error}). Export it again.") from None
    # pandas stores an unnamed index as a column; an integer one is only row numbers.
    data_columns = [
        (name, column)
        for name, column in zip(header, columns, strict=True)
        if not name.startswith("__index_level_") or column.dtype.kind != "i"
    ]
    if notes and not data_columns:
        raise InputError(" ".join(["The file has no column of numbers, times or text.", *notes]))
    table = build_table_from_columns(
        [name for name, _ in data_columns], [column for _, column in data_columns]
    )
    table.notes = notes
    return table


def _decode_usable_columns(data: FileContent) -> tuple[pa.Table, list[str]]:
    """Return a column for each field of a struct and for each usable other column, and notes."""
    leaves, reasons = select_leaves(pq.ParquetFile(pa.BufferReader(data)))
    # In nanoseconds, a date such as 9999-12-31 would wrap around to an ordinary year.
    table = decode_parquet(data, leaves, int96_unit="us")
    names, columns, list_names = [], [], []
    for name, column in zip(table.column_names, table.columns, strict=True):
        if column.type == pa.uuid():
            column = pa.chunked_array([[cell and str(cell) for cell in column.to_pylist()]], "str")
        elif not pa.types.is_nested(column.type) and is_binary_type(column.type):
            if (column := _decode_binary(column)) is None:
                reasons[name] = "it holds binary data"
                continue
        elif pa.types.is_nested(column.type):
            if (column := _serialize_lists(column)) is None:
                reasons[name] = "it holds long lists"
                continue
            list_names.append(name)
        names.append(name)
        columns.append(column)
    notes = describe_excluded_columns(reasons, ())
    if reasons:
        notes.append("Exports lack the columns that were left out.")
    if list_names:
        notes.append(f"The lists in {format_names(list_names, 20)} were read as text.")
    return pa.Table.from_arrays(columns, names), notes


def _serialize_lists(column: pa.ChunkedArray) -> pa.ChunkedArray | None:
    """Return each cell as JSON; None if one exceeds the limit."""
    cells = []
    for cell in column:
        cells.append(serialize_nested_cell(cell.as_py()))
        if len(cells[-1] or "") > limits.MAX_CELL_LENGTH:
            return None
    return pa.chunked_array([cells], pa.large_string())


def _decode_binary(column: pa.ChunkedArray) -> pa.ChunkedArray | None:
    """Return `column` as text, which Impala and Hive store as binary; None if it is not text."""
    try:
        text = column.cast(pa.large_binary()).cast(pa.large_string())
    except pa.ArrowInvalid:
        return None
    has_control_characters = match_cells(text, r"(?s).*[\x00-\x08\x0e-\x1f].*").any()
    is_too_long = text.to_pandas().str.len().max() > limits.MAX_CELL_LENGTH
    return None if has_control_characters or is_too_long else text


def _convert_column(column: pa.ChunkedArray) -> pd.Series:
    if pa.types.is_dictionary(column.type):
        column = column.cast(column.type.value_type)
    if pa.types.is_nested(column.type):
        return pd.Series([serialize_nested_cell(cell.as_py()) for cell in column], dtype=object)
    return column.to_pandas(types_mapper=_NULLABLE_DTYPES.get if column.null_count else None)
