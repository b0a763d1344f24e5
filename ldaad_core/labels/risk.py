"""Stage 1, the paper's Algorithm 1: an anomaly detector within each class."""

from dataclasses import dataclass

import numpy as np
from joblib import delayed
from sklearn.base import BaseEstimator
from sklearn.ensemble import IsolationForest
from sklearn.neighbors import LocalOutlierFactor

from ldaad_core.labels.parallel import clone_with_seed, run_in_parallel
from ldaad_core.labels.preprocessing.dataset import MIN_CLASS_ROWS, Dataset
from ldaad_core.progress import ProgressCallback

MAX_FIT_ROWS = 20_000


@dataclass(frozen=True)
class RiskSplit:
    """Per row: the anomaly score within its class, and whether the detector flags it."""

    scores: np.ndarray
    is_high: np.ndarray


def split_by_risk(
    data: Dataset,
    detector: BaseEstimator,
    rng: np.random.Generator,
    n_jobs: int | None,
    progress: ProgressCallback,
) -> RiskSplit:
    """Fit `detector` per class. Trusted, unlabelled and small-class rows are low-risk."""
    codes = np.flatnonzero(data.class_counts >= MIN_CLASS_ROWS)
    class_rows = [np.flatnonzero(data.given == code) for code in codes]
    calls = [
        delayed(_score_class_rows)(clone_with_seed(detector, rng), data.features, rows)
        for rows in class_rows
    ]
    scores, is_high = np.zeros(len(data.given)), np.zeros(len(data.given), bool)
    results = run_in_parallel(calls, n_jobs, progress, "Looking for unusual rows in each class")
    for rows, result in zip(class_rows, results, strict=True):
        scores[rows], is_high[rows] = result
    return RiskSplit(scores, is_high & ~data.trusted)


def _score_class_rows(
    detector: BaseEstimator, features: np.ndarray, rows: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    class_features = features.take(rows, axis=0)
    if isinstance(detector, LocalOutlierFactor):
        detector.set_params(n_neighbors=min(detector.n_neighbors, len(rows) - 1)).fit(
            class_features
        )
        scores = detector.offset_ - detector.negative_outlier_factor_
    elif isinstance(detector, IsolationForest) and detector.max_samples == "auto":
        # Each tree samples 256 rows, but fit time grows with the number of rows passed.
        sample = np.random.default_rng(0).choice(len(rows), min(len(rows), MAX_FIT_ROWS), False)
        scores = -detector.fit(class_features[sample]).decision_function(class_features)
    elif hasattr(detector, "decision_function"):
        scores = -detector.fit(class_features).decision_function(class_features)
    else:
        scores = (detector.fit_predict(class_features) < 0).astype(float)
    # Identical rows score exactly the threshold, up to rounding error.
    return scores, scores > 1e-9
