"""Vectorised operations on columns of cells."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

# Tokens that loggers, databases and spreadsheets write for a missing number.
MISSING_VALUE_PATTERN = (
    r"(?i:[+\-−]?(?:nan|inf|infinity|∞)|n/?a|n\.a\.|<na>|nat|null|\\N|none|nil|err|error|missing"
    r"|undefined|no data|#[a-z/0]+[!?]?|[\-–—?.*]+)"
)
FORMULA_PREFIX_PATTERN = r"\s*[=+\-@]"
# Explicit ranges: `\p{L}` takes milliseconds to compile, on every call.
LETTER_RANGES = r"a-zA-Z\x{b5}\x{c0}-\x{4ff}"
_ZERO_DURATION = pd.Timedelta(0)
type TextArray = pa.Array | pa.ChunkedArray


def is_text(column: pd.Series) -> bool:
    return isinstance(column.dtype, pd.StringDtype)


def is_time(column: pd.Series) -> bool:
    return column.dtype.kind == "M"


def is_number(column: pd.Series) -> bool:
    return column.dtype.kind in "iufb"


def to_series(text: TextArray) -> pd.Series:
    return pd.Series(pd.array(text, dtype="str"), copy=False)


def format_cell(cell: Any, decimal: str = ".") -> str:
    """Return a workbook or JSON cell as text; "" if it is missing."""
    if cell is None or cell is pd.NA or cell is pd.NaT:
        return ""
    if isinstance(cell, float):
        return "" if np.isnan(cell) else str(cell).replace(".", decimal)
    return str(cell)


def to_text_array(column: pd.Series, decimal: str = ".") -> pa.ChunkedArray:
    """Return `column` as text, null where a value is missing."""
    if column.dtype == object:
        return pa.chunked_array(
            [[format_cell(cell, decimal) or None for cell in column]], pa.large_string()
        )
    if is_time(column):  # Arrow prints every digit of the unit.
        lossless_units = (
            unit
            for unit in ("s", "ms", "us")
            if column.dt.as_unit(unit).sub(column).abs().max() == _ZERO_DURATION
        )
        column = column.dt.as_unit(next(lossless_units, column.dt.unit))
    elif column.dtype.kind not in "iuf":
        column = column.astype("str")
    text = pa.array(column, from_pandas=True).cast(pa.large_string())
    return text if isinstance(text, pa.ChunkedArray) else pa.chunked_array([text])


def to_python_values(column: pd.Series) -> list[Any]:
    """Return Python values, None where missing; a float32 keeps its shortest decimal form."""
    if column.dtype == np.float32:
        column = to_text_array(column).cast(pa.float64()).to_pandas()
    return column.astype(object).where(column.notna(), None).tolist()


def combine_chunks(text: TextArray) -> pa.Array:
    return text.combine_chunks() if isinstance(text, pa.ChunkedArray) else text


def iter_data_buffers(text: TextArray) -> Iterator[np.ndarray]:
    """Yield the concatenated cell bytes of each chunk as a uint8 view."""
    for chunk in text.chunks if isinstance(text, pa.ChunkedArray) else [text]:
        if len(chunk):
            _, offsets, content = chunk.buffers()
            bounds = np.frombuffer(offsets, np.int64, len(chunk) + 1, chunk.offset * 8)
            yield np.frombuffer(content or b"", np.uint8)[bounds[0] : bounds[-1]]


def has_any_character(text: TextArray, characters: str) -> bool:
    """Return whether a cell contains any of the ASCII `characters`; faster than a regex."""
    return any(
        (raw == ord(character)).any() for raw in iter_data_buffers(text) for character in characters
    )


def _has_possible_padding(text: TextArray) -> bool:
    # As int8, non-ASCII bytes are negative, so they also compare below the space.
    return any(raw.view(np.int8).min(initial=127) <= ord(" ") for raw in iter_data_buffers(text))


def is_blank(text: TextArray) -> np.ndarray:
    is_nonempty = pc.greater(pc.binary_length(text), 0)
    return ~to_bool_mask(
        pc.and_not(is_nonempty, pc.utf8_is_space(text))
        if _has_possible_padding(text)
        else is_nonempty
    )


def normalize_text(text: TextArray) -> pa.Array:
    """Strip whitespace and formula-escaping apostrophes; blank cells become null."""
    text = combine_chunks(text)
    if _has_possible_padding(text):
        text = pc.utf8_trim_whitespace(pc.utf8_trim(text, "\0\x1a\u200b\ufeff"))
    if has_any_character(text, "'"):
        text = pc.replace_substring_regex(text, rf"^'\s*({FORMULA_PREFIX_PATTERN})", r"\1")
    return replace_empty_with_null(text)


def replace_empty_with_null(text: TextArray) -> TextArray:
    lengths = pc.binary_length(text)
    return pc.if_else(pc.equal(lengths, 0), None, text) if pc.min(lengths).as_py() == 0 else text


def match_cells(text: TextArray, pattern: str) -> np.ndarray:
    """Return a boolean mask of the cells that fully match `pattern`."""
    return to_bool_mask(pc.match_substring_regex(text, f"^(?:{pattern})$"))


def to_bool_mask(mask: TextArray) -> np.ndarray:
    return mask.fill_null(False).to_numpy(zero_copy_only=False)


def sample_cells(text: TextArray, size: int = 300) -> pa.Array:
    """Return up to `size` normalised, non-missing cells from ten evenly spaced blocks."""

    def sample_evenly(cells: TextArray) -> TextArray:
        if len(cells) <= size:
            return cells
        starts = np.linspace(0, len(cells) - size // 10, 10).astype(int)
        return pa.concat_arrays(
            [combine_chunks(cells.slice(start, size // 10)) for start in starts]
        )

    def drop_missing(cells: TextArray) -> pa.Array:
        cells = normalize_text(cells).drop_null()
        return cells.filter(~match_cells(cells, MISSING_VALUE_PATTERN))

    sample = drop_missing(sample_evenly(text))
    return sample if len(sample) >= min(len(text), size) / 5 else sample_evenly(drop_missing(text))


def is_dominant(match_count: int, total_count: int) -> bool:
    """Return whether mismatches are a minority, and at most one cell or 20% of the total."""
    return (
        total_count - match_count <= max(1, total_count // 5)
        and match_count > total_count - match_count
    )
