"""A compact re-implementation of DivideMix (Li et al. 2020), from its description.

Tables have no counterpart of its image augmentation, so there is none. Its uniform class prior
would penalise it on imbalanced tables, so the prior is the label distribution instead.
"""

import numpy as np
import torch
from sklearn.mixture import GaussianMixture
from torch import Tensor, nn
from torch.nn.functional import cross_entropy, mse_loss, normalize, one_hot

from benchmarks.papers.networks import (
    convert_to_tensors,
    make_batches,
    predict_mean_probabilities,
    step_optimizer,
)
from benchmarks.papers.trials import Split

HIDDEN_SIZE = 10
WARMUP_EPOCHS, EPOCHS = 10, 15
LEARNING_RATE = 0.01
TEMPERATURE = 0.5
UNLABELLED_WEIGHT = 25.0
MIXUP_DISTRIBUTION = torch.distributions.Beta(4.0, 4.0)


class GRUNetwork(nn.Module):
    """The LDAAD paper's two layers of ten units. A row is a sequence of one step."""

    def __init__(self, n_inputs: int, n_classes: int) -> None:
        super().__init__()
        self.layers = nn.GRU(n_inputs, HIDDEN_SIZE, num_layers=2)
        self.head = nn.Linear(HIDDEN_SIZE, n_classes)

    def forward(self, inputs: Tensor) -> Tensor:
        return self.head(self.layers(inputs[None])[0][0])


def run_divide_mix(split: Split, seed: int) -> np.ndarray:
    """Train two networks by MixMatch, each on the labels that the other classifies as clean."""
    torch.manual_seed(seed)
    inputs, labels, test_inputs = convert_to_tensors(split)
    given = one_hot(labels, split.n_classes).float()
    networks = [GRUNetwork(inputs.shape[1], split.n_classes) for _ in range(2)]
    optimizers = [torch.optim.Adam(network.parameters(), LEARNING_RATE) for network in networks]
    for network, optimizer in zip(networks, optimizers, strict=True):
        for rows in (rows for _ in range(WARMUP_EPOCHS) for rows in make_batches(len(labels))):
            step_optimizer(optimizer, cross_entropy(network(inputs[rows]), labels[rows]))
    for epoch in range(EPOCHS):
        clean_probabilities = [
            _estimate_p_clean(network, inputs, labels, seed) for network in reversed(networks)
        ]
        weight = UNLABELLED_WEIGHT * epoch / EPOCHS
        for network, optimizer, p_clean in zip(
            networks, optimizers, clean_probabilities, strict=True
        ):
            for rows in make_batches(len(labels)):
                targets = _compute_targets(
                    network, networks, inputs[rows], given[rows], p_clean[rows]
                )
                logits, targets = _apply_mixup(network, inputs[rows], targets)
                loss = _compute_loss(
                    logits, targets, p_clean[rows] > 0.5, weight, given.mean(dim=0)
                )
                step_optimizer(optimizer, loss)
    return predict_mean_probabilities(networks, test_inputs).numpy()


@torch.no_grad()
def _estimate_p_clean(network: nn.Module, inputs: Tensor, labels: Tensor, seed: int) -> Tensor:
    """Posterior of the low-loss component of a two-Gaussian mixture fitted to the row losses."""
    losses = cross_entropy(network(inputs), labels, reduction="none").numpy()[:, None]
    losses = (losses - losses.min()) / np.ptp(losses)
    mixture = GaussianMixture(2, tol=0.01, reg_covar=5e-4, random_state=seed).fit(losses)
    return torch.from_numpy(mixture.predict_proba(losses)[:, mixture.means_.argmin()]).float()


def _compute_targets(
    network: GRUNetwork, networks: list[GRUNetwork], inputs: Tensor, given: Tensor, p_clean: Tensor
) -> Tensor:
    """Clean labels refined by the network, the others guessed by both, and all sharpened."""
    refined = torch.lerp(predict_mean_probabilities([network], inputs), given, p_clean[:, None])
    targets = torch.where(
        p_clean[:, None] > 0.5, refined, predict_mean_probabilities(networks, inputs)
    )
    return normalize(targets ** (1 / TEMPERATURE), p=1)


def _apply_mixup(network: nn.Module, inputs: Tensor, targets: Tensor) -> tuple[Tensor, Tensor]:
    sample, permutation = float(MIXUP_DISTRIBUTION.sample()), torch.randperm(len(inputs))
    share = min(sample, 1 - sample)
    return network(inputs.lerp(inputs[permutation], share)), targets.lerp(
        targets[permutation], share
    )


def _compute_loss(
    logits: Tensor, targets: Tensor, is_clean: Tensor, weight: float, prior: Tensor
) -> Tensor:
    probabilities = logits.softmax(dim=1)
    loss = -(prior * probabilities.mean(dim=0).log()).sum()
    if is_clean.any():
        loss = loss + cross_entropy(logits[is_clean], targets[is_clean])
    if not is_clean.all():
        loss = loss + weight * mse_loss(probabilities[~is_clean], targets[~is_clean])
    return loss
