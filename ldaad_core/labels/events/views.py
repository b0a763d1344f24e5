"""Describes each row by its neighbourhood in time, relative to a baseline of normal rows."""

from collections.abc import Iterator
from dataclasses import dataclass
from math import ceil

import numpy as np

from ldaad_core.labels.events.recording import Recording
from ldaad_core.progress import ProgressCallback

BASELINE_SAMPLE_SIZE = 128
# A view is stored as one byte: its arcsinh in steps of 1/32, which saturates at 53 deviations.
QUANTISATION_STEPS = 32
VIEW_COUNT = 6
# A larger table stores the views of every few rows; if that is too little, of its first columns.
MAX_VIEW_BYTES = 75_000_000
CONTEXT_EVENT_COUNT = 6
MAX_JOINT_COLUMNS, MAX_COVARIANCE_ROWS = 200, 10_000


@dataclass(frozen=True)
class Views:
    """Quantised `channels` (n_views, n_stored_rows), and `summaries` over them.

    The summaries are the largest and the mean squared deviation of each view over all channels,
    and Mahalanobis distances, so they also describe a kind of fault that no ticket has shown.
    """

    channels: np.ndarray
    summaries: np.ndarray

    def take_rows(self, rows: np.ndarray) -> np.ndarray:
        """Return a float32 matrix of shape (len(rows), n_views + n_summaries)."""
        channels = self.channels.take(rows, axis=1) * np.float32(1 / QUANTISATION_STEPS)
        return np.concatenate([channels, self.summaries.take(rows, axis=1)]).T

    def take_summaries(self, rows: np.ndarray) -> np.ndarray:
        """Return a float32 matrix of shape (len(rows), n_summaries)."""
        return self.summaries.take(rows, axis=1).T


