"""Class names of a label column. Spellings that differ in case or spacing are one class."""

import re
import unicodedata

import numpy as np
import pandas as pd

from ldaad_core.tables.cells import normalize_text, to_text_array
from ldaad_core.tables.messages import format_names
from ldaad_core.tables.table import Table

_INTEGER_PATTERN = re.compile(r"([+\-]?(?:0|[1-9]\d{0,17}))(?:[.,]0{1,2}|\.0{4,})?")


def get_class_key(spelling: str) -> str:
    """Return a key that is equal for 'Fault' and 'FAULT ', or for '1' and '1.0'."""
    key = " ".join(unicodedata.normalize("NFKC", spelling).replace("−", "-").casefold().split())
    key = re.sub(r"(?<=[^\W\d]{2})\.$", "", key)
    integer_match = _INTEGER_PATTERN.fullmatch(key)
    return str(int(integer_match[1])) if integer_match else key


def extract_classes(table: Table, column: str) -> tuple[pd.Series, list[str]]:
    """Return each row's class in its most common spelling, and notes on merged spellings."""
    encoded = normalize_text(to_text_array(table.cells[column])).dictionary_encode()
    spellings = encoded.dictionary.to_pylist()
    if not table.options.is_legacy:  # PostgreSQL cannot store NUL.
        spellings = [spelling.replace("\0", "␀") for spelling in spellings]
    codes = encoded.indices.fill_null(-1).to_numpy()
    counts = np.bincount(codes[codes >= 0], minlength=len(spellings))
    spellings_by_key: dict[str, list[str]] = {}
    for code in np.argsort(-counts, kind="stable"):
        spellings_by_key.setdefault(get_class_key(spellings[code]), []).append(spellings[code])
    names = pd.array(
        [spellings_by_key[get_class_key(spelling)][0] for spelling in spellings], dtype="str"
    )
    notes = [
        f"The labels {format_names(group)} count as one class, {group[0]!r}."
        for group in spellings_by_key.values()
        if len(group) > 1
    ]
    if table.cells[column].nunique() > len(spellings) + (codes < 0).any():
        notes.append("Labels that differ only in the spaces around them count as one class.")
    return pd.Series(names.take(codes, allow_fill=True), name=column), notes
