"""What a label model concludes about a table, before any threshold is applied."""

from dataclasses import dataclass

import numpy as np

from ldaad_core.labels.calibration.posterior import calibrate_votes
from ldaad_core.labels.notes import (
    build_inverted_notes,
    build_no_votes_notes,
    build_posterior_notes,
)
from ldaad_core.labels.preprocessing.dataset import Dataset
from ldaad_core.labels.preprocessing.pred_probs import find_inverted_classes


@dataclass(frozen=True)
class LabelEstimate:
    """Arrays of shape (n_rows, n_classes) in the table's order, and what the estimator reports."""

    probabilities: np.ndarray
    votes: np.ndarray
    """The class probabilities of each row's own evidence, before its label is considered."""
    is_judged: np.ndarray
    protected_codes: list[int]
    notes: list[str]


def estimate_from_votes(
    data: Dataset, votes: np.ndarray, normal_code: int, is_calibrated: bool, is_own_model: bool
) -> LabelEstimate:
    """Judge each row by its `votes`. A row of zeros gets the labels' shares, and is not judged."""
    has_no_votes = votes.sum(axis=1) == 0
    votes[has_no_votes] = data.class_counts / data.class_counts.sum()
    is_judged = data.is_judgeable & ~has_no_votes
    notes = build_no_votes_notes(has_no_votes & data.is_judgeable)
    if not is_calibrated:
        return LabelEstimate(votes.copy(), votes, is_judged, [], notes)
    posterior = calibrate_votes(data, votes, normal_code)
    if is_own_model and (is_inverted := find_inverted_classes(data, votes)).any():
        protected_codes = list(range(len(data.classes)))
        notes += build_inverted_notes(data.classes[is_inverted])
    else:
        protected_codes = np.flatnonzero(posterior.protection.is_protected).tolist()
        notes += build_posterior_notes(data, posterior)
    return LabelEstimate(posterior.probabilities, votes, is_judged, protected_codes, notes)
