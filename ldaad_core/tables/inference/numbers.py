"""Parses numbers in several locales' formats, with signs, currencies and units."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ldaad_core.tables.cells import (
    LETTER_RANGES,
    MISSING_VALUE_PATTERN,
    TextArray,
    combine_chunks,
    has_any_character,
    is_dominant,
    iter_data_buffers,
    match_cells,
    normalize_text,
    replace_empty_with_null,
    to_bool_mask,
)
from ldaad_core.tables.inference.units import find_common_unit, split_count_prefix

_SPACE_CHARACTERS = " \u00a0\u202f\u2009"
_GROUP_SEPARATORS = _SPACE_CHARACTERS + "'’"
_EXPONENT = r"(?:[eE][+\-−]?\d+)?"
_NUMBER_PARTS = (
    rf"^(?P<prefix>[+\-−–(]?[{_SPACE_CHARACTERS}]?(?:[$€£¥][{_SPACE_CHARACTERS}]?)?[\-−]?)"
    rf"(?P<digits>[.,]?\d(?:[\d.,{_GROUP_SEPARATORS}]*\d)?\.?{_EXPONENT})[{_SPACE_CHARACTERS}]?"
    rf"(?P<unit>(?:[{LETTER_RANGES}°%‰$€£¥℃℉][{LETTER_RANGES}°%/²³ ]{{0,9}})?)(?P<suffix>[\-)]?)$"
)
_AMBIGUOUS_NUMBER = r"[1-9]\d{0,2}[.,]\d{3}"
_OTHER_MARK = {".": ",", ",": "."}


@dataclass(frozen=True)
class NumberParseResult:
    values: np.ndarray
    invalid_indices: np.ndarray  # Non-empty cells that are not finite numbers.
    unit: str = ""
    is_rescaled: bool = False


@dataclass(frozen=True)
class DecimalMarkEvidence:
    """One column's evidence for each decimal mark."""

    votes: dict[str, int]  # Counts of the cells that parse with only this mark.
    ambiguous_index: int | None  # The first cell, such as 1.234, that parses with both marks.
    ambiguous_mark: str
    has_integers: bool


def is_numeric_sample(sample: pa.Array) -> bool:
    """Return whether `sample` is mostly numbers. Zero-padded codes such as 007 are text."""
    if match_cells(sample, r"0\d+").any() and not has_any_character(sample, ".,"):
        return False
    is_valid = match_cells(
        _extract_digits(sample), f"{_build_grouped_pattern('.')}|{_build_grouped_pattern(',')}"
    )
    return _is_mostly_numeric(sample.filter(is_valid), sample.filter(~is_valid))


def find_currency(sample: pa.Array) -> str:
    """Return the currency signs in the cells, as in `$3`; "" if there is none."""
    return "".join(sorted(set("$€£¥") & set("".join(sample.to_pylist()))))


def collect_decimal_evidence(text: TextArray) -> DecimalMarkEvidence:
    if not has_any_character(text, ".,"):
        return DecimalMarkEvidence({".": 0, ",": 0}, None, "", has_integers=True)
    digits = _extract_digits(normalize_text(text))
    point, comma = (
        match_cells(digits, _build_grouped_pattern(".")),
        match_cells(digits, _build_grouped_pattern(",")),
    )
    ambiguous_indices = np.flatnonzero(match_cells(digits, _AMBIGUOUS_NUMBER))
    first_index = int(ambiguous_indices[0]) if len(ambiguous_indices) else None
    return DecimalMarkEvidence(
        votes={".": int((point & ~comma).sum()), ",": int((comma & ~point).sum())},
        ambiguous_index=first_index,
        ambiguous_mark="" if first_index is None else digits[first_index].as_py()[-4],
        has_integers=bool(match_cells(digits, r"\d{1,3}").any()),
    )


def parse_numbers(text: pa.ChunkedArray, mark: str) -> NumberParseResult | None:
    """Parse `text` with the decimal `mark`; return None if the column is not numeric."""
    if (plain := _parse_plain(text, mark)) is not None:
        return plain
    cells = normalize_text(text)
    is_plain = match_cells(cells, _build_plain_pattern(mark))
    formatted_indices = np.flatnonzero(~is_plain & to_bool_mask(cells.is_valid()))
    encoded = cells.take(formatted_indices).dictionary_encode()
    formatted = _parse_formatted(encoded.dictionary, mark, has_plain_numbers=bool(is_plain.any()))
    if formatted is None:
        return None
    values = np.full(len(cells), np.nan)
    values[is_plain] = (
        _normalize_decimal_mark(cells.filter(is_plain), mark).cast(pa.float64()).to_numpy()
    )
    values[formatted_indices] = formatted.values[encoded.indices.to_numpy()]
    values[np.isinf(values)] = np.nan
    is_parsed = ~np.isnan(values)
    invalid_indices = np.flatnonzero(~is_parsed & to_bool_mask(cells.is_valid()))
    non_numbers = cells.take(invalid_indices)
    if not _is_mostly_numeric(
        cells.filter(is_parsed),
        non_numbers.filter(~match_cells(non_numbers, MISSING_VALUE_PATTERN)),
    ):
        return None
    if (
        not has_any_character(cells, mark + "eE")
        and (np.abs(values) < 2**53).all()
        and not formatted.is_rescaled
    ):
        values = values.astype(np.int64)
    return NumberParseResult(values, invalid_indices, formatted.unit, formatted.is_rescaled)


