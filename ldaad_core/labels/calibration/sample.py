"""A small weighted sample of the votes, which stands for the table in the noise model's fit."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ldaad_core.labels.voting.folds import compute_sampling_rates

# The sample grows with the square root of the class count, since each row costs one vote a class.
BASE_SAMPLE_ROWS = 1100
# The model is approximate. With more disagreements than this, its misfit would count as evidence.
MAX_DISAGREEMENT_COUNT = 2500


@dataclass(frozen=True)
class VoteSample:
    """`votes` (n_classes, n_rows), with each row's label and weight, in order of the labels."""

    votes: np.ndarray
    given: np.ndarray
    weights: np.ndarray

    @cached_property
    def label_shares(self) -> np.ndarray:
        counts = np.bincount(self.given, self.weights, len(self.votes)) + 0.5
        return counts / counts.sum()

    @cached_property
    def _label_starts(self) -> np.ndarray:
        return np.flatnonzero(np.diff(self.given, prepend=-1))

    def sum_by_label(self, shares: np.ndarray) -> np.ndarray:
        """Weighted sums of `shares` (n_classes, n_rows), indexed by [true class, given label]."""
        sums = np.zeros((len(shares), len(shares)))
        sums[:, self.given[self._label_starts]] = np.add.reduceat(
            shares * self.weights, self._label_starts, axis=1
        )
        return sums


def sample_votes(votes: np.ndarray, given: np.ndarray) -> VoteSample:
    """Summarise `votes` (n_classes, n_rows) of labelled rows, with no random choice.

    The rows of each pair of label and winning class are sorted by their label's votes and cut into
    bins, which are narrow at both ends. A bin's middle row is weighted by the bin's size.
    """
    class_count, winners = len(votes), votes.argmax(axis=0)
    strata = given * class_count + winners
    order = np.argsort(strata + votes[given, np.arange(len(given))] / 2)
    starts = np.flatnonzero(np.diff(strata[order], prepend=-1))
    sizes = np.diff(starts, append=len(order))
    target_count = BASE_SAMPLE_ROWS * np.sqrt(class_count)
    bin_counts = np.ceil(sizes * compute_sampling_rates(sizes, target_count))
    quantiles = (np.arange(len(order)) - starts.repeat(sizes) + 0.5) / sizes.repeat(sizes)
    angles = np.arccos(1 - 2 * quantiles) / np.pi
    bins = starts.repeat(sizes) + (angles * bin_counts.repeat(sizes)).astype(int)
    bin_starts = np.flatnonzero(np.diff(bins, prepend=-1))
    bin_sizes = np.diff(bin_starts, append=len(order))
    rows = order[bin_starts + bin_sizes // 2]
    scale = MAX_DISAGREEMENT_COUNT / max((winners != given).sum(), MAX_DISAGREEMENT_COUNT)
    return VoteSample(votes.take(rows, axis=1).astype(float), given[rows], bin_sizes * scale)
