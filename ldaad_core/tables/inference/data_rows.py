"""Builds a table from a sheet's rows, without empty rows, comments, totals and footers."""

import re
from collections.abc import Sequence

import numpy as np
import pandas as pd

from ldaad_core.errors import InputError
from ldaad_core.tables.cells import format_cell, is_blank, is_number, match_cells, to_text_array
from ldaad_core.tables.inference.column_names import make_unique_names
from ldaad_core.tables.inference.header import (
    MISSING_CELL,
    HeaderLayout,
    Row,
    count_nonempty_cells,
    has_mostly_values,
    is_value,
)
from ldaad_core.tables.inference.units import get_header_unit
from ldaad_core.tables.messages import format_count, truncate_text
from ldaad_core.tables.options import ReadOptions
from ldaad_core.tables.table import Guess, Table

MAX_LISTED_ROW_COUNT = 12
_ROW_COUNT_FOOTER = re.compile(r"[(\[]\d+ ?rows?.*[)\]]")  # As psql and pandas print it.
_TOTAL_PATTERN = r"(grand |sub)?(totals?|sum|summe|gesamt(summe)?|totaal|totale|somme)"
_STATISTIC_PATTERN = r"average|avg|mean|median|std|mittelwert|min(imum)?|max(imum)?|count"
_SUMMARY = re.compile(rf"(?i)((?P<total>{_TOTAL_PATTERN})|{_STATISTIC_PATTERN})\s*(\(.*\))?:?")


def build_table(
    head: Sequence[Row], layout: HeaderLayout, body: pd.DataFrame, options: ReadOptions
) -> Table:
    """Build a table from the sheet's first rows (`head`) and its rows below the header."""
    header, used_indices = (
        _get_header(head, layout, body.shape[1]),
        get_used_columns(head, layout, body),
    )
    header, body = [header[index] for index in used_indices], body.iloc[:, used_indices]
    notes = _describe_skipped_head_rows(head, layout)
    is_data = _select_data_rows(body, header, layout.data_start_index, notes)
    if not options.is_legacy:
        last_index = int(np.flatnonzero(is_data)[-1])
        last_row = _get_row_text(body, last_index)
        if _ROW_COUNT_FOOTER.fullmatch("".join(last_row)) and is_data.sum() > 1:
            is_data[last_index] = False
            row_index = last_index + layout.data_start_index
            notes.append(_describe_skipped_row(row_index, last_row, "below the table"))
        is_repeat = is_data & _find_repeated_blocks(head, layout, body, used_indices)
        if is_repeat.any() and (is_data & ~is_repeat).any():
            is_data &= ~is_repeat
            notes.append(f"Skipped {format_count(is_repeat.sum(), 'row')} of later header blocks.")
    cells = body if is_data.all() else body[is_data].reset_index(drop=True)
    return Table(
        cells=cells.set_axis(make_unique_names(header), axis=1),
        header=header,
        file_rows=np.flatnonzero(is_data) + layout.data_start_index + 1,
        guesses=[
            Guess("header_row", 0 if layout.header_index is None else layout.header_index + 1)
        ],
        notes=notes,
        units=_get_row_units(
            head, layout, dict(zip(used_indices, make_unique_names(header), strict=True))
        ),
    )


def get_preamble_keys(head: Sequence[Row], layout: HeaderLayout) -> set[str]:
    """Return the words that start the rows above the header, if no data row can start with one."""
    first_cells = [row[0].strip() if row else "" for row in head[: layout.data_start_index + 20]]
    data_cells = first_cells[layout.data_start_index :]
    if any(data_cells) and not has_mostly_values(data_cells):
        return set()
    return {
        cell
        for cell in first_cells[: layout.header_index or 0]
        if not (is_value(cell) or MISSING_CELL.fullmatch(cell))
    }


def _find_repeated_blocks(
    head: Sequence[Row], layout: HeaderLayout, body: pd.DataFrame, used_indices: list[int]
) -> np.ndarray:
    """Return a mask of the rows that repeat the preamble or the units, as in joined files."""
    is_repeat = np.zeros(len(body), bool)
    if layout.header_index is None:
        return is_repeat
    if used_indices[0] == 0 and (keys := get_preamble_keys(head, layout)):
        is_repeat |= body.iloc[:, 0].isin(keys).to_numpy()
    for row in head[layout.header_index + 1 : layout.data_start_index]:
        cells = [row[index] if index < len(row) else "" for index in used_indices]
        if len(cells) > 1 and any(cells):
            rows = body[body.iloc[:, -1].fillna("") == cells[-1]].fillna("")
            is_repeat[rows.index[(rows == cells).all(axis=1)]] = True
    return is_repeat


