"""Reads CSV, TSV and other delimited text with Arrow. Every cell stays text."""

import csv
import re
from collections import Counter

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv as arrow_csv

from ldaad_core.errors import InputError
from ldaad_core.tables import limits
from ldaad_core.tables.cells import (
    TextArray,
    combine_chunks,
    has_any_character,
    normalize_text,
    to_bool_mask,
    to_series,
)
from ldaad_core.tables.formats.aligned import convert_aligned_text
from ldaad_core.tables.formats.separators import guess_separator, read_first_lines, split_head
from ldaad_core.tables.inference.data_rows import build_table, get_preamble_keys
from ldaad_core.tables.inference.header import HEAD_ROW_COUNT, Row
from ldaad_core.tables.inference.header_blocks import find_table_layout, get_head_row_count
from ldaad_core.tables.messages import format_count, truncate_text
from ldaad_core.tables.options import SEPARATORS, ReadOptions
from ldaad_core.tables.source import FileContent, split_blocks
from ldaad_core.tables.table import Guess, Table

_SEPARATOR_DECLARATION = re.compile(r'"?sep=([ -~\t])"?[,;\t]*\r?\n', re.IGNORECASE)


def read_delimited(data: FileContent, options: ReadOptions) -> Table:
    """Read the UTF-8 text `data` as a table of text cells."""
    line_count = 3 * HEAD_ROW_COUNT + get_head_row_count(options)
    lines = read_first_lines(data, line_count)
    declaration = _SEPARATOR_DECLARATION.fullmatch(lines[0]) if lines else None
    separator = options.separator or (
        declaration[1] if declaration else guess_separator(lines, options)
    )
    separator_guess = Guess("separator", separator, tuple(SEPARATORS.values()))
    if separator == " " and not options.is_legacy:
        data, separator = convert_aligned_text(data), "\t"
        lines = read_first_lines(data, line_count)
    head, start_lines = split_head(lines, separator, get_head_row_count(options))
    if declaration:
        head[0] = []
    limits.check_shape(0, max(map(len, head), default=0))
    layout = find_table_layout(head, options)
    start = len("".join(lines[: start_lines[layout.data_start_index]]).encode())
    lengths = Counter(len(row) for row in head[layout.data_start_index :] if row)
    width = max(lengths, key=lengths.__getitem__, default=1)
    header_width = width if layout.header_index is None else len(head[layout.header_index])
    line_end = "\r" if lines[-1].endswith("\r") else "\n"
    check_size(data, line_end, max(width, header_width), layout.data_start_index)
    preamble_keys = set() if options.is_legacy else get_preamble_keys(head, layout)
    body, short_row_numbers = _parse_body(
        data, start, separator, width, header_width, layout.data_start_index, preamble_keys
    )
    table = build_table(head, layout, body, options)
    if len(short_row_numbers := short_row_numbers[np.isin(short_row_numbers, table.file_rows)]):
        table.notes.append(
            f"{format_count(len(short_row_numbers), 'row')} with fewer cells than the header, the "
            f"first in row {short_row_numbers[0]}: the last cells count as empty."
        )
    table.guesses.insert(0, separator_guess)
    return table


def _count_character(data: FileContent, character: str, step: int = 1) -> int:
    """Count `character` in `data`; with `step` > 1, extrapolate from every step-th block."""
    sampled_blocks = split_blocks(data)[::step]
    count = sum(int(np.count_nonzero(block == ord(character))) for block in sampled_blocks)
    return count * len(data) // sum(map(len, sampled_blocks))


