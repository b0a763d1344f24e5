"""A compact, exact encoding of row indices, for the rows of an event card and its commands."""

from collections.abc import Sequence
from typing import Annotated

import numpy as np
from msgspec import Meta

from ldaad_core.errors import InputError

type RowIndex = Annotated[int, Meta(ge=0, le=2**31 - 1)]
type PositiveCount = Annotated[int, Meta(ge=1, le=2**31 - 1)]
# (first row, row count, step). The step exceeds 1 where the rows of several devices alternate.
type RowRange = tuple[RowIndex, PositiveCount, PositiveCount]


def encode_rows(rows: Sequence[int]) -> list[RowRange]:
    """Encode distinct `rows` in ascending order.

    Examples
    --------
    >>> encode_rows([9, 3, 4, 5, 12, 15, 40])
    [(3, 3, 1), (9, 3, 3), (40, 1, 1)]
    """
    ranges: list[RowRange] = []
    for row in sorted(rows):
        first, count, step = ranges[-1] if ranges else (0, 0, 0)
        if count == 1 or (count and row == first + count * step):
            ranges[-1] = first, count + 1, (row - first) // count
        else:
            ranges.append((row, 1, 1))
    return ranges


def decode_rows(ranges: Sequence[RowRange], row_count: int) -> np.ndarray:
    """Return the distinct rows in ascending order. Raises `InputError` if outside `row_count`."""
    is_inside = all(first + (count - 1) * step < row_count for first, count, step in ranges)
    if not is_inside or not 0 < sum(count for _, count, _ in ranges) <= row_count:
        raise InputError(f"`rows` must select 1 to {row_count:,} rows, all inside the table.")
    return np.unique(
        np.concatenate([first + step * np.arange(count) for first, count, step in ranges])
    )
