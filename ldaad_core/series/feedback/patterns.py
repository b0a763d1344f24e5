"""A *pattern* is one channel around one slot: its patch at each time scale, and its context."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import bottleneck as bn
import numpy as np

from ldaad_core.series.detector.patches import (
    BIN_COUNT,
    BINS_PER_BLOCK,
    BLOCK_COUNT,
    FEATURE_COUNT,
    ROUGHNESS,
    SHAPE,
)
from ldaad_core.series.detector.reconstruction import PatchNormaliser

# In bin widths from the middle of the pattern's slot, which is the middle of a bin.
BIN_EDGES = np.arange(BIN_COUNT + 1) - (BIN_COUNT + 1) / 2
MIN_OBSERVED_SHARE = 0.4


@dataclass(frozen=True)
class Patterns:
    """Each array has a row for each pattern."""

    features: np.ndarray  # x time scales x FEATURE_COUNT: normalised, with NaN in gaps
    shifts: np.ndarray  # the widest patch's level from the usual one, in level tolerances
    channel_scores: np.ndarray  # x channels: the highest score nearby, in thresholds
    ages: np.ndarray  # the slots since the alarm started
    channels: np.ndarray
    clock: np.ndarray  # local time in seconds, or row numbers
    is_signal_loss: np.ndarray

    def __len__(self) -> int:
        return len(self.channels)

    def __getitem__(self, selection: slice | np.ndarray) -> Patterns:
        return Patterns(*(array[selection] for array in vars(self).values()))

    @property
    def scores(self) -> np.ndarray:
        """The highest score nearby on the pattern's own channel, in thresholds."""
        return self.channel_scores[np.arange(len(self)), self.channels]


def create_empty_patterns(scale_count: int, channel_count: int) -> Patterns:
    return Patterns(
        np.zeros((0, scale_count, FEATURE_COUNT), np.float32),
        np.zeros(0, np.float32),
        np.zeros((0, channel_count), np.float32),
        np.zeros(0, np.float32),
        np.zeros(0, int),
        np.zeros(0),
        np.zeros(0, bool),
    )


def integrate_values(residuals: np.ndarray, changes: np.ndarray) -> np.ndarray:
    """2 x (slots + 1): the running sums of each argument, with the counts as imaginary parts."""
    values = np.array([residuals, changes], float)
    is_observed = ~np.isnan(values)
    return np.pad((np.where(is_observed, values, 0) + 1j * is_observed).cumsum(1), ((0, 0), (1, 0)))


def compute_bin_edges(
    slots: np.ndarray, stretches: np.ndarray | float, bin_widths: Sequence[int]
) -> np.ndarray:
    """Patterns x time scales x edges, in slots."""
    widths = np.array(bin_widths)[:, None] / np.reshape(stretches, (-1, 1, 1))
    return (slots[:, None, None] + 0.5) + widths * BIN_EDGES


def cut_patches(
    integrals: np.ndarray,
    slots: np.ndarray,
    stretches: np.ndarray | float,
    bin_widths: Sequence[int],
    normaliser: PatchNormaliser,
    channels: np.ndarray,
    is_hidden: np.ndarray | bool = False,
) -> tuple[np.ndarray, np.ndarray]:
    """The features around `slots`, and the level of each widest patch in scaled units.

    The bins that `is_hidden` selects become gaps.
    """
    edges = compute_bin_edges(slots, stretches, bin_widths)
    widths = edges[..., 1:2] - edges[..., :1]
    means = np.where(is_hidden, np.nan, _average_between(integrals[0], edges, widths))
    changes = _average_between(integrals[1], edges[..., ::BINS_PER_BLOCK], BINS_PER_BLOCK * widths)
    levels = bn.nanmean(means, axis=2)
    features = np.empty((*means.shape[:2], FEATURE_COUNT), np.float32)
    features[..., SHAPE] = (means - levels[..., None]) / _select_channels(
        normaliser.shape_unit, channels
    )
    features[..., ROUGHNESS] = np.log(changes.clip(0) + normaliser.min_change[channels, :, None])
    features[..., ROUGHNESS] -= _select_channels(normaliser.roughness_centre, channels)
    return features, bn.nanmedian(means[:, -1], axis=1)


def truncate_patterns(patterns: Patterns, bin_widths: Sequence[int], slot_count: int) -> Patterns:
    """`patterns` as they would be if the data ended `slot_count` slots after their own."""
    is_later = np.array(bin_widths)[:, None] * BIN_EDGES[1:] > slot_count + 0.5
    is_later_block = is_later.reshape(len(bin_widths), BLOCK_COUNT, -1).any(2)
    features = np.where(np.c_[is_later, is_later_block], np.nan, patterns.features)
    features[..., SHAPE] -= bn.nanmean(features[..., SHAPE], axis=2)[..., None]
    # A shift depends on the later slots. While a patch holds the onset, its shape has the height.
    has_onset = patterns.ages < bin_widths[-1] * BIN_COUNT // 2
    shifts = np.where(has_onset & is_later[-1].any(), np.float32(0), patterns.shifts)
    return replace(patterns, features=features, shifts=shifts)


def _average_between(integral: np.ndarray, edges: np.ndarray, widths: np.ndarray) -> np.ndarray:
    edges = edges.clip(0, len(integral) - 1)
    indices = edges.astype(np.intp).clip(max=len(integral) - 2)
    below = integral[indices]
    totals = np.diff(below + (edges - indices) * (integral[indices + 1] - below))
    counts = np.where(totals.imag > MIN_OBSERVED_SHARE * widths, totals.imag, np.nan)
    return (totals.real / counts).astype(np.float32)


def _select_channels(by_scale_and_channel: np.ndarray, channels: np.ndarray) -> np.ndarray:
    """Patterns x time scales x 1."""
    return by_scale_and_channel.swapaxes(0, 1)[channels]
