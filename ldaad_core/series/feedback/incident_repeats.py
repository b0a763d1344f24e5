"""Finds the repeats of an incident that are too faint for the detector, with matched filters."""

from collections.abc import Iterator
from dataclasses import dataclass

import bottleneck as bn
import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy.ndimage import gaussian_filter1d
lazy from scipy.signal import resample

from ldaad_core.series.feedback.trace import Trace
from ldaad_core.series.preprocessing.grid import average_bins

TEMPLATE_BINS = 96
STRETCHES = np.exp(np.linspace(-0.25, 0.25, 11))
OVERSAMPLING = 4
# In bins: the running medians that give the level and the local noise.
LEVEL_BINS, NOISE_BINS = 129, 257
PREDICTOR_ORDER = 8
# The local noise around a match counts as at least this share of the usual variance.
MIN_VARIANCE, PRIOR_BINS = 0.6, 8
BINS_PER_BATCH = 8192


@dataclass(frozen=True)
class RepeatFilters:
    """Each array has a row for each filter."""

    mark_indices: np.ndarray
    channels: np.ndarray
    bin_widths: np.ndarray  # in slots
    predictors: np.ndarray  # x PREDICTOR_ORDER: the autoregression that whitens the channel
    noise: np.ndarray  # the standard deviation of its errors
    templates: np.ndarray  # x TEMPLATE_BINS: the whitened incident
    limits: np.ndarray  # a repeat's least signal-to-noise ratio

    @property
    def reach(self) -> int:
        """How many slots away a row can affect a match."""
        bin_count = (LEVEL_BINS + NOISE_BINS) // 2 + TEMPLATE_BINS + PREDICTOR_ORDER
        return bin_count * int(self.bin_widths.max(initial=0))

    def find_repeats(self, trace: Trace) -> Iterator[tuple[int, slice, int]]:
        """Yield the channel, the slots and the mark's index of each match."""
        for index, ratios in enumerate(self.measure_ratios(trace, self.limits)):
            energy = np.square(self.templates[index]).cumsum()
            first, last = (
                energy.searchsorted(energy[-1] * np.array([0.1, 0.9])) - TEMPLATE_BINS // 2
            )
            channel, width = int(self.channels[index]), int(self.bin_widths[index])
            for centre in np.flatnonzero(ratios > self.limits[index]).tolist():
                slots = slice(max(0, centre + first) * width, max(0, centre + last + 1) * width)
                yield channel, slots, int(self.mark_indices[index])

    def measure_ratios(self, trace: Trace, min_ratios: np.ndarray) -> Iterator[np.ndarray]:
        """For each filter, each bin's signal-to-noise ratio; 0 well below its `min_ratios`."""
        whitened: dict[tuple[int, int], np.ndarray] = {}
        for index, key in enumerate(
            zip(self.channels.tolist(), self.bin_widths.tolist(), strict=True)
        ):
            if key not in whitened:
                whitened[key] = whiten_values(
                    read_bins(trace, *key), self.predictors[index], self.noise[index]
                )
            yield match_template(whitened[key], self.templates[index], min_ratios[index])


def create_empty_filters() -> RepeatFilters:
    indices, values = np.zeros(0, int), np.zeros(0)
    return RepeatFilters(
        indices,
        indices,
        indices,
        np.zeros((0, PREDICTOR_ORDER)),
        values,
        np.zeros((0, TEMPLATE_BINS)),
        values,
    )


def read_bins(trace: Trace, channel: int, bin_width: int) -> np.ndarray:
    """A channel's bin means around their running median, with NaN in gaps."""
    means = average_bins(trace.residuals[channel : channel + 1], bin_width)[0]
    return means - _compute_running_median(means, LEVEL_BINS)


def whiten_values(values: np.ndarray, predictor: np.ndarray, noise: float) -> np.ndarray:
    """The prediction errors, in units of a noise that is partly the usual and partly the local."""
    errors = np.convolve(np.nan_to_num(values), np.r_[1, -predictor])[: len(values)]
    local_noise = 1.48 * _compute_running_median(np.abs(errors), NOISE_BINS)
    return (errors / np.sqrt((noise**2 + np.square(local_noise)) / 2)).astype(np.float32)


def stretch_template(template: np.ndarray) -> np.ndarray:
    """STRETCHES x bins."""
    fine, bins = resample(template, OVERSAMPLING * TEMPLATE_BINS), np.arange(TEMPLATE_BINS)
    positions = (bins - TEMPLATE_BINS // 2) / STRETCHES[:, None] + TEMPLATE_BINS // 2
    return np.interp(OVERSAMPLING * positions, np.arange(len(fine)), fine, 0, 0)


def match_template(values: np.ndarray, template: np.ndarray, min_ratio: float) -> np.ndarray:
    """At each bin, the t statistic of the best stretch of `template` centred there.

    Dividing by what the template leaves unexplained keeps a burst of noise from matching.
    """
    kernels = stretch_template(template).astype(np.float32)
    kernels /= np.linalg.norm(kernels, axis=1, keepdims=True) + 1e-12
    envelopes = gaussian_filter1d(np.square(kernels), 3, axis=1)
    envelopes = np.minimum(3 * envelopes / (envelopes.max(1, keepdims=True) + 1e-12), 1)
    padded = np.pad(values, (TEMPLATE_BINS // 2, TEMPLATE_BINS // 2 - 1))
    windows, ratios = sliding_window_view(padded, TEMPLATE_BINS), np.zeros(len(values), np.float32)
    for start in range(0, len(values), BINS_PER_BATCH):
        batch = np.ascontiguousarray(windows[start : start + BINS_PER_BATCH])
        products = kernels @ batch.T
        rows = np.flatnonzero(products.max(0) > min_ratio * MIN_VARIANCE**0.5)
        products = products[:, rows]
        unexplained = (envelopes @ np.square(batch[rows]).T - np.square(products)).clip(0)
        variances = (unexplained + PRIOR_BINS) / (envelopes.sum(1, keepdims=True) + PRIOR_BINS)
        ratios[start + rows] = (products / np.sqrt(variances.clip(MIN_VARIANCE))).max(0)
    return ratios


def _compute_running_median(values: np.ndarray, length: int) -> np.ndarray:
    padded = np.pad(values, (length // 2, length // 2 + 1), constant_values=np.nan)
    return bn.move_median(padded, length, min_count=1)[length - 1 : -1]
