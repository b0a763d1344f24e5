"""Order statistics of channels x samples arrays that may hold NaN."""

from collections.abc import Sequence

import numpy as np

MAX_QUANTILE_SAMPLES = 20_000


def compute_quantiles(values: np.ndarray, quantiles: Sequence[float]) -> np.ndarray:
    """Quantiles x channels x 1, from at most MAX_QUANTILE_SAMPLES; 0 for an empty channel."""
    if not values.shape[1]:
        return np.zeros((len(quantiles), len(values), 1), values.dtype)
    if values.shape[1] > MAX_QUANTILE_SAMPLES:
        # Random, because a fixed stride can alias with a cycle.
        values = values[
            :, np.random.default_rng(0).integers(0, values.shape[1], MAX_QUANTILE_SAMPLES)
        ]
    last_indices = (np.count_nonzero(~np.isnan(values), axis=1) - 1).clip(0)
    indices = np.rint(np.multiply.outer(last_indices, quantiles)).astype(int)
    return np.nan_to_num(np.take_along_axis(np.sort(values), indices, 1)).T[:, :, None]


def select_nearer_to_zero(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Elementwise, the value with the smaller magnitude, or 0 if the signs differ."""
    return np.maximum(np.minimum(first, second), np.minimum(np.maximum(first, second), 0))
