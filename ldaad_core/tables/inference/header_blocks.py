"""Locates the names among an instrument's header blocks, and in a table that has only text.

`header.py` takes the first row with numbers for data. Here the data are the rows that have the
same kind of cell in each column as the file's later rows, and the rows above them are scored.
"""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import groupby, islice
from typing import Literal

from ldaad_core.errors import AmbiguousInput
from ldaad_core.tables.inference.header import (
    HEAD_ROW_COUNT,
    MISSING_CELL,
    HeaderLayout,
    Row,
    count_nonempty_cells,
    find_header_layout,
    has_role_name,
    is_value,
)
from ldaad_core.tables.inference.units import is_unit
from ldaad_core.tables.messages import truncate_text
from ldaad_core.tables.options import ReadOptions

LONG_HEAD_ROW_COUNT = 1000
_SAMPLE_ROW_COUNT = 20
_SAMPLE_COLUMN_COUNT = 24
_MAX_ANNOTATION_ROW_COUNT = 12
_MIN_QUESTION_ROW_COUNT = 10
_TIME_VALUE = re.compile(r"\d[\-/:]\d|\d\.\d+\.\d|\d[ \-][^\W\d]{3,9}[ \-]\d|^[^\W\d]{3}.*\d")
_TIME_WORD = re.compile(r"(?i)date|time|stamp|zeit|datum|fecha")
_RULE = re.compile(r"[\-–—=_+:| ]*")
# Units, types and processing, as loggers write them below the names.
_ANNOTATION = re.compile(
    r"#?(?:TS|RN|(?i:avg|smp|tot|min|max|std|wvc|mean|(?:float|u?int)\d*|double|integer|long|real"
    r"|string|str|text|numeric|bool(?:ean)?|volts?|deg(?:rees?)?[ _]?[cfkt]?|unitless"
    r"|.{1,7}/.{1,6})|)"
)
# Annotations that are also common names.
_WORD = re.compile(r"(?i)count|min|max|mean|avg|std|units?|text|days?|hours?|week|rh|.?")
_RDB_FORMAT = re.compile(r"\d{1,3}[sdn]")  # USGS files give each column's width and type.
type _Kind = Literal["time", "number"]


@dataclass(frozen=True)
class _Profile:
    """The kind of each column that holds values, and the columns that hold anything."""

    kinds: dict[int, _Kind]
    used_columns: list[int]

    @property
    def time_column(self) -> int | None:
        return next((column for column, kind in self.kinds.items() if kind == "time"), None)

    def matches(self, row: Row) -> bool:
        pairs = [
            (_get_kind(row[column]), kind)
            for column, kind in self.kinds.items()
            if not MISSING_CELL.fullmatch(row[column])
        ]
        return len(pairs) * 2 >= len(self.kinds) and all(found == kind for found, kind in pairs)


def get_head_row_count(options: ReadOptions) -> int:
    """Return how many of a sheet's first rows `find_table_layout` needs."""
    count = HEAD_ROW_COUNT if options.is_legacy else LONG_HEAD_ROW_COUNT
    return count + (options.header_row or 0)


def find_table_layout(head: Sequence[Row], options: ReadOptions) -> HeaderLayout:
    """Locate the header and the data. Setting `header_row` to the guess gives the same layout."""
    header_row = options.header_row
    layout = find_header_layout(head[: HEAD_ROW_COUNT + (header_row or 0)], header_row)
    if options.is_legacy:
        return layout
    if len(head) > HEAD_ROW_COUNT and _has_same_kinds(head, layout.data_start_index):
        head = head[: layout.data_start_index + 3 * _SAMPLE_ROW_COUNT]  # No preamble follows.
    width = min(max(map(len, head)), _SAMPLE_COLUMN_COUNT + _count_indent(head))
    rows = {
        index: [*(cell.strip() for cell in row[:width]), *[""] * (width - len(row))]
        for index, row in enumerate(head)
        if "".join(row).strip()
    }
    header_index = layout.header_index
    if header_row is None:
        header_index = _choose_header(rows, header_index)
    if header_index is None:
        return HeaderLayout(None, _skip_titles(rows))
    if header_index != layout.header_index:
        layout = find_header_layout(head[: HEAD_ROW_COUNT + header_index + 1], header_index + 1)
    return HeaderLayout(header_index, _skip_annotations(rows, layout))


def _has_same_kinds(head: Sequence[Row], start: int) -> bool:
    """Return whether the rows from `start` on look like the last row, judging by three of them."""
    rows = [
        head[min(start + offset, len(head) - 1)] for offset in (0, _SAMPLE_ROW_COUNT, len(head))
    ]
    first, *others = ([_get_kind(cell) for cell in row[:_SAMPLE_COLUMN_COUNT]] for row in rows)
    return sum(map(bool, first)) > 1 and all(kinds == first for kinds in others)


