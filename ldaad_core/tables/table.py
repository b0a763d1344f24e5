"""A table's typed values, its raw cells, and the read options that were used."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import Literal

import numpy as np
import pandas as pd

from ldaad_core.errors import InputError
from ldaad_core.tables.messages import format_names, truncate_text
from ldaad_core.tables.options import ReadConventions, ReadOptions

RESULT_COLUMN_PREFIX = "ldaad_"


@dataclass(frozen=True)
class Guess:
    """The value used for a read option, and the alternatives to show.

    Examples
    --------
    >>> Guess("decimal", ",", (".", ",")).value
    ','
    """

    option: str
    value: str | int | None
    choices: tuple[str, ...] = ()


@dataclass(frozen=True, eq=False)
class DeclaredColumn:
    """What a format says about a column, which then is not guessed.

    Attributes
    ----------
    kind : the declared type; None to infer it. Numbers have a decimal point.
    values : the column to type in place of its cells, where the format has its own notation.
    """

    kind: Literal["text", "number", "time"] | None
    values: pd.Series | None = None


class _LazyCells:
    """A dataclass field that also takes a function, and calls it on the first access."""

    def __get__(self, table: Table | None, owner: type) -> pd.DataFrame:
        if table is None:
            raise AttributeError("cells")  # Tells `dataclass` that the field has no default.
        if callable(cells := vars(table)["_cells"]):
            cells = vars(table)["_cells"] = cells()
        return cells

    def __set__(self, table: Table, cells: pd.DataFrame | Callable[[], pd.DataFrame]) -> None:
        vars(table)["_cells"] = cells


@dataclass(eq=False, repr=False)
class Table:
    """The result of `read_table`.

    Attributes
    ----------
    cells : the raw cells, under unique column names. The index is the row's position. Those of a
        large, clean CSV file are read on the first access.
    header : the raw column names.
    file_rows : each row's number in the file, as a spreadsheet would show it.
    guesses : a `Guess` for each read option that applies to this file.
    notes : sentences on what was skipped, converted or counted as a gap.
    frame : the typed values, with the shape and names of `cells`.
    units : the unit of each numeric column of `frame`, where the cells or their format name one.
    scales : the factor from `units` to `frame` where it is not 1: a workbook stores 12% as 0.12.
    decimal_marks : the decimal mark of each column that was parsed from text.
    defaulted_options : the options whose guess no cell supports.
    options, conventions : the read options that were given, and the first file's conventions.
    declared_columns : the types that the format declares, by column name.
    name_columns : the columns that the format declares to name each row's series.

    Examples
    --------
    >>> from ldaad_core.tables.reader import read_table
    >>> table = read_table(b"id;level\\n007;1,5\\n008;2,25\\n")
    >>> table.frame["level"].tolist(), table.cells["level"].tolist()
    ([1.5, 2.25], ['1,5', '2,25'])
    """

    cells: _LazyCells = _LazyCells()
    header: list[str] = field(default_factory=list)
    file_rows: np.ndarray = field(default_factory=lambda: np.empty(0, int))
    guesses: list[Guess] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    frame: pd.DataFrame = field(default_factory=pd.DataFrame)
    units: dict[str, str] = field(default_factory=dict)
    scales: dict[str, float] = field(default_factory=dict)
    decimal_marks: dict[str, str] = field(default_factory=dict)
    defaulted_options: set[str] = field(default_factory=set)
    options: ReadOptions = field(default_factory=ReadOptions)
    conventions: ReadConventions = field(default_factory=ReadConventions)
    declared_columns: dict[str, DeclaredColumn] = field(default_factory=dict)
    name_columns: list[str] = field(default_factory=list)

    def __repr__(self) -> str:
        return f"Table({len(self.file_rows):,} rows, {len(self.header):,} columns)"

    def get_option(self, name: str) -> str | int | None:
        """Return the value used for the read option `name`; None if it does not apply."""
        return next((guess.value for guess in self.guesses if guess.option == name), None)

    def describe_cell(self, column: str, row_index: int) -> str:
        """Return the cell's value, column and file row number, for a message."""
        value = truncate_text(str(self.cells[column].iloc[row_index]))
        return f"{value!r} in column {column!r}, row {self.file_rows[row_index]}"

    def require_columns(self, names: Iterable[str | None]) -> None:
        """Raise `InputError` if any of `names`, other than None, is not a column."""
        for name in names:
            if name is not None and name not in self.frame.columns:
                column_names = format_names(self.frame.columns, max_count=60)
                raise InputError(f"There is no column {name!r}. Choose one of {column_names}.")
