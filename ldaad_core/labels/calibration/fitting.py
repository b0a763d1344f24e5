"""Maximum a posteriori fit of a `NoiseModel`.

The likelihood alone barely tells label noise from class overlap. The prior decides: in real tables
the features settle the true class of most rows, and every class has some members.
"""

from dataclasses import dataclass, replace

import numpy as np
from scipy.optimize import Bounds, minimize

from ldaad_core.labels.calibration.noise_model import NoiseModel, Parameters
from ldaad_core.labels.calibration.sample import VoteSample

# Gaussian priors: means, then standard deviations.
PRIOR_LOG_SLOPE, PRIOR_POWER = np.log(6), 1.2
LOG_SLOPE_STD, POWER_STD, CLASS_LOG_SLOPE_STD, BIAS_STD = 1.0, 0.5, 0.3, 3.0
# A heavy-tailed prior, so that a few pairs of classes can be confused far more than the rest.
PAIR_OFFSET_WEIGHT, PAIR_OFFSET_SCALE = 0.8, 0.35
# Prior log-odds of such confusions, against even noise.
PAIR_NOISE_LOG_ODDS = -5.0
# The penalty on the mean entropy H of the true class is linear in H, plus a term that is
# logarithmic between these two entropies: a few errors then suffice in a separable table.
ENTROPY_WEIGHT, LOG_ENTROPY_WEIGHT, LOW_ENTROPY, HIGH_ENTROPY = 12.0, 2.0, 0.003, 0.1
CLASS_PSEUDO_COUNT = 0.75
# A class must get its own label more often than any other, or classes could swap.
MAX_ERROR_LOG_ODDS, EXCESS_LOG_ODDS_WEIGHT = -0.2, 50.0
LOWER_BOUNDS = (-4, 0, -20, 0, 0, -5, -30, -30)
UPPER_BOUNDS = (6, 4, 0, 1, 8, 5, 30, 30)


@dataclass(frozen=True)
class ModelFit:
    model: NoiseModel
    log_likelihood: float
    log_posterior: float


def fit_noise_model(sample: VoteSample, normal_code: int, has_noise: bool) -> ModelFit:
    """Fit from even noise and, with over two classes, from the votes' confusions; keep the best."""
    class_count = len(sample.votes)
    is_winner = sample.votes.argmax(axis=0) == np.arange(class_count)[:, None]
    counts = sample.sum_by_label(is_winner) + 0.1
    start = _initialise_model(sample, counts, normal_code, has_noise)
    scales = _estimate_scales(start, counts)
    fit = _maximise_posterior(start, sample, scales)
    if not has_noise or class_count == 2:
        return fit
    log_odds = np.log(counts / counts.diagonal()[:, None]).clip(max=MAX_ERROR_LOG_ODDS)
    offsets = (log_odds - start.error_log_odds) * (1 - np.eye(class_count))
    start = replace(start, parameters=start.parameters._replace(pair_offsets=offsets))
    pair_fit = _maximise_posterior(start, sample, scales)
    pair_fit = replace(pair_fit, log_posterior=pair_fit.log_posterior + PAIR_NOISE_LOG_ODDS)
    return pair_fit if pair_fit.log_posterior > fit.log_posterior else fit


def _initialise_model(
    sample: VoteSample, counts: np.ndarray, normal_code: int, has_noise: bool
) -> NoiseModel:
    """Take each row's winning class as true. `counts` is indexed by [winning class, label]."""
    class_count, shares = len(counts), sample.label_shares
    zeros = Parameters.from_vector(np.zeros(5 + class_count * (class_count + 2)), class_count)
    parameters = zeros._replace(log_slope=-1.0, power=PRIOR_POWER, frequency_weight=0.5)
    if has_noise:
        exposure = np.outer(counts.diagonal(), np.sqrt(shares / shares.max()))
        level = np.log((counts.sum() - counts.trace()) / (exposure.sum() - exposure.trace()))
        biases = np.log((counts.sum(axis=1) / counts.sum() + 0.02 / class_count) / shares)
        parameters = parameters._replace(
            log_slope=PRIOR_LOG_SLOPE,
            noise_level=min(level, MAX_ERROR_LOG_ODDS),
            biases=biases - biases.mean(),
        )
    return NoiseModel(parameters, shares, normal_code, has_noise)


def _estimate_scales(model: NoiseModel, counts: np.ndarray) -> np.ndarray:
    """Rough square roots of the curvature for each parameter, which precondition L-BFGS."""
    errors = counts * (1 - np.eye(len(counts)))
    total, class_mean = errors.sum() + 1, errors.sum() / len(counts)
    curvatures = Parameters(
        log_slope=total / 4,
        power=total / 4,
        noise_level=total,
        frequency_weight=total / 4,
        anomaly_discount=1 + errors[model.is_anomaly_pair].sum(),
        class_log_slopes=CLASS_LOG_SLOPE_STD**-2 + class_mean / 8,
        biases=1 + class_mean / 4,
        pair_offsets=2 * PAIR_OFFSET_WEIGHT / PAIR_OFFSET_SCALE**2 + errors,
    )
    return np.sqrt(curvatures.to_vector(len(counts)))