def _count_indent(head: Sequence[Row]) -> int:
    """Return the number of empty columns to the left of a table in a sheet."""
    return min(
        (next(index for index, cell in enumerate(row) if cell) for row in head if any(row)),
        default=0,
    )


def _get_kind(cell: str) -> _Kind | None:
    if not is_value(cell):
        return None
    return "time" if _TIME_VALUE.search(cell) else "number"


def _has_values(row: Row) -> bool:
    return any(map(is_value, row))


def _build_profile(sample: Sequence[Row]) -> _Profile:
    kinds, used_columns = {}, []
    for column, cells in enumerate(zip(*sample, strict=True)):
        counts = Counter(_get_kind(cell) for cell in cells if not MISSING_CELL.fullmatch(cell))
        if counts and (kind := counts.most_common(1)[0][0]):
            kinds[column] = kind
        if any(cells):
            used_columns.append(column)
    return _Profile(kinds, used_columns)


def _sample_data_rows(rows: dict[int, Row]) -> list[Row]:
    """Return the last rows of the last block of values that is too long to be a summary."""
    blocks = [
        list(block) for has_values, block in groupby(rows.values(), _has_values) if has_values
    ]
    min_length = min(max(map(len, blocks), default=0) / 3, _SAMPLE_ROW_COUNT)
    block = next((block for block in blocks[::-1] if len(block) >= min_length), [])
    return block[-_SAMPLE_ROW_COUNT:]


