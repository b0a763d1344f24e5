"""Properties of the noise model, on random votes."""

import numpy as np
import pytest
from scipy.optimize import approx_fprime

from ldaad_core.labels.calibration.fitting import compute_loss
from ldaad_core.labels.calibration.noise_model import NoiseModel, Parameters
from ldaad_core.labels.calibration.sample import sample_votes


def make_votes(rng, class_count, row_count):
    votes = rng.dirichlet(np.full(class_count, 0.3), row_count).T
    return votes, (votes.cumsum(axis=0) < rng.random(row_count)).sum(axis=0)


@pytest.mark.parametrize("has_noise", [True, False])
@pytest.mark.parametrize("class_count", [2, 4])
def test_gradient_matches_finite_differences(class_count, has_noise):
    rng = np.random.default_rng(class_count)
    sample = sample_votes(*make_votes(rng, class_count, 200))

    def evaluate_loss(vector):
        parameters = Parameters.from_vector(vector, class_count)
        model = NoiseModel(parameters, sample.label_shares, 1, has_noise)
        return compute_loss(model, sample, model.centre_votes(sample.votes))

    vector = rng.normal(scale=0.5, size=5 + class_count * (class_count + 2))
    vector[1] = 1.2
    expected = approx_fprime(vector, lambda point: evaluate_loss(point)[0], 1e-7)
    np.testing.assert_allclose(evaluate_loss(vector)[1], expected, atol=1e-3)


@pytest.mark.parametrize("class_count", [2, 3, 7])
def test_sample_preserves_label_shares_and_mean_votes(class_count):
    votes, given = make_votes(np.random.default_rng(0), class_count, 30_000)
    sample = sample_votes(votes, given)
    assert len(sample.given) < 3200
    np.testing.assert_allclose(sample.label_shares, np.bincount(given) / len(given), atol=1e-3)
    means = np.average(sample.votes, axis=1, weights=sample.weights)
    np.testing.assert_allclose(means, votes.mean(axis=1), atol=0.02)
