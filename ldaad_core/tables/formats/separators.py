"""Guesses the separator of delimited text from its first lines."""

import csv
import re
from collections import Counter
from itertools import islice

import numpy as np

from ldaad_core.errors import InputError
from ldaad_core.tables import limits
from ldaad_core.tables.formats.aligned import is_aligned
from ldaad_core.tables.inference.header import HEAD_ROW_COUNT, Row, is_value
from ldaad_core.tables.inference.header_blocks import LONG_HEAD_ROW_COUNT
from ldaad_core.tables.options import ReadOptions
from ldaad_core.tables.source import FileContent

_DECIMAL_COMMA_NUMBER = re.compile(r"[+\-−]?\d[\d.]*(,\d+)?\s?\D{0,4}")
_TAIL_LINE_COUNT = 20
_HEAD_BYTES = 1 << 20


def read_first_lines(data: FileContent, count: int) -> list[str]:
    lines = data[:_HEAD_BYTES].splitlines(keepends=True)
    complete_lines = lines[:-1] if len(data) > _HEAD_BYTES and len(lines) > 1 else lines
    return [line.decode(errors="ignore") for line in complete_lines[:count]]


def split_head(lines: list[str], separator: str, count: int) -> tuple[list[Row], list[int]]:
    """Return the first `count` rows, and the index of the line at which each starts."""
    reader = csv.reader(lines, delimiter=separator)
    rows, starts = [], [0]
    try:
        for row in islice(reader, count):
            rows.append(row)
            starts.append(reader.line_num)
    except csv.Error:
        raise limits.make_long_cell_error(f"A cell in row {len(rows) + 1}") from None
    return rows, starts


def guess_separator(lines: list[str], options: ReadOptions) -> str:
    """Return the separator of the file that starts with `lines`; " " also for runs of spaces."""
    separator = _guess_from_first_lines(lines)
    if options.is_legacy:
        return separator
    lines = lines[:LONG_HEAD_ROW_COUNT]
    content = [line for line in lines if line.strip()]
    tail = content[len(content) // 2 :][-_TAIL_LINE_COUNT:]
    if sum(separator in line for line in tail) * 2 <= len(tail):  # A long preamble misled.
        counts = {other: sum(other in line for line in tail) for other in "\t;|,"}
        best = max(counts, key=counts.__getitem__)
        has_header = any(best in line and not re.search(r"\d", line[:1]) for line in content)
        if counts[best] >= 0.9 * len(tail) and has_header:
            separator = best
    return " " if separator != " " and is_aligned(lines, separator) else separator


def _guess_from_first_lines(lines: list[str]) -> str:
    nonempty_lines = [line.strip() for line in lines[:HEAD_ROW_COUNT] if line.strip()]
    data_lines = nonempty_lines[1:][len(nonempty_lines) // 2 - 1 :]
    if data_lines and all(_DECIMAL_COMMA_NUMBER.fullmatch(line) for line in data_lines):
        header_lines = [
            line for line in nonempty_lines if not _DECIMAL_COMMA_NUMBER.fullmatch(line)
        ]
        if header_lines and not re.search("[,;\t|]", header_lines[0] + header_lines[-1]):
            return ";"  # One column, whose commas are decimal marks.
    scores = {separator: _score_separator(lines, separator) for separator in "\t;,|"}
    best = max(scores, key=scores.__getitem__)
    if scores[best][0] > 0.5:
        return best
    space_split_rows = [line.split(" ") for line in nonempty_lines]
    if (
        len({len(row) for row in space_split_rows}) == 1
        and len(space_split_rows[0]) > 1
        and data_lines
    ):
        number_count = sum(bool(re.fullmatch(r"[+\-\d.e]+", cell)) for cell in space_split_rows[-1])
        return " " if number_count > 1 else ","
    return best if scores[best][0] > 0.3 else ","


def _score_separator(lines: list[str], separator: str) -> tuple[float, bool, bool, float]:
    """Return a sort key: rows split, header present, uniform width, no other separators."""
    if not any(separator in line for line in lines):
        return 0, False, False, 0
    try:
        rows = [row for row in split_head(lines, separator, HEAD_ROW_COUNT)[0] if any(row)]
    except InputError:
        rows = []
    lengths = Counter(len(row) for row in rows if len(row) > 1)
    if not lengths:
        return 0, False, False, 0
    width = max(lengths, key=lambda length: (lengths[length], length))
    regular_rows = [row for row in rows if len(row) == width]
    cells = [cell.strip() for row in regular_rows[-20:] for cell in row[:50]]
    clean_cell_fraction = np.mean([not re.search('[\t;|"]', cell) for cell in cells])
    first = next(row for row in rows if len(row) in (width, max(2, width - 1)))
    has_header = not any(
        is_value(cell.strip()) for cell in (first if regular_rows[0][-1] == "" else regular_rows[0])
    )
    split_fraction = lengths.total() / len(rows)
    return (
        1 if split_fraction > 0.5 else split_fraction,
        has_header,
        len(regular_rows) >= 0.9 * lengths.total(),
        clean_cell_fraction - (separator == ",") * 1e-3,
    )
