"""Describes a channel by overlapping patches at several time scales.

A patch has BIN_COUNT bins in BLOCK_COUNT blocks, and starts at every block. Its features are the
bins' means around the patch's level (the shape), and the log of each block's mean absolute change
(the roughness). The time scale is the bin width in slots.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import accumulate, pairwise

import bottleneck as bn
import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from ldaad_core.series.preprocessing.grid import sum_bins

BIN_COUNT, BLOCK_COUNT = 16, 4
BINS_PER_BLOCK = BIN_COUNT // BLOCK_COUNT
FEATURE_COUNT = BIN_COUNT + BLOCK_COUNT
SHAPE, ROUGHNESS = slice(0, BIN_COUNT), slice(BIN_COUNT, FEATURE_COUNT)
# The empty blocks between two time scales: as many as a patch reaches beyond its last block.
SEPARATOR_BLOCKS = BLOCK_COUNT - 1


@dataclass(frozen=True)
class Patches:
    """The patches of all time scales, one scale after another, so that one pass handles them all.

    Patch i ends with block i; NaN marks gaps and padding. No patch spans two time scales.
    """

    features: np.ndarray  # channels x patches x FEATURE_COUNT
    bin_means: np.ndarray  # channels x bins
    bin_weights: np.ndarray  # channels x bins: the square root of the observed share
    block_weights: np.ndarray  # channels x blocks: the same for the changes
    patch_counts: list[int]  # by time scale

    def list_slices(self) -> list[tuple[slice, slice, slice]]:
        """For each time scale, its patches, its blocks and its bins."""
        return [
            (
                slice(start, stop),
                slice(start, stop - SEPARATOR_BLOCKS),
                slice(start * BINS_PER_BLOCK, (stop - SEPARATOR_BLOCKS) * BINS_PER_BLOCK),
            )
            for start, stop in pairwise(accumulate(self.patch_counts, initial=0))
        ]


def choose_bin_widths(window: int, row_count: int) -> list[int]:
    """Powers of two, up to patches of four windows or a third of the history."""
    max_width = max(1, min(4 * window, row_count // 3) // BIN_COUNT)
    return [2**exponent for exponent in range(max_width.bit_length())]


def extract_patches(
    grid: np.ndarray, changes: np.ndarray, min_change: np.ndarray, bin_widths: Sequence[int]
) -> Patches:
    """`grid` and `changes` are channels x slots. Roughness is log(change + `min_change`)."""
    bins = _split_sums_and_counts(grid)
    blocks = sum_bins(_split_sums_and_counts(changes), BINS_PER_BLOCK)
    patch_counts = [blocks.shape[1] // width + SEPARATOR_BLOCKS for width in bin_widths]
    widths = np.repeat(np.array(bin_widths, np.float32), patch_counts)[:-SEPARATOR_BLOCKS]
    bin_sums, bin_counts = _join_scales(bins, len(bin_widths), SEPARATOR_BLOCKS * BINS_PER_BLOCK)
    block_sums, block_counts = _join_scales(blocks, len(bin_widths), SEPARATOR_BLOCKS)
    with np.errstate(invalid="ignore"):
        means, roughness = bin_sums / bin_counts, np.log(block_sums / block_counts + min_change)
        block_means = sum_bins(bin_sums, BINS_PER_BLOCK) / sum_bins(bin_counts, BINS_PER_BLOCK)
    levels = _compute_levels(_cut_patches(block_means, 1))
    features = np.empty((*levels.shape, FEATURE_COUNT), np.float32)
    np.subtract(_cut_patches(means, BINS_PER_BLOCK), levels[..., None], features[..., SHAPE])
    features[..., ROUGHNESS] = _cut_patches(roughness, 1)
    bin_weights = np.sqrt(bin_counts / widths.repeat(BINS_PER_BLOCK))
    block_weights = np.sqrt(block_counts / (widths * BINS_PER_BLOCK))
    return Patches(features, means, bin_weights, block_weights, patch_counts)


def compute_shape_levels(shapes: np.ndarray) -> np.ndarray:
    """The level of each row of `shapes` (patches x BIN_COUNT), as `extract_patches` defines it."""
    return _compute_levels(bn.nanmean(shapes.reshape(-1, BLOCK_COUNT, BINS_PER_BLOCK), axis=2))


def reduce_overlaps(
    function: np.ufunc, by_position: Sequence[np.ndarray] | np.ndarray
) -> np.ndarray:
    """Reduce over the patches that cover each block, giving channels x blocks x ...

    `by_position[i]` is channels x patches x ...: the values of each patch's block i.
    """
    block_count = by_position[0].shape[1] - BLOCK_COUNT + 1
    total = by_position[-1][:, :block_count].copy()
    for offset in range(1, BLOCK_COUNT):
        function(total, by_position[-1 - offset][:, offset : offset + block_count], out=total)
    return total


def _split_sums_and_counts(grid: np.ndarray) -> np.ndarray:
    """The channels' sums, followed by their counts, on the first axis."""
    is_observed = ~np.isnan(grid)
    return np.concatenate([np.where(is_observed, grid, 0), is_observed], dtype=np.float32)


def _join_scales(totals: np.ndarray, scale_count: int, separator_length: int) -> np.ndarray:
    """2 x channels x values: the sums and counts `totals` at each time scale, with separators."""
    parts, separator = [totals], np.zeros((len(totals), separator_length), np.float32)
    for _ in range(scale_count - 1):
        parts += [separator, sum_bins(parts[-1], 2)]
    return np.concatenate(parts, 1).reshape(2, len(totals) // 2, -1)


def _cut_patches(values: np.ndarray, values_per_block: int) -> np.ndarray:
    padding = (BLOCK_COUNT - 1) * values_per_block
    padded = np.full((len(values), values.shape[1] + 2 * padding), np.nan, np.float32)
    padded[:, padding:-padding] = values
    length = BLOCK_COUNT * values_per_block
    return sliding_window_view(padded, length, axis=1)[:, ::values_per_block]


def _compute_levels(block_means: np.ndarray) -> np.ndarray:
    """The median of four block means. Minima and maxima are much faster than a sort."""
    first, second, third, fourth = np.moveaxis(block_means, -1, 0)
    levels = np.maximum(np.minimum(first, second), np.minimum(third, fourth))
    levels += np.minimum(np.maximum(first, second), np.maximum(third, fourth))
    levels /= 2
    has_gap = np.isnan(levels)
    levels[has_gap] = bn.nanmedian(block_means[has_gap], axis=1)
    return levels
