"""Stage 3: convert out-of-fold votes to the posterior probability of each row's true label."""

from dataclasses import dataclass

import numpy as np
from scipy.special import expit

from ldaad_core.labels.calibration.fitting import fit_noise_model
from ldaad_core.labels.calibration.protection import Protection, protect_classes
from ldaad_core.labels.calibration.sample import sample_votes
from ldaad_core.labels.parallel import use_single_blas_thread
from ldaad_core.labels.preprocessing.dataset import Dataset

# Errors that depend on the features look like class overlap to the noise model. Another class
# therefore has at least FLOOR_SCALE * votes ** FLOOR_EXPONENT, after the votes are divided by
# the label shares ** FLOOR_BALANCE, since a rare class is missed more often than it is invented.
FLOOR_SCALE, FLOOR_EXPONENT, FLOOR_BALANCE = 0.6, 6, 0.15
# Rare anomalies often escape the features, and common ones seldom do. The prior odds that the
# features are informative are even where this share of the labels is outside the largest class.
EVEN_ODDS_MINORITY_SHARE = 0.1


@dataclass(frozen=True)
class LabelPosterior:
    probabilities: np.ndarray
    """Shape (n_rows, n_classes): the probability of each true label."""
    protection: Protection


@use_single_blas_thread
def calibrate_votes(data: Dataset, votes: np.ndarray, normal_code: int) -> LabelPosterior:
    """Average the posteriors of a model with label noise and one without, by their evidence.

    Both are fitted on the labelled, untrusted originals, and applied to all rows of `votes`.
    """
    class_votes = np.ascontiguousarray(votes.T, float)
    rows = np.flatnonzero(data.is_labelled & data.is_original & ~data.trusted)
    if not len(rows):
        return LabelPosterior(class_votes.T.copy(), Protection.build_empty(len(data.classes)))
    sample = sample_votes(class_votes.take(rows, axis=1), data.given[rows])
    noisy, clean = (fit_noise_model(sample, normal_code, has_noise) for has_noise in (True, False))
    noise_evidence = noisy.log_posterior - clean.log_posterior
    constant_log_likelihood = (np.log(sample.label_shares)[sample.given] * sample.weights).sum()
    vote_evidence = max(noisy.log_likelihood, clean.log_likelihood) - constant_log_likelihood
    prior_odds = (1 - sample.label_shares.max()) / EVEN_ODDS_MINORITY_SHARE
    p_informative = expit(vote_evidence + np.log(prior_odds))
    noise_weight = expit(noise_evidence) * p_informative

    posterior = noise_weight * noisy.model.compute_posterior(class_votes, data.given)
    floor = p_informative * _compute_floor(class_votes, sample.label_shares)
    probabilities = _assign_remainder(np.maximum(posterior, floor), data.given)
    unlabelled = ~data.is_labelled
    probabilities[:, unlabelled] = (
        posterior[:, unlabelled] + (1 - noise_weight) * class_votes[:, unlabelled]
    )
    protection = protect_classes(
        data, class_votes, probabilities, noisy.model, noise_evidence, vote_evidence
    )
    return LabelPosterior(probabilities.T, protection)


def _compute_floor(votes: np.ndarray, label_shares: np.ndarray) -> np.ndarray:
    balanced = votes / label_shares[:, None] ** FLOOR_BALANCE
    return FLOOR_SCALE * (balanced / balanced.sum(axis=0)) ** FLOOR_EXPONENT


def _assign_remainder(others: np.ndarray, given: np.ndarray) -> np.ndarray:
    """Overwrite the given label's entry of `others` with what the other classes leave of 1."""
    given_cells = given, np.arange(len(given))
    others[given_cells] = 0
    total = others.sum(axis=0)
    others /= np.maximum(total, 1)
    others[given_cells] = np.maximum(1 - total, 0)
    return others
