"""Two-dimensional PCA projection of a table."""

from typing import Any

import numpy as np
import pandas as pd
from sklearn.utils.extmath import randomized_svd

from ldaad_core.labels.preprocessing.encoding import TableEncoder, convert_to_frame


def project_rows(
    X: Any, suspects_mask: np.ndarray, max_rows: int = 3000, random_state: int | None = 0
) -> pd.DataFrame:
    """Project a sample of at most `max_rows` rows; return columns `row` (index in X), `x`, `y`.

    Rows in `suspects_mask` have priority, but fill at most half of a full sample. The axes are the
    first two principal components of the columns' ranks, which are robust to outliers.
    """
    frame = convert_to_frame(X)
    rows = _sample_rows(
        np.asarray(suspects_mask, bool), max_rows, np.random.default_rng(random_state)
    )
    points = np.zeros((len(rows), 2))
    if len(rows) > 1:
        ranks = pd.DataFrame(TableEncoder().fit_transform(frame.iloc[rows])).rank(pct=True)
        centred = (ranks - ranks.mean()).to_numpy()
        left_vectors, singular_values, _ = randomized_svd(centred, 2, random_state=random_state)
        points[:, : len(singular_values)] = left_vectors * singular_values
    return pd.DataFrame({"row": rows, "x": points[:, 0], "y": points[:, 1]})


def _sample_rows(is_suspect: np.ndarray, max_rows: int, rng: np.random.Generator) -> np.ndarray:
    suspect_rows, other_rows = (
        rng.permutation(np.flatnonzero(mask)) for mask in (is_suspect, ~is_suspect)
    )
    suspect_rows = suspect_rows[: max(max_rows - len(other_rows), (max_rows + 1) // 2)]
    return np.sort(np.concatenate([suspect_rows, other_rows[: max_rows - len(suspect_rows)]]))
