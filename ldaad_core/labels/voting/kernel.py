"""Votes by kernel ridge regression on landmarks: smooth where trees are coarse.

The squared loss is linear in the labels, so random errors average out, and a small cluster of
systematic errors is not memorised.
"""

import numpy as np
from scipy.linalg import eigh

from ldaad_core.labels.preprocessing.feature_space import compute_squared_distances
from ldaad_core.labels.voting.folds import compute_sampling_rates

LANDMARK_COUNT, LANDMARKS_PER_CLASS, MAX_LANDMARK_COUNT = 160, 12, 600
MAX_TRAINING_ROWS = 8000
RIDGE_PENALTIES = (0.1, 1.0, 10.0, 100.0)
# The kernel is exp(-DECAY * squared distance / median squared distance).
DECAY = 1.5
MIN_RELATIVE_EIGENVALUE = 1e-5
CHUNK_ROW_COUNT = 2048


def compute_kernel_votes(
    points: np.ndarray, labels: np.ndarray, folds: np.ndarray, pilot_votes: np.ndarray, seed: int
) -> np.ndarray:
    """Out-of-fold class shares (n_rows, n_classes). Rows whose label is -1 are not trained on.

    `pilot_votes` stratify the landmarks and the training sample, so that rare classes are covered.
    """
    rng, class_count = np.random.default_rng(seed), pilot_votes.shape[1]
    certainty = pilot_votes.max(axis=1)
    strata = pilot_votes.argmax(axis=1) * 2 + (certainty > np.quantile(certainty, 0.15))
    landmark_count = np.clip(LANDMARKS_PER_CLASS * class_count, LANDMARK_COUNT, MAX_LANDMARK_COUNT)
    landmarks = points[_sample_rows(strata, landmark_count, rng)]
    rows = np.flatnonzero(labels >= 0)
    rows = rows[_sample_rows(strata[rows], MAX_TRAINING_ROWS, rng)]
    distances = compute_squared_distances(points[rows], landmarks)
    decay = np.float32(DECAY / (np.median(distances[::16]) + 1e-3))

    # In this basis of the landmarks' span, the kernel's norm is the Euclidean one.
    eigenvalues, eigenvectors = eigh(
        _apply_kernel(compute_squared_distances(landmarks, landmarks), decay).astype(float)
    )
    is_kept = eigenvalues > MIN_RELATIVE_EIGENVALUE * eigenvalues[-1]
    basis = (eigenvectors[:, is_kept] / np.sqrt(eigenvalues[is_kept])).astype(np.float32)
    design = _apply_kernel(distances, decay) @ basis
    targets = np.eye(class_count, dtype=np.float32)[labels[rows]]

    votes = np.zeros(pilot_votes.shape, np.float32)
    for fold, (weights, intercept) in _fit_folds(design, targets, folds[rows], folds).items():
        fold_rows, landmark_weights = np.flatnonzero(folds == fold), basis @ weights
        for start in range(0, len(fold_rows), CHUNK_ROW_COUNT):
            chunk = fold_rows[start : start + CHUNK_ROW_COUNT]
            similarities = _apply_kernel(compute_squared_distances(points[chunk], landmarks), decay)
            votes[chunk] = (similarities @ landmark_weights + intercept).clip(0, 1)
    return votes / votes.sum(axis=1, keepdims=True).clip(1e-12)


def _sample_rows(strata: np.ndarray, row_count: int, rng: np.random.Generator) -> np.ndarray:
    rates = compute_sampling_rates(np.bincount(strata), row_count)
    return np.flatnonzero(rng.random(len(strata)) < rates[strata])


def _apply_kernel(squared_distances: np.ndarray, decay: np.float32) -> np.ndarray:
    # The lower limit avoids subnormal numbers, which are slow.
    return np.exp(np.maximum(squared_distances * -decay, -20))


def _fit_folds(
    design: np.ndarray, targets: np.ndarray, training_folds: np.ndarray, folds: np.ndarray
) -> dict[int, tuple[np.ndarray, np.ndarray]]:
    """Weights and intercept without each fold, at the penalty with the least out-of-fold error."""
    centre = design.mean(axis=0)
    design = np.column_stack([design - centre, np.ones(len(design), np.float32)]).astype(float)
    gram, moments = design.T @ design, design.T @ targets
    # The last weight is the intercept, which is not penalised.
    penalties = np.multiply.outer(RIDGE_PENALTIES, np.diag([*np.ones(len(centre)), 0]))
    solutions, errors = {}, np.zeros(len(penalties))
    for fold in np.flatnonzero(np.bincount(folds)).tolist():
        is_held_out = training_folds == fold
        if is_held_out.all():
            continue
        X, Y = design[is_held_out], targets[is_held_out]
        solutions[fold] = np.linalg.solve(gram - X.T @ X + penalties, moments - X.T @ Y)
        errors += np.square((X @ solutions[fold]).clip(0, 1) - Y).sum(axis=(1, 2))
    best = {fold: values[errors.argmin()].astype(np.float32) for fold, values in solutions.items()}
    return {fold: (values[:-1], values[-1] - centre @ values[:-1]) for fold, values in best.items()}