def get_short_window(recording: Recording) -> int:
    """Return the odd number of rows in the shortest window."""
    return max(3, int(recording.event_length ** (1 / 3)) // 2 * 2 + 1)


def compute_stride(recording: Recording, column_count: int) -> int:
    """Return the distance between stored rows. The short windows still cover every row."""
    size = VIEW_COUNT * column_count * len(recording.devices)
    return min(ceil(size / MAX_VIEW_BYTES), get_short_window(recording))


class ViewBuilder:
    """Computes the views of `recording`'s rows.

    `baseline_weights` is each row's weight in the baseline. With `is_per_device` each device has
    its own baseline; otherwise all share one.
    """

    def __init__(
        self,
        recording: Recording,
        baseline_weights: np.ndarray,
        is_per_device: bool,
        rng: np.random.Generator,
    ) -> None:
        self._starts, self._sizes = recording.find_runs()
        self._is_per_device = is_per_device
        self._sample = self._sample_baseline_rows(baseline_weights, rng)
        lengths = recording.tickets[1]
        self._short, self._long, self._context = (
            self._find_window_bounds(length)
            for length in (
                get_short_window(recording),
                max(7, np.average(lengths, weights=lengths) ** (2 / 3)),
                max(21, CONTEXT_EVENT_COUNT * recording.event_length),
            )
        )

    def build_views(
        self, features: np.ndarray, rows: np.ndarray, stride: int, progress: ProgressCallback
    ) -> Views:
        """The views of every `stride`-th row of `features[rows]`, computed one column at a time."""
        row_count, column_count = len(rows[::stride]), features.shape[1]
        kept_count = int(np.clip(MAX_VIEW_BYTES // (VIEW_COUNT * row_count), 1, column_count))
        channels = np.empty((kept_count * VIEW_COUNT, row_count), np.int8)
        summaries = np.zeros((2, VIEW_COUNT, row_count), np.float32)
        for column_index in range(column_count):
            progress(column_index / column_count, "Comparing each row with its baseline")
            column = features[rows, column_index]
            for index, view in enumerate(self._compute_channel_views(column)):
                compressed = np.arcsinh(view[::stride] * np.float32(0.5))
                squared = compressed * compressed
                np.maximum(summaries[0, index], squared, out=summaries[0, index])
                summaries[1, index] += squared
                if column_index < kept_count:
                    quantised = np.rint(compressed * QUANTISATION_STEPS).clip(-127, 127)
                    channels[column_index * VIEW_COUNT + index] = quantised
        summaries[1] /= column_count
        distances = [
            distance
            for index in (0, 1)
            for distance in self._compute_distances(
                channels[index::VIEW_COUNT][:MAX_JOINT_COLUMNS], stride
            )
        ]
        return Views(channels, np.vstack([*np.sqrt(summaries, out=summaries), *distances]))

    def _compute_distances(self, view: np.ndarray, stride: int) -> Iterator[np.ndarray]:
        """The log Mahalanobis distance from the baseline over channels, and its long mean."""
        sample = self._sample.ravel() // stride
        sample = view[:, sample[:: len(sample) // MAX_COVARIANCE_ROWS + 1]].astype(np.float32)
        centre, covariance = sample.mean(axis=1, keepdims=True), np.atleast_2d(np.cov(sample))
        covariance += np.eye(len(view)) * (0.01 * np.trace(covariance) / len(view) + 1)
        whitening = np.linalg.inv(np.linalg.cholesky(covariance)).astype(np.float32)
        chunks = np.array_split(view, view.size // 2**20 + 1, axis=1)
        squares = np.concatenate([np.square(whitening @ (c - centre)).mean(axis=0) for c in chunks])
        distances = np.log1p(squares) / 2
        yield distances
        yield _average_windows(_accumulate_values(distances.repeat(stride)), self._long)[::stride]

    def _compute_channel_views(self, column: np.ndarray) -> Iterator[np.ndarray]:
        """The deviation; its short and long mean; its roughness and spread; its local contrast."""
        deviation = self._standardise_values(column, self._is_per_device)
        yield deviation
        level = 3 * np.arcsinh(deviation / 3)  # One spike must not dominate a window.
        totals = _accumulate_values(level)
        short_mean, long_mean = (
            _average_windows(totals, self._short),
            _average_windows(totals, self._long),
        )
        yield self._standardise_values(short_mean)
        yield self._standardise_values(long_mean)
        steps = np.abs(np.diff(level, prepend=level[:1]))
        steps[self._starts] = steps.take(self._starts + 1, mode="clip")
        for variation in steps, np.abs(level - long_mean):
            mean_variation = _average_windows(_accumulate_values(variation), self._long)
            yield self._standardise_values(np.log(mean_variation + 0.05), self._is_per_device)
        yield self._standardise_values(
            short_mean - _average_windows(totals, self._context), self._is_per_device
        )

    def _standardise_values(self, values: np.ndarray, is_per_device: bool = False) -> np.ndarray:
        """Subtract the baseline's median and divide by its median absolute deviation."""
        sample = values[self._sample] if is_per_device else values[self._sample.reshape(1, -1)]
        sizes = self._sizes if is_per_device else self._sizes.sum(keepdims=True)
        centres = np.median(sample, axis=1)
        deviations = values - np.repeat(centres, sizes)
        median, upper = np.quantile(np.abs(sample - centres[:, None]), [0.5, 0.9], axis=1)
        # The other terms give a scale to a channel that is mostly, or always, constant.
        overall = np.add.reduceat(np.abs(deviations), sizes.cumsum() - sizes) / sizes
        scales = np.maximum(median, upper / 6) + 0.01 * overall + 1e-6
        deviations /= np.repeat(scales.astype(np.float32), sizes)
        return deviations

    def _sample_baseline_rows(self, weights: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """Row indices of shape (n_devices, sample_size), drawn in proportion to `weights`."""
        sample_size = min(BASELINE_SAMPLE_SIZE, int(self._sizes.mean()))
        totals = _accumulate_values(weights + 1e-6)
        low, high = totals[self._starts, None], totals[self._starts + self._sizes, None]
        shares = (np.arange(sample_size) + rng.random((len(low), sample_size))) / sample_size
        return (np.searchsorted(totals, low + (high - low) * shares) - 1).clip(0, len(weights) - 1)

    def _find_window_bounds(self, length: float) -> tuple[np.ndarray, np.ndarray]:
        """Each row's centred window, cut at its device's ends; the stop is exclusive."""
        rows, radius = np.arange(self._sizes.sum()), int(length) // 2
        starts = np.repeat(self._starts, self._sizes)
        stops = starts + np.repeat(self._sizes, self._sizes)
        return (
            np.maximum(rows - radius, starts).astype(np.int32),
            np.minimum(rows + radius + 1, stops).astype(np.int32),
        )


def _accumulate_values(values: np.ndarray) -> np.ndarray:
    return np.cumulative_sum(values, dtype=np.float64, include_initial=True)


def _average_windows(totals: np.ndarray, bounds: tuple[np.ndarray, np.ndarray]) -> np.ndarray:
    starts, stops = bounds
    sums = totals.take(stops)
    sums -= totals.take(starts)
    return np.divide(sums, stops - starts, dtype=np.float32)
