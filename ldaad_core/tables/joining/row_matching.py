"""Finds the rows of one table in another, by key columns or by all of their values."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from ldaad_core.tables.cells import is_number, is_time, normalize_text, to_series, to_text_array
from ldaad_core.tables.joining.concatenation import list_source_columns
from ldaad_core.tables.roles.screening import is_id
from ldaad_core.tables.table import Table

NO_ROW = -1
MAX_COMPARED_ROWS = 2000
# A correction can give one row another row's former values by chance.
MAX_DISPLACED_ROWS = 1
# A workbook keeps 15 significant digits, and so does text that a spreadsheet has saved.
_COMPARED_MANTISSA_BITS = 40


@dataclass(frozen=True, eq=False)
class RowMatch:
    """Where the rows of a source table are in a target table.

    Attributes
    ----------
    key_columns : the columns that identify a row; empty if rows are identified by all values.
    target_rows : for each source row, the index of its target row, or `NO_ROW`.
    is_ambiguous : the source rows without a match whose key occurs in the target all the same.
    is_implausible : whether the key pairs rows that their other values contradict, as it does
        after the rows were numbered again.
    """

    key_columns: tuple[str, ...]
    target_rows: np.ndarray
    is_ambiguous: np.ndarray
    is_implausible: bool


def match_rows(
    source: Table, target: Table, key_columns: Sequence[str], label_column: str | None = None
) -> RowMatch:
    """Match rows whose key occurs once in each table, and then rows that are equal in all columns.

    Without `key_columns`, the key is every shared column but `label_column` and row ids.

    Examples
    --------
    >>> from ldaad_core.tables.reader import read_table
    >>> source = read_table(b"id,size\\n1,5\\n2,6\\n")
    >>> target = read_table(b"id,size\\n3,7\\n1,5\\n")
    >>> match_rows(source, target, ["id"]).target_rows.tolist()
    [1, -1]
    """
    source.require_columns(key_columns)
    target.require_columns(key_columns)
    shared = list_shared_columns(source, target)
    value_names = [name for name in shared if name != label_column]
    ids = _list_unique_ids(source, value_names)
    value_names = [name for name in value_names if name not in ids] or value_names
    key_names = list(key_columns) or value_names
    target_rows, has_key = _match_unique_rows(source, target, key_names)
    if key_columns:
        target_rows[source.frame[key_names].isna().all(axis=1).to_numpy()] = NO_ROW
    if (is_repeated := has_key & (target_rows == NO_ROW)).any():
        equal_rows = find_equal_rows(source, target, list(dict.fromkeys([*key_names, *shared])))
        target_rows[is_repeated] = equal_rows[is_repeated]
    other_names = [name for name in value_names if name not in key_names]
    is_implausible = bool(other_names) and (
        _has_mostly_changed_rows(source, target, target_rows, other_names)
        or _count_displaced_rows(source, target, target_rows, value_names) > MAX_DISPLACED_ROWS
    )
    return RowMatch(
        tuple(key_columns), target_rows, is_repeated & (target_rows == NO_ROW), is_implausible
    )


def guess_row_match(
    source: Table, target: Table, label_column: str, device_and_time: Sequence[str]
) -> RowMatch:
    """Match by the first plausible key: an id column, `device_and_time`, or else all values."""
    shared = [name for name in list_shared_columns(source, target) if name != label_column]
    candidates = [[name] for name in _list_unique_ids(source, shared)]
    if device_and_time and set(device_and_time) <= set(shared):
        candidates.append(list(device_and_time))
    for key_columns in candidates:
        match = match_rows(source, target, key_columns, label_column)
        if not match.is_implausible and (match.target_rows != NO_ROW).any():
            return match
    return match_rows(source, target, [], label_column)


def find_equal_rows(source: Table, target: Table, names: Sequence[str]) -> np.ndarray:
    """For each source row, a target row that is equal in `names`, or `NO_ROW`. None is reused."""
    source_index, target_index = (
        pd.MultiIndex.from_arrays([keys, pd.Series(keys).groupby(keys).cumcount()])
        for keys in _encode_rows(source, target, names)
    )
    return np.asarray(target_index.get_indexer(source_index))


def list_shared_columns(source: Table, target: Table) -> list[str]:
    return [name for name in list_source_columns(source) if name in target.frame]


def _list_unique_ids(table: Table, names: Sequence[str]) -> list[str]:
    return [
        name for name in names if is_id(name, table.frame[name]) and table.frame[name].is_unique
    ]


def _match_unique_rows(
    source: Table, target: Table, names: Sequence[str]
) -> tuple[np.ndarray, np.ndarray]:
    """Target rows for the keys that occur once in each table, and the mask of keys in `target`."""
    source_keys, target_keys = _encode_rows(source, target, names)
    key_count = len(source_keys) + len(target_keys)
    source_counts, target_counts = (
        np.bincount(keys, minlength=key_count)[source_keys] for keys in (source_keys, target_keys)
    )
    rows_by_key = np.full(key_count, NO_ROW)
    rows_by_key[target_keys] = np.arange(len(target_keys))
    is_unique = (source_counts == 1) & (target_counts == 1)
    return np.where(is_unique, rows_by_key[source_keys], NO_ROW), target_counts > 0


def _count_displaced_rows(
    source: Table, target: Table, target_rows: np.ndarray, names: Sequence[str]
) -> int:
    """Count the matched rows whose values in `names` belong to another target row."""
    equal_rows, _ = _match_unique_rows(source, target, names)
    return int(
        ((equal_rows != target_rows) & (equal_rows != NO_ROW) & (target_rows != NO_ROW)).sum()
    )


def _encode_rows(
    source: Table, target: Table, names: Sequence[str]
) -> tuple[np.ndarray, np.ndarray]:
    """Codes below the total row count, which are equal for rows that are equal in `names`."""
    codes = np.zeros(len(source.frame) + len(target.frame), np.int64)
    for name in names:
        column_codes = _encode_values(source, target, name, slice(None), slice(None))
        codes = pd.factorize(codes * len(codes) + column_codes)[0]
    return codes[: len(source.frame)], codes[len(source.frame) :]


def _encode_values(
    source: Table,
    target: Table,
    name: str,
    source_rows: slice | np.ndarray,
    target_rows: slice | np.ndarray,
) -> np.ndarray:
    """Codes of the selected values of both tables. They do not depend on the file format."""
    pair = [source.frame[name].iloc[source_rows], target.frame[name].iloc[target_rows]]
    if all(map(is_time, pair)):
        has_zones = all(column.dt.tz is not None for column in pair)
        pair = [
            column.dt.tz_convert(None) if has_zones else column.dt.tz_localize(None)
            for column in pair
        ]
    elif not all(map(is_number, pair)):
        cells = source.cells[name].iloc[source_rows], target.cells[name].iloc[target_rows]
        pair = [to_series(normalize_text(to_text_array(column))) for column in cells]
    elif any(column.dtype == np.float32 for column in pair):
        pair = [column.astype(np.float32) for column in pair]
    elif any(column.dtype.kind == "f" for column in pair):
        pair = [_round_mantissas(column) for column in pair]
    return pd.factorize(pd.concat(pair, ignore_index=True), use_na_sentinel=False)[0]


def _round_mantissas(column: pd.Series) -> pd.Series:
    """Whole numbers are exact in every format, and may be long ids."""
    values = column.to_numpy(float)
    mantissas, exponents = np.frexp(values)
    scale = 2.0**_COMPARED_MANTISSA_BITS
    rounded = np.ldexp(np.round(mantissas * scale) / scale, exponents)
    return pd.Series(np.where(values == np.floor(values), values, rounded))


def _has_mostly_changed_rows(
    source: Table, target: Table, target_rows: np.ndarray, names: Sequence[str]
) -> bool:
    """Whether the matched rows agree little more than rows that are paired at random."""
    rows = np.flatnonzero(target_rows != NO_ROW)
    rows = rows[:: len(rows) // MAX_COMPARED_ROWS + 1]
    if not len(rows) or not names:
        return False
    shuffled = np.random.default_rng(0).permutation(len(rows))
    changed_count, chance_count = 0, 0
    for name in names:
        left, right = np.split(_encode_values(source, target, name, rows, target_rows[rows]), 2)
        changed_count += int((left != right).sum())
        chance_count += int((left != right[shuffled]).sum())
    return changed_count > max(chance_count / 2, len(names) / 2)
