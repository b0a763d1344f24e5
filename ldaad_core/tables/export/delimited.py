"""Writes CSV and TSV. Text that a spreadsheet would evaluate as a formula is escaped."""

import io

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from ldaad_core.tables.cells import (
    FORMULA_PREFIX_PATTERN,
    combine_chunks,
    has_any_character,
    iter_data_buffers,
    match_cells,
    replace_empty_with_null,
    to_text_array,
)

_SIGNED_NUMBER = r"\s*[+\-](?:\d[\d.,'’ \x{a0}\x{202f}]*|[.,]\d+)(?:[eE][+\-]?\d+)?\s*%?\s*"


def write_delimited(header: list[str], columns: list[pd.Series], separator: str) -> bytes:
    def make_scalar(text: str) -> pa.Scalar:
        return pa.scalar(text, pa.large_string())

    def encode_lines(parts: list[pd.Series]) -> pa.Buffer:
        fields = [_encode_fields(part, separator, is_only_column=len(parts) == 1) for part in parts]
        rows = pc.binary_join_element_wise(*fields, make_scalar(separator))
        as_list = pa.LargeListArray.from_arrays([0, len(rows)], rows)
        return pc.binary_join(as_list, make_scalar("\n"))[0].as_buffer()

    output = io.BytesIO()
    output.write(encode_lines([pd.Series([name], dtype="str") for name in header]))
    for start in range(0, len(columns[0]), 200_000):
        output.write(b"\n")
        output.write(encode_lines([column.iloc[start : start + 200_000] for column in columns]))
    output.write(b"\n")
    return output.getvalue()


def _encode_fields(column: pd.Series, separator: str, is_only_column: bool) -> pa.Array:
    text = combine_chunks(to_text_array(column)).fill_null("")
    is_text_column = column.dtype.kind not in "iufbM"
    if is_text_column and has_any_character(text, "=+-@") and not _has_only_numbers(text):
        is_formula = match_cells(text, f"(?s){FORMULA_PREFIX_PATTERN}.*")
        is_formula[is_formula] = ~match_cells(text.filter(is_formula), f"{_SIGNED_NUMBER}| *- *")
        text = _wrap_cells(text, is_formula, "'", "")
    # Semicolons and tabs are quoted too: a spreadsheet may split the file on them.
    if is_text_column and has_any_character(text, special := f'"\r\n;\t{separator}'):
        needs_quotes = match_cells(text, f"(?s).*[{special}].*")
        text = _wrap_cells(pc.replace_substring(text, '"', '""'), needs_quotes, '"', '"')
    return _wrap_cells(text, match_cells(text, ""), '"', '"') if is_only_column else text


def _has_only_numbers(text: pa.Array) -> bool:
    """Test with a cast, which is faster than a regex. Letters are excluded, as in `-inf`."""
    if any(raw.max(initial=0) > ord("9") for raw in iter_data_buffers(text)):
        return False
    try:
        for part in (text[:50], text):  # A failing cast formats an error for every cell.
            replace_empty_with_null(part).cast(pa.float64())
    except pa.ArrowInvalid:
        return False
    return True


def _wrap_cells(text: pa.Array, mask: np.ndarray, prefix: str, suffix: str) -> pa.Array:
    if not mask.any():
        return text
    first, last, separator = (pa.scalar(part, text.type) for part in (prefix, suffix, ""))
    return pc.if_else(mask, pc.binary_join_element_wise(first, text, last, separator), text)
