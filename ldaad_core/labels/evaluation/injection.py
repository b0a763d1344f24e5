"""The paper's symmetric and asymmetric label noise, on class codes."""

import numpy as np

from ldaad_core.errors import InputError
from ldaad_core.labels.preprocessing.feature_space import compute_squared_distances


def inject_noise(
    codes: np.ndarray,
    ratio: float,
    rng: np.random.Generator,
    flip_targets: np.ndarray | None = None,
) -> np.ndarray:
    """Flip each label with probability `ratio`.

    Without `flip_targets` the noise is symmetric: uniform over the other classes. With it the noise
    is asymmetric: class `j` becomes `flip_targets[j]`.

    Examples
    --------
    >>> inject_noise(np.array([0, 1, 2]), 1.0, np.random.default_rng(0), np.array([0, 0, 1]))
    array([0, 0, 1])
    """
    if not 0 <= ratio <= 1:
        raise InputError(f"`ratio` is {ratio}. Use a number between 0 and 1.")
    is_flipped, n_classes = rng.random(len(codes)) < ratio, codes.max() + 1
    random_targets = (codes + rng.integers(1, n_classes, len(codes))) % n_classes
    return np.where(
        is_flipped, random_targets if flip_targets is None else flip_targets[codes], codes
    )


def find_nearest_classes(points: np.ndarray, codes: np.ndarray) -> np.ndarray:
    """Map each class code to the class with the nearest centroid, and the largest to itself.

    The paper selects similar classes manually; this rule applies to any table.
    """
    present_codes, largest_code = np.unique(codes), np.bincount(codes).argmax()
    centroids = np.array([points[codes == code].mean(axis=0) for code in present_codes])
    distances = compute_squared_distances(centroids, centroids) + np.diag(
        np.full(len(present_codes), np.inf)
    )
    nearest_codes = np.arange(codes.max() + 1)
    nearest_codes[present_codes] = present_codes[distances.argmin(axis=1)]
    nearest_codes[largest_code] = largest_code
    return nearest_codes