def _get_row_units(
    head: Sequence[Row], layout: HeaderLayout, names: dict[int, str]
) -> dict[str, str]:
    """Return the scalable units in the rows between the header and the data, by column name."""
    rows = (
        []
        if layout.header_index is None
        else head[layout.header_index + 1 : layout.data_start_index]
    )
    return {
        names[index]: unit
        for row in rows
        for index, cell in enumerate(row)
        if index in names and (unit := get_header_unit(f"({cell.strip(' ()[]')})"))
    }


def get_used_columns(head: Sequence[Row], layout: HeaderLayout, body: pd.DataFrame) -> list[int]:
    """Return the indices of the columns that have a name or any content."""
    return [
        index
        for index, name in enumerate(_get_header(head, layout, body.shape[1]))
        if name.strip() or len(_find_blank_rows(body.iloc[:, [index]])) < len(body)
    ]


def _get_header(head: Sequence[Row], layout: HeaderLayout, column_count: int) -> Row:
    names = [] if layout.header_index is None else head[layout.header_index]
    return [*names, *[""] * column_count][:column_count]


def _describe_skipped_head_rows(head: Sequence[Row], layout: HeaderLayout) -> list[str]:
    header_index = layout.data_start_index if layout.header_index is None else layout.header_index
    notes = [
        _describe_skipped_row(index, row, "above the table" if index < header_index else "of units")
        for index, row in enumerate(head[: layout.data_start_index])
        if index != header_index and any(cell.strip() for cell in row)
    ]
    if (omitted_count := len(notes) - MAX_LISTED_ROW_COUNT) > 1:
        notes[3 : 3 + omitted_count] = [f"Skipped {omitted_count:,} more rows above the table."]
    if layout.header_index is None:
        notes.append("No row holds column names, so the columns are numbered.")
    return notes


def _find_blank_rows(body: pd.DataFrame) -> np.ndarray:
    """Return the indices of blank rows. Each column tests only the remaining candidates."""
    rows = body.index.to_numpy()
    for _, column in body.items():
        cells = column if len(rows) == len(body) else column.loc[rows]
        if cells.dtype == object:  # Converting to text is slow, so empty cells are left out.
            is_empty = cells.isna().to_numpy(copy=True)
            is_empty[~is_empty] = is_blank(to_text_array(cells[~is_empty]))
        else:
            is_empty = is_blank(to_text_array(cells))
        rows = rows[is_empty]
        if not len(rows):
            break
    return rows


def _describe_skipped_row(index: int, row: Row, kind: str) -> str:
    text = truncate_text(" ".join(cell.strip() for cell in row if cell.strip()))
    return f"Skipped row {index + 1}, a row {kind}: {text!r}."


def _get_row_text(body: pd.DataFrame, row_index: int) -> Row:
    return [format_cell(cell).strip() for cell in body.iloc[row_index]]


def _select_data_rows(body: pd.DataFrame, header: Row, offset: int, notes: list[str]) -> np.ndarray:
    single_cell_rows = _find_blank_rows(body.iloc[:, 1:])  # Rows with a first cell at most.
    is_data = np.ones(len(body), bool)
    is_data[_find_blank_rows(body.iloc[single_cell_rows, :1])] = False
    nonempty_rows = np.flatnonzero(is_data)
    if not len(nonempty_rows):
        raise _make_no_rows_error()
    non_data_rows = _find_non_data_rows(body, single_cell_rows, nonempty_rows)
    if len(header) == 1 and (np.diff(nonempty_rows) == 1).any():
        # With one column, an empty row is a missing value.
        is_data[nonempty_rows[0] : nonempty_rows[-1]] = True
    if not is_data[: nonempty_rows[-1]].all():
        notes.append(
            f"Skipped {format_count(int((~is_data[: nonempty_rows[-1]]).sum()), 'empty row')}."
        )
    if any(header) and len(header) > 1:
        repeated_headers = np.flatnonzero(body.iloc[:, -1] == header[-1])
        if len(repeated_headers):
            repeated_headers = repeated_headers[(body.iloc[repeated_headers] == header).all(axis=1)]
        is_data[repeated_headers] = False
        if len(repeated_headers):
            notes.append(f"Skipped {format_count(len(repeated_headers), 'repeat')} of the header.")
    for row_index, kind in non_data_rows.items():
        is_data[row_index] = False
        notes.append(
            _describe_skipped_row(row_index + offset, _get_row_text(body, row_index), kind)
        )
    if not is_data.any():
        raise _make_no_rows_error()
    return is_data


