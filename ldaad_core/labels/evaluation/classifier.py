"""The paper's last step: a random forest trained on the cleaned labels."""

import numpy as np
import pandas as pd
from sklearn.ensemble import RandomForestClassifier

from ldaad_core.labels.preprocessing.encoding import TableEncoder

DEFAULT_TREE_COUNT, MAX_ROWS_PER_TREE = 100, 20_000


def fit_forest(
    X: pd.DataFrame, codes: np.ndarray, seed: int, n_trees: int = DEFAULT_TREE_COUNT
) -> tuple[TableEncoder, RandomForestClassifier]:
    """Rows whose entry in `codes` is -1 are excluded from training."""
    is_labelled = codes >= 0
    encoder = TableEncoder().fit(X[is_labelled])
    max_samples = MAX_ROWS_PER_TREE if is_labelled.sum() > MAX_ROWS_PER_TREE else None
    forest = RandomForestClassifier(n_trees, max_samples=max_samples, n_jobs=-1, random_state=seed)
    return encoder, forest.fit(encoder.transform(X[is_labelled]), codes[is_labelled])


def predict_class_probabilities(
    X_train: pd.DataFrame,
    codes: np.ndarray,
    X_test: pd.DataFrame,
    n_classes: int,
    seed: int,
    n_trees: int = DEFAULT_TREE_COUNT,
) -> np.ndarray:
    """Fit on `X_train` and return probabilities of shape (len(X_test), n_classes).

    Rows whose entry in `codes` is -1 are excluded from training.
    """
    encoder, forest = fit_forest(X_train, codes, seed, n_trees)
    probabilities = np.zeros((len(X_test), n_classes))
    # Rounded, because threads sum the trees' probabilities in a nondeterministic order.
    probabilities[:, forest.classes_] = forest.predict_proba(encoder.transform(X_test)).round(9)
    return probabilities
