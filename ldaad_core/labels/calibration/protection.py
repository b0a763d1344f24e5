"""Which classes only a reviewer may change. Their rows are ranked like all others."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from ldaad_core.labels.calibration.noise_model import NoiseModel
from ldaad_core.labels.preprocessing.dataset import Dataset
from ldaad_core.labels.voting.folds import assign_time_blocks

# Evidence is in nats. The more labels the noise model would overturn, the more it needs,
# unless the votes form tight clusters. Halving a bell curve leaves 36% of its variance.
MIN_NOISE_EVIDENCE, EVIDENCE_PER_ERROR_SHARE = 3.0, 20.0
UNIMODAL_VARIANCE_SHARE, MAX_VARIANCE_ROWS = 0.36, 20_000
MIN_VOTE_EVIDENCE = 10.0
# An anchor is a run of a class's top-voted rows in which its label is significantly the majority.
MAX_ANCHOR_ROWS, MIN_ANCHOR_Z = 2000, 2.5
MAX_INFLOW_RATIO = 2
TIME_BLOCK_COUNT = 50
MAX_DIRECTION_RATIO = 10


@dataclass(frozen=True)
class Protection:
    """The reasons to leave a class to a reviewer, as boolean masks over the classes."""

    is_uninformative: bool
    """The votes predict the labels hardly better than the labels' shares do."""
    may_be_overlap: np.ndarray
    """Class overlap explains the table's disagreements about as well as label noise does."""
    lacks_anchor: np.ndarray
    """The features show no group of rows that clearly belongs to the class."""
    has_one_directional_errors: np.ndarray
    """Some of its rows are predicted normal, but almost no normal row is predicted anomalous."""

    @classmethod
    def build_empty(cls, class_count: int) -> Self:
        return cls(False, *np.zeros((3, class_count), bool))

    @property
    def is_protected(self) -> np.ndarray:
        is_doubtful = self.may_be_overlap | self.lacks_anchor | self.has_one_directional_errors
        return is_doubtful | self.is_uninformative


def protect_classes(
    data: Dataset,
    votes: np.ndarray,
    probabilities: np.ndarray,
    model: NoiseModel,
    noise_evidence: float,
    vote_evidence: float,
) -> Protection:
    """`votes` and `probabilities` have shape (n_classes, n_rows); the evidence is in nats."""
    rows = np.flatnonzero(data.is_labelled & data.is_original)
    error_share = np.mean((1 - probabilities[data.given[rows], rows]) * ~data.trusted[rows])
    spread = min(_compute_within_variance_share(votes, model) / UNIMODAL_VARIANCE_SHARE, 1)
    min_evidence = MIN_NOISE_EVIDENCE + EVIDENCE_PER_ERROR_SHARE * error_share * spread
    return Protection(
        bool(vote_evidence < MIN_VOTE_EVIDENCE),
        np.full(len(votes), noise_evidence < min_evidence),
        ~_find_anchored_classes(data, votes, rows, model),
        _find_one_directional_classes(data, probabilities, model.normal_code),
    )


def _compute_within_variance_share(votes: np.ndarray, model: NoiseModel) -> float:
    """The share of the variance of `votes` that is left within the predicted classes."""
    votes = votes[:, :: votes.shape[1] // MAX_VARIANCE_ROWS + 1]
    codes = model.compute_true_probabilities(*model.centre_votes(votes)).argmax(axis=0)
    means = np.array([np.bincount(codes, row) for row in votes]) / np.bincount(codes).clip(1)
    return np.square(votes - means[:, codes]).mean() / max(votes.var(axis=1).mean(), 1e-12)


def _find_anchored_classes(
    data: Dataset, votes: np.ndarray, rows: np.ndarray, model: NoiseModel
) -> np.ndarray:
    """Mask of the classes that have an anchor, or that the others' noise level accounts for."""
    given, clusters = data.given[rows], _assign_clusters(data, rows)
    largest_code = int(model.label_shares.argmax())
    z_scores = [
        _measure_anchor(class_votes[rows], given == code, clusters) if code != largest_code else 0
        for code, class_votes in enumerate(votes)
    ]
    has_anchor = np.array(z_scores) > MIN_ANCHOR_Z
    if not has_anchor.any():
        return has_anchor
    has_anchor[largest_code] = True
    # The labels that flow in from anchored classes, against what the table's noise level gives.
    inflows = (model.label_shares * has_anchor)[:, None] * model.noise
    even_inflows = inflows * np.exp(-model.parameters.pair_offsets)
    return has_anchor | (inflows.sum(axis=0) < MAX_INFLOW_RATIO * even_inflows.sum(axis=0))


def _measure_anchor(votes: np.ndarray, is_member: np.ndarray, clusters: np.ndarray | None) -> float:
    """The highest z-score, against one half, of the members' share of the top rows by `votes`."""
    sizes = np.arange(1, min(MAX_ANCHOR_ROWS, len(votes)) + 1)
    # Rows with equal votes are counted together, or the order of the file would decide.
    top_rows = np.argpartition(-votes, len(sizes) - 1)[: len(sizes)]
    top_rows = top_rows[np.argsort(-votes[top_rows])]
    is_complete = np.diff(votes[top_rows], append=-1) < 0
    z_scores = (2 * np.cumsum(is_member[top_rows]) - sizes) / np.sqrt(sizes)
    return z_scores[is_complete].max() / np.sqrt(_compute_design_effect(is_member, clusters))


def _compute_design_effect(is_member: np.ndarray, clusters: np.ndarray | None) -> float:
    """Variance inflation from clustering: a cluster with one label counts as one observation."""
    if clusters is None:
        return 1.0
    centred = is_member - is_member.mean()
    return max(
        np.square(np.bincount(clusters, centred)).sum() / max(np.square(centred).sum(), 1), 1
    )


def _assign_clusters(data: Dataset, rows: np.ndarray) -> np.ndarray | None:
    if data.groups is None:
        return None
    if data.is_time_ordered:
        return assign_time_blocks(data.groups[rows], np.ones(len(rows)), TIME_BLOCK_COUNT)
    return data.groups[rows]


def _find_one_directional_classes(
    data: Dataset, probabilities: np.ndarray, normal_code: int
) -> np.ndarray:
    """Mask of classes with rows predicted normal, if almost no error has the opposite direction.

    Label noise normally goes both ways. One-directional errors are indistinguishable from true
    anomalies that the features do not capture. A trusted row counts as its given label.
    """
    is_predicted_normal = np.where(
        data.trusted, data.given == normal_code, probabilities[normal_code] > 0.5
    )
    is_normal = data.given == normal_code
    is_anomaly = data.is_labelled & ~is_normal
    is_false_anomaly = is_anomaly & is_predicted_normal
    is_missed_anomaly = is_normal & ~is_predicted_normal
    predicted_normal_count = max((data.is_labelled & is_predicted_normal).sum(), 1)
    # Random errors in the other direction are as many, or occur at the same rate.
    size_ratio = (is_anomaly & ~is_false_anomaly).sum() / predicted_normal_count
    expected_missed_count = is_false_anomaly.sum() * min(size_ratio, 1)
    is_asymmetric = is_missed_anomaly.sum() <= expected_missed_count / MAX_DIRECTION_RATIO
    false_anomaly_counts = np.bincount(data.given[is_false_anomaly], minlength=len(probabilities))
    return is_asymmetric & (false_anomaly_counts > 0)
