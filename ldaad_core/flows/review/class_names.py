"""Keyboard shortcuts and abbreviations for the class names on a card."""

import re
from collections.abc import Sequence

from ldaad_core.tables.messages import truncate_text

MAX_ABBREVIATION_LENGTH = 32
_NUMBER_PATTERN = re.compile(r"^-?\d+(?:[.,]\d+)?|\d+(?:[.,]\d+)?")


def assign_label_keys(classes: Sequence[str]) -> list[str] | None:
    """Return one key for each class, or None if single keys would be ambiguous or too few.

    A name with a digit gets that digit, and "-1" gets "-". Other names get the unused digits.
    """
    numbers = [_NUMBER_PATTERN.search(name) for name in classes]
    keys = [number and ("-" if number[0] == "-1" else number[0]) for number in numbers]
    number_keys = [key for key in keys if key]
    unused_keys = [digit for digit in "123456789" if digit not in number_keys]
    is_ambiguous = len(set(number_keys) & set("-0123456789")) < len(number_keys)
    if is_ambiguous or len(unused_keys) < keys.count(None):
        return None
    return [key or unused_keys.pop(0) for key in keys]


def abbreviate_pair(first: str, second: str) -> list[str]:
    """Shorten two class names, keeping the first characters in which they differ."""
    if max(len(first), len(second)) <= MAX_ABBREVIATION_LENGTH:
        return [first, second]
    pairs = enumerate(zip(first, second, strict=False))
    common_length = next((index for index, (a, b) in pairs if a != b), min(len(first), len(second)))
    half_length = MAX_ABBREVIATION_LENGTH // 2
    if common_length > half_length:
        start = common_length - half_length
        start = first.find(" ", start, common_length - 1) + 1 or start
        first, second = f"…{first[start:]}", f"…{second[start:]}"
    return [truncate_text(name, MAX_ABBREVIATION_LENGTH) for name in (first, second)]
