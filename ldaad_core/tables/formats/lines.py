"""Splits text into lines and fields with Arrow, for formats that have no quoting."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from ldaad_core.errors import InputError
from ldaad_core.tables import limits
from ldaad_core.tables.cells import to_series
from ldaad_core.tables.messages import format_count, truncate_text
from ldaad_core.tables.source import FileContent


def split_lines(data: FileContent) -> pa.Array:
    """Return the lines of the UTF-8 text `data`, without their line ends."""
    content = data[:]
    if b"\r" in content:
        content = content.replace(b"\r\n", b"\n").replace(b"\r", b"\n")
    limits.check_shape(content.count(b"\n"), 1)
    return pc.split_pattern(pa.array([content], pa.large_string()), "\n").flatten()


def split_fields(
    lines: pa.Array, separator: str, width: int, row_numbers: np.ndarray
) -> list[pd.Series]:
    """Return `width` columns; raise `InputError` for a line with another number of fields."""
    limits.check_shape(len(lines), width)
    counts = pc.count_substring(lines, separator).to_numpy() + 1
    if (counts != width).any():
        index = int((counts != width).argmax())
        raise make_field_count_error(row_numbers[index], lines[index].as_py(), counts[index], width)
    fields = pc.split_pattern(lines, separator)
    return [to_series(pc.list_element(fields, index)) for index in range(width)]


def make_field_count_error(row_number: int, line: str, count: int, width: int) -> InputError:
    return InputError(
        f"Row {row_number} has {format_count(count, 'cell')} where the table has "
        f"{format_count(width, 'column')}: {truncate_text(line)!r}. Correct or remove that row."
    )
