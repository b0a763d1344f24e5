"""Trains the VAE to reconstruct the history's patches from copies with injected faults."""

import numpy as np
import torch

from ldaad_core.progress import ProgressCallback
from ldaad_core.series.detector.network import PatchVAE
from ldaad_core.series.detector.patches import (
    BIN_COUNT,
    BLOCK_COUNT,
    ROUGHNESS,
    SHAPE,
    compute_shape_levels,
)
from ldaad_core.series.optimizer import FunctionalAdam
from ldaad_core.series.weights import initialise_parameters

STEP_COUNT, WARM_UP_STEPS = 500, 20
MAX_STEP_FACTOR = 3.0
BATCH_SIZE, BATCHES_PER_DRAW = 256, 50
LEARNING_RATE = 8e-3
FAULT_SHARE, GAP_SHARE = 0.4, 0.125
# Of the faults in roughness, this share covers the whole patch.
WHOLE_PATCH_SHARE = 0.3
# The largest losses of each batch are ignored: they belong to the history's own anomalies.
TRIMMED_SHARE = 0.03


def train_network(
    network: PatchVAE,
    samples: np.ndarray,
    channel_count: int,
    seed: int,
    progress: ProgressCallback,
) -> None:
    """`samples` is groups x patches x features."""
    rng, generator = np.random.default_rng(seed), torch.Generator().manual_seed(seed)
    device = network.group_biases.device
    initialise_parameters([*network.coder.parameters(), *network.to_latent.parameters()], generator)
    optimizer = FunctionalAdam(network.parameters())
    step_count = round(STEP_COUNT * min(channel_count**0.3, MAX_STEP_FACTOR))
    for step in range(step_count):
        if step % BATCHES_PER_DRAW == 0:
            progress(step / step_count, "Learning what is ordinary")
            groups, indices = rng.integers(
                samples.shape[:2], size=(BATCH_SIZE * BATCHES_PER_DRAW, 2)
            ).T
            arrays = (*corrupt_patches(samples[groups, indices], rng), groups)
            drawn = [torch.from_numpy(array).to(device) for array in arrays]
        batch = (tensor[step % BATCHES_PER_DRAW :: BATCHES_PER_DRAW] for tensor in drawn)
        inputs, targets, batch_groups = batch
        losses = network.compute_losses(inputs, targets, batch_groups, generator)
        kept_losses = losses.topk(round(BATCH_SIZE * (1 - TRIMMED_SHARE)), largest=False).values
        rate = LEARNING_RATE * min((step + 1) / WARM_UP_STEPS, 1 - step / step_count)
        optimizer.step(kept_losses.mean(), rate)


def corrupt_patches(targets: np.ndarray, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """Return inputs with faults and gaps, and `targets` around the level of those inputs."""
    inputs, fault_count = targets.copy(), round(len(targets) * FAULT_SHARE)
    is_affected = _draw_intervals(fault_count, rng)
    inputs[:fault_count, SHAPE] += is_affected * _draw_shape_faults(fault_count, rng)
    is_affected = _reduce_to_blocks(is_affected) | (
        rng.random((fault_count, 1)) < WHOLE_PATCH_SHARE
    )
    inputs[:fault_count, ROUGHNESS] += is_affected * rng.uniform(-4, 4, (fault_count, 1))

    gap_count = round(len(targets) * GAP_SHARE)
    rows = slice(max(0, fault_count - gap_count // 2), None)
    lengths = rng.integers(1, BIN_COUNT // 2 + 1, (gap_count, 1))
    starts = rng.integers(-BIN_COUNT, 2 * BIN_COUNT, (gap_count, 1)).clip(0, BIN_COUNT - lengths)
    is_gap = _mask_intervals(starts, lengths)
    inputs[rows][:gap_count][np.c_[is_gap, ~_reduce_to_blocks(~is_gap)]] = np.nan

    levels = np.nan_to_num(compute_shape_levels(inputs[:, SHAPE]))[:, None]
    inputs[:, SHAPE] -= levels
    targets[:, SHAPE] -= levels
    return inputs, targets


def _draw_intervals(count: int, rng: np.random.Generator) -> np.ndarray:
    lengths = 1 + (rng.random((count, 1)) ** 2 * BIN_COUNT).astype(int)
    return _mask_intervals(rng.integers(-lengths // 2, BIN_COUNT - lengths // 2), lengths)


def _mask_intervals(starts: np.ndarray, lengths: np.ndarray) -> np.ndarray:
    bins = np.arange(BIN_COUNT)
    return (bins >= starts) & (bins < starts + lengths)


def _reduce_to_blocks(mask: np.ndarray) -> np.ndarray:
    return mask.reshape(len(mask), BLOCK_COUNT, BIN_COUNT // BLOCK_COUNT).any(2)


def _draw_shape_faults(count: int, rng: np.random.Generator) -> np.ndarray:
    """Count x bins: an offset, noise, an oscillation, or 0 for a fault in roughness alone."""
    frequency, phase = rng.uniform((0.2, 0), (1.5, 2 * np.pi), (count, 2)).T[..., None]
    curves = (
        1,
        rng.normal(size=(count, BIN_COUNT)),
        np.sin(frequency * np.arange(BIN_COUNT) + phase),
        0,
    )
    amplitude = np.exp(rng.uniform(-1, 2.5, (count, 1))) * rng.choice([-1, 1], (count, 1))
    choices = rng.integers(len(curves), size=(count, 1))
    return amplitude * np.select([choices == index for index in range(len(curves))], curves)
