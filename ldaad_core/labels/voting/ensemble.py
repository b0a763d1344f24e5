"""The default voting method: a fixed blend of trees, kernel regression and nearest neighbours."""

from dataclasses import dataclass

import numpy as np
from joblib import delayed
from sklearn.utils.extmath import randomized_svd

from ldaad_core.labels.parallel import draw_seed, run_in_parallel, use_single_blas_thread
from ldaad_core.labels.preprocessing.dataset import Dataset
from ldaad_core.labels.preprocessing.derived_features import (
    CHUNK_CELL_COUNT,
    SAMPLE_ROW_COUNT,
    derive_features,
)
from ldaad_core.labels.voting.folds import assign_folds
from ldaad_core.labels.voting.forest import VOTING_STEP, ForestVotes, compute_forest_votes
from ldaad_core.labels.voting.kernel import compute_kernel_votes
from ldaad_core.labels.voting.neighbours import compute_neighbour_votes
from ldaad_core.progress import ProgressCallback, scale_progress

# Not fitted to the labels: a fit rewards the voter that best memorises systematic errors.
FOREST_WEIGHT, KERNEL_WEIGHT, NEIGHBOUR_WEIGHT = 0.5, 0.3, 0.05
# Where the trees see only a sample, the neighbours alone see every row.
SAMPLED_NEIGHBOUR_WEIGHT = 0.15
# The share of a distance that is divided among the columns by importance; the rest is even.
IMPORTANCE_SHARE = 0.6
MIN_RELATIVE_DOUBT = 0.5
MAX_DIMENSIONS, MAX_Z_SCORE = 40, 4.0
# The kernel and the neighbours pay little for a fold, so they train on more rows than the trees.
DISTANCE_FOLD_COUNT = 10


@dataclass(frozen=True)
class EnsembleVotes:
    """Out-of-fold class shares of each voter. A row that a voter did not predict is all zeros."""

    forest: np.ndarray
    """Shape (n_rows, n_classes)."""
    contested_rows: np.ndarray
    kernel: np.ndarray
    neighbours: np.ndarray
    """Shape (len(contested_rows), n_classes), as is `kernel`."""
    is_sampled: bool = False

    def blend(self, use_kernel: bool = True, use_neighbours: bool = True) -> np.ndarray:
        """Return the weighted mean of the voters, of shape (n_rows, n_classes)."""
        totals = FOREST_WEIGHT * self.forest[self.contested_rows]
        neighbour_weight = SAMPLED_NEIGHBOUR_WEIGHT if self.is_sampled else NEIGHBOUR_WEIGHT
        totals += use_kernel * KERNEL_WEIGHT * self.kernel
        totals += use_neighbours * neighbour_weight * self.neighbours
        votes = self.forest.copy(order="K")
        votes[self.contested_rows] = totals / totals.sum(axis=1, keepdims=True).clip(1e-12)
        return votes


@use_single_blas_thread
def compute_ensemble_votes(
    data: Dataset,
    training_probabilities: np.ndarray,
    n_folds: int,
    n_repeats: int,
    rng: np.random.Generator,
    n_jobs: int | None,
    progress: ProgressCallback,
) -> EnsembleVotes:
    """Let the trees vote on all rows, and the other voters on those that the trees contest.

    `training_probabilities`, `n_folds` and `n_repeats` apply to the trees.
    """
    features = derive_features(data.features, rng)
    forest = compute_forest_votes(
        data,
        features,
        training_probabilities * data.is_original,
        n_folds,
        n_repeats,
        rng,
        n_jobs,
        scale_progress(progress, 0, 0.8),
    )
    rows = _find_contested_rows(data, forest)
    labels = np.where(data.is_original[rows], data.given[rows], -1)
    if (labels < 0).all():
        return EnsembleVotes(forest.votes, rows[:0], forest.votes[:0], forest.votes[:0])
    points = _compute_coordinates(features, rows, forest, rng)
    del features
    folds = assign_folds(data, data.is_labelled, DISTANCE_FOLD_COUNT, rng)[rows]
    calls = [
        delayed(compute_kernel_votes)(points, labels, folds, forest.votes[rows], draw_seed(rng)),
        delayed(compute_neighbour_votes)(points, labels, folds, len(data.classes), draw_seed(rng)),
    ]
    kernel, neighbours = run_in_parallel(
        calls, n_jobs, scale_progress(progress, 0.8, 1), VOTING_STEP
    )
    return EnsembleVotes(forest.votes, rows, kernel, neighbours, forest.is_sampled)


def _find_contested_rows(data: Dataset, forest: ForestVotes) -> np.ndarray:
    """All rows with votes; in a large table, those that the trees leave in doubt.

    The row's own label plays no part, so the labels of these rows are unbiased.
    """
    doubts = 1 - forest.votes.max(axis=1)
    table_doubt = 1 - data.class_counts.max() / data.class_counts.sum()
    is_settled = forest.is_sampled & (doubts < MIN_RELATIVE_DOUBT * table_doubt)
    return np.flatnonzero(~is_settled & (doubts < 1))


def _compute_coordinates(
    features: np.ndarray, rows: np.ndarray, forest: ForestVotes, rng: np.random.Generator
) -> np.ndarray:
    """Z-scores of `rows`, weighted by importance and reduced to MAX_DIMENSIONS columns."""
    column_count = len(forest.importances)
    weights = IMPORTANCE_SHARE * forest.importances + (1 - IMPORTANCE_SHARE) / column_count
    scales = np.sqrt(weights, dtype=np.float32)

    def scale_rows(selected_rows: np.ndarray) -> np.ndarray:
        return features[selected_rows, :column_count].clip(-MAX_Z_SCORE, MAX_Z_SCORE) * scales

    if column_count <= MAX_DIMENSIONS:
        return scale_rows(rows)
    sample = scale_rows(rng.choice(rows, min(len(rows), SAMPLE_ROW_COUNT), replace=False))
    components = randomized_svd(
        sample - sample.mean(axis=0), MAX_DIMENSIONS, n_iter=1, random_state=draw_seed(rng)
    )[2]
    points = np.empty((len(rows), len(components)), np.float32)
    chunk_rows = CHUNK_CELL_COUNT // column_count + 1
    for start in range(0, len(rows), chunk_rows):
        chunk = slice(start, start + chunk_rows)
        points[chunk] = scale_rows(rows[chunk]) @ components.T
    return points
