"""Locates the header and the first data row, skipping titles and unit rows."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import islice, pairwise

import numpy as np

from ldaad_core.errors import InputError
from ldaad_core.tables.cells import MISSING_VALUE_PATTERN
from ldaad_core.tables.inference.column_names import is_id_name, is_label_name, is_time_name
from ldaad_core.tables.inference.units import is_unit

HEAD_ROW_COUNT = 240
Row = list[str]

_VALUE_PATTERN = re.compile(
    r"'?[+\-−–($€£¥ ]{0,3}[.,]?\d[\d\s.,:/'’+\-−TZeE]*(?:[^\W\d_]|[°%‰€$£/²³) ]){0,6}"
    r"|(?:\w{3,9},? )?(?:\d\d?[\-. ]+[^\W\d]{3,9}|[^\W\d]{3,9}\.? \d\d?,?)[\- ]\d{2,4}\b.*"
    r"|(?i:true|false)"
)
MISSING_CELL = re.compile(f"{MISSING_VALUE_PATTERN}|")
_DIGITS = re.compile(r"\d+")


@dataclass(frozen=True)
class HeaderLayout:
    header_index: int | None  # Row indices in the sheet, from 0.
    data_start_index: int


def is_value(cell: str) -> bool:
    """Return whether `cell` is a number, a time or a boolean, as opposed to a name."""
    return len(cell) < 60 and bool(_VALUE_PATTERN.fullmatch(cell))


def find_header_layout(head: Sequence[Row], header_row: int | None) -> HeaderLayout:
    """Locate the header in a sheet's first rows. `header_row` counts from 1; 0 means none."""
    rows = {index: [cell.strip() for cell in row] for index, row in enumerate(head)}
    rows = {index: row for index, row in rows.items() if any(row)}
    if not rows:
        raise InputError("The file is empty. Choose a file that holds a table.")
    if header_row and header_row - 1 not in rows:
        raise InputError(f"Row {header_row} is empty. Give the row that holds the column names.")
    width = max(map(len, rows.values()))
    rows = {index: row + [""] * (width - len(row)) for index, row in rows.items()}
    body = list(rows.values())[len(rows) // 2 :]
    columns = (
        column for column in range(width) if has_mostly_values([row[column] for row in body[-20:]])
    )
    value_columns = list(islice(columns, 12))  # Enough to distinguish a header from a data row.
    if header_row is None:
        header_index = _find_header(rows, body, value_columns)
    else:
        header_index = header_row - 1 if header_row else None
    if header_index is None:
        starts = (index for index, row in rows.items() if _is_data_row(row, value_columns))
        return HeaderLayout(None, next(starts, 0) if header_row is None else 0)
    data_start_index = header_index + 1
    for index in islice((index for index in rows if index > header_index), 3):
        if not _is_unit_row(rows[index], body, value_columns):
            break
        data_start_index = index + 1
    return HeaderLayout(header_index, data_start_index)


def has_mostly_values(cells: list[str]) -> bool:
    present_cells = [cell for cell in cells if not MISSING_CELL.fullmatch(cell)]
    return sum(map(is_value, present_cells)) > len(present_cells) / 2


def count_nonempty_cells(row: Row) -> int:
    return sum(map(bool, row))


def _is_data_row(row: Row, value_columns: list[int]) -> bool:
    value_count = sum(is_value(row[column]) for column in value_columns)
    name_count = (
        sum(not MISSING_CELL.fullmatch(row[column]) for column in value_columns) - value_count
    )
    return value_count > name_count or (value_count == name_count > 0 and is_value(row[0]))


def _has_recurring_text(row: Row, body: list[Row], value_columns: list[int]) -> bool:
    """Return whether a text cell of `row`, ignoring digits, recurs in its column of `body`."""
    others = [other for other in body[-40:] if other is not row]
    return any(
        _DIGITS.sub("0", cell) == _DIGITS.sub("0", other[column])
        for column, cell in enumerate(row[:30])
        if column not in value_columns and not is_value(cell) and not MISSING_CELL.fullmatch(cell)
        for other in others
    )


def _is_unit_row(row: Row, body: list[Row], value_columns: list[int]) -> bool:
    """Return whether `row` holds units or descriptions of `value_columns`."""
    cells = [row[column] for column in value_columns if not MISSING_CELL.fullmatch(row[column])]
    if not cells or any(map(is_value, cells)) or _has_recurring_text(row, body, value_columns):
        return False
    return len(set(cells)) > 1 or is_unit(cells[0])


def _is_numbered_header(row: Row, below: list[Row]) -> bool:
    """Return whether `row` holds names such as 0, 1, 2 or 400, 450, unlike the rows `below`."""

    def is_increasing(cells: Row) -> bool:
        numbers = [cell for cell in cells if is_value(cell)]
        if not numbers or not all(cell.isdecimal() for cell in numbers):
            return False
        steps = {int(current) - int(previous) for previous, current in pairwise(numbers)}
        return steps <= {1} and numbers[0] == "0" if len(numbers) < 3 else min(steps) > 0

    cells = [cell for other in below[:20] for cell in other if is_value(cell)]
    if any(map(is_increasing, below[:20])) or not cells:
        return False
    if all(cell[-1:].isalpha() for cell in row) and not any(cell[-1].isalpha() for cell in cells):
        return True  # Such as 1m, 5m, 15m.
    has_only_integers = all(cell.isdecimal() for cell in cells)
    is_consecutive = [cell for cell in row if is_value(cell)][:3] in (
        ["0", "1", "2"],
        ["1", "2", "3"],
    )
    return is_increasing(row) and (is_consecutive or not has_only_integers)


def has_role_name(row: Row) -> bool:
    return any(is_time_name(cell) or is_id_name(cell) or is_label_name(cell) for cell in row)


def _find_header(rows: dict[int, Row], body: list[Row], value_columns: list[int]) -> int | None:
    indices = list(rows)
    typical_width = int(np.median([count_nonempty_cells(row) for row in body]))
    data_indices = list(
        islice((index for index in indices if _is_data_row(rows[index], value_columns)), 32)
    )
    if not data_indices:
        return next(
            index for index in indices if count_nonempty_cells(rows[index]) >= typical_width
        )
    start = _find_data_start(rows, data_indices, typical_width, value_columns)
    above = [index for index in indices if index < start]
    while len(above) > 1 and _is_filler_row(rows[above[-1]], rows[above[-2]], body, value_columns):
        above.pop()
    if above and count_nonempty_cells(rows[above[-1]]) * 2 >= typical_width:
        return _find_header_above_units(rows, above[-1], typical_width, body, value_columns)
    first = rows[start]
    has_names = any(
        not is_value(first[column]) and not MISSING_CELL.fullmatch(first[column])
        for column in value_columns
    )
    has_names = has_names or (
        has_role_name(first) and not _has_recurring_text(first, body, value_columns)
    )
    if has_names or _is_numbered_header(first, [rows[index] for index in indices if index > start]):
        return start
    wide_indices = (
        index for index in above[::-1] if len(rows[index]) <= 2 * count_nonempty_cells(rows[index])
    )
    return next(wide_indices, None)


def _find_header_above_units(
    rows: dict[int, Row],
    last_index: int,
    typical_width: int,
    body: list[Row],
    value_columns: list[int],
) -> int:
    """Return the header's index among the consecutive text rows that end at `last_index`."""
    header_index = last_index
    for index in range(last_index - 1, last_index - 4, -1):
        upper, lower = rows.get(index, []), rows[index + 1]
        is_full = count_nonempty_cells(upper) >= max(
            typical_width - (typical_width > 2), count_nonempty_cells(lower)
        )
        if not is_full or any(map(is_value, upper)) or not _is_unit_row(lower, body, value_columns):
            break
        cells = [lower[column] for column in value_columns if lower[column]]
        has_known_units = sum(map(is_unit, cells)) * 2 >= len(cells) and not has_role_name(lower)
        if has_known_units or (
            typical_width > 2
            and has_role_name(upper)
            and (len(lower[0]) < 3 or not has_role_name(lower))
        ):
            header_index = index
    return header_index


def _find_data_start(
    rows: dict[int, Row], data_indices: list[int], typical_width: int, value_columns: list[int]
) -> int:
    """Return the first data row's index, skipping metadata rows that contain a number."""
    data_index_set = set(data_indices)
    for index, row in rows.items():
        earlier = [rows[other] for other in data_indices if other < index]
        if len(earlier) > 30 or index > data_indices[-1]:
            break
        has_names = all(
            not MISSING_CELL.fullmatch(row[column]) and not is_value(row[column])
            for column in value_columns
        )
        if (
            index in data_index_set
            or not earlier
            or not has_names
            or count_nonempty_cells(row) < typical_width
        ):
            continue
        is_metadata = all(
            count_nonempty_cells(other) <= 2 and not is_value(other[0]) for other in earlier
        )
        is_separated = index - 1 not in rows or all(other[0].endswith(":") for other in earlier)
        is_first_occurrence = all(row != other for before, other in rows.items() if before < index)
        if is_metadata and is_first_occurrence and (typical_width > 2 or is_separated):
            return next(other for other in data_indices if other > index)
    return data_indices[0]


def _is_filler_row(row: Row, previous: Row, body: list[Row], value_columns: list[int]) -> bool:
    """Return whether `row` is a comment, a ruled line or only missing values."""
    if all(MISSING_CELL.fullmatch(row[column]) for column in value_columns) or _has_recurring_text(
        row, body, value_columns
    ):
        return count_nonempty_cells(previous) >= count_nonempty_cells(row) and (
            count_nonempty_cells(row) > 1 or count_nonempty_cells(previous) > 1
        )
    return count_nonempty_cells(row) == 1 and count_nonempty_cells(previous) > 2
