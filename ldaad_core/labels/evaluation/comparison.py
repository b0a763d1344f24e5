"""Classifier scores on given, reviewed and cleaned labels. Test rows are never cleaned."""

from typing import TypedDict

import numpy as np
import pandas as pd
from joblib import delayed
from sklearn.metrics import average_precision_score, f1_score, precision_recall_curve

from ldaad_core.errors import InputError
from ldaad_core.labels.estimator import LDAAD
from ldaad_core.labels.evaluation.classifier import predict_class_probabilities
from ldaad_core.labels.evaluation.holdout import (
    FOLD_COUNT,
    TREE_COUNT,
    assign_test_folds,
    clean_codes,
    take_groups,
)
from ldaad_core.labels.parallel import run_in_parallel
from ldaad_core.progress import ProgressCallback, ignore_progress

# If one fold has this many rows, it is the only test fold.
MIN_SINGLE_FOLD_ROWS = 5000
RECALL_GRID = np.linspace(0, 1, 101)


class ModelScores(TypedDict, closed=True):
    """Anomaly PR-AUC, macro F1, and the precision at each recall of RECALL_GRID."""

    pr_auc: float
    f1: float
    precision: list[float]


class LabelSetComparison(TypedDict, closed=True):
    """Stored run summary: counts of scored and of reviewed test rows, and scores by label set."""

    rows: int
    reviewed: int
    models: dict[str, ModelScores]


def compare_label_sets(
    X: pd.DataFrame,
    given: np.ndarray,
    final: np.ndarray,
    trusted: np.ndarray,
    groups: pd.Series | None,
    normal_code: int,
    seed: int = 0,
    progress: ProgressCallback = ignore_progress,
    *,
    times: pd.Series | None = None,
) -> LabelSetComparison:
    """Score forests trained on the "given", "reviewed" and "cleaned" labels.

    All are scored on held-out rows against `final`, the class codes after review. "cleaned" runs
    `LDAAD` on the training rows' `final` codes. A code of -1 means no label.
    """
    folds = assign_test_folds(
        X, final, times if groups is None else groups, np.random.default_rng(seed)
    )
    n_classes = max(given.max(), final.max()) + 1
    test_masks = [folds == fold for fold in range(FOLD_COUNT) if fold in folds]
    if len(X) >= MIN_SINGLE_FOLD_ROWS * FOLD_COUNT:
        test_masks = test_masks[:1]
    calls = [
        delayed(_predict_fold)(
            X, given, final, trusted, groups, times, mask, normal_code, n_classes, seed
        )
        for mask in test_masks
    ]
    predictions = list(
        run_in_parallel(calls, -1, progress, "Training on the labels before and after")
    )
    test_codes = np.concatenate([final[mask] for mask in test_masks])
    is_scored = test_codes >= 0
    if len(np.unique(test_codes[is_scored] == normal_code)) < 2:
        raise InputError(
            "The held-out rows do not include both normal rows and anomalies. "
            "Use a table with more rows of each."
        )
    models = {
        name: _compute_scores(
            np.vstack([fold[name] for fold in predictions])[is_scored],
            test_codes[is_scored],
            normal_code,
        )
        for name in predictions[0]
    }
    reviewed_count = sum(int(trusted[mask].sum()) for mask in test_masks)
    return {"rows": int(is_scored.sum()), "reviewed": reviewed_count, "models": models}


def _predict_fold(
    X: pd.DataFrame,
    given: np.ndarray,
    final: np.ndarray,
    trusted: np.ndarray,
    groups: pd.Series | None,
    times: pd.Series | None,
    test_mask: np.ndarray,
    normal_code: int,
    n_classes: int,
    seed: int,
) -> dict[str, np.ndarray]:
    """Return the class probabilities of the rows in `test_mask`, by label set."""
    train_mask = ~test_mask
    X_train, reviewed = X[train_mask], final[train_mask]
    cleaner = LDAAD(
        normal_class=normal_code if normal_code in reviewed else None, random_state=seed
    )
    cleaned = clean_codes(
        cleaner,
        X_train,
        reviewed,
        take_groups(groups, train_mask),
        trusted[train_mask],
        take_groups(times, train_mask),
    )
    label_sets = {"given": given[train_mask], "reviewed": reviewed, "cleaned": cleaned}
    # Identical label sets (no decisions, or nothing to clean) share one fit.
    distinct_sets = {codes.astype(int).tobytes(): codes for codes in label_sets.values()}
    probabilities = {
        key: predict_class_probabilities(X_train, codes, X[test_mask], n_classes, seed, TREE_COUNT)
        for key, codes in distinct_sets.items()
    }
    return {name: probabilities[codes.astype(int).tobytes()] for name, codes in label_sets.items()}


def _compute_scores(probabilities: np.ndarray, codes: np.ndarray, normal_code: int) -> ModelScores:
    is_anomaly, anomaly_scores = codes != normal_code, 1 - probabilities[:, normal_code]
    precision, recall, _ = precision_recall_curve(is_anomaly, anomaly_scores)
    grid_indices = np.searchsorted(recall[::-1], RECALL_GRID)
    return {
        "pr_auc": float(average_precision_score(is_anomaly, anomaly_scores)),
        "f1": float(f1_score(codes, probabilities.argmax(axis=1), average="macro")),
        "precision": precision[::-1][grid_indices].round(4).tolist(),
    }
