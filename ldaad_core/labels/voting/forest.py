"""Votes of single decision trees with significance-weighted splits."""

from dataclasses import dataclass, replace

import numpy as np
from joblib import delayed
from sklearn import config_context
from sklearn.tree import DecisionTreeClassifier

from ldaad_core.labels.parallel import draw_seed, run_in_parallel
from ldaad_core.labels.preprocessing.dataset import Dataset
from ldaad_core.labels.preprocessing.derived_features import CHUNK_CELL_COUNT
from ldaad_core.labels.voting.folds import assign_folds, compute_sampling_rates
from ldaad_core.progress import ProgressCallback, scale_progress

# Squared z-score at which a split has weight 0.5. The best of many splits on noise approaches it.
HALF_WEIGHT_SQUARED_Z = 10.0
MIN_TRAINING_BUDGET_ROWS = 4000
MIN_UNANIMOUS_SHARE = 0.99
VOTING_STEP = "Voting on each row's label"


def get_default_repeats(n_rows: int) -> int:
    """Return 12 repeats up to 6,000 rows, decreasing to 4 at 15,000 rows."""
    return int(np.clip(72_000 // n_rows, 4, 12))


@dataclass(frozen=True)
class ForestVotes:
    votes: np.ndarray
    """Out-of-fold probabilities (n_rows, n_classes); zeros where a row received no vote."""
    is_sampled: bool
    """Whether the table is large, so that each tree was fitted on a small part of it."""
    importances: np.ndarray
    """Each encoded column's share of the significant splits' gain; zeros if there is none."""


@dataclass(frozen=True)
class _VotingTask:
    features: np.ndarray
    n_plain_columns: int
    given: np.ndarray
    n_classes: int
    training_probabilities: np.ndarray
    """Probability that a row outside the held-out fold is sampled for training."""
    needs_vote: np.ndarray
    """Mask of the rows to predict."""


def compute_forest_votes(
    data: Dataset,
    features: np.ndarray,
    base_probabilities: np.ndarray,
    n_folds: int,
    n_repeats: int,
    rng: np.random.Generator,
    n_jobs: int | None,
    progress: ProgressCallback,
) -> ForestVotes:
    """Fit two trees per fold on `features`, the result of `derive_features`.

    `base_probabilities` is each row's training probability before subsampling. In a large table
    each tree is fitted on a sample. The first repeat undersamples the largest classes; later
    repeats oversample rows with uncertain votes and do not predict rows with unanimous votes.
    """

    def run_repeats(
        task: _VotingTask, repeat_count: int, stage_progress: ProgressCallback
    ) -> np.ndarray:
        calls = []
        for _ in range(repeat_count):
            folds = assign_folds(data, data.is_labelled, n_folds, rng)
            calls += [
                delayed(_predict_fold)(task, folds, fold, draw_seed(rng)) for fold in range(n_folds)
            ]
        totals = np.zeros((task.n_classes, len(task.given)), np.float32)
        for test_rows, shares, tree_gains in run_in_parallel(
            calls, n_jobs, stage_progress, VOTING_STEP
        ):
            gains[:] += tree_gains
            for total, share in zip(totals, shares.T, strict=True):
                total[test_rows] += share
        return _normalise_votes(totals.clip(0))

    def build_result(votes: np.ndarray) -> ForestVotes:
        column_gains = gains[: data.features.shape[1]]
        importances = column_gains / max(column_gains.sum(), 1e-12)
        return ForestVotes(_normalise_votes(votes).T, is_sampled, importances)

    gains = np.zeros(features.shape[1])
    n_rows, n_classes = len(data.given), len(data.classes)
    training_row_count = max(MIN_TRAINING_BUDGET_ROWS, 20 * np.sqrt(n_rows), 300 * n_classes)
    row_budget = training_row_count / (1 - 1 / n_folds)
    is_trainable = data.is_labelled & data.is_original
    class_counts = np.bincount(data.given[is_trainable], minlength=n_classes)
    rates = compute_sampling_rates(class_counts, row_budget).astype(np.float32)
    eligibility = data.is_labelled * base_probabilities
    task = _VotingTask(
        features=features,
        n_plain_columns=data.features.shape[1] + 1,
        given=data.given,
        n_classes=n_classes,
        training_probabilities=np.maximum(rates[data.given] * eligibility, data.trusted),
        needs_vote=np.ones(n_rows, bool),
    )
    is_sampled = bool(rates.min() <= 0.5)
    if n_repeats == 1 or not is_sampled:
        return build_result(run_repeats(task, n_repeats, progress) / rates[:, None])
    balanced_votes = run_repeats(task, 1, scale_progress(progress, 0, 1 / n_repeats))
    pilot_votes = _normalise_votes(balanced_votes / rates[:, None])
    row_rates = _compute_uncertainty_sampling_rates(balanced_votes, is_trainable, row_budget)
    training_probabilities = np.maximum(row_rates * eligibility, data.trusted)
    given_votes = balanced_votes[data.given, np.arange(n_rows)]
    needs_vote = (given_votes < MIN_UNANIMOUS_SHARE) | ~data.is_labelled
    task = replace(task, training_probabilities=training_probabilities, needs_vote=needs_vote)
    later_votes = run_repeats(task, n_repeats - 1, scale_progress(progress, 1 / n_repeats, 1))
    return build_result(pilot_votes + (n_repeats - 1) * later_votes)


def _normalise_votes(votes: np.ndarray) -> np.ndarray:
    return votes / votes.sum(axis=0).clip(1e-12)


def _compute_uncertainty_sampling_rates(
    votes: np.ndarray, is_labelled: np.ndarray, row_budget: float
) -> np.ndarray:
    """Sampling probabilities stratified by predicted class and confidence, not by given label."""
    strata = votes.argmax(axis=0) * 4 + np.digitize(votes.max(axis=0), [0.65, 0.85, 0.97])
    return compute_sampling_rates(np.bincount(strata, is_labelled), row_budget)[strata]


def _predict_fold(
    task: _VotingTask, folds: np.ndarray, fold: int, seed: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Fit a best-split tree on the plain columns and a random-split tree on all.

    Return the indices of the predicted rows, the sum of their votes, and each column's gain.
    """
    rng = np.random.default_rng(seed)
    is_held_out = folds == fold
    # Skip rows whose class is absent from the other folds: it could only get zero votes.
    is_learnable = np.ones(task.n_classes + 1, bool)
    is_learnable[:-1] = np.bincount(task.given + 1, ~is_held_out, task.n_classes + 1)[1:] > 0
    test_rows = np.flatnonzero(is_held_out & task.needs_vote & is_learnable[task.given])
    train_rows = np.flatnonzero(
        ~is_held_out & (rng.random(len(folds), np.float32) < task.training_probabilities)
    )
    shares = np.zeros((len(test_rows), task.n_classes), np.float32)
    gains = np.zeros(task.features.shape[1])
    if not (len(train_rows) and len(test_rows)):
        return test_rows, shares, gains
    X_train = np.asfortranarray(task.features[train_rows])
    fitted_trees = []
    for splitter, n_columns, max_features, max_depth in (
        ("best", task.n_plain_columns, min(1.3 * np.sqrt(task.n_plain_columns), 9), 12),
        ("random", X_train.shape[1], 2.5 * np.sqrt(X_train.shape[1]), 24),
    ):
        tree = DecisionTreeClassifier(
            splitter=splitter,
            max_features=min(int(max_features), n_columns),
            max_depth=max_depth,
            min_samples_split=6,
            min_samples_leaf=2,
            random_state=draw_seed(rng),
        )
        with config_context(skip_parameter_validation=True):
            tree.fit(X_train[:, :n_columns], task.given[train_rows], check_input=False)
        values = np.zeros((tree.tree_.node_count, task.n_classes), np.float32)
        values[:, tree.classes_], tree_gains = _compute_shrunk_values(tree)
        gains[:n_columns] += tree_gains
        fitted_trees.append((tree, values))
    chunk_rows = CHUNK_CELL_COUNT // task.features.shape[1] + 1
    for start in range(0, len(test_rows), chunk_rows):
        X_test = task.features.take(test_rows[start : start + chunk_rows], axis=0)
        for tree, values in fitted_trees:
            leaves = tree.tree_.apply(X_test[:, : tree.n_features_in_])
            shares[start : start + chunk_rows] += values.take(leaves, axis=0)
    return test_rows, shares, gains


def _compute_shrunk_values(tree: DecisionTreeClassifier) -> tuple[np.ndarray, np.ndarray]:
    """Class shares per node, summed from the root with insignificant increments shrunk.

    A wrong label then barely changes its leaf, while a small pure cluster keeps its share.
    Also returns each column's gain: its splits' sum of squares, less what noise would give.
    """
    nodes = tree.tree_
    values, sizes = nodes.value[:, 0], nodes.weighted_n_node_samples
    splits = np.flatnonzero(nodes.children_left >= 0)
    parent = np.zeros(nodes.node_count, np.intp)
    parent[nodes.children_left[splits]] = parent[nodes.children_right[splits]] = splits
    parent_values = values[parent]
    increments = values - parent_values
    variance = parent_values * (1 - parent_values) * (1 / sizes - 1 / sizes[parent])[:, None]
    squared_z = (increments**2 / (variance + 1e-18)).max(axis=1, keepdims=True)
    excess_shares = 1 - HALF_WEIGHT_SQUARED_Z / squared_z[:, 0].clip(HALF_WEIGHT_SQUARED_Z)
    node_gains = sizes * np.square(increments).sum(axis=1) * excess_shares
    gains = np.bincount(nodes.feature[parent[1:]], node_gains[1:], nodes.n_features)
    increments *= squared_z**2 / (squared_z**2 + HALF_WEIGHT_SQUARED_Z**2)
    # Each pass doubles the length of the path that has been summed.
    while parent.any():
        increments += increments[parent]
        parent = parent[parent]
    return values[0] + increments, gains
