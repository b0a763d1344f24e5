"""A compact re-implementation of RAD (Zhao et al. 2019), from its description."""

import math

import numpy as np
from sklearn.ensemble import RandomForestClassifier

from benchmarks.papers.trials import LabelledRows

BATCH_ROWS = 300
FILTER_TREE_COUNT = 30


def select_rad_rows(clean: LabelledRows, noisy: LabelledRows, seed: int) -> LabelledRows:
    """Grows a clean set, batch by batch, with the rows whose label a model of that set predicts."""
    row_indices = np.arange(len(noisy.labels))
    for batch in np.array_split(row_indices, math.ceil(len(row_indices) / BATCH_ROWS)):
        label_filter = RandomForestClassifier(FILTER_TREE_COUNT, random_state=seed)
        label_filter.fit(clean.features, clean.labels)
        accepted_rows = batch[label_filter.predict(noisy.features[batch]) == noisy.labels[batch]]
        clean = LabelledRows(
            np.vstack([clean.features, noisy.features[accepted_rows]]),
            np.concatenate([clean.labels, noisy.labels[accepted_rows]]),
        )
    return clean
