"""The fast path for a large, clean CSV file: numbers are parsed without creating their text.

Any sign that the general reader would skip a row or type a column differently rules it out.
"""

import mmap
import os
import re
import warnings
from collections.abc import Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow.compute as pc

from ldaad_core.errors import InputError
from ldaad_core.tables import limits
from ldaad_core.tables.cells import (
    format_cell,
    has_any_character,
    is_text,
    sample_cells,
    to_text_array,
)
from ldaad_core.tables.formats.delimited import check_size, read_delimited
from ldaad_core.tables.formats.separators import read_first_lines, split_head
from ldaad_core.tables.inference.column_names import make_unique_names
from ldaad_core.tables.inference.data_rows import is_summary_word
from ldaad_core.tables.inference.header import MISSING_CELL, Row, is_value
from ldaad_core.tables.inference.numbers import is_numeric_sample
from ldaad_core.tables.options import SEPARATORS, ReadOptions
from ldaad_core.tables.source import ENCODING_CHOICES, translate_memory_errors
from ldaad_core.tables.table import RESULT_COLUMN_PREFIX, DeclaredColumn, Guess, Table

# An ASCII header on one line. This rules out the other formats, and a byte-order mark.
_CSV_START = re.compile(
    rb'(?!sep=|PAR1|PK)("\w[ !#-~]*"|\w[ !#-+\--~]*)(,("[ !#-~]*"|[ !#-+\--~]*))++\r?\n'
)
_HEAD_ROW_COUNT = 30
_WINDOW_COUNT = 10
_WINDOW_BYTES = 1 << 13
_PLAIN_NUMBER = re.compile(r"-?\d+(\.\d+)?([eE][+\-]?\d+)?")
# Read as a number, such a code would lose its zeros, and such an integer would become a float.
_IRREGULAR_NUMBER = re.compile(rb'[,\n]"?\s*(0\d+|\+\d+)\s*"?[,\r\n]')
_EMPTY_CELL = re.compile(rb",[,\r\n]|\n,")


def read_clean_csv(path: Path, data: mmap.mmap, options: ReadOptions) -> Table | None:
    """Read the file at `path`, which `data` maps; None unless it is a clean UTF-8 CSV file."""
    if options.encoding not in (None, "utf-8") or not _CSV_START.match(data):
        return None
    if options.separator not in (None, ",") or options.header_row not in (None, 1):
        return None
    status, lines = path.stat(), read_first_lines(data, _HEAD_ROW_COUNT + 1)
    if re.search("[\t;|]", "".join(lines)):
        return None
    head = split_head(lines, ",", len(lines))[0]
    if not _is_clean_head(head):
        return None
    limits.check_shape(0, len(head[0]))
    check_size(data, "\n", len(head[0]), row_offset=1)
    body = _parse_body(path, data)
    if body is None or body.shape[1] != len(head[0]) or not _is_clean_body(body):
        return None
    limits.check_shape(*body.shape)
    columns = dict(body.set_axis(make_unique_names(head[0]), axis=1).items())
    return Table(
        cells=partial(_load_cells, path, status, data, options),
        header=head[0],
        file_rows=np.arange(2, len(body) + 2),
        guesses=[
            Guess("encoding", "utf-8", ENCODING_CHOICES),
            Guess("separator", ",", tuple(SEPARATORS.values())),
            Guess("header_row", 1),
        ],
        decimal_marks={name: "." for name, column in columns.items() if column.dtype.kind in "if"},
        declared_columns={name: DeclaredColumn(None, column) for name, column in columns.items()},
    )


def _load_cells(
    path: Path, status: os.stat_result, data: mmap.mmap, options: ReadOptions
) -> pd.DataFrame:
    """The mapping outlives a deleted or replaced file, but shows one that was overwritten."""
    with suppress(FileNotFoundError):
        current = path.stat()
        is_changed = (current.st_mtime_ns, current.st_size) != (status.st_mtime_ns, status.st_size)
        if is_changed and os.path.samestat(current, status):
            raise InputError(f"{path} has changed since it was read. Read it again.")
    with translate_memory_errors():
        return read_delimited(data, options).cells


def _parse_body(path: Path, data: mmap.mmap) -> pd.DataFrame | None:
    offsets = np.linspace(0, max(len(data) - _WINDOW_BYTES, 0), _WINDOW_COUNT).astype(int)
    sample = b"|".join(data[offset : offset + _WINDOW_BYTES] for offset in offsets)
    if _IRREGULAR_NUMBER.search(sample):
        return None
    try:
        with warnings.catch_warnings(action="ignore", category=pd.errors.DtypeWarning):
            return pd.read_csv(
                path,
                header=None,
                skiprows=1,
                compression=None,
                skip_blank_lines=False,
                keep_default_na=False,
                na_values=[""],
                na_filter=bool(_EMPTY_CELL.search(sample)),
            )
    except ValueError:  # Uneven rows, or text that is not UTF-8.
        return None


def _is_clean_head(head: Sequence[Row]) -> bool:
    """Return whether names stand above even rows, and no column mixes values with words."""
    header, rows = head[0], head[1:]
    if len(rows) < _HEAD_ROW_COUNT or any(len(row) != len(header) for row in rows):
        return False
    has_values = False
    for name, cells in zip(header, zip(*rows, strict=True), strict=True):
        if is_value(name) or MISSING_CELL.fullmatch(name.strip()) or name in cells:
            return False
        kinds = {bool(_PLAIN_NUMBER.fullmatch(cell)) for cell in cells if cell}
        if len(kinds) > 1 or is_value(cells[0]) != is_value(cells[-1]):
            return False
        has_values |= kinds == {True}
    return has_values and not any(name.startswith(RESULT_COLUMN_PREFIX) for name in header)


def _is_clean_body(body: pd.DataFrame) -> bool:
    columns = [column for _, column in body.items()]
    texts = [to_text_array(column) for column in columns if is_text(column)]
    numbers = [column for column in columns if column.dtype in (np.int64, np.float64, np.bool_)]
    if not numbers or len(texts) + len(numbers) < len(columns):
        return False
    # A blank row, a comment, a footer and a short row all lack their last cell.
    last_column = columns[-1]
    if last_column.hasnans or (
        is_text(last_column) and pc.min(pc.binary_length(texts[-1])).as_py() == 0
    ):
        return False
    last_cells = [format_cell(column.iat[-1]).strip() for column in columns]
    if not last_cells[0] or any(map(is_summary_word, last_cells)):
        return False
    return not any(
        has_any_character(text, "\n\r")
        or (has_any_character(text, ",") and is_numeric_sample(sample_cells(text)))
        for text in texts
    )