def apply_count_prefix(parsed: NumberParseResult) -> NumberParseResult:
    """Convert a column that has one prefix throughout, such as `1.51K req/s`, to its base unit."""
    factor, unit = split_count_prefix(parsed.unit)
    if factor == 1:
        return parsed
    return NumberParseResult(parsed.values * factor, parsed.invalid_indices, unit)


def _is_mostly_numeric(numbers: pa.Array, non_numbers: pa.Array) -> bool:
    """Return whether `non_numbers` are rare, or at most two tokens among varied `numbers`."""
    if is_dominant(len(numbers), len(numbers) + len(non_numbers)):
        return True
    return len(non_numbers.unique()) <= 2 and len(numbers.unique()) > 10


def _build_plain_pattern(mark: str) -> str:
    return rf"[+\-]?\d+(?:[{mark}]\d+)?(?:[eE][+\-]?\d+)?"


def _build_grouped_pattern(mark: str) -> str:
    point, group = f"[{mark}]", f"[{_OTHER_MARK[mark]}{_GROUP_SEPARATORS}]"
    integer_part = rf"(?:\d+|[1-9]\d{{0,2}}(?:{group}\d{{3}})+|[1-9]\d?(?:,\d\d)+{group}\d{{3}})"
    return rf"(?:{integer_part}(?:{point}\d*)?|{point}\d+){_EXPONENT}"


def _extract_number_parts(text: pa.Array) -> pa.StructArray:
    if (is_full_width := match_cells(text, r".*[０-９].*")).any():
        text = pc.if_else(is_full_width, pc.utf8_normalize(text, "NFKC"), text)
    return pc.extract_regex(text, _NUMBER_PARTS)


def _extract_digits(text: pa.Array) -> pa.Array:
    if match_cells(text, r"-?\d[\d.,]*").all():
        return pc.ascii_ltrim(text, "-")
    return pc.struct_field(_extract_number_parts(text), "digits")


def _normalize_decimal_mark(text: pa.Array, mark: str) -> pa.Array:
    """Replace commas with points in the data buffer; faster than replacing cell by cell."""
    if mark == "." or not len(text):
        return text
    validity, offsets, content = text.buffers()
    raw = np.frombuffer(content or b"", np.uint8)
    replaced = raw + (raw == ord(",")).view(np.uint8) * np.uint8(ord(".") - ord(","))
    buffers = [validity, offsets, pa.py_buffer(replaced)]
    return pa.Array.from_buffers(text.type, len(text), buffers, offset=text.offset)


def _parse_plain(text: pa.ChunkedArray, mark: str) -> NumberParseResult | None:
    """Fast path for a column of unformatted numbers and empty cells; otherwise None."""
    if mark == "," and has_any_character(text, "."):
        return None
    text = replace_empty_with_null(text)
    # A decimal mark or a letter (exponent, infinity, hexadecimal) excludes int64.
    is_integer = not has_any_character(text, mark + "+") and all(
        raw.max(initial=0) <= ord("9") for raw in iter_data_buffers(text)
    )
    try:
        # A failing cast formats an error for every cell, so test a prefix first.
        _normalize_decimal_mark(combine_chunks(text[:50]), mark).cast(pa.float64())
        data_type = pa.int64() if is_integer else pa.float64()
        parts = [_normalize_decimal_mark(chunk, mark).cast(data_type) for chunk in text.chunks]
    except pa.ArrowInvalid:
        return None
    values = np.concatenate([part.to_numpy(zero_copy_only=False) for part in parts])
    invalid_indices = np.empty(0, int)
    if not is_integer and not np.isfinite(values).all():
        invalid_indices = np.flatnonzero(~np.isfinite(values) & to_bool_mask(text.is_valid()))
        values[invalid_indices] = np.nan
    return NumberParseResult(values, invalid_indices)


def _parse_formatted(
    text: pa.Array, mark: str, has_plain_numbers: bool
) -> NumberParseResult | None:
    parts = _extract_number_parts(text)
    prefix, digits, unit, suffix = parts.flatten()
    is_valid = match_cells(digits, _build_grouped_pattern(mark))
    is_valid &= to_bool_mask(pc.starts_with(prefix, "(")) == to_bool_mask(pc.equal(suffix, ")"))
    digits = pc.if_else(is_valid, digits, None)
    digits = pc.replace_substring_regex(digits, f"[{_OTHER_MARK[mark]}{_GROUP_SEPARATORS}]", "")
    digits = pc.replace_substring(pc.replace_substring(digits, mark, "."), "−", "-")
    values = digits.cast(pa.float64()).to_numpy(zero_copy_only=False, writable=True)
    values[match_cells(prefix, r".*[\-−–(].*") | to_bool_mask(pc.equal(suffix, "-"))] *= -1
    units = pc.if_else(is_valid, pc.utf8_trim_whitespace(unit), None).dictionary_encode()
    names = units.dictionary.to_pylist()
    common = find_common_unit(names + [""] * (has_plain_numbers and "" not in names))
    if common is None:
        return None
    name, factors = common
    with np.errstate(over="ignore"):
        values *= np.append(factors, 1.0)[units.indices.fill_null(-1).to_numpy()]
    return NumberParseResult(values, np.flatnonzero(np.isnan(values)), name, len(set(factors)) > 1)
