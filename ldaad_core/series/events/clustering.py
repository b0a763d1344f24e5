"""Clusters similar events, so that one decision can apply to all members."""

import numpy as np

# Strict, so that a fault with only a rough similarity to a false alarm stays out of its cluster.
MIN_SIMILARITY = 0.8
MAX_SIZE_RATIO = 1.25
MAX_SHIFT_ROWS = 3


def cluster_events(shapes: np.ndarray, sizes: np.ndarray) -> list[np.ndarray]:
    """Clusters of two or more event indices, largest first, each sorted by ascending `sizes`.

    `shapes` is events x channels x rows: the deviations from the expected values around each
    peak, in units of the band. `sizes` holds the events' scores.
    """
    if len(shapes) < 2:
        return []
    log_ratios = np.abs(np.log(sizes[:, None] / sizes))
    is_similar = (_compute_similarity(np.nan_to_num(shapes)) >= MIN_SIMILARITY) & (
        log_ratios <= np.log(MAX_SIZE_RATIO)
    )
    clusters, is_unassigned, neighbour_counts = [], np.ones(len(shapes), bool), is_similar.sum(1)
    while neighbour_counts.max() > 1:
        members = np.flatnonzero(is_similar[neighbour_counts.argmax()] & is_unassigned)
        is_unassigned[members] = False
        neighbour_counts = (neighbour_counts - is_similar[:, members].sum(1)) * is_unassigned
        clusters.append(members[np.argsort(sizes[members], kind="stable")])
    return clusters


def select_representatives(cluster: np.ndarray, count: int = 3) -> np.ndarray:
    """Up to `count` evenly spaced members of `cluster`, from its first to its last."""
    return cluster[np.unique(np.linspace(0, len(cluster) - 1, count).round().astype(int))]


def _compute_similarity(shapes: np.ndarray) -> np.ndarray:
    """The pairwise cosine similarity of `shapes`, maximised over shifts up to MAX_SHIFT_ROWS."""
    count = len(shapes)
    norms = np.sqrt(np.square(shapes).sum((1, 2), keepdims=True))
    unit = (shapes / np.maximum(norms, 1e-12)).astype(np.float32)
    flat, best = unit.reshape(count, -1), np.zeros((count, count), np.float32)
    for shift in range(min(MAX_SHIFT_ROWS, shapes.shape[2] // 2) + 1):
        np.maximum(best, flat @ np.roll(unit, shift, 2).reshape(count, -1).T, out=best)
    return np.maximum(best, best.T)
