"""Measures the level, season and noise that a new-normal mark covers."""

from dataclasses import replace

import bottleneck as bn
import numpy as np

from ldaad_core.series.detector.arrays import concatenate_records
from ldaad_core.series.detector.detector import Detector
from ldaad_core.series.preprocessing.preprocessor import Preprocessor
from ldaad_core.series.preprocessing.regimes import Regimes
from ldaad_core.series.preprocessing.timeline import Timeline

MAX_REFERENCE_ROWS, MIN_NOISE_ROWS = 50_000, 24
# Smaller changes are sampling error: in level tolerances, and as a ratio.
MIN_SHIFT, MIN_RATIO = 0.75, 1.4


def add_regime(
    preprocessor: Preprocessor, detector: Detector, timeline: Timeline, ranks: slice
) -> Preprocessor:
    """Return `preprocessor` with a regime for the mark at `ranks`.

    A brush can start before the change, so the regime is measured on the mark's second half.
    """
    window, regimes = preprocessor.metadata.window, preprocessor.regimes
    length = min(ranks.stop - ranks.start, MAX_REFERENCE_ROWS)
    first = max(0, ranks.start - 4 * window)
    middle = ranks.start + length // 2 - first
    stop = min(len(timeline), max(ranks.start + length, first + middle + window // 2))
    segment = preprocessor.build_segment(timeline, slice(first, stop))
    residuals, bands = segment.residuals, detector.statistics.calibration.levels
    centre, below, above = bands.absolute
    before = _compute_median(residuals[:, : max(1, ranks.start - first - window // 2)], centre)
    after, tolerance = _compute_median(residuals[:, middle:], before), (below + above) / 2
    gains = np.nansum((np.abs(residuals - after) - np.abs(residuals - before)) / tolerance, 0)
    earliest = max(0, ranks.start - first - window)
    start = earliest + int(np.r_[0, gains[earliest:middle].cumsum()].argmax())

    scale = np.broadcast_to(segment.scale, residuals.shape)[:, -1:]
    season = np.broadcast_to(segment.season, residuals.shape)[:, start:] / scale
    slopes, periods = np.zeros_like(after), preprocessor.metadata.periods
    if periods and season.shape[1] * preprocessor.metadata.step >= min(periods):
        centred = season - season.mean(1, keepdims=True)
        covariance = np.nansum(centred * (residuals[:, start:] - after), 1, keepdims=True)
        slopes = covariance / (np.square(centred).sum(1, keepdims=True) + 1e-12)
        slopes *= np.abs(slopes) * centred.std(1, keepdims=True) > MIN_SHIFT * tolerance
        after = _compute_median(residuals[:, start:] - slopes * season, after)
    shifts = after - np.where(bands.is_stationary, centre, before)
    shifts *= (np.abs(shifts) > MIN_SHIFT * tolerance) | (slopes != 0)

    reference = segment.changes[:, middle:]
    normaliser = detector.statistics.normaliser
    ratios = bn.nanmean(reference, axis=1)[:, None] + normaliser.min_change
    ratios = np.nan_to_num(ratios / np.exp(normaliser.roughness_centre[-1]), nan=1.0)
    is_long = reference.shape[1] >= MIN_NOISE_ROWS
    is_constant = segment.is_repeat[:, middle + 1 :].all(1, keepdims=True) & is_long
    is_noise_changed = (np.abs(np.log(ratios)) > np.log(MIN_RATIO)) & is_long & ~is_constant
    regime = Regimes(
        np.maximum(segment.step_counts[[start]], regimes.starts[-1]),
        regimes.offsets[:, -1:] + shifts * scale,
        regimes.season_gains[:, -1:] * (1 + slopes),
        regimes.noise_gains[:, -1:] * np.where(is_noise_changed, ratios, 1),
        np.where(is_constant, segment.measurements.values[-1][:, None], np.nan),
    )
    return replace(preprocessor, regimes=concatenate_records([regimes, regime], -1))


def _compute_median(values: np.ndarray, default: np.ndarray) -> np.ndarray:
    medians = bn.nanmedian(values, axis=1)[:, None]
    return np.where(np.isnan(medians), default, medians)
