"""Train/test splitting and automatic cleaning, shared by both evaluations."""

import numpy as np
import pandas as pd

from ldaad_core.labels.estimator import LDAAD
from ldaad_core.labels.preprocessing.dataset import make_dataset
from ldaad_core.labels.selection import apply_actions
from ldaad_core.labels.voting.folds import assign_folds

FOLD_COUNT = 4
# Fewer than the classifier's default: an evaluation fits ten or more forests interactively.
TREE_COUNT = 40


def assign_test_folds(
    X: pd.DataFrame, codes: np.ndarray, groups: pd.Series | None, rng: np.random.Generator
) -> np.ndarray:
    """Return a fold index below FOLD_COUNT for each row, stratified by `codes`."""
    data = make_dataset(X.iloc[:, :1], _mask_unlabelled(codes), groups)
    return assign_folds(data, data.is_labelled, FOLD_COUNT, rng)


def clean_codes(
    cleaner: LDAAD,
    X: pd.DataFrame,
    codes: np.ndarray,
    groups: pd.Series | None,
    trusted: np.ndarray | None = None,
    times: pd.Series | None = None,
) -> np.ndarray:
    """Fit `cleaner` and return the cleaned `codes`, with -1 for dropped rows."""
    report = cleaner.fit(X, _mask_unlabelled(codes), groups, times=times, trusted=trusted).report_
    return apply_actions(codes.astype(int), report).to_codes()


def take_groups(groups: pd.Series | None, rows: np.ndarray) -> pd.Series | None:
    return None if groups is None else pd.Series(groups).iloc[rows]


def _mask_unlabelled(codes: np.ndarray) -> pd.Series:
    return pd.Series(codes, dtype="Int64").mask(codes < 0)
