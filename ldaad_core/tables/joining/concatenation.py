"""Concatenates tables that were read with the same conventions, and adds columns to a table."""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd

from ldaad_core.errors import InputError
from ldaad_core.tables import limits
from ldaad_core.tables.cells import (
    is_number,
    is_text,
    is_time,
    normalize_text,
    sample_cells,
    to_series,
    to_text_array,
)
from ldaad_core.tables.messages import format_names
from ldaad_core.tables.table import RESULT_COLUMN_PREFIX, Table

FILE_COLUMN = f"{RESULT_COLUMN_PREFIX}file"


def concatenate_tables(tables: Sequence[Table], filenames: Sequence[str]) -> Table:
    """Return the rows of `tables` in order, with the header and the guesses of the first.

    Columns are matched by name. Row numbers continue from file to file. A column whose type differs
    between files becomes text, with a note.

    Examples
    --------
    >>> from ldaad_core.tables.reader import read_table
    >>> tables = [read_table(b"size,label\\n1,ok\\n"), read_table(b"label,size\\njam,2.5\\n")]
    >>> concatenate_tables(tables, ["a.csv", "b.csv"]).frame["size"].tolist()
    [1.0, 2.5]
    """
    first, notes = tables[0], list(tables[0].notes)
    for table, filename in zip(tables[1:], filenames[1:], strict=True):
        require_same_columns(first, table, filename)
        notes += [f"{filename}: {note}" for note in table.notes if note not in first.notes]
    names = list(dict.fromkeys(name for table in tables for name in table.frame))
    limits.check_shape(sum(len(table.frame) for table in tables), len(names))
    cells, values = {}, {}
    for name in names:
        cells[name] = _concatenate_cells(tables, name)
        kinds = [get_column_kind(table, name) for table in tables]
        if len(set(kinds) - {None}) > 1:
            values[name] = to_series(normalize_text(to_text_array(cells[name])))
            contents = {kind: file for kind, file in zip(kinds, filenames, strict=True) if kind}
            description = ", and ".join(f"{kind} in {file!r}" for kind, file in contents.items())
            notes.append(f"Column {name!r} holds {description}, so all of it is read as text.")
        else:
            parts = [
                table.frame[name] if kind or (name in table.frame and not any(kinds)) else None
                for table, kind in zip(tables, kinds, strict=True)
            ]
            values[name] = _concatenate_parts(parts, tables)
    file_rows = [first.file_rows]
    for table in tables[1:]:
        last_row = max(int(rows.max(initial=0)) for rows in file_rows)
        file_rows.append(np.arange(1, len(table.frame) + 1) + last_row)
    return _derive_table(first, cells, values, np.concatenate(file_rows), notes)


def get_column_kind(table: Table, name: str) -> str | None:
    """Return the type of column `name` in words; None if it is absent or has no value."""
    if name not in table.frame or not (column := table.frame[name]).count():
        return None
    if is_time(column):
        return "times without a zone" if column.dt.tz is None else "times with a zone"
    if column.dtype.kind == "b":
        return "true or false"
    if is_number(column):
        return "numbers"
    # A short file may hold nothing but a missing-value token in a numeric column.
    is_expected_text = name in table.conventions.text_columns or not table.conventions.units
    return "text" if is_expected_text or len(sample_cells(to_text_array(column))) else None


def require_same_columns(first: Table, table: Table, filename: str) -> None:
    """Raise `InputError` unless both have the same columns, other than those of an export."""
    expected, actual = list_source_columns(first), list_source_columns(table)
    problems = []
    if missing := [name for name in expected if name not in actual]:
        problems.append(f"lacks {format_names(missing)}")
    if unexpected := [name for name in actual if name not in expected]:
        problems.append(f"also has {format_names(unexpected)}")
    if problems:
        raise InputError(
            f"{filename!r} {' and '.join(problems)}. It needs the columns of the first file, in "
            "any order."
        )


def list_source_columns(table: Table) -> list[str]:
    """The names of the columns that LDAAD did not add."""
    return [name for name in table.frame if not name.startswith(RESULT_COLUMN_PREFIX)]


def add_columns(table: Table, columns: Mapping[str, pd.Series], notes: Sequence[str] = ()) -> Table:
    """Return a copy of `table` with `columns` as cells and values. They replace namesakes."""
    cells, values = (dict(frame.items()) | dict(columns) for frame in (table.cells, table.frame))
    return _derive_table(table, cells, values, table.file_rows, [*table.notes, *notes])


def select_rows(table: Table, rows: np.ndarray) -> Table:
    """Return a copy of `table` with only `rows`, which are indices."""
    cells, values = (
        dict(frame.iloc[rows].reset_index(drop=True).items())
        for frame in (table.cells, table.frame)
    )
    return _derive_table(table, cells, values, table.file_rows[rows], list(table.notes))


def _derive_table(
    template: Table,
    cells: dict[str, pd.Series],
    values: dict[str, pd.Series],
    file_rows: np.ndarray,
    notes: list[str],
) -> Table:
    return Table(
        pd.DataFrame(cells, copy=False),
        [*template.header, *list(cells)[len(template.header) :]],
        file_rows,
        guesses=template.guesses,
        notes=notes,
        frame=pd.DataFrame(values, copy=False),
        units=template.units,
        scales=template.scales,
        decimal_marks=template.decimal_marks,
        defaulted_options=template.defaulted_options,
        options=template.options,
        conventions=template.conventions,
        name_columns=template.name_columns,
    )


def _concatenate_cells(tables: Sequence[Table], name: str) -> pd.Series:
    parts = [
        _get_compatible_cells(tables[0], table, name) if name in table.frame else None
        for table in tables
    ]
    if len({str(part.dtype) for part in parts if part is not None}) > 1:
        decimal = tables[0].decimal_marks.get(name, ".")
        parts = [None if part is None else _format_cells(part, decimal) for part in parts]
    return _concatenate_parts(parts, tables)


def _get_compatible_cells(first: Table, table: Table, name: str) -> pd.Series:
    """The raw cells; or the typed values, where an export would otherwise mix two notations."""
    cells, values = table.cells[name], table.frame[name]
    if is_time(values):
        order, zone = table.get_option("date_order"), table.options.time_zone
        is_compatible = order in (None, first.get_option("date_order"))
        is_compatible &= zone in (None, first.get_option("time_zone"))
    else:
        decimal = first.decimal_marks.get(name, ".")
        is_compatible = table.decimal_marks.get(name, decimal) == decimal or not (
            is_text(cells) and cells.str.contains("[.,]").any()
        )
    if is_compatible:
        return cells
    text = _format_cells(values, first.decimal_marks.get(name, "."))
    return text + f" {unit}" if (unit := first.units.get(name)) else text


def _format_cells(cells: pd.Series, decimal: str) -> pd.Series:
    text = to_series(to_text_array(cells, decimal))
    return text.str.replace(".", decimal) if cells.dtype.kind == "f" else text


def _concatenate_parts(parts: Sequence[pd.Series | None], tables: Sequence[Table]) -> pd.Series:
    """`parts[i]` is None where `tables[i]` has no value in the column."""
    empty = next(part for part in parts if part is not None).iloc[:0]
    filled_parts = [
        empty.reindex(range(len(table.frame))) if part is None else part
        for part, table in zip(parts, tables, strict=True)
    ]
    column = pd.concat(filled_parts, ignore_index=True)
    # Booleans with gaps have no dtype of their own.
    return column.astype("str") if empty.dtype.kind == "b" and column.hasnans else column
