"""Validation of `pred_probs`, the out-of-sample probabilities of a user's own model."""

from typing import Any

import numpy as np
import pandas as pd

from ldaad_core.errors import InputError
from ldaad_core.labels.preprocessing.dataset import MIN_CLASS_ROWS, Dataset

# A probability that was saved with two decimals is off by at most this much.
ROUNDING_ERROR = 0.005
MAX_SUM_ERROR = 0.1
MIN_INVERSION = 0.02


def convert_pred_probs(
    pred_probs: Any, classes: pd.Index, is_labelled: np.ndarray, index: pd.Index
) -> np.ndarray:
    """Return `pred_probs` as (n_rows, n_classes) in the order of `classes`; rows sum to 1.

    Rows are matched by position; `index` is that of `X`. An unlabelled row may be all NaN, and
    becomes all zeros. A DataFrame may have further columns, for classes that `y` lacks.
    """
    values = _convert_to_matrix(pred_probs)
    if len(values) != len(index):
        raise InputError(
            f"`X` has {len(index):,} rows but `pred_probs` has {len(values):,}. "
            "Pass one row of probabilities per row."
        )
    if isinstance(pred_probs, pd.DataFrame):
        _validate_row_order(pred_probs.index, index)
        column_indices = _find_class_columns(pred_probs.columns, classes)
    elif values.shape[1] == len(classes):
        column_indices = list(range(len(classes)))
    else:
        raise InputError(
            f"`pred_probs` has {values.shape[1]} column(s) but `y` has {len(classes)} classes. "
            "Pass one column per class, in sorted order of the labels."
        )
    _validate_probabilities(values, is_labelled | ~np.isnan(values).all(axis=1))
    values = np.nan_to_num(values[:, column_indices]).clip(0, 1)
    return values / values.sum(axis=1, keepdims=True).clip(1e-12)


def find_inverted_classes(data: Dataset, pred_probs: np.ndarray) -> np.ndarray:
    """Mask of the classes whose column is below its mean in their own rows, as after a swap."""
    rows = np.flatnonzero(data.is_labelled)
    given = data.given[rows]
    own_means = np.bincount(given, pred_probs[rows, given]) / data.class_counts
    is_inverted = own_means < pred_probs[rows].mean(axis=0) - MIN_INVERSION
    return is_inverted & (data.class_counts >= MIN_CLASS_ROWS)


def _convert_to_matrix(pred_probs: Any) -> np.ndarray:
    try:
        if isinstance(pred_probs, pd.DataFrame):
            values = pred_probs.to_numpy(float, na_value=np.nan)
        else:
            values = np.asarray(pred_probs, float)
    except (TypeError, ValueError) as error:
        raise InputError(f"`pred_probs` is not a table of numbers: {error}.") from error
    if values.ndim != 2:
        raise InputError(
            f"`pred_probs` has shape {values.shape}. Pass one column per class, as `predict_proba` "
            "returns them, also for two classes."
        )
    return values


def _validate_row_order(own_index: pd.Index, index: pd.Index) -> None:
    is_default_index = own_index.equals(pd.RangeIndex(len(index)))
    if not (is_default_index or own_index.equals(index)) and own_index.isin(index).all():
        raise InputError(
            "`pred_probs` has the index of `X` in another order, and rows are matched by position. "
            "Pass `pred_probs.loc[X.index]`."
        )


def _find_class_columns(columns: pd.Index, classes: pd.Index) -> list[int]:
    """Index of each class's column, whose name is the label or the label as text."""
    column_indices = []
    for label in classes:
        matches = [i for i, name in enumerate(columns) if name == label] or [
            i for i, name in enumerate(columns) if name == str(label)
        ]
        if len(matches) != 1:
            raise InputError(
                f"`pred_probs` has {len(matches) or 'no'} columns named {label!r}. "
                "Name one column after each class."
            )
        column_indices += matches
    return column_indices


def _validate_probabilities(values: np.ndarray, is_required: np.ndarray) -> None:
    is_invalid = ~((values >= -1e-6) & (values <= 1 + 1e-6)) & is_required[:, None]
    if is_invalid.any():
        row, column = np.argwhere(is_invalid)[0]
        value = "a missing value" if np.isnan(values[row, column]) else f"{values[row, column]:g}"
        raise InputError(
            f"`pred_probs` has {value} in row {row + 1:,} of {len(values):,}. "
            "Pass probabilities from 0 to 1, not scores or percentages."
        )
    sums = values.sum(axis=1)
    tolerance = min(ROUNDING_ERROR * values.shape[1], MAX_SUM_ERROR) + 1e-6
    invalid_rows = np.flatnonzero((np.abs(sums - 1) > tolerance) & is_required)
    if len(invalid_rows):
        row = invalid_rows[0]
        raise InputError(
            f"`pred_probs` sums to {sums[row]:.3g} in row {row + 1:,} of {len(values):,}. "
            "Pass the probabilities of all classes, which sum to 1, and no other column."
        )
