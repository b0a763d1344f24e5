"""A compact re-implementation of Co-teaching+ (Yu et al. 2019), from its description."""

import math

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import cross_entropy

from benchmarks.papers.networks import (
    convert_to_tensors,
    make_batches,
    predict_mean_probabilities,
    step_optimizer,
)
from benchmarks.papers.trials import Split

HIDDEN_SIZE = 256
EPOCHS = 40
# During these epochs the forget rate increases, and rows are used regardless of disagreement.
WARMUP_EPOCHS = 10


def run_co_teaching_plus(split: Split, wrong_share: float, seed: int) -> np.ndarray:
    """Two networks pick small-loss rows for each other, among those that they disagree on.

    As published, the method receives the share of wrong labels.
    """
    torch.manual_seed(seed)
    inputs, labels, test_inputs = convert_to_tensors(split)
    networks = [_build_network(inputs.shape[1], split.n_classes) for _ in range(2)]
    optimizer = torch.optim.Adam(nn.ModuleList(networks).parameters())
    for epoch in range(EPOCHS):
        kept_share = 1 - wrong_share * min(epoch / WARMUP_EPOCHS, 1)
        for rows in make_batches(len(labels)):
            first, second = (network(inputs[rows]) for network in networks)
            disagrees = first.argmax(dim=1) != second.argmax(dim=1)
            if epoch >= WARMUP_EPOCHS and disagrees.any():
                first, second, rows = first[disagrees], second[disagrees], rows[disagrees]
            step_optimizer(
                optimizer, _compute_co_teaching_loss(first, second, labels[rows], kept_share)
            )
    return predict_mean_probabilities(networks, test_inputs).numpy()


def _build_network(n_inputs: int, n_classes: int) -> nn.Module:
    return nn.Sequential(
        nn.Linear(n_inputs, HIDDEN_SIZE), nn.ReLU(), nn.Linear(HIDDEN_SIZE, n_classes)
    )


def _compute_co_teaching_loss(
    first: Tensor, second: Tensor, labels: Tensor, kept_share: float
) -> Tensor:
    first_losses, second_losses = (
        cross_entropy(logits, labels, reduction="none") for logits in (first, second)
    )
    kept_count = math.ceil(kept_share * len(labels))
    return (
        first_losses[second_losses.argsort()[:kept_count]].mean()
        + second_losses[first_losses.argsort()[:kept_count]].mean()
    )
