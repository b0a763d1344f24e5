"""A model of how labels arise: a true class that follows the votes, and a noise matrix.

    P(true = j | row) = softmax over j of (slope[j] * votes[j] + power * log(votes[j]) + bias[j])
    P(given = k | true = j) = noise[j, k]

The log-odds of `noise[j, k]` against `noise[j, j]` share one level, so a rare class borrows its
error rates from the table. Vote and probability arrays have shape (n_classes, n_rows).
"""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

VOTE_OFFSET = 0.002


class Parameters(NamedTuple):
    """The model's parameters; also a value for each of them, such as a gradient or a bound."""

    log_slope: float
    power: float
    """Exponent of the votes. At 1, with no slope and no bias, the votes are taken as they are."""
    noise_level: float
    """Log-odds of an error, before the three terms below."""
    frequency_weight: float
    """At 0 a wrong label is any other class; at 1 it is drawn by the classes' frequencies."""
    anomaly_discount: float
    """How much lower the log-odds are between two anomaly classes than with the normal class."""
    class_log_slopes: np.ndarray
    biases: np.ndarray
    pair_offsets: np.ndarray
    """Shape (n_classes, n_classes): what sets one pair of true class and label apart."""

    def to_vector(self, class_count: int) -> np.ndarray:
        """Flatten the fields. A scalar in an array's field is repeated."""
        shapes = [1] * 5 + [class_count, class_count, (class_count, class_count)]
        return np.concatenate(
            [
                np.full(shape, value, float).ravel()
                for value, shape in zip(self, shapes, strict=True)
            ]
        )

    @classmethod
    def from_vector(cls, vector: np.ndarray, class_count: int) -> Self:
        rows = vector[5:].reshape(-1, class_count)
        return cls._make([*vector[:5].tolist(), rows[0], rows[1], rows[2:]])


@dataclass(frozen=True)
class NoiseModel:
    """The parameters, with the table's constants. Unless `has_noise`, every label is right."""

    parameters: Parameters
    label_shares: np.ndarray
    normal_code: int
    has_noise: bool

    @cached_property
    def log_frequencies(self) -> np.ndarray:
        return np.log(self.label_shares / self.label_shares.max())

    @cached_property
    def is_anomaly_pair(self) -> np.ndarray:
        is_anomaly = np.arange(len(self.label_shares)) != self.normal_code
        return is_anomaly[:, None] & is_anomaly

    @cached_property
    def slopes(self) -> np.ndarray:
        return np.exp(self.parameters.log_slope + self.parameters.class_log_slopes)

    @cached_property
    def error_log_odds(self) -> np.ndarray:
        """log(noise[j, k] / noise[j, j])."""
        parameters = self.parameters
        log_odds = parameters.pair_offsets + parameters.noise_level
        log_odds += parameters.frequency_weight * self.log_frequencies
        log_odds -= parameters.anomaly_discount * self.is_anomaly_pair
        np.fill_diagonal(log_odds, 0)
        return log_odds

    @cached_property
    def noise(self) -> np.ndarray:
        if not self.has_noise:
            return np.eye(len(self.label_shares))
        return _apply_softmax(self.error_log_odds.T).T

    def centre_votes(self, votes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return `votes` and their logarithm, relative to each label's share of the table."""
        shares = self.label_shares[:, None]
        return votes - shares, np.log((votes + VOTE_OFFSET) / (shares + VOTE_OFFSET))

    def compute_true_probabilities(self, linear: np.ndarray, logarithmic: np.ndarray) -> np.ndarray:
        """P(true class | votes), from the results of `centre_votes`."""
        scores = self.slopes[:, None] * linear + self.parameters.power * logarithmic
        return _apply_softmax(scores + (self.parameters.biases + self.log_frequencies)[:, None])

    def compute_posterior(self, votes: np.ndarray, given: np.ndarray) -> np.ndarray:
        """P(true class | votes, given label); conditioned on `votes` alone where `given` is -1."""
        likelihood = np.column_stack([self.noise, np.ones(len(votes))]).take(given, axis=1)
        joint = self.compute_true_probabilities(*self.centre_votes(votes)) * likelihood
        return joint / joint.sum(axis=0)


def _apply_softmax(scores: np.ndarray) -> np.ndarray:
    """Softmax over axis 0, with no result of exactly 0."""
    shares = np.exp(np.maximum(scores - scores.max(axis=0), -60))
    return shares / shares.sum(axis=0)
