"""Draws small line charts as SVG paths."""

import numpy as np
import pandas as pd

from ldaad_core.flows.alarms.runs.score_files import ScoredSeries
from ldaad_core.flows.alarms.view import AlarmView
from ldaad_core.series.events.downsampling import TimeBins
from ldaad_core.ui.alarms.protocol import SvgPath

THUMBNAIL_BIN_COUNT = 40


def compute_points(
    scored: ScoredSeries, values: np.ndarray, start: int, end: int, bin_count: int
) -> np.ndarray:
    """Return (x from 0 to 100, value) pairs, shape (points, 2)."""
    bins = TimeBins(scored.times, start, end, bin_count, scored.sampling.pause)
    extrema = np.c_[bins.compute_minima(values), bins.compute_maxima(values)]
    extrema[1::2] = extrema[1::2, ::-1]  # the line rises in one bin and falls in the next
    x = 100 * ((bins.times - start) / max(1, end - start))
    return np.c_[x, extrema[:, 0]] if bins.is_exact else np.c_[x.repeat(2), extrema.ravel()]


def build_paths(traces: list[np.ndarray]) -> list[SvgPath]:
    """Return a path for each array of points in `traces`, all on the same vertical scale."""
    all_values = np.concatenate([[np.nan], *(points[:, 1] for points in traces)])
    minimum, maximum = np.fmin.reduce(all_values), np.fmax.reduce(all_values)
    paths = []
    for xs, values in (points.T for points in traces):
        ys = 94 - 88 * (values - minimum) / (maximum - minimum or 1)
        is_after_gap = np.isnan(np.r_[np.nan, ys[:-1]])
        points = np.c_[is_after_gap, xs, ys][~np.isnan(ys)].tolist()
        # "h0" draws a dot where a point has a gap on both sides.
        steps = (
            f"M{x:.1f} {y:.1f}h0" if is_start else f"L{x:.1f} {y:.1f}" for is_start, x, y in points
        )
        paths.append("".join(steps))
    return paths


def build_thumbnails(view: AlarmView, events: pd.DataFrame) -> list[SvgPath]:
    """Return a path for each event: its top channel, with a margin on both sides."""
    scored = view.scored
    margin = int(scored.sampling.step * scored.sampling.join)
    channels = np.array([view.get_top_channels([peak])[0] for peak in events["peak"]], int)
    starts, ends = scored.times[events["first"]] - margin, scored.times[events["last"]] + margin
    paths = np.empty(len(events), object)
    for channel in np.unique(channels):
        indices, values = np.flatnonzero(channels == channel), scored.values[channel]
        traces = [
            compute_points(scored, values, int(starts[i]), int(ends[i]), THUMBNAIL_BIN_COUNT)
            for i in indices
        ]
        paths[indices] = build_paths(traces)
    return paths.tolist()
