"""Detects columns that must not be features: ids, times, free text and label leakage."""

import numpy as np
import pandas as pd

from ldaad_core.tables.cells import is_text, is_time, sample_cells, to_text_array
from ldaad_core.tables.inference.column_names import (
    is_id_name,
    is_label_name,
    is_time_name,
    normalize_name,
    score_label_name,
)
from ldaad_core.tables.inference.times import is_time_of_day_sample
from ldaad_core.tables.roles.classes import get_class_key
from ldaad_core.tables.table import RESULT_COLUMN_PREFIX

_MAX_SAMPLE_ROWS = 50_000
_MIN_COPY_ERROR_REDUCTION = 0.995
_ADDED_COLUMN_REASONS = {
    f"{RESULT_COLUMN_PREFIX}file": "it names the row's file",
    f"{RESULT_COLUMN_PREFIX}ticket": "it is the ticket's text",
}


def is_id(name: str, column: pd.Series) -> bool:
    """Return whether `column` is an identifier: by `name`, as a counter, or as unique text."""
    if is_id_name(name):
        return True
    values = column.iloc[:_MAX_SAMPLE_ROWS].dropna()
    if is_text(column):
        return len(values) >= 10 and values.nunique() > 0.9 * len(values)
    if column.dtype.kind not in "iu" or len(values) < 10 or not values.is_unique:
        return False
    numbers = column.to_numpy()
    is_monotonic = column.is_monotonic_increasing or column.is_monotonic_decreasing
    return int(numbers.max()) - int(numbers.min()) < len(numbers) * (2 if is_monotonic else 1)


def get_exclusion_reason(name: str, column: pd.Series) -> str | None:
    """Return the label-independent reason why `column` is not a feature, or None."""
    if name.startswith(RESULT_COLUMN_PREFIX):
        return _ADDED_COLUMN_REASONS.get(name, "it was added by an earlier export")
    if column.isna().all():
        return "it is empty"
    if is_time(column) or (
        is_time_name(name) and normalize_name(name) not in ("t", "day", "dt", "ds")
    ):
        return "it holds times"
    if is_text(column):
        sample = sample_cells(to_text_array(column))
        if is_time_of_day_sample(sample):
            return "it holds times"
        texts = sample.to_pandas()
        if len(texts) and texts.str.count(r"\s+").mean() >= 2 and texts.nunique() > len(texts) / 2:
            return "it is free text"
    return "it is an id" if is_id(name, column) else None


def has_label_leakage(name: str, column: pd.Series, labels: pd.Series) -> bool:
    """Return whether `column` is a renamed, recoded or subdivided copy of `labels`.

    Unless its name or its values mark it as a label, a copy matches the labels all but exactly,
    wrong ones included. A category that merely predicts them disagrees where they are wrong, which
    is the evidence that cleaning needs. A measurement is never a copy.
    """
    step = len(labels) // _MAX_SAMPLE_ROWS + 1
    column, labels = column.iloc[::step], labels.iloc[::step]
    has_label = labels.notna().to_numpy()
    value_codes, values = pd.factorize(column[has_label], use_na_sentinel=False)
    class_codes, classes = pd.factorize(labels[has_label])
    max_value_count = (
        min(has_label.sum() // 10, 2000) if is_text(column) or score_label_name(name) else 0
    )
    if len(classes) < 2 or not 2 <= len(values) <= max(len(classes) + 1, max_value_count):
        return False
    counts = np.zeros((len(values), len(classes)), int)
    np.add.at(counts, (value_codes, class_codes), 1)
    error_reduction = _compute_error_reduction(counts)
    shared_keys = {get_class_key(str(value)) for value in values} & set(map(get_class_key, classes))
    has_class_names = (
        is_text(column) and len(shared_keys) >= 2 and not shared_keys <= {"yes", "no", "y", "n"}
    )
    has_label_name = (
        is_label_name(name) or normalize_name(str(labels.name)) in normalize_name(name).split()
    )
    if has_class_names or has_label_name:
        return error_reduction >= 0.5 or _compute_error_reduction(counts.T) >= 0.5
    best_reduction = max(error_reduction, _compute_error_reduction(counts.T))
    return error_reduction >= 0.5 and best_reduction >= _MIN_COPY_ERROR_REDUCTION


def _compute_error_reduction(counts: np.ndarray) -> float:
    """Return Goodman and Kruskal's lambda for `counts` of shape (values, classes)."""
    baseline_errors = counts.sum() - counts.sum(axis=0).max()
    return float(1 - (counts.sum() - counts.max(axis=1).sum()) / baseline_errors)