def _make_no_rows_error() -> InputError:
    return InputError("The file has a header but no rows of data. Export it again with rows.")


def _find_non_data_rows(
    body: pd.DataFrame, single_cell_rows: np.ndarray, nonempty_rows: np.ndarray
) -> dict[int, str]:
    """Map the row indices of comments, trailing totals and footers to a description."""
    first_column = body.iloc[:, 0]
    has_leading_values = has_mostly_values(
        [format_cell(cell).strip() for cell in first_column[: nonempty_rows[0] + 50]]
    )
    descriptions = {}
    if len(single_cell_rows) and (body.shape[1] > 1 or has_leading_values):
        descriptions = dict.fromkeys(
            single_cell_rows[
                match_cells(to_text_array(first_column.iloc[single_cell_rows]), r"#([\s#].*)?")
            ],
            "of comment",
        )
    for row_index in nonempty_rows[:0:-1][:20]:
        row = _get_row_text(body, row_index)
        column, first_cell = next(
            ((index, cell) for index, cell in enumerate(row) if cell), (0, "")
        )
        if is_value(first_cell) or MISSING_CELL.fullmatch(first_cell):
            break
        if (body.iloc[:, column] == body.iat[row_index, column]).sum() > 1:
            break  # A value that recurs in its column is data, such as the grade "Average".
        previous_row = _get_row_text(body, row_index - 1)
        if _is_summary_row(row, column, previous_row, has_leading_values):
            descriptions[row_index] = "of totals"
        elif _is_footer_row(row, has_leading_values, is_separated=not any(previous_row)):
            descriptions[row_index] = "below the table"
        else:
            break
    return dict(sorted(descriptions.items()))


def is_summary_word(cell: str) -> bool:
    return bool(_SUMMARY.fullmatch(cell))


def _is_summary_row(row: Row, column: int, previous_row: Row, has_leading_values: bool) -> bool:
    summary = _SUMMARY.fullmatch(row[column])
    if summary is None or (has_leading_values and column == 0):
        return summary is not None
    rest = [cell for cell in row[column + 1 :] if not MISSING_CELL.fullmatch(cell)]
    # "Max" and "Average" are also a name and a grade, so they need further evidence.
    is_confirmed = (
        summary["total"]
        or not all(row)
        or not any(previous_row)
        or _SUMMARY.fullmatch(previous_row[column])
    )
    return bool(is_confirmed and rest) and all(map(is_value, rest))


def _is_footer_row(row: Row, has_leading_values: bool, is_separated: bool) -> bool:
    if not row[0] or count_nonempty_cells(row) > 2:
        return False
    if count_nonempty_cells(row) == len(row):
        return has_leading_values and is_separated
    return (
        has_leading_values
        or is_separated
        or (count_nonempty_cells(row) == 1 < len(row) - 1 and row[0].count(" ") > 1)
    )


def drop_unlabelled_totals(table: Table) -> None:
    """Drop a last row that has no text and holds only the sums of the rows above."""
    frame = table.frame
    last = frame.iloc[-1:].dropna(axis=1)
    if len(frame) < 4 or not 0 < last.shape[1] < frame.shape[1]:
        return
    if not all(is_number(column) and column.iloc[0] for _, column in last.items()):
        return
    above = frame[last.columns].iloc[:-1]
    has_several_terms = (above.fillna(0) != 0).sum().min() > 2
    if has_several_terms and np.allclose(
        above.sum(), last.iloc[0].astype(float), rtol=1e-6, atol=0
    ):
        index = int(table.file_rows[-1]) - 1
        table.notes.append(
            _describe_skipped_row(index, _get_row_text(table.cells, -1), "of totals")
        )
        table.frame, table.cells = frame.iloc[:-1], table.cells.iloc[:-1]
        table.file_rows = table.file_rows[:-1]
