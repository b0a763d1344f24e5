"""Splits lines at the character positions that are blank in all of them."""

import re
from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ldaad_core.tables import limits
from ldaad_core.tables.cells import match_cells
from ldaad_core.tables.inference.header import is_value

_ADJACENT_NUMBERS = r"[+\-]?[\d.,]+ +[+\-]?[\d.,]+"
_DATE_LENGTH = 8  # A shorter first column without a name holds row numbers.
_BATCH_CHARACTER_COUNT = 1 << 22


def split_fixed_width(lines: pa.Array, header_lines: Sequence[str]) -> pa.Array | None:
    """Return `lines` with tabs between their cells; None if they are not aligned.

    The first of `header_lines` that has a name above every column is the header. A note or a
    footer would bridge the gaps, so only the lines below the header that have a digit are measured.
    """
    length = pc.max(pc.utf8_length(lines)).as_py()
    if length > limits.MAX_CELL_LENGTH:
        return None
    for header in header_lines or [""]:
        start = pc.index(lines, header).as_py() if header else -1
        is_data = match_cells(lines, r"[^#(\[].*\d.*|\d.*") & (np.arange(len(lines)) > start)
        is_used = _find_used_positions(lines.filter(is_data), length)
        spans = _find_spans(is_used, header.replace("#", " ", 1) if header[:1] == "#" else header)
        if len(spans) < 2:
            continue
        columns = [pc.utf8_trim_whitespace(pc.utf8_slice_codeunits(lines, *span)) for span in spans]
        if any(match_cells(cells.filter(is_data), _ADJACENT_NUMBERS).any() for cells in columns):
            continue
        is_split = is_data | (_find_aligned_lines(lines, spans) & ~match_cells(lines, "#.*"))
        if header:
            is_split[start] = True
        split = pc.binary_join_element_wise(*columns, pa.scalar("\t", lines.type))
        return pc.if_else(is_split, split, lines)
    return None


def _find_used_positions(lines: pa.Array, length: int) -> np.ndarray:
    is_used = np.zeros(length, bool)
    batch_size = _BATCH_CHARACTER_COUNT // length
    for start in range(0, len(lines), batch_size):
        batch = np.array(lines[start : start + batch_size].to_pylist(), f"U{length}")
        is_used |= (batch.view(np.uint32).reshape(-1, length) > ord(" ")).any(axis=0)
    return is_used


def _find_spans(is_used: np.ndarray, header: str) -> list[tuple[int, int]]:
    """Return each column's range of positions; none if a later column has no name."""
    names = header.ljust(len(is_used))
    mask = "".join(np.where(is_used | (np.array(list(names)) != " "), "x", " "))
    spans: list[tuple[int, int]] = []

    def is_complete(start: int, stop: int) -> bool:
        is_named = names[start:stop].strip() or not header or (start == 0 and stop < _DATE_LENGTH)
        return bool(is_named and is_used[start:stop].any())

    for match in re.finditer("x+", mask):
        start, stop = match.span()
        # One space also stands between a date and its time, and between the words of a name.
        is_adjacent = bool(spans) and start - spans[-1][1] == 1
        if is_adjacent and not (is_complete(*spans[-1]) and is_complete(start, stop)):
            start = spans.pop()[0]
        spans.append((start, stop))
    cells = [names[start:stop].strip() for start, stop in spans]
    return spans if not header or (all(cells[1:]) and not all(map(is_value, cells))) else []


def _find_aligned_lines(lines: pa.Array, spans: list[tuple[int, int]]) -> np.ndarray:
    """Return a mask of the lines that have nothing outside `spans`."""
    stops, starts = [0, *(stop for _, stop in spans)], [*(start for start, _ in spans), None]
    gaps = [pc.utf8_slice_codeunits(lines, *gap) for gap in zip(stops, starts, strict=True)]
    return np.logical_and.reduce([match_cells(gap, r"\s*") for gap in gaps])