def check_size(data: FileContent, line_end: str, width: int, row_offset: int) -> None:
    max_row_count = min(limits.MAX_ROWS, limits.MAX_CELLS // max(width, 1))
    row_count = _count_character(data, line_end, step=16)
    if 2 * row_count > max_row_count:
        row_count = _count_character(data, line_end)
        limits.check_shape(row_count - row_offset, width)
    # Arrow can abort if an allocation fails while parsing; this one raises MemoryError.
    np.empty(3 * len(data) + 16 * row_count * width, np.uint8)


def _parse_body(
    data: FileContent,
    start: int,
    separator: str,
    width: int,
    header_width: int,
    row_offset: int,
    preamble_keys: set[str],
) -> tuple[pd.DataFrame, np.ndarray]:
    """Return the cells from byte `start` on, and the row numbers of short rows."""
    if start >= len(data):
        return pd.DataFrame({0: pd.Series([], dtype="str")}), np.empty(0, int)
    has_quotes = data.find(b'"', start) >= 0
    buffer = pa.py_buffer(data)[start:]
    try:
        regular_rows, irregular_rows = _parse_with_arrow(
            buffer, separator, width, has_quotes, use_threads=True
        )
        if irregular_rows:  # Arrow numbers the rows only when it reads them in order.
            regular_rows, irregular_rows = _parse_with_arrow(
                buffer, separator, width, has_quotes, use_threads=False
            )
    except pa.ArrowInvalid:
        raise limits.make_long_cell_error("A cell") from None
    limits.check_shape(len(regular_rows) + len(irregular_rows), max(width, header_width))
    columns, short_row_numbers = _merge_rows(
        regular_rows, irregular_rows, separator, header_width, row_offset, preamble_keys
    )
    if has_quotes:
        _check_quotes(
            columns, separator, row_offset, has_unpaired_quote=_count_character(data, '"') % 2 == 1
        )
    body = pd.DataFrame(dict(enumerate(map(to_series, columns))), copy=False)
    return body, short_row_numbers + row_offset


def _parse_with_arrow(
    buffer: pa.Buffer, separator: str, width: int, has_quotes: bool, use_threads: bool
) -> tuple[pa.Table, dict[int, str]]:
    """Return the rows with `width` cells, and the text of the other rows by row number."""
    irregular_rows = {}

    def record_invalid_row(row: arrow_csv.InvalidRow) -> str:
        irregular_rows[row.number] = row.text
        return "skip"

    names = [str(column_index) for column_index in range(width)]
    regular_rows = arrow_csv.read_csv(
        pa.BufferReader(buffer),
        arrow_csv.ReadOptions(column_names=names, use_threads=use_threads, block_size=4 << 20),
        arrow_csv.ParseOptions(
            delimiter=separator,
            quote_char='"' if has_quotes else False,
            newlines_in_values=has_quotes,
            ignore_empty_lines=False,
            invalid_row_handler=record_invalid_row,
        ),
        arrow_csv.ConvertOptions(
            column_types=dict.fromkeys(names, pa.large_string()), check_utf8=False
        ),
    )
    return regular_rows, irregular_rows


def _merge_rows(
    regular_rows: pa.Table,
    irregular_rows: dict[int, str],
    separator: str,
    width: int,
    row_offset: int,
    preamble_keys: set[str],
) -> tuple[list[TextArray], np.ndarray]:
    """Merge the rows in file order. Pad short rows; raise `InputError` for a long one."""
    is_irregular = np.zeros(len(regular_rows) + len(irregular_rows), bool)
    is_irregular[np.array(list(irregular_rows), int) - 1] = True
    for extra in regular_rows.columns[width:]:
        if (is_nonempty := to_bool_mask(normalize_text(extra).is_valid())).any():
            row_number = int(np.flatnonzero(~is_irregular)[is_nonempty.argmax()]) + 1 + row_offset
            cells = [column[is_nonempty.argmax()].as_py() for column in regular_rows.columns]
            raise _make_long_row_error(row_number, cells, width, separator)
    columns = regular_rows.columns[:width]
    for _ in range(width - len(columns)):
        columns.append(pa.repeat(pa.scalar("", pa.large_string()), len(regular_rows)))
    rows, short_row_numbers = [], []
    for row_number, text in irregular_rows.items():
        row = (
            [text]
            if text.startswith("# ")
            else _split_row(text, separator, row_number + row_offset)
        )
        if any(cell.strip() for cell in row[width:]) and row[0] not in preamble_keys:
            raise _make_long_row_error(row_number + row_offset, row, width, separator)
        short_row_numbers += [row_number] * (len(row) < min(width, regular_rows.num_columns))
        rows.append(row[:width] + [""] * (width - len(row)))
    if rows:
        order = (
            np.where(
                is_irregular, len(regular_rows) + is_irregular.cumsum(), (~is_irregular).cumsum()
            )
            - 1
        )
        columns = [
            pa.concat_arrays([combine_chunks(column), pa.array(cells, column.type)]).take(order)
            for column, cells in zip(columns, zip(*rows, strict=True), strict=True)
        ]
    return columns, np.array(short_row_numbers, int)


def _split_row(text: str, separator: str, row_number: int) -> Row:
    try:
        return next(csv.reader([text], delimiter=separator), [])
    except csv.Error:
        raise limits.make_long_cell_error(f"A cell in row {row_number}") from None


def _make_long_row_error(row_number: int, row: Row, width: int, separator: str) -> InputError:
    return InputError(
        f"Row {row_number} has {len(row)} cells where the table has "
        f"{format_count(width, 'column')}: {truncate_text(separator.join(row))!r}. Name every "
        f"column and put quotation marks around any cell that holds {separator!r}, or set the "
        "separator or the header row."
    )


def _check_quotes(
    columns: list[TextArray], separator: str, row_offset: int, has_unpaired_quote: bool
) -> None:
    """Raise `InputError` if an unclosed quote merged several rows into one cell."""
    for column_index, column in enumerate(columns):
        if not has_any_character(column, "\n\r"):
            continue
        row_indices = np.flatnonzero(to_bool_mask(pc.match_substring_regex(column, r"[\n\r]")))
        for row_index, cell in zip(row_indices, column.take(row_indices).to_pylist(), strict=True):
            # A cell that spans whole rows contains exactly those rows' separators.
            separator_counts = [line.count(separator) for line in cell.splitlines()]
            full_row_counts = [
                len(columns) - 1 - column_index,
                *[len(columns) - 1] * (len(separator_counts) - 2),
                column_index,
            ]
            if has_unpaired_quote or (
                separator_counts == full_row_counts and sum(separator_counts) > 2
            ):
                raise InputError(
                    f"A quotation mark in column {column_index + 1}, row "
                    f"{row_index + row_offset + 1} is not closed, so the rows after it would be "
                    "lost. Close or remove it."
                )