def _choose_header(rows: dict[int, Row], first_guess: int | None) -> int | None:
    sample = _sample_data_rows(rows)
    if len(sample) < min(len(rows) // 4, _SAMPLE_ROW_COUNT // 2) or not sample:
        tail = list(rows.values())[-_SAMPLE_ROW_COUNT:]
        if not _build_profile(tail).kinds:
            return _choose_text_header(rows, first_guess)
    profile, indices = _build_profile(sample), list(rows)
    if not profile.kinds:
        return _choose_text_header(rows, first_guess)
    if first_guess is not None and count_nonempty_cells(rows[first_guess]) == 1:
        is_comment = rows[first_guess][0].startswith("#")
        if len(profile.used_columns) > (1 if is_comment else 2):
            first_guess = None  # A long preamble made a title or a comment look as wide as a row.
    starts = (
        position
        for position in range(len(indices))
        if all(profile.matches(rows[index]) for index in indices[position : position + 3])
    )
    above = indices[: next(starts, 0)]
    if not above or (first_guess is not None and first_guess > above[-1]):
        return first_guess
    scores: dict[int, float] = {}
    for index in above[-_MAX_ANNOTATION_ROW_COUNT:][::-1]:
        if _has_values(rows[index]) and max(scores.values(), default=0) >= 1:
            break  # Values above a full row of names belong to an earlier block.
        scores[index] = _score_names(rows[index], profile, sample)
    best = max(scores, key=scores.__getitem__)
    if scores[best] < 0.75 or (first_guess is not None and rows[best] == rows[first_guess]):
        return first_guess
    if first_guess is None:
        return best
    guess_score = _score_names(rows[first_guess], profile, sample)
    between = [rows.get(index) for index in range(min(best, first_guess), max(best, first_guess))]
    if best < first_guess:  # The guess may be a row of units.
        is_same_block = None not in between and (
            len(profile.used_columns) > 2 or guess_score <= 0.5
        )
        cells = [rows[first_guess][column] for column in profile.kinds]
        has_units = any(_is_annotation(cell) and not _WORD.fullmatch(cell) for cell in cells)
        margin = 0 if has_units or sum(map(_is_annotation, cells)) * 2 > len(cells) else 0.3
        return best if is_same_block and scores[best] > guess_score + margin else first_guess
    skipped = [row for row in between[1:] if row and _has_values(row)]
    if _has_data(skipped, profile) or (
        len(profile.kinds) == 1 and scores[best] <= 1 and best - 1 in rows and skipped
    ):
        return first_guess  # With one column of values, a reading such as "offline" looks alike.
    is_later_block = skipped and (None in between or not any(map(profile.matches, skipped)))
    return best if scores[best] > guess_score + (-0.15 if is_later_block else 0.3) else first_guess


def _has_data(rows: Sequence[Row], profile: _Profile) -> bool:
    column = profile.time_column
    return column is not None and sum(_get_kind(row[column]) == "time" for row in rows) > 1


def _is_annotation(cell: str) -> bool:
    return bool(_ANNOTATION.fullmatch(cell)) or (is_unit(cell) and cell not in tuple("abcBnNtT"))


def _score_names(row: Row, profile: _Profile, sample: Sequence[Row]) -> float:
    """Return the share of columns that `row` names, plus 0.5 if it names the time or a role.

    A unit or a repeated name counts half; a value, or text that recurs in the data, does not count.
    """
    if any(_get_kind(cell) == "time" and len(cell) > 7 for cell in row) or row[0].endswith(":"):
        return 0
    score = 0.0
    for column in profile.used_columns:
        cell = row[column]
        if is_value(cell) or MISSING_CELL.fullmatch(cell):
            continue
        if not any(cell == other[column] for other in sample):
            score += 0.5 if _is_annotation(cell) or cell in row[:column] else 1
    names = [cell for cell in row if not _is_annotation(cell) and row.count(cell) == 1]
    has_role = bool(_TIME_WORD.search(row[profile.time_column or 0])) or has_role_name(names)
    return score / len(profile.used_columns) + 0.5 * has_role


def _choose_text_header(rows: dict[int, Row], first_guess: int | None) -> int | None:
    """Without values, a row is data if its cells recur below it, and names if they stand out."""
    if first_guess is None:
        return None
    first = rows[first_guess]
    below = [row for index, row in rows.items() if index > first_guess and row != first]
    recurring_count = distinct_count = 0
    for cell, cells in zip(first, zip(*below, strict=True), strict=False):
        is_category = len(set(cells)) * 2 <= len(cells)
        if cell and cell in cells:
            recurring_count += 1
        elif cell and is_category and set(map(len, cells)) != {len(cell)}:
            distinct_count += 1
    if recurring_count > 2 * distinct_count and recurring_count * 2 >= count_nonempty_cells(first):
        return None
    if (
        distinct_count > 2 * recurring_count
        or has_role_name([cell for cell in first if len(cell) > 1])
        or len(below) < _MIN_QUESTION_ROW_COUNT
    ):
        return first_guess
    raise AmbiguousInput(
        f"Row {first_guess + 1} ({truncate_text(', '.join(filter(None, first)))}) could be column "
        "names or data. Say which row holds the names, or 0 if none does.",
        option="header_row",
        choices=(str(first_guess + 1), "0"),
    )


def _skip_titles(rows: dict[int, Row]) -> int:
    """Return the index of the first data row in a table without a header."""
    profile = _build_profile(_sample_data_rows(rows))
    if not profile.kinds:
        min_count = 2 if count_nonempty_cells(rows[max(rows)]) > 2 else 1
        return next(index for index, row in rows.items() if count_nonempty_cells(row) >= min_count)
    for index, row in rows.items():
        cells = [row[column] for column in profile.kinds]
        is_comment = row[0].startswith("#") and not MISSING_CELL.fullmatch(row[0])
        is_title = count_nonempty_cells(row) * 2 <= len(profile.used_columns) and not any(
            map(is_value, cells)
        )
        if not (is_comment or is_title or _has_label_as_time(row, profile)):
            return index
    return 0


def _has_label_as_time(row: Row, profile: _Profile) -> bool:
    """Return whether the time column, which is the first, has a word such as "Height"."""
    cell = row[0]
    return profile.time_column == 0 and not (is_value(cell) or MISSING_CELL.fullmatch(cell))


def _skip_annotations(rows: dict[int, Row], layout: HeaderLayout) -> int:
    """Return the index of the first row after the units, types, processing and ruled lines."""
    start = layout.data_start_index
    below = {index: row for index, row in rows.items() if index >= start}
    value_rows = list(islice(filter(_has_values, below.values()), 2 * _SAMPLE_ROW_COUNT))
    profile = _build_profile(value_rows[len(value_rows) // 2 :])
    for index in list(below)[:-1][:_MAX_ANNOTATION_ROW_COUNT]:
        if not _is_annotation_row(below[index], profile, value_rows):
            break
        start = index + 1
    return start


def _is_annotation_row(row: Row, profile: _Profile, data_rows: Sequence[Row]) -> bool:
    cells = [cell for cell in row if cell]
    if all(map(_RULE.fullmatch, cells)):
        return len(row) > 1 or len(cells[0]) > 2  # In one column, "-" is a missing value.
    if all(map(_RDB_FORMAT.fullmatch, cells)) and {"d", "n"} <= {cell[-1] for cell in cells}:
        return True
    if row[0] == "#" and 0 in profile.kinds:
        return True
    if _has_label_as_time(row, profile) and not re.search(r"\d{4}|\d[\-/:.]\d", row[0]):
        return True
    if not profile.kinds or any(is_value(row[column]) for column in profile.kinds):
        return False
    if any(cell and cell == other[0] for cell in row[:1] for other in data_rows):
        return False
    if profile.time_column is not None:
        return not re.search(r"\d", row[profile.time_column])
    words = [row[column] for column in profile.kinds if not MISSING_CELL.fullmatch(row[column])]
    is_text_only = len(cells) == 1 and len(profile.kinds) > 1 and 0 in profile.kinds
    return bool(words) and (is_text_only or any(map(_is_annotation, words)))
