"""Which anomaly class each run of rows has, given that it is an anomaly."""

import numpy as np

from ldaad_core.labels.events.evidence import MIN_PROBABILITY, assign_blocks
from ldaad_core.labels.events.recording import Recording

WRONG_TYPE_RATE = 0.05
# The rows of a run are near copies: its mean vote counts as this many independent votes.
INDEPENDENT_VOTE_COUNT = 3
# A class with tickets in fewer blocks was not learned where its own block was held out.
MIN_TYPE_BLOCK_COUNT = 3


def pool_anomaly_types(
    recording: Recording, types: np.ndarray, votes: np.ndarray, p_anomaly: np.ndarray
) -> np.ndarray:
    """Return shares of the shape of `votes` (n_rows, n_types), constant within each run.

    `types` has each row's given anomaly class as a column of `votes`, and -1 for no such class.
    An anomalous run without a class probably has that of the ticket it adjoins.
    """
    type_count = votes.shape[1]
    if type_count == 1:
        return votes
    is_anomalous = p_anomaly > 0.5
    starts, lengths = recording.find_runs(types, is_anomalous & (types < 0))
    expected_types = types[starts]
    for neighbours in starts - 1, starts + lengths:
        neighbours = neighbours.clip(0, len(types) - 1)
        is_adjoining = (expected_types < 0) & is_anomalous[starts] & is_anomalous[neighbours]
        is_adjoining &= recording.devices[neighbours] == recording.devices[starts]
        expected_types[is_adjoining] = types[neighbours[is_adjoining]]
    has_type = (expected_types >= 0)[:, None]
    is_expected = expected_types[:, None] == np.arange(type_count)
    priors = np.where(is_expected, 1 - WRONG_TYPE_RATE, WRONG_TYPE_RATE / (type_count - 1))
    mean_votes = np.add.reduceat(votes, starts, dtype=float) / lengths[:, None]
    shares = priors * (mean_votes + MIN_PROBABILITY) ** INDEPENDENT_VOTE_COUNT
    pairs = np.unique((assign_blocks(recording) * type_count + types)[types >= 0])
    is_learned = np.bincount(pairs % type_count, minlength=type_count) >= MIN_TYPE_BLOCK_COUNT
    shares = np.where(has_type & ~is_learned[expected_types, None], is_expected, shares)
    return np.repeat(shares / shares.sum(axis=1, keepdims=True), lengths, axis=0)
