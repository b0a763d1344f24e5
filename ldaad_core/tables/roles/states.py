"""Guesses the state column of a time series table, and extracts its states."""

import re
from collections.abc import Sequence

import pandas as pd

from ldaad_core.tables.cells import (
    is_number,
    is_time,
    match_cells,
    normalize_text,
    sample_cells,
    to_text_array,
)
from ldaad_core.tables.inference.column_names import normalize_name
from ldaad_core.tables.roles.classes import get_class_key
from ldaad_core.tables.table import Table

MAX_GUESSED_STATES = 12
# A column that changes more often is a measurement or a label.
MIN_MEAN_STATE_ROWS = 5
_STATE_NAME = re.compile(
    r"(.* )?(state|mode|product|recipe|regime|zustand|betriebsart|modus)"
    r"( (id|code|name|no|number|type))?"
)
_SWITCH_NAME = re.compile(r"(.* )?(on|on ?off|running|enabled|active)")
_OPERATING_WORDS = {"on", "off", "run", "running", "stop", "stopped", "idle", "standby"}
# Context that reports a fault would make that fault normal.
_FAULT_WORD = re.compile(
    r"\b(ok|good|bad|alarm|alert|warn|warning|critical|error|fault|faulty|fail|failed|failure"
    r"|anomaly|anomalous|abnormal|incident|outlier|attack|broken|health|label)\b"
)
# Unlike among numbers, "none" and "error" are values here.
_MISSING_STATE = r"(?i)nan|n/a|<na>|#n/a|null|\\N"


def is_state_name(name: str) -> bool:
    return bool(_STATE_NAME.fullmatch(normalize_name(name)))


def has_only_operating_words(column: pd.Series) -> bool:
    return {get_class_key(str(cell)) for cell in column.dropna().unique()} <= _OPERATING_WORDS


def is_fault_word(text: str) -> bool:
    return bool(_FAULT_WORD.search(normalize_name(text)))


def guess_state_column(
    table: Table, candidates: Sequence[str], time_columns: Sequence[str], names: Sequence[str]
) -> str | None:
    """Return the only state column among `candidates`, or the only one with a state's name."""
    matches = [
        name
        for name in candidates
        if _has_state_values(table, name) and _has_long_runs(table, name, time_columns, names)
    ]
    matches = [name for name in matches if is_state_name(name)] or matches
    return matches[0] if len(matches) == 1 else None


def extract_states(table: Table, name: str) -> pd.Series:
    """Return each row's state as its class key, which is the same in every file; NaN if missing."""
    encoded = normalize_text(to_text_array(table.cells[name])).dictionary_encode()
    keys = pd.array([get_class_key(text) for text in encoded.dictionary.to_pylist()], dtype="str")
    keys[match_cells(encoded.dictionary, _MISSING_STATE)] = None
    codes = encoded.indices.fill_null(-1).to_numpy()
    return pd.Series(keys.take(codes, allow_fill=True), name=name)


def _has_state_values(table: Table, name: str) -> bool:
    column, words = table.frame[name], normalize_name(name)
    if is_time(column) or _FAULT_WORD.search(words):
        return False
    is_switch = bool(_SWITCH_NAME.fullmatch(words))
    if is_number(column):
        if not (is_switch or is_state_name(name)):
            return False
        codes = column.dropna().astype(float).unique()
        is_code = set(codes) <= {0, 1} if is_switch else not (codes % 1).any()
        return is_code and 2 <= len(codes) <= MAX_GUESSED_STATES
    if len(sample_cells(to_text_array(column)).unique()) > 4 * MAX_GUESSED_STATES:
        return False
    states = set(extract_states(table, name).dropna().unique())
    return (
        2 <= len(states) <= MAX_GUESSED_STATES
        and not any(map(is_fault_word, states))
        and (is_state_name(name) or states <= _OPERATING_WORDS or (is_switch and len(states) == 2))
    )


def _has_long_runs(
    table: Table, name: str, time_columns: Sequence[str], names: Sequence[str]
) -> bool:
    """Return whether states last `MIN_MEAN_STATE_ROWS` on average, by series and in time order."""
    order = table.frame[[*names, *time_columns]]
    rows = order.sort_values(list(order), kind="stable").index
    states = extract_states(table, name)[rows].dropna()
    return bool(len(states) >= MIN_MEAN_STATE_ROWS * states.ne(states.shift()).sum())
