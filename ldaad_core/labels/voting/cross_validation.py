"""Stage 2, the paper's Algorithm 2: classifiers vote on rows that they were not trained on."""

from dataclasses import dataclass

import numpy as np
from joblib import delayed
from sklearn.base import BaseEstimator

from ldaad_core.labels.parallel import clone_with_seed, run_in_parallel
from ldaad_core.labels.preprocessing.dataset import Dataset
from ldaad_core.labels.voting.folds import assign_folds
from ldaad_core.progress import ProgressCallback


@dataclass(frozen=True)
class CrossValidator:
    """A classifier and its cross-validation parameters."""

    classifier: BaseEstimator
    n_folds: int
    n_repeats: int
    is_paper_method: bool
    """Use hard votes, and let every fold vote on the rows that are excluded from training."""


def compute_cross_validated_votes(
    data: Dataset,
    validator: CrossValidator,
    is_trainable: np.ndarray,
    rng: np.random.Generator,
    n_jobs: int | None,
    progress: ProgressCallback,
) -> np.ndarray:
    """Vote shares of shape (n_rows, n_classes), from fits on the rows in `is_trainable`.

    A row that received no vote is all zeros.
    """
    is_in_every_fold = ~is_trainable & validator.is_paper_method & (data.groups is None)
    calls = []
    for _ in range(validator.n_repeats):
        folds = assign_folds(data, is_trainable, validator.n_folds, rng)
        for fold in range(validator.n_folds):
            train_mask = is_trainable & data.is_original & (folds != fold)
            test_mask = (folds == fold) | is_in_every_fold
            # Skip rows whose class is absent from the training set: it could only get zero votes.
            test_mask &= np.isin(data.given, data.given[train_mask]) | ~data.is_labelled
            if train_mask.any() and test_mask.any():
                model = clone_with_seed(validator.classifier, rng)
                calls.append(
                    delayed(_predict_fold)(
                        model, data, train_mask, test_mask, not validator.is_paper_method
                    )
                )
    votes = np.zeros((len(is_trainable), len(data.classes)))
    for test_mask, shares in run_in_parallel(calls, n_jobs, progress, "Voting on each row's label"):
        votes[test_mask] += shares
    return votes / votes.sum(axis=1, keepdims=True).clip(1e-12)


def _predict_fold(
    model: BaseEstimator,
    data: Dataset,
    train_mask: np.ndarray,
    test_mask: np.ndarray,
    use_probabilities: bool,
) -> tuple[np.ndarray, np.ndarray]:
    # Some classifiers require consecutive codes, and a fold may lack a class.
    present_codes, codes = np.unique(data.given[train_mask], return_inverse=True)
    shares = np.zeros((test_mask.sum(), len(data.classes)), np.float32)
    if len(present_codes) == 1:
        shares[:, present_codes] = 1
        return test_mask, shares
    model.fit(data.features[train_mask], codes)
    if use_probabilities and hasattr(model, "predict_proba"):
        shares[:, present_codes] = model.predict_proba(data.features[test_mask])
    else:
        shares[np.arange(len(shares)), present_codes[model.predict(data.features[test_mask])]] = 1
    return test_mask, shares
