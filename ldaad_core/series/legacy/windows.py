"""Converts rows to windows: scaled, deseasonalised and centred, with NaN for missing rows."""

from collections.abc import Iterator
from dataclasses import dataclass

import bottleneck as bn
import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from ldaad_core.series.metadata import LegacyMetadata
from ldaad_core.series.preprocessing.timeline import Timeline

# The baseline level is the median over this many past windows.
BASELINE_WINDOWS = 8
# Indices of the shifts from the baseline: of a window's median, and of the median and the mean
# over the last BASELINE_WINDOWS / 2 windows.
DRIFT, SUSTAINED_DRIFT, MEAN_SHIFT = range(3)
MAX_SCALED_VALUE = 1e6
MAX_BATCH_CELLS = 2**17

type Batch = tuple[np.ndarray, np.ndarray, np.ndarray]  # windows, level, shifts


@dataclass(frozen=True)
class Segment:
    """Consecutive rows of a series. Values are in scaled units."""

    windows: np.ndarray  # slots x window x channels, a view of the evenly spaced rows
    slots: np.ndarray  # each row's index in `windows`
    level: np.ndarray  # rows x channels: the median of each row's window
    shifts: np.ndarray  # rows x 3 x channels; NaN if unknown
    offset: np.ndarray  # rows x channels, in the data's units: centre plus season

    def iterate_batches(self, rows: np.ndarray | None = None) -> Iterator[tuple[np.ndarray, Batch]]:
        """Yield (row indices, batch) for `rows`; all rows by default."""
        rows = np.arange(len(self.slots)) if rows is None else rows
        size = max(64, MAX_BATCH_CELLS // max(self.windows[0].size, 128))
        for start in range(0, len(rows), size):
            batch = rows[start : start + size]
            windows, level = self.windows[self.slots[batch]], self.level[batch]
            windows -= level[:, None]
            yield batch, (windows, level, self.shifts[batch])


def build_segment(
    layout: LegacyMetadata, arrays: dict[str, np.ndarray], timeline: Timeline, ranks: slice
) -> Segment:
    """Preprocess `ranks` with the stored `arrays`: centre, scale, profile0, profile1, ..."""
    window, context = layout.window, BASELINE_WINDOWS * layout.window
    read_ranks = slice(max(0, ranks.start - context), ranks.stop + (window - 1) // 2)
    values, season = timeline.read_values(read_ranks), np.zeros(1)
    for index, period in enumerate(layout.periods):
        clock = timeline.compute_wall_clock(read_ranks, layout.zone)
        season = season + _interpolate_profile(arrays[f"profile{index}"], period, clock)
    offset = np.broadcast_to(arrays["centre"] + season, values.shape)
    with np.errstate(over="ignore"):
        scaled = ((values - offset) / arrays["scale"]).clip(-MAX_SCALED_VALUE, MAX_SCALED_VALUE)
    distances = np.rint(timeline.compute_steps(read_ranks) / layout.step).clip(1, context)
    slots = np.concatenate([[0], distances.astype(int).cumsum()])
    grid = np.full((values.shape[1], max(slots[-1] + window, context)), np.nan, np.float32)
    grid[:, slots + window // 2] = scaled.T
    rows = slice(ranks.start - read_ranks.start, ranks.stop - read_ranks.start)
    last = slots[rows] + window - 1
    level = bn.move_median(grid, window, min_count=1).T[last]
    baseline = bn.move_median(grid, context, min_count=context * 3 // 4).T[last]
    sustained = bn.move_median(grid, context // 2, min_count=1).T[last]
    # In double precision, or a running sum would keep the rounding error of one huge value.
    mean = bn.move_mean(grid.astype(float), context // 2, min_count=1).T[last]
    shifts = np.stack([level, sustained, mean], 1, dtype=np.float32) - baseline[:, None]
    windows = sliding_window_view(grid.T.copy(), window, axis=0).swapaxes(1, 2)
    return Segment(windows, slots[rows], np.nan_to_num(level), shifts, offset[rows])


def _interpolate_profile(profile: np.ndarray, period: float, clock: np.ndarray) -> np.ndarray:
    position = clock % period * (len(profile) / period)
    index = position.astype(int)
    lower, upper = (profile.take(index + shift, axis=0, mode="wrap") for shift in (0, 1))
    return lower + (position - index)[:, None] * (upper - lower)
