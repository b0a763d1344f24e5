"""The forward-backward algorithm for long hidden Markov chains, vectorised over chunks of rows."""

from dataclasses import dataclass
from math import isqrt

import numpy as np


@dataclass(frozen=True)
class SmoothedStates:
    """The posterior (n_rows, n_states) and the expected transition counts (n_states, n_states)."""

    probabilities: np.ndarray
    transition_counts: np.ndarray


def smooth_states(
    likelihoods: np.ndarray, is_start: np.ndarray, initial: np.ndarray, transitions: np.ndarray
) -> SmoothedStates:
    """Infer the hidden states from positive `likelihoods` of shape (n_rows, n_states).

    A new sequence begins, with the distribution `initial`, where `is_start` is True. The rows are
    cut into about sqrt(n_rows) chunks that advance together, so the result is exact and the Python
    loops have sqrt(n_rows) iterations.
    """
    row_count, state_count = likelihoods.shape
    step_count = isqrt(row_count)
    chunk_count = -(-row_count // step_count)
    padding = chunk_count * step_count - row_count
    # Both have the step as their first axis and the chunk as their last.
    emissions = np.pad(likelihoods, ((0, padding), (0, 0)), constant_values=1)
    emissions = emissions.reshape(chunk_count, step_count, -1).transpose(1, 2, 0).copy()
    restarts = np.pad(is_start, (0, padding), constant_values=True).reshape(chunk_count, -1).T

    def advance(beliefs: np.ndarray, step: int) -> np.ndarray:
        advanced, chunks = transitions.T @ beliefs, np.flatnonzero(restarts[step])
        advanced[..., chunks] = initial[:, None] * beliefs[..., chunks].sum(-2, keepdims=True)
        return np.multiply(advanced, emissions[step], out=advanced)

    # products[i, j, c]: the weight of chunk c's paths from state i before it to j at its end.
    products = np.repeat(np.eye(state_count)[..., None], chunk_count, axis=2)
    for step in range(step_count):
        products = advance(products, step)
        products /= products.sum(axis=(0, 1))
    before, after = np.ones((2, state_count, chunk_count)) / state_count
    for chunk in range(1, chunk_count):
        before[:, chunk] = _normalise_weights(before[:, chunk - 1] @ products[..., chunk - 1])
        after[:, -chunk - 1] = _normalise_weights(products[..., -chunk] @ after[:, -chunk])

    forward = np.empty((step_count + 1, state_count, chunk_count))
    forward[0] = before
    for step in range(step_count):
        forward[step + 1] = _normalise_weights(advance(forward[step], step))
    counts = np.zeros_like(transitions)
    for step in reversed(range(step_count)):
        weighted = emissions[step] * after
        forward[step + 1] = _normalise_weights(forward[step + 1] * after)
        after = transitions @ weighted
        totals = (forward[step] * after).sum(axis=0)
        counts += (forward[step] * (~restarts[step] / totals)) @ weighted.T
        after[:, restarts[step]] = 1
        after = _normalise_weights(after)
    probabilities = forward[1:].transpose(2, 0, 1).reshape(-1, state_count)[:row_count]
    return SmoothedStates(probabilities, counts * transitions)


def _normalise_weights(weights: np.ndarray) -> np.ndarray:
    return weights / weights.sum(axis=0)