def _maximise_posterior(start: NoiseModel, sample: VoteSample, scales: np.ndarray) -> ModelFit:
    class_count, centred_votes = len(sample.votes), start.centre_votes(sample.votes)

    def build_model(scaled: np.ndarray) -> NoiseModel:
        return replace(start, parameters=Parameters.from_vector(scaled / scales, class_count))

    def compute_scaled_loss(scaled: np.ndarray) -> tuple[float, np.ndarray]:
        loss, gradient = compute_loss(build_model(scaled), sample, centred_votes)
        return loss, gradient / scales

    limits = (Parameters._make(limit) for limit in (LOWER_BOUNDS, UPPER_BOUNDS))
    result = minimize(
        compute_scaled_loss,
        start.parameters.to_vector(class_count) * scales,
        jac=True,
        method="L-BFGS-B",
        bounds=Bounds(*(limit.to_vector(class_count) * scales for limit in limits)),
        options={"maxiter": 80, "ftol": 1e-6},
    )
    model = build_model(result.x)
    joint = model.compute_true_probabilities(*centred_votes) * model.noise[:, sample.given]
    return ModelFit(model, (np.log(joint.sum(axis=0)) * sample.weights).sum(), -result.fun)


def compute_loss(
    model: NoiseModel, sample: VoteSample, centred_votes: tuple[np.ndarray, np.ndarray]
) -> tuple[float, np.ndarray]:
    """The negative log-posterior, and its gradient in the order of `Parameters.to_vector`."""
    probabilities = model.compute_true_probabilities(*centred_votes)
    joint = probabilities * model.noise.take(sample.given, axis=1)
    likelihood = joint.sum(axis=0)
    posterior = joint / likelihood
    counts = sample.sum_by_label(posterior)
    class_penalty, score_gradient = _compute_class_penalty(probabilities, sample.weights)
    score_gradient += (probabilities - posterior) * sample.weights
    slope_gradient = np.einsum("kn,kn->k", score_gradient, centred_votes[0]) * model.slopes

    is_error = 1 - np.eye(len(counts))
    excess = np.maximum(model.error_log_odds - MAX_ERROR_LOG_ODDS, 0) * is_error * model.has_noise
    odds_gradient = (model.noise * counts.sum(axis=1, keepdims=True) - counts) * is_error
    odds_gradient += 2 * EXCESS_LOG_ODDS_WEIGHT * excess
    gradient = Parameters(
        log_slope=slope_gradient.sum(),
        power=np.einsum("kn,kn->", score_gradient, centred_votes[1]),
        noise_level=odds_gradient.sum(),
        frequency_weight=(odds_gradient * model.log_frequencies).sum(),
        anomaly_discount=-(odds_gradient * model.is_anomaly_pair).sum(),
        class_log_slopes=slope_gradient,
        biases=score_gradient.sum(axis=1),
        pair_offsets=odds_gradient,
    )
    penalty, penalty_gradient = _compute_parameter_penalty(model)
    penalty += class_penalty + EXCESS_LOG_ODDS_WEIGHT * np.square(excess).sum()
    loss = penalty - (np.log(likelihood) * sample.weights).sum()
    return loss, gradient.to_vector(len(counts)) + penalty_gradient


def _compute_class_penalty(
    probabilities: np.ndarray, weights: np.ndarray
) -> tuple[float, np.ndarray]:
    """The penalty on overlap and on empty classes, and its gradient in the softmax's scores."""
    shares, log_probabilities = weights / weights.sum(), np.log(probabilities)
    entropy = -np.einsum("kn,kn,n->", probabilities, log_probabilities, shares)
    class_shares = np.einsum("kn,n->k", probabilities, shares)
    low, high = entropy + LOW_ENTROPY, entropy + HIGH_ENTROPY
    penalty = ENTROPY_WEIGHT * entropy + LOG_ENTROPY_WEIGHT * np.log(low / high)
    penalty -= CLASS_PSEUDO_COUNT * np.log(class_shares).sum()
    entropy_gradient = ENTROPY_WEIGHT + LOG_ENTROPY_WEIGHT * (1 / low - 1 / high)
    gradient = -entropy_gradient * log_probabilities - CLASS_PSEUDO_COUNT / class_shares[:, None]
    gradient -= np.einsum("kn,kn->n", gradient, probabilities)
    return penalty, gradient * probabilities * shares


def _compute_parameter_penalty(model: NoiseModel) -> tuple[float, np.ndarray]:
    """The negative log-prior of the parameters, and its gradient."""
    parameters = model.parameters
    # Without noise there is no floor for the votes to rise from, so the slope is left free.
    log_slope_z = (parameters.log_slope - PRIOR_LOG_SLOPE) / LOG_SLOPE_STD * model.has_noise
    power_z = (parameters.power - PRIOR_POWER) / POWER_STD
    class_slope_z = parameters.class_log_slopes / CLASS_LOG_SLOPE_STD
    bias_z, offset_z = parameters.biases / BIAS_STD, parameters.pair_offsets / PAIR_OFFSET_SCALE
    penalty = (log_slope_z**2 + power_z**2 + (class_slope_z**2 + bias_z**2).sum()) / 2
    penalty += PAIR_OFFSET_WEIGHT * np.log1p(offset_z**2).sum() + parameters.anomaly_discount
    gradient = Parameters(
        log_slope=log_slope_z / LOG_SLOPE_STD,
        power=power_z / POWER_STD,
        noise_level=0.0,
        frequency_weight=0.0,
        anomaly_discount=1.0,
        class_log_slopes=class_slope_z / CLASS_LOG_SLOPE_STD,
        biases=bias_z / BIAS_STD,
        pair_offsets=2 * PAIR_OFFSET_WEIGHT / PAIR_OFFSET_SCALE * offset_z / (1 + offset_z**2),
    )
    return penalty, gradient.to_vector(len(bias_z))
