"""A fitted random forest as plain arrays.

scikit-learn's trees follow their indices without bounds checks, so a forest from a file is never
loaded into them. These arrays are validated, and evaluated with numpy.
"""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from joblib import cpu_count

BATCH_ROW_COUNT = 32_768


@dataclass(frozen=True, eq=False)
class Forest:
    """A node reference `i >= 0` is a split, and `i < 0` is the leaf `~i`. Field names are stored.

    Attributes
    ----------
    roots : int32 array of shape (n_trees,)
    features, thresholds : int32 and float64 arrays of shape (n_splits,)
    children : int32 array of shape (n_splits, 2); the second applies above the threshold.
    leaves : float32 array of shape (n_leaves, n_classes), the class probabilities.
    """

    roots: np.ndarray
    features: np.ndarray
    thresholds: np.ndarray
    children: np.ndarray
    leaves: np.ndarray

    @classmethod
    def from_estimator(cls, estimator: Any, class_count: int) -> Self:
        """Convert a `RandomForestClassifier` that was fitted on codes below `class_count`."""
        roots, features, thresholds, children, leaves = [], [], [], [], []
        split_count, leaf_count = 0, 0
        for tree in (member.tree_ for member in estimator.estimators_):
            is_leaf = tree.children_left < 0
            references = np.where(
                is_leaf,
                ~(leaf_count + np.cumsum(is_leaf) - 1),
                split_count + np.cumsum(~is_leaf) - 1,
            )
            pairs = np.column_stack([tree.children_left, tree.children_right])[~is_leaf]
            probabilities = np.zeros((is_leaf.sum(), class_count), np.float32)
            probabilities[:, estimator.classes_] = tree.value[is_leaf, 0]
            roots.append(references[0])
            features.append(tree.feature[~is_leaf])
            thresholds.append(tree.threshold[~is_leaf])
            children.append(references[pairs])
            leaves.append(probabilities)
            split_count, leaf_count = split_count + len(pairs), leaf_count + len(probabilities)
        return cls(
            np.array(roots, np.int32),
            np.concatenate(features, dtype=np.int32),
            np.concatenate(thresholds),
            np.concatenate(children, dtype=np.int32),
            np.concatenate(leaves),
        )

    def validate(self, column_count: int, class_count: int) -> None:
        """Raise `ValueError` unless every path ends in a leaf, within the bounds of all arrays."""
        split_count, leaf_count = self.features.size, self.leaves.size // class_count
        layouts = {
            "roots": (np.int32, (max(self.roots.size, 1),)),
            "features": (np.int32, (split_count,)),
            "thresholds": (np.float64, (split_count,)),
            "children": (np.int32, (split_count, 2)),
            "leaves": (np.float32, (leaf_count, class_count)),
        }
        for name, (dtype, shape) in layouts.items():
            if (array := getattr(self, name)).dtype != dtype or array.shape != shape:
                raise ValueError(f"`{name}` must have the type {dtype.__name__} and shape {shape}")
        references = np.sort(np.concatenate([self.roots, self.children.ravel()]))
        if not np.array_equal(references, np.arange(-leaf_count, split_count)):
            raise ValueError("`roots` and `children` must refer to each node exactly once")
        if not ((self.features >= 0) & (self.features < column_count)).all():
            raise ValueError(f"`features` must be below {column_count}")
        if not ((self.leaves >= 0) & (self.leaves <= 1)).all():
            raise ValueError("`leaves` must hold probabilities")

    def predict_probabilities(self, matrix: np.ndarray) -> np.ndarray:
        """Return the mean over the trees, of shape (len(matrix), n_classes)."""
        batches = np.array_split(matrix, len(matrix) // BATCH_ROW_COUNT + 1)
        with ThreadPoolExecutor(cpu_count()) as pool:
            return np.concatenate(list(pool.map(self._predict_batch, batches)))

    def _predict_batch(self, matrix: np.ndarray) -> np.ndarray:
        values, children = matrix.ravel(), self.children.ravel().astype(np.intp)
        total = np.zeros((len(matrix), self.leaves.shape[1]))
        for root in self.roots.tolist():
            references, rows = np.full(len(matrix), root), np.arange(len(matrix))
            nodes = references.copy()
            while len(active := np.flatnonzero(nodes >= 0)):
                if len(active) < len(nodes):
                    references[rows] = nodes
                    rows, nodes = rows.take(active), nodes.take(active)
                cells = values.take(rows * matrix.shape[1] + self.features.take(nodes))
                nodes = children.take(2 * nodes + (cells > self.thresholds.take(nodes)))
            references[rows] = nodes
            total += self.leaves.take(~references, axis=0)
        return total / len(self.roots)
