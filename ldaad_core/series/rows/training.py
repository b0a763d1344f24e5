"""Trains the network to reconstruct rows with masked values, and calibrates its score."""

import numpy as np
import torch

from ldaad_core.progress import ProgressCallback
from ldaad_core.series.optimizer import FunctionalAdam
from ldaad_core.series.rows.network import Network, compute_score, compute_strength
from ldaad_core.series.weights import initialise_parameters

STEP_COUNT, BATCH_SIZE, LEARNING_RATE = 800, 96, 4e-3
# The third of a shuffled batch in which values may be masked.
MASKED_ROWS = slice(24, 56)
MAX_SAMPLE_CELLS, SAMPLE_ROW_RANGE = 16_000_000, (2_000, 20_000)
MAX_REPLAY_CELLS, REPLAY_ROW_RANGE = 2_000_000, (16, 2_000)
# In scaled units: smaller errors are the network's approximation error, not noise in the data.
MIN_NOISE = 0.02
MIN_THRESHOLD_STRENGTH = 1.1


def train_network(
    network: Network, parts: list[np.ndarray], seed: int, progress: ProgressCallback
) -> None:
    """`parts` holds the scaled, non-empty rows of each training span."""
    rng, generator = np.random.default_rng(seed), torch.Generator().manual_seed(seed)
    initialise_parameters(network.parameters(), generator)
    optimizer = FunctionalAdam([*network.coder.parameters(), *network.to_latent.parameters()])
    shares = np.array([len(part) for part in parts]) / sum(len(part) for part in parts)
    for step in range(STEP_COUNT):
        if step % 10 == 0:
            progress(step / STEP_COUNT, "Learning what is ordinary")
        row_counts = zip(parts, rng.multinomial(BATCH_SIZE, shares), strict=True)
        rows = np.concatenate([part[rng.choice(len(part), count)] for part, count in row_counts])
        masked, indices = rows.copy(), rng.permutation(BATCH_SIZE)[MASKED_ROWS]
        masked[indices] = _mask_values(rng, rows[indices])
        inputs, targets = (torch.from_numpy(side).to(network.noise) for side in (masked, rows))
        learning_rate = LEARNING_RATE * min((step + 1) / 30, 1 - step / STEP_COUNT)
        optimizer.step(network.compute_loss(inputs, targets, generator), learning_rate)


def calibrate_network(network: Network, parts: list[np.ndarray], seed: int) -> float:
    """Set `network.noise` and `network.replay` from a sample of `parts`; return the threshold."""
    channel_count = len(network.noise)
    sample_size = np.clip(MAX_SAMPLE_CELLS // channel_count, *SAMPLE_ROW_RANGE)
    share = sample_size / sum(len(part) for part in parts)
    # Not the model's seed: which rows set the threshold should not vary with it.
    rows = np.concatenate([p[np.random.default_rng(0).random(len(p)) < share] for p in parts])
    sample = torch.from_numpy(np.random.default_rng(seed).permutation(rows)).to(network.noise)
    strength = compute_strength(network.compute_residuals(sample))
    noise = max(_compute_tail_quantiles(strength.cpu().numpy())[1], MIN_NOISE)
    network.noise, strength = torch.full_like(network.noise, noise), strength / noise
    threshold = _estimate_threshold(strength.cpu().numpy())
    replay_size = np.clip(MAX_REPLAY_CELLS // channel_count, *REPLAY_ROW_RANGE)
    normal_rows, limit = sample[compute_score(strength) <= threshold], torch.finfo(torch.half).max
    network.replay = normal_rows[:replay_size].clamp(-limit, limit).half()
    return threshold


def _mask_values(rng: np.random.Generator, rows: np.ndarray) -> np.ndarray:
    """Copy `rows`, and in about half of them set some or all channels to NaN."""
    shape = (len(rows), 1)
    # The order and the number of draws determine the model that a seed gives.
    is_frequent = rng.integers(2, size=shape) == 1
    is_rare = rng.random(shape) < rng.random(shape) ** 2
    is_masked_row = np.where(rng.random(shape) < 0.75, is_frequent, is_rare)
    draws = rng.random(rows.shape)
    is_masked = draws <= np.maximum(draws.min(1, keepdims=True), 0.5 * rng.random(shape) ** 2)
    is_masked |= rng.random(shape) < 0.5
    return np.where(is_masked_row & is_masked, np.float32(np.nan), rows)


def _compute_tail_quantiles(values: np.ndarray) -> tuple[float, float]:
    """The 90th and 95th percentiles, capped in case more than 5% of `values` are anomalous."""
    q80, q90, q95 = np.quantile(values, [0.8, 0.9, 0.95])
    return min(q90, 3 * q80), min(q95, 4 * q80)


def _estimate_threshold(strength: np.ndarray) -> float:
    """Extrapolate the upper tail of `strength`, which is robust to anomalies in the history."""
    q90, q95 = _compute_tail_quantiles(strength)
    extrapolated = np.clip(q95 + 8 * (q95 - q90), MIN_THRESHOLD_STRENGTH * q95, 2.5 * q95)
    return compute_score(torch.tensor(max(extrapolated, MIN_THRESHOLD_STRENGTH))).item()
