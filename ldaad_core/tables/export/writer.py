"""Serialises tables with their raw cells, in the format that the caller selects."""

import gzip
from collections.abc import Sequence

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from ldaad_core.errors import InputError
from ldaad_core.tables import limits
from ldaad_core.tables.cells import (
    is_number,
    is_text,
    is_time,
    match_cells,
    replace_empty_with_null,
    to_bool_mask,
    to_text_array,
)
from ldaad_core.tables.export.delimited import write_delimited
from ldaad_core.tables.export.json_lines import write_json_lines
from ldaad_core.tables.export.parquet import write_parquet
from ldaad_core.tables.export.workbook import write_workbook
from ldaad_core.tables.inference.column_names import make_unique_names
from ldaad_core.tables.roles.classes import extract_classes, get_class_key
from ldaad_core.tables.source import translate_memory_errors
from ldaad_core.tables.table import Table

EXPORT_FORMATS = ("csv", "tsv", "xlsx", "parquet", "jsonl", "csv.gz")


def infer_export_format(filename: object) -> str:
    """Return the export format for the extension of `filename`."""
    for extension in EXPORT_FORMATS:
        if str(filename).lower().endswith(f".{extension}"):
            return extension
    extensions = ", ".join(f".{extension}" for extension in EXPORT_FORMATS)
    raise InputError(
        f"Cannot tell which format to write {filename} in. End its name in {extensions}."
    )


def write_table(
    table: Table,
    added: pd.DataFrame,
    format: str,
    rows: Sequence[int] | np.ndarray | None = None,
    label_column: str | None = None,
) -> bytes:
    """Serialise the raw cells of `table` with the `added` columns.

    `added` has a row for each table row, or for each of `rows`. A column that the table
    already has is replaced in place. In formats with types, `label_column` becomes
    numbers only if every label is a whole number, like the `added` columns that repeat it.
    """
    cells = table.cells
    if rows is not None:
        row_indices = np.asarray(rows, dtype=int)
        if len(added) == len(cells) and not added.index.equals(pd.Index(row_indices)):
            added = added.iloc[row_indices]
        cells = cells.iloc[row_indices]
    if added.shape[1] and len(added) != len(cells):
        raise ValueError(f"{len(added)} added rows do not match {len(cells)} table rows")
    columns = dict(cells.items()) | dict(added.items())
    header = [*table.header, *map(str, list(columns)[len(table.header) :])]
    if table.get_option("header_row") == 0:
        header = list(map(str, columns))
    if format in ("xlsx", "parquet", "jsonl"):
        for name, column in columns.items():
            is_category = name in added or name == label_column or _has_colliding_codes(table, name)
            values = None if is_category else table.frame[name].iloc[cells.index]
            columns[name] = _convert_numeric_text(
                column, values, allow_mixed_types=format != "parquet"
            )
    return _serialize_columns(header, list(columns.values()), format)


def write_frame(frame: pd.DataFrame, format: str) -> bytes:
    """Serialise `frame` without its index."""
    return _serialize_columns(
        list(map(str, frame)), [column for _, column in frame.items()], format
    )


def convert_labels_to_cells(table: Table, column: str, labels: pd.Series) -> pd.Series:
    """Return `labels`, one for each table row, in the type and spelling of `column`."""
    cells, given = table.cells[column], extract_classes(table, column)[0]
    target_labels = pd.Series(labels.to_numpy(), dtype="str")
    is_canonical = (to_text_array(cells).to_pandas() == given).to_numpy()
    examples = given.iloc[np.argsort(~is_canonical, kind="stable")].dropna().drop_duplicates()
    source_rows = target_labels.map(pd.Series(examples.index, index=examples.to_numpy()))
    is_unchanged = (target_labels == given) | (target_labels.isna() & given.isna())
    source_rows = source_rows.mask(is_unchanged, np.arange(len(cells))).fillna(-1).to_numpy(int)
    if cells.dtype.kind in "iub" and (source_rows < 0).any():
        cells = cells.convert_dtypes()
    result = pd.Series(
        cells.array.take(source_rows, allow_fill=True), dtype=cells.dtype, name=column
    )
    is_new_class = target_labels.notna() & (source_rows < 0)
    return result.astype(object).mask(is_new_class, target_labels) if is_new_class.any() else result


def _has_colliding_codes(table: Table, name: str) -> bool:
    """Return whether a column of few distinct cells has two, such as 3.1 and 3.10, of one value."""
    cells, values = table.cells[name], table.frame[name]
    if not (is_text(cells) and is_number(values)) or cells[:100_000].nunique() > limits.MAX_SERIES:
        return False
    distinct = cells[values.notna()].drop_duplicates()
    return distinct.map(get_class_key).nunique() > values[distinct.index].nunique()


def _convert_numeric_text(
    cells: pd.Series, values: pd.Series | None, allow_mixed_types: bool
) -> pd.Series:
    """Convert text `cells` that are plain numbers equal to their parsed `values`.

    With `values=None`, only an all-integer column is converted, such as the labels 0 and 1.
    """
    if not is_text(cells) or not (values is None or is_number(values) or is_time(values)):
        return cells
    text = replace_empty_with_null(to_text_array(cells))
    is_integer, is_nonempty = match_cells(text, r"0|-?[1-9]\d{0,14}"), to_bool_mask(text.is_valid())
    if values is None and (is_integer != is_nonempty).any():
        return cells
    is_plain = is_integer | match_cells(
        text, r"-?(0|[1-9]\d{0,14})(\.\d+([eE][+\-]?\d\d?)?|[eE][+\-]?\d\d?)"
    )
    numbers = pc.if_else(is_plain, text, None).cast(pa.float64()).to_pandas()
    if values is not None and is_number(values):
        is_plain &= numbers.to_numpy() == values.to_numpy()
    if not (is_plain & ~is_integer).any():
        numbers = numbers.where(is_plain).astype("Int64")
    if (is_plain == is_nonempty).all() and is_nonempty.any():
        return numbers
    return numbers.astype(object).where(is_plain, cells.to_numpy()) if allow_mixed_types else cells


def _serialize_columns(header: list[str], columns: list[pd.Series], format: str) -> bytes:
    with translate_memory_errors():
        match format:
            case "csv" | "tsv":
                return write_delimited(header, columns, "," if format == "csv" else "\t")
            case "csv.gz":
                return gzip.compress(
                    write_delimited(header, columns, ","), compresslevel=3, mtime=0
                )
            case "xlsx":
                return write_workbook(header, columns)
            case "parquet":
                return write_parquet(_get_unique_keys(header), columns)
            case "jsonl":
                return write_json_lines(_get_unique_keys(header), columns)
    raise InputError(f"There is no format {format!r}. Choose one of {', '.join(EXPORT_FORMATS)}.")


def _get_unique_keys(header: list[str]) -> list[str]:
    """Return `header` without duplicates, for formats that address columns by name."""
    return header if len(set(header)) == len(header) else make_unique_names(header)
