"""Judges a channel's level. The VAE cannot, since each patch is centred on its own level."""

from dataclasses import dataclass

import bottleneck as bn
import numpy as np

from ldaad_core.series.detector.tolerances import estimate_tolerance
from ldaad_core.series.preprocessing.grid import average_bins
from ldaad_core.series.preprocessing.statistics import compute_quantiles, select_nearer_to_zero

BASELINE_BIN_SLOTS = 16
SMOOTHING_RADIUS = 8
LOOKAHEAD_SLOTS = (SMOOTHING_RADIUS + 1) * BASELINE_BIN_SLOTS
TOLERANCE_FACTOR = 0.75
MIN_DEVIATION = 0.02  # in scaled units
# A channel drifts if its history's ends differ by this share of its range of levels.
MIN_DRIFT_SHARE = 0.4


@dataclass(frozen=True)
class LevelBands:
    """The ordinary deviations of a trace. A band is 3 x channels x 1: centre, below and above."""

    absolute: np.ndarray
    relative: np.ndarray  # to the baseline
    final_level: np.ndarray  # channels x 1: stands in for an unknown baseline
    drift: np.ndarray  # channels x 1: the history's absolute change in level per slot
    is_stationary: np.ndarray  # channels x 1


@dataclass(frozen=True)
class Baseline:
    """Channels x slots: the trailing median, NaN where too few values precede it."""

    values: np.ndarray
    length: int  # in slots
    elapsed: np.ndarray  # slots: the time from the history's end, in slots


def compute_baseline(
    grid: np.ndarray, slot_count: int, bin_slots: int = BASELINE_BIN_SLOTS
) -> np.ndarray:
    """The median of the bin means in the `slot_count` slots before each slot's bin."""
    bin_count = max(2, slot_count // bin_slots)
    means = np.pad(average_bins(grid, bin_slots), ((0, 0), (bin_count, 0)), constant_values=np.nan)
    medians = bn.move_median(means, bin_count, min_count=max(1, bin_count // 8))
    return medians[:, bin_count - 1 : -1].repeat(bin_slots, 1)


def smooth_levels(grid: np.ndarray) -> np.ndarray:
    """The centred running median, which keeps steps sharp. NaN if it has too few values."""
    padded = np.pad(grid, ((0, 0), (0, 2 * SMOOTHING_RADIUS)), constant_values=np.nan)
    medians = bn.move_median(padded, 2 * SMOOTHING_RADIUS + 1, min_count=SMOOTHING_RADIUS + 1)
    return medians[:, SMOOTHING_RADIUS:-SMOOTHING_RADIUS]


def calibrate_levels(
    trace: np.ndarray, baseline: np.ndarray, min_tolerance: np.ndarray, slots_per_value: int = 1
) -> LevelBands:
    third = trace.shape[1] // 3
    first, last = (
        compute_quantiles(part, [0.5])[0] for part in (trace[:, :third], trace[:, -third:])
    )
    low, high = compute_quantiles(trace, [0.05, 0.95])
    last_known = (~np.isnan(baseline)).cumsum(1).argmax(1, keepdims=True)
    return LevelBands(
        absolute=_fit_band(trace, min_tolerance, slots_per_value),
        relative=_fit_band(trace - baseline, min_tolerance, slots_per_value),
        final_level=np.nan_to_num(np.take_along_axis(baseline, last_known, 1)),
        drift=np.abs(last - first) / max(1, 2 * third * slots_per_value),
        is_stationary=np.abs(last - first) <= MIN_DRIFT_SHARE * (high - low),
    )


def compare_levels(
    trace: np.ndarray, baseline: Baseline, bands: LevelBands
) -> tuple[np.ndarray, np.ndarray]:
    """Return the shift and the distance from the history's band, as multiples of the tolerances.

    A shift is far from both the baseline and the history's band, so that neither a slow trend nor
    a return to normal counts. The distance is 0 for a channel that drifts.
    """
    absolute = _divide_by_band(trace, bands.absolute)
    relative = _divide_by_band(trace - baseline.values, bands.relative)
    channels, slots = np.isnan(baseline.values).nonzero()
    # The history's last baseline stands in, with a tolerance that grows with its age.
    age = baseline.length + baseline.elapsed[slots]
    stale, drift = (
        trace[channels, slots] - bands.final_level[channels, 0],
        2 * age * bands.drift[channels, 0],
    )
    band = bands.relative[:, channels, 0]
    stale -= (stale - band[0]).clip(-drift, drift)
    relative[channels, slots] = _divide_by_band(stale, band) * baseline.length / age
    shift = np.abs(select_nearer_to_zero(absolute, relative))
    return np.fmax(shift, 0), np.fmax(np.abs(absolute) * bands.is_stationary, 0)


def calibrate_lasting_levels(
    grid: np.ndarray, baseline: np.ndarray, min_tolerance: np.ndarray
) -> LevelBands:
    """Bands for the median over SMOOTHING_RADIUS bins each way, which ignores short plateaus."""
    trace = smooth_levels(average_bins(grid, BASELINE_BIN_SLOTS))
    # A lasting shift must be visible beside the single rows' ordinary spread.
    low, high = compute_quantiles(grid, [0.25, 0.75])
    minimum = np.maximum(min_tolerance, 2 * (high - low))
    return calibrate_levels(trace, baseline[:, ::BASELINE_BIN_SLOTS], minimum, BASELINE_BIN_SLOTS)


def compare_lasting_levels(grid: np.ndarray, baseline: Baseline, bands: LevelBands) -> np.ndarray:
    """The shift, for a level that is ordinary only while it is brief."""
    bins = slice(None, None, BASELINE_BIN_SLOTS)
    means = average_bins(grid, BASELINE_BIN_SLOTS)
    baseline = Baseline(baseline.values[:, bins], baseline.length, baseline.elapsed[bins])
    # A bin counts only if it is shifted itself, so that the alarm ends with the fault.
    shifts = (compare_levels(trace, baseline, bands)[0] for trace in (smooth_levels(means), means))
    return np.minimum(*shifts).repeat(BASELINE_BIN_SLOTS, 1)


def _fit_band(trace: np.ndarray, min_tolerance: np.ndarray, slots_per_value: int) -> np.ndarray:
    [centre] = compute_quantiles(trace, [0.5])
    deviations = trace - centre
    typical = compute_quantiles(np.abs(deviations), [0.8])[0] + MIN_DEVIATION
    minimum = np.maximum(1.5 * typical, min_tolerance / 2)
    sides = (side.clip(0) for side in (-deviations, deviations))
    tolerances = (
        estimate_tolerance(side, slots_per_value, minimum, TOLERANCE_FACTOR) for side in sides
    )
    return np.array([centre, *tolerances], np.float32)


def _divide_by_band(trace: np.ndarray, band: np.ndarray) -> np.ndarray:
    centre, below, above = band
    deviations = trace - centre
    return np.maximum(deviations, 0) / above + np.minimum(deviations, 0) / below
