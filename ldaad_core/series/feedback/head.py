"""The pi head: compares a pattern with the marked ones, in an embedding of the encoder's output.

It is a prototypical network (Snell et al. 2017) with a class for false alarms, a class for
incidents, and a constant logit for patterns that resemble neither.
"""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from ldaad_core.series.detector.network import HIDDEN_SIZE, MAX_INPUT, PatchVAE
from ldaad_core.series.detector.patches import BIN_COUNT, ROUGHNESS, SHAPE
from ldaad_core.series.feedback.patterns import Patterns

FALSE_ALARM_CLASS, INCIDENT_CLASS = 0, 1
TAPER = np.exp(-0.5 * np.square((np.arange(BIN_COUNT) - BIN_COUNT // 2) / 7)).astype(np.float32)
# Short events all look alike at wide time scales, so each weighs this much of the next finer one.
SCALE_DECAY = 0.85
# Deviations within these bounds are noise: in shape units, in tolerances, as the log of a ratio.
SHAPE_NOISE, SHIFT_NOISE, ROUGHNESS_NOISE = 1.0, 0.5, 0.4
SHIFT_WEIGHT, ROUGHNESS_WEIGHT = 10.0, 6.0
# A norm is at least MIN_NORM. Below NOISY_NORM a shape is mostly noise, so its direction shrinks.
MIN_NORM, NOISY_NORM = 1.5, 5.0
# In this range of thresholds the score grows like SCORE_SLOPE * log(size). Below it the score
# rises abruptly; above it the norm is the better measure.
SCORE_RANGE, SCORE_SLOPE = (2.5, 5.0), 1.5
MIN_AGE = 32
NORM_INDEX, SCORE_INDEX = 0, 2
# By class, in the order of `PiHead.forward`. The last eight are for a larger norm, peak, score and
# age, and for smaller ones. A false alarm stands for smaller ones, an incident for larger.
INITIAL_COSTS = (
    (25.0, 20.0, 1.0, 80.0, 12.0, 12.0, 3.0, 2.0, 1.5, 1.5, 0.3, 0.01),
    (25.0, 5.0, 1.0, 5.0, 1.0, 1.0, 0.5, 0.01, 12.0, 12.0, 6.0, 0.01),
)
INITIAL_BIAS = 7.0


class HeadInputs(NamedTuple):
    """Each tensor has a row for each pattern."""

    patches: Tensor  # x time scales x features, scaled into the encoder's range
    groups: Tensor  # x time scales
    directions: Tensor  # the deviation's shape, of about unit length
    sizes: Tensor  # x 4: the logs of the norm, the peak, the score and the age
    channel_scores: Tensor  # x channels

    def select_rows(self, rows: Tensor | slice) -> HeadInputs:
        return HeadInputs(*(tensor[rows] for tensor in self))


class Embedding(NamedTuple):
    vectors: Tensor
    sizes: Tensor
    channel_scores: Tensor

    def select_rows(self, rows: Tensor | slice) -> Embedding:
        return Embedding(*(tensor[rows] for tensor in self))


class PiHead(nn.Module):
    """Untrained, it compares the patterns themselves, and ignores the encoder."""

    def __init__(self, scale_count: int) -> None:
        super().__init__()
        self.projection = nn.Parameter(torch.zeros(scale_count, HIDDEN_SIZE, BIN_COUNT))
        self.log_gains = nn.Parameter(torch.zeros(scale_count * BIN_COUNT + 2))
        self.log_costs = nn.Parameter(torch.tensor(INITIAL_COSTS).log())
        self.biases = nn.Parameter(torch.full((2,), INITIAL_BIAS))

    def embed_patterns(self, network: PatchVAE, inputs: HeadInputs) -> Embedding:
        hidden = functional.normalize(network.encode(inputs.patches, inputs.groups), dim=-1)
        learned = torch.einsum("psh,shb->psb", hidden, self.projection).flatten(1)
        vectors = self.log_gains.exp() * inputs.directions + functional.pad(learned, (0, 2))
        return Embedding(vectors, inputs.sizes, inputs.channel_scores)

    def forward(self, queries: Embedding, prototypes: Embedding, class_index: int) -> Tensor:
        """The logits, ... x queries x prototypes."""
        costs = self.log_costs[class_index].exp().split([1, 1, 1, 1, 4, 4])
        shape_cost, channel_cost, leniency, margin_cost, larger_costs, smaller_costs = costs
        query_squares = queries.vectors.square().sum(-1)[..., None]
        prototype_squares = prototypes.vectors.square().sum(-1)[..., None, :]
        distances = (
            query_squares + prototype_squares
        ) / 2 - queries.vectors @ prototypes.vectors.mT
        excess = queries.sizes[..., :, None, :] - prototypes.sizes[..., None, :, :]
        larger, smaller = excess.relu(), (-excess).relu()
        # How far the score lies on the prototype's own side (lower for a false alarm), or beyond.
        inside, outside = (
            side[..., SCORE_INDEX] for side in (smaller, larger)[:: 1 - 2 * class_index]
        )
        # The shape of a noisy pattern says little, so its score says more.
        norms = prototypes.sizes[..., None, :, NORM_INDEX].exp()
        noise_shares = 1 / (1 + (norms / NOISY_NORM).square())
        total = (
            shape_cost * distances / (1 + leniency * inside) + margin_cost * noise_shares * outside
        )
        total = total + larger.square() @ larger_costs + smaller.square() @ smaller_costs
        if queries.channel_scores.shape[-1] > 1:
            total = total + channel_cost * _compare_channels(queries, prototypes)
        return self.biases[class_index] - total


def combine_logits(false_alarm: Tensor, incident: Tensor) -> Tensor:
    """The logit of p: of the softmax over the two classes and the constant 0."""
    return false_alarm - functional.softplus(incident)


def build_directions(patterns: Patterns) -> tuple[np.ndarray, np.ndarray]:
    """Each pattern's deviation beyond the noise, divided by its norm; and that norm."""
    pattern_count, scale_count, _ = patterns.features.shape
    shapes = _shrink_values(np.nan_to_num(patterns.features[..., SHAPE]), SHAPE_NOISE) * TAPER
    shapes *= SCALE_DECAY ** np.arange(scale_count, dtype=np.float32)[:, None]
    roughness = np.nan_to_num(patterns.features[:, min(1, scale_count - 1), ROUGHNESS][:, 1:3])
    deviations = np.c_[
        shapes.reshape(pattern_count, scale_count * BIN_COUNT),
        SHIFT_WEIGHT * _shrink_values(patterns.shifts, SHIFT_NOISE),
        ROUGHNESS_WEIGHT * _shrink_values(roughness.mean(1), ROUGHNESS_NOISE),
    ]
    norms = np.sqrt(np.square(deviations).sum(1) + MIN_NORM**2)
    return deviations / np.hypot(norms, NOISY_NORM)[:, None], norms


def build_inputs(patterns: Patterns, device: torch.device) -> HeadInputs:
    features, scale_count = patterns.features, patterns.features.shape[1]
    shapes = np.nan_to_num(features[..., SHAPE])
    directions, norms = build_directions(patterns)
    peaks = np.maximum(np.abs(shapes[:, 0] * TAPER).max(1), norms / 4) + 1
    scores = patterns.scores.clip(*SCORE_RANGE) / SCORE_SLOPE
    sizes = np.c_[np.log(norms), np.log(peaks), scores, np.log(patterns.ages + MIN_AGE)]
    patches = features.copy()
    patches[..., SHAPE] /= np.maximum(np.abs(shapes).max((1, 2)) / MAX_INPUT, 1)[:, None, None]
    groups = patterns.channels[:, None] + np.arange(scale_count) * patterns.channel_scores.shape[1]
    arrays = patches, groups, directions, sizes, patterns.channel_scores
    return HeadInputs(*(torch.from_numpy(array).to(device) for array in arrays))


def _compare_channels(queries: Embedding, prototypes: Embedding) -> Tensor:
    """1 - the cosine of the channels' scores, over the channels in which the prototype alarms."""
    expected = (prototypes.channel_scores - 0.5).clamp(0, 1)
    is_expected = (prototypes.channel_scores > 1).to(expected)
    observed, expected = (queries.channel_scores - 0.25).clamp(0, 1), expected * is_expected
    norms = (observed.square() @ is_expected.mT) * expected.square().sum(-1)[..., None, :]
    return 1 - (observed @ expected.mT + 1e-3) / (norms.sqrt() + 1e-3)


def _shrink_values(values: np.ndarray, bound: float) -> np.ndarray:
    return values - values.clip(-bound, bound)
