"""Fold assignment, and class-balanced sampling rates for large tables."""

import numpy as np

from ldaad_core.labels.preprocessing.dataset import Dataset

# Several blocks a fold, so that a class confined to one period still reaches most training sets.
BLOCKS_PER_FOLD = 3


def assign_folds(
    data: Dataset, is_trainable: np.ndarray, n_folds: int, rng: np.random.Generator
) -> np.ndarray:
    """Return each row's fold index, stratified by class over the rows in `is_trainable`.

    The rows of a group or of a block of time share a fold; without groups, copies do.
    """
    if data.groups is None:
        strata = np.where(is_trainable & data.is_original, data.given, -1)
        folds = _assign_round_robin(strata, n_folds, rng)
        return folds if data.originals is None else folds[data.originals]
    if data.is_time_ordered:
        blocks = assign_time_blocks(
            data.groups, is_trainable, n_folds * BLOCKS_PER_FOLD, rng.random()
        )
        block_folds = np.concatenate([rng.permutation(n_folds) for _ in range(BLOCKS_PER_FOLD + 1)])
        return block_folds[blocks]
    # Groups are stratified by their rarest class, so that rare classes reach every fold.
    size_ranks = data.class_counts.argsort().argsort()
    group_strata = np.full(data.groups.max() + 1, len(size_ranks))
    np.minimum.at(group_strata, data.groups[is_trainable], size_ranks[data.given[is_trainable]])
    return _assign_round_robin(group_strata, n_folds, rng)[data.groups]


def assign_time_blocks(
    times: np.ndarray, is_trainable: np.ndarray, n_blocks: int, shift: float = 0.0
) -> np.ndarray:
    """Block index per row: consecutive blocks of equal trainable row count, offset by `shift`."""
    sizes = np.bincount(times, is_trainable)
    midpoints = (sizes.cumsum() - sizes / 2) / max(sizes.sum(), 1)
    return np.unique((midpoints * n_blocks + shift).astype(int), return_inverse=True)[1][times]


def compute_sampling_rates(counts: np.ndarray, total: float) -> np.ndarray:
    """Sampling rate per class for `total` rows, undersampling the largest classes first."""
    sorted_counts = np.sort(counts)
    max_count = (
        (total - sorted_counts.cumsum() + sorted_counts) / np.arange(len(counts), 0, -1)
    ).max()
    return np.minimum(1, max_count / np.maximum(counts, 1))


def _assign_round_robin(strata: np.ndarray, n_folds: int, rng: np.random.Generator) -> np.ndarray:
    """Shuffle, sort by `strata`, and assign folds round-robin."""
    order = rng.permutation(len(strata))
    order = order[np.argsort(strata.astype(np.int16)[order], kind="stable")]
    folds = np.empty(len(strata), np.int16)
    for fold in range(n_folds):
        folds[order[fold::n_folds]] = fold
    return folds
