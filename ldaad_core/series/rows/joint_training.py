"""Trains the VAE and the pi head with one loss: reconstruction, KL and classification."""

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from ldaad_core.progress import ProgressCallback
from ldaad_core.series.optimizer import FunctionalAdam
from ldaad_core.series.rows.feedback import RowFeedback
from ldaad_core.series.rows.network import Network
from ldaad_core.series.weights import initialise_parameters

STEP_COUNT, NETWORK_RATE, HEAD_RATE, WEIGHT_DECAY = 60, 1e-4, 0.03, 1e-2
CLASSIFICATION_WEIGHT = 0.01
POSITIVE_COUNT, FAULT_COUNT = 256, 48  # the latter of each kind
SPLICED_COUNT = 512
# The marked errors' mutual cosine at which they start to count as one error, and do so in full.
SIMILARITY_RANGE = (0.8, 0.95)
# Rows in a batch: of marked false alarms, of replayed history, and of faults.
BATCH_SIZES = (48, 192, 48)


def train_jointly(
    feedback: RowFeedback,
    network: Network,
    marked: Tensor,
    similarity: float,
    seed: int,
    progress: ProgressCallback,
) -> None:
    """`network` is untuned. `marked` has the false alarms, whose errors have this `similarity`."""
    rng, generator = np.random.default_rng(seed), torch.Generator().manual_seed(seed)
    initialise_parameters(feedback.head.parameters(), generator)
    positives, faults = _generate_rows(marked.nan_to_num(0.0), network, similarity, rng)
    groups = (
        torch.cat([marked, positives]),
        network.replay.float(),
        torch.cat([faults, feedback.incidents]),
    )
    residuals = [network.compute_residuals(rows) for rows in groups]
    tuned = feedback.tuned_network
    optimizer = FunctionalAdam(
        [*tuned.parameters(), *feedback.head.parameters()],
        [NETWORK_RATE for _ in tuned.parameters()]
        + [HEAD_RATE for _ in feedback.head.parameters()],
    )
    targets = (torch.arange(sum(BATCH_SIZES), device=marked.device) < BATCH_SIZES[0]).float()
    balance = targets.new_tensor(sum(BATCH_SIZES[1:]) / BATCH_SIZES[0])
    for step in range(STEP_COUNT):
        if step % 10 == 0:
            progress(step / STEP_COUNT, "Learning the marks")
        indices = [
            rng.integers(len(rows), size=size)
            for rows, size in zip(groups, BATCH_SIZES, strict=True)
        ]
        rows, errors = (
            torch.cat([part[index] for part, index in zip(parts, indices, strict=True)])
            for parts in (groups, residuals)
        )
        loss = functional.binary_cross_entropy_with_logits(
            feedback.compute_logits(rows, errors), targets, pos_weight=balance
        )
        loss = loss + WEIGHT_DECAY / 2 * sum(
            weights.square().sum() for weights in feedback.head.parameters()
        )
        ordinary = rows[BATCH_SIZES[0] - 8 : sum(BATCH_SIZES[:2])]
        loss = tuned.compute_loss(ordinary, ordinary, generator) + CLASSIFICATION_WEIGHT * loss
        optimizer.step(loss, min(1, 2 * (1 - step / STEP_COUNT)))


def _generate_rows(
    marked: Tensor, network: Network, similarity: float, rng: np.random.Generator
) -> tuple[Tensor, Tensor]:
    """Repeats interpolate `marked`. Faults enlarge or negate it, or move it to other channels."""
    errors = network.compute_residuals(marked) * network.noise

    def draw_rows(rows: Tensor, count: int = FAULT_COUNT) -> Tensor:
        return rows[torch.from_numpy(rng.integers(len(rows), size=count))]

    def draw_factors(low: float, high: float, count: int = FAULT_COUNT) -> Tensor:
        return torch.from_numpy(rng.uniform(low, high, (count, 1))).to(marked)

    first, second = draw_rows(marked, POSITIVE_COUNT), draw_rows(marked, POSITIVE_COUNT)
    positives = first.lerp(second, draw_factors(0, 0.5, POSITIVE_COUNT))
    ordinary = network.replay.float().nan_to_num(0.0)
    # The more alike the marked errors are, the likelier they recur on any ordinary row.
    homogeneity = float(np.interp(similarity, SIMILARITY_RANGE, (0, 1)))
    count = round(POSITIVE_COUNT * homogeneity)
    positives[:count] = draw_rows(ordinary, count) + draw_rows(errors, count) * draw_factors(
        0.8, 1.2, count
    )
    # Alike errors differ from their enlargements in size alone, which a fixed rule limits.
    count = round(FAULT_COUNT * (1 - homogeneity))
    faults = [draw_rows(marked, count) * draw_factors(2, 4, count), -draw_rows(marked)]
    if marked.shape[1] > 1:
        # Ordinary rows that are spliced are unusual, yet unlike the marks.
        is_first = np.arange(marked.shape[1]) < rng.integers(1, marked.shape[1], (SPLICED_COUNT, 1))
        halves = draw_rows(ordinary, SPLICED_COUNT), draw_rows(ordinary, SPLICED_COUNT)
        faults.append(torch.where(torch.from_numpy(is_first).to(marked.device), *halves))
        shuffled = rng.permuted(draw_rows(errors).cpu().numpy(), axis=1)
        faults.append(draw_rows(ordinary) + torch.from_numpy(shuffled).to(marked))
        shifts = rng.integers(1, marked.shape[1], FAULT_COUNT).tolist()
        faults.append(torch.stack([*map(torch.roll, draw_rows(marked), shifts, strict=True)]))
    return positives, torch.cat(faults)
