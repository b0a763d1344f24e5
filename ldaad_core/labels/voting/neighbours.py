"""Votes of the nearest rows. No row is sampled away, so anomalies that are local are seen.

Each of a few random partitions cuts the rows into cells of equal size, and rows are compared
within their cell only. The time is therefore linear in the number of rows.
"""

import numpy as np

PARTITION_COUNT = 3
# Small tables get larger cells, up to this many distances in a partition.
TARGET_PAIR_COUNT, MIN_CELL_ROWS, MAX_CELL_ROWS = 4_000_000, 96, 1024
CHUNK_PAIR_COUNT = 2**17
# Added to squared distances, which are about 2 between random rows. It keeps weights finite.
DISTANCE_OFFSET = 1e-4


def compute_neighbour_votes(
    points: np.ndarray, labels: np.ndarray, folds: np.ndarray, class_count: int, seed: int
) -> np.ndarray:
    """Shares (n_rows, class_count) of the labels in other folds, weighted by distance ** -8.

    Rows whose label is -1 do not vote. A row with no neighbour in another fold is all zeros.
    """
    rng = np.random.default_rng(seed)
    max_cell_rows = np.clip(TARGET_PAIR_COUNT // len(points), 2 * MIN_CELL_ROWS, MAX_CELL_ROWS)
    depth = max(int(np.ceil(np.log2(len(points) / max_cell_rows))), 0)
    indicators = np.eye(class_count + 1, class_count, dtype=np.float32)
    totals = np.zeros((len(points), class_count), np.float32)
    for _ in range(PARTITION_COUNT if depth else 1):
        cells = _partition_rows(points, depth, rng)
        step = max(CHUNK_PAIR_COUNT // cells.shape[1] ** 2, 1)
        for start in range(0, len(cells), step):
            rows = cells[start : start + step]
            totals[rows] += _compute_weights(points[rows], folds[rows]) @ indicators[labels[rows]]
    return totals / totals.sum(axis=1, keepdims=True).clip(1e-30)


def _partition_rows(points: np.ndarray, depth: int, rng: np.random.Generator) -> np.ndarray:
    """Row indices (2 ** depth, cell size), from median splits along random directions.

    A few rows appear twice, to fill the cells.
    """
    cell_rows = -(-len(points) // 2**depth)
    cells = np.resize(np.arange(len(points)), (1, cell_rows * 2**depth))
    for _ in range(depth):
        first, second = points[rng.integers(len(points), size=2)]
        projections = (points @ (first - second))[cells]
        half = cells.shape[1] // 2
        order = np.argpartition(projections, half, axis=1)
        cells = np.take_along_axis(cells, order, axis=1).reshape(-1, half)
    return cells


def _compute_weights(points: np.ndarray, folds: np.ndarray) -> np.ndarray:
    """Weights (cells, rows, rows) between the `points` (cells, rows, dimensions) of each cell."""
    norms = np.einsum("cij,cij->ci", points, points)[:, :, None]
    ones = np.ones_like(norms)
    left = np.concatenate([points, norms, ones], axis=2)
    right = np.concatenate([-2 * points, ones, norms + DISTANCE_OFFSET], axis=2)
    weights = left @ right.mT
    np.divide(folds[:, :, None] != folds[:, None, :], weights, out=weights)
    np.square(weights, out=weights)
    return np.square(weights, out=weights)
