"""Tensor conversion, batching and optimisation steps shared by the neural baselines."""

from collections.abc import Sequence

import numpy as np
import torch
from sklearn.preprocessing import StandardScaler
from torch import Tensor, nn

from benchmarks.papers.trials import Split

BATCH_ROWS = 128


def convert_to_tensors(split: Split) -> tuple[Tensor, Tensor, Tensor]:
    """Return training features, training labels and test features; arcsinh, then standardised."""
    train, test = np.arcsinh(split.train.features), np.arcsinh(split.test.features)
    scaler = StandardScaler().fit(train)
    inputs, test_inputs = (torch.from_numpy(scaler.transform(rows)) for rows in (train, test))
    return inputs, torch.tensor(split.train.labels, dtype=torch.long), test_inputs


def make_batches(n_rows: int) -> Sequence[Tensor]:
    return torch.randperm(n_rows).split(BATCH_ROWS)


def step_optimizer(optimizer: torch.optim.Optimizer, loss: Tensor) -> None:
    optimizer.zero_grad()
    loss.backward()
    optimizer.step()


@torch.no_grad()
def predict_mean_probabilities(networks: Sequence[nn.Module], inputs: Tensor) -> Tensor:
    return torch.stack([network(inputs).softmax(dim=1) for network in networks]).mean(dim=0)
