"""Derived features for single decision trees: outlier distances and principal components."""

import numpy as np
from sklearn.utils.extmath import randomized_svd

from ldaad_core.labels.parallel import draw_seed

N_DISTANCES, N_COMPONENTS = 2, 8
SAMPLE_ROW_COUNT = 2000
CHUNK_CELL_COUNT = 2**18


def derive_features(features: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Return arcsinh z-scores, their maximum and L2 norm, and N_COMPONENTS principal components.

    Scattered anomalies have only their distance from the centre in common.
    No label is used, so these columns cannot leak labels into the votes.
    """
    sample = np.arcsinh(features[rng.choice(len(features), SAMPLE_ROW_COUNT)])
    mean, std = sample.mean(axis=0), sample.std(axis=0) + 1e-3
    components = randomized_svd(
        ((sample - mean) / std).clip(-6, 6), N_COMPONENTS, n_iter=2, random_state=draw_seed(rng)
    )[2]
    column_count = features.shape[1] + N_DISTANCES + len(components)
    derived = np.empty((len(features), column_count), np.float32)
    chunk_rows = CHUNK_CELL_COUNT // features.shape[1] + 1
    for start in range(0, len(features), chunk_rows):
        z_scores = (np.arcsinh(features[start : start + chunk_rows]) - mean) / std
        clipped = z_scores.clip(-6, 6)
        max_scores = np.abs(z_scores, order="F").max(axis=1, keepdims=True)
        norms = np.sqrt(np.einsum("ij,ij->i", clipped, clipped))[:, None]
        parts = [z_scores, max_scores, norms, np.einsum("ij,kj->ik", clipped, components)]
        np.concatenate(parts, axis=1, out=derived[start : start + chunk_rows])
    return derived
