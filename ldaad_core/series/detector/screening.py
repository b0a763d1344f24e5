"""Finds a long fault in the history, which quantiles and a trimmed loss would take as ordinary."""

import bottleneck as bn
import numpy as np

from ldaad_core.series.preprocessing.statistics import compute_quantiles

BLOCK_COUNT, MAX_EPISODE_BLOCKS = 24, 10
MIN_BLOCK_SLOTS = 16
# Without the episode, the blocks' range must shrink by this factor.
MIN_RANGE_RATIO = 3.0
MIN_ROUGHNESS_RANGE = 0.5  # the log of a ratio


def find_fault_episodes(grid: np.ndarray, changes: np.ndarray) -> np.ndarray:
    """Channels x slots: one interval at most, whose level or roughness is unlike all the rest.

    A pattern that recurs is never an episode, since its other instances keep the range wide.
    """
    block_slots = grid.shape[1] // BLOCK_COUNT
    if block_slots < MIN_BLOCK_SLOTS:
        return np.zeros(grid.shape, bool)
    values, steps = (
        part[:, : BLOCK_COUNT * block_slots].reshape(len(grid), BLOCK_COUNT, -1)
        for part in (grid, changes)
    )
    step_means = bn.nanmean(steps, axis=2)
    [noise] = compute_quantiles(step_means, [0.5])
    is_episode = _find_interval(bn.nanmedian(values, axis=2), noise / 2 + 1e-6)
    roughness = np.log(bn.nanmedian(steps, axis=2) + noise / 4 + 1e-6)
    is_episode |= _find_interval(roughness, MIN_ROUGHNESS_RANGE)
    # The neighbouring blocks hold the fault's edges.
    is_episode[:, 1:] |= is_episode[:, :-1].copy()
    is_episode[:, :-1] |= is_episode[:, 1:].copy()
    is_episode[is_episode.mean(1) > 0.5] = False
    blocks = np.minimum(np.arange(grid.shape[1]) // block_slots, BLOCK_COUNT - 1)
    return is_episode[:, blocks]


def _find_interval(summaries: np.ndarray, min_range: np.ndarray | float) -> np.ndarray:
    """Channels x blocks: the interval that best trades its length for the range of the rest."""
    blocks = np.arange(BLOCK_COUNT)
    intervals = np.array(
        [
            (blocks >= start) & (blocks < start + length)
            for length in range(MAX_EPISODE_BLOCKS + 1)
            for start in range(BLOCK_COUNT - length + 1 if length else 1)
        ]
    )
    rest = np.where(intervals, np.nan, summaries[:, None])
    ranges = np.nan_to_num(bn.nanmax(rest, axis=2) - bn.nanmin(rest, axis=2), nan=np.inf)
    ranges = np.maximum(ranges, min_range)
    best = (ranges * (1 + intervals.mean(1))).argmin(1)
    is_distinct = ranges[:, 0] > MIN_RANGE_RATIO * ranges[np.arange(len(best)), best]
    return intervals[best] & is_distinct[:, None]
