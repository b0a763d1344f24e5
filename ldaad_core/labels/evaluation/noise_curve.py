"""Classifier score against the ratio of injected noise. Test rows are never cleaned."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from joblib import delayed
from sklearn.metrics import average_precision_score

from ldaad_core.errors import InputError
from ldaad_core.labels.estimator import LDAAD
from ldaad_core.labels.evaluation.classifier import predict_class_probabilities
from ldaad_core.labels.evaluation.holdout import (
    TREE_COUNT,
    assign_test_folds,
    clean_codes,
    take_groups,
)
from ldaad_core.labels.evaluation.injection import find_nearest_classes, inject_noise
from ldaad_core.labels.parallel import run_in_parallel
from ldaad_core.labels.preprocessing.feature_space import FeatureSpace
from ldaad_core.progress import ProgressCallback, ignore_progress

MAX_ROWS = 20_000
DEFAULT_RATIOS = (0.0, 0.1, 0.2, 0.3, 0.4)


def compute_noise_curve(
    X: pd.DataFrame,
    y: Any,
    groups: pd.Series | None = None,
    *,
    noise: str = "symmetric",
    ratios: Sequence[float] = DEFAULT_RATIOS,
    seed: int = 0,
    progress: ProgressCallback = ignore_progress,
    **options: Any,
) -> pd.DataFrame:
    """Score a forest at each of `ratios` of injected noise, without and with cleaning.

    A quarter of the rows is held out with its labels as given. The score is PR-AUC of the
    minority class for two classes, and accuracy for more. `options` are passed to `LDAAD`.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> X, y = load_iris(return_X_y=True, as_frame=True)
    >>> list(compute_noise_curve(X, y, ratios=[0.2]))
    ['ratio', 'metric', 'without_cleaning', 'with_cleaning']
    """
    if noise not in ("symmetric", "asymmetric"):
        raise InputError(f"`noise` is {noise!r}. Use 'symmetric' or 'asymmetric'.")
    codes, rng = pd.factorize(pd.Series(y), sort=True)[0], np.random.default_rng(seed)
    rows = np.sort(rng.permutation(np.flatnonzero(codes >= 0))[:MAX_ROWS])
    X, codes, groups = X.iloc[rows], codes[rows], take_groups(groups, rows)
    test_mask = assign_test_folds(X, codes, groups, rng) == 0
    if len(np.unique(codes[test_mask])) < 2:
        raise InputError(
            "The held-out quarter has only one class. Use a table with more anomalies."
        )
    flip_targets = None
    if noise == "asymmetric":
        coordinates = FeatureSpace(X, codes).get_coordinates(np.arange(len(X)))
        flip_targets = find_nearest_classes(coordinates, codes)
    calls = [
        delayed(_score_ratio)(
            LDAAD(random_state=seed, **options),
            X,
            codes,
            groups,
            test_mask,
            ratio,
            flip_targets,
            seed,
        )
        for ratio in ratios
    ]
    metric = "PR-AUC" if codes.max() == 1 else "accuracy"
    scores = list(run_in_parallel(calls, -1, progress, "Training with and without cleaning"))
    table = pd.DataFrame({"ratio": ratios, "metric": metric})
    return table.join(pd.DataFrame(scores, columns=["without_cleaning", "with_cleaning"]))


def _score_ratio(
    cleaner: LDAAD,
    X: pd.DataFrame,
    codes: np.ndarray,
    groups: pd.Series | None,
    test_mask: np.ndarray,
    ratio: float,
    flip_targets: np.ndarray | None,
    seed: int,
) -> list[float]:
    """Return the test scores without and with cleaning at one noise `ratio`."""
    X_train, X_test, test_codes = X[~test_mask], X[test_mask], codes[test_mask]
    noisy_codes = inject_noise(codes, ratio, np.random.default_rng(seed), flip_targets)[~test_mask]
    cleaned_codes = clean_codes(cleaner, X_train, noisy_codes, take_groups(groups, ~test_mask))
    scores, minority_code = [], np.bincount(codes).argmin()
    for train_codes in (noisy_codes, cleaned_codes):
        probabilities = predict_class_probabilities(
            X_train, train_codes, X_test, codes.max() + 1, seed, TREE_COUNT
        )
        if codes.max() == 1:
            score = average_precision_score(
                test_codes == minority_code, probabilities[:, minority_code]
            )
        else:
            score = np.mean(probabilities.argmax(axis=1) == test_codes)
        scores.append(float(score))
    return scores
