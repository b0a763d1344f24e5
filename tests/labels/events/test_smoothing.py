"""The chunked forward-backward algorithm against a sum over all paths."""

from itertools import product

import numpy as np
import pytest

from ldaad_core.labels.events.smoothing import smooth_states


@pytest.mark.parametrize("row_count", range(1, 8))
def test_smoothing_equals_the_sum_over_all_paths(row_count):
    rng = np.random.default_rng(row_count)
    likelihoods, is_start = rng.random((row_count, 3)), rng.random(row_count) < 0.25
    is_start[0] = True
    initial, transitions = rng.dirichlet(np.ones(3)), rng.dirichlet(np.ones(3), 3)
    probabilities, counts, rows = np.zeros((row_count, 3)), np.zeros((3, 3)), np.arange(row_count)
    for path in map(np.array, product(range(3), repeat=row_count)):
        previous = np.roll(path, 1)
        priors = np.where(is_start, initial[path], transitions[previous, path])
        weight = np.prod(priors * likelihoods[rows, path])
        probabilities[rows, path] += weight
        np.add.at(counts, (previous[~is_start], path[~is_start]), weight)
    states, total = (
        smooth_states(likelihoods, is_start, initial, transitions),
        probabilities[0].sum(),
    )
    assert np.allclose(states.probabilities, probabilities / total)
    assert np.allclose(states.transition_counts, counts / total)
