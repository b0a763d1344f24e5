"""Guesses the columns that name the series of a long-form table, and makes names storable."""

import hashlib
from collections.abc import Sequence

import numpy as np
import pandas as pd

from ldaad_core.tables import limits
from ldaad_core.tables.cells import is_number, is_text
from ldaad_core.tables.inference.column_names import (
    is_id_name,
    is_series_name,
    is_source_name,
    score_label_name,
)
from ldaad_core.tables.roles.states import (
    MIN_MEAN_STATE_ROWS,
    has_only_operating_words,
    is_fault_word,
    is_state_name,
)

# PostgreSQL indexes at most 2,704 bytes, which a name shares with other columns.
MAX_NAME_BYTES = 1000
MIN_MEAN_SERIES_ROWS = 3
# The share of the values' rank variance that names must explain to be separate series.
MIN_EXPLAINED_VARIANCE = 0.3


def guess_name_columns(
    frame: pd.DataFrame, unassigned: list[str], time_columns: list[str], declared: Sequence[str]
) -> tuple[str, ...]:
    """Return the columns that say which series a row belongs to. A format may `declare` them."""
    declared = [name for name in declared if name in unassigned]
    if {"_time", "_value"} <= set(frame) or declared:
        tags = [name for name in unassigned if name != "_value"] if "_value" in frame else declared
        leading = [name for name in ("_measurement", "_field") if name in tags]
        return tuple(dict.fromkeys([*leading, *tags]))
    max_distinct_count = min(limits.MAX_SERIES * 10, len(frame) // 2)
    candidates = [
        name
        for name in unassigned
        if (is_text(frame[name]) or is_id_name(name) or is_series_name(name))
        and 2 <= frame[name].nunique() <= max_distinct_count
        and (frame[name].dtype.kind != "f" or (frame[name].dropna() % 1 == 0).all())
    ]
    candidates.sort(
        key=lambda name: (not is_series_name(name), not is_source_name(name), is_state_name(name))
    )
    names = [name for name in candidates[:1] if is_series_name(name) and is_text(frame[name])]
    if not (time_columns and candidates):
        return tuple(names)
    duplicate_count = frame.duplicated(time_columns + names).sum()
    for name in candidates[len(names) :]:
        if duplicate_count > len(frame) / 10:
            remaining_count = frame.duplicated([*time_columns, *names, name]).sum()
            if duplicate_count - remaining_count > len(frame) / 10:
                names, duplicate_count = [*names, name], remaining_count
    value_names = [name for name in unassigned if is_number(frame[name]) and name not in candidates]
    rows = frame[[*time_columns, *candidates, *value_names[:3]]]
    rows = rows.sort_values(time_columns, kind="stable")
    for name in candidates:
        if name not in names and _separates_series(rows, names, name, value_names):
            names.append(name)
    return tuple(names)


def _separates_series(
    rows: pd.DataFrame, names: list[str], name: str, value_names: list[str]
) -> bool:
    """Return whether column `name` tells apart series that report at different instants.

    Such series take turns in `rows`, which are in order of time, whereas a state lasts.
    """
    if not value_names or is_state_name(name) or score_label_name(name) or is_fault_word(name):
        return False
    parents = rows.groupby(names, dropna=False).ngroup() if names else pd.Series(0, rows.index)
    groups = rows.groupby([*names, name], dropna=False).ngroup()
    group_count = groups.nunique()
    if (
        not parents.nunique()
        < group_count
        <= min(len(rows) / MIN_MEAN_SERIES_ROWS, limits.MAX_SERIES)
    ):
        return False
    if has_only_operating_words(rows[name]):
        return False
    if is_source_name(name):
        return True
    run_count = groups.ne(groups.groupby(parents).shift()).sum()
    if (
        len(value_names) > 2
        or len(rows) >= MIN_MEAN_STATE_ROWS * run_count
        or rows[name].hasnans
        or any(is_fault_word(str(cell)) for cell in rows[name].unique())
    ):
        return False
    ranks = rows[value_names[0]].groupby(parents).rank(pct=True).dropna()
    residuals = ranks - ranks.groupby(groups).transform("mean")
    residual_variance = np.square(residuals).sum() / max(len(ranks) - group_count, 1)
    return bool(residual_variance < (1 - MIN_EXPLAINED_VARIANCE) * ranks.var())


def make_storable_name(name: str) -> str:
    """Replace NUL, and shorten a long `name` to a prefix and a digest that keeps it distinct."""
    name = name.replace("\0", "␀")
    if len(encoded := name.encode()) <= MAX_NAME_BYTES:
        return name
    digest = hashlib.sha256(encoded).hexdigest()[:12]
    return f"{encoded[: MAX_NAME_BYTES // 2].decode(errors='ignore')}… {digest}"
