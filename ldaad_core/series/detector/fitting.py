"""Trains the VAE on a history, and measures the history's ordinary deviations."""

from collections.abc import Sequence
from functools import partial

import bottleneck as bn
import numpy as np
import torch

from ldaad_core.progress import ProgressCallback, scale_progress
from ldaad_core.series.detector import levels
from ldaad_core.series.detector.arrays import concatenate_records, select_channels
from ldaad_core.series.detector.constant_runs import calibrate_runs
from ldaad_core.series.detector.detector import (
    ChannelStatistics,
    Detector,
    Geometry,
    get_expected,
    get_groups,
    split_channels,
)
from ldaad_core.series.detector.network import PatchVAE
from ldaad_core.series.detector.patch_evidence import calibrate_patches
from ldaad_core.series.detector.patches import BIN_COUNT, choose_bin_widths
from ldaad_core.series.detector.reconstruction import measure_errors, sample_patches
from ldaad_core.series.detector.relations import fit_relations
from ldaad_core.series.detector.scoring import Calibration
from ldaad_core.series.detector.screening import find_fault_episodes
from ldaad_core.series.detector.training import train_network
from ldaad_core.series.preprocessing.preprocessor import Segment
from ldaad_core.series.preprocessing.statistics import compute_quantiles
from ldaad_core.series.threads import map_in_threads

BASELINE_WINDOWS = 32
GAP_TRIAL_SLOTS = 8192
MIN_NOISE_MULTIPLE = 3.0
# Changes below this share of the mean change count as no change.
MIN_CHANGE_SHARE = 0.1
# A channel that rests at one value is sparse if it leaves that value at least this often.
MIN_SPARSE_EXCURSIONS = 20


def choose_geometry(window: int, row_count: int) -> Geometry:
    bin_widths = choose_bin_widths(window, row_count)
    alarming_count = max(1, sum(BIN_COUNT * width <= window for width in bin_widths))
    baseline_slots = max(
        2 * levels.BASELINE_BIN_SLOTS, min(BASELINE_WINDOWS * window, row_count // 2)
    )
    return Geometry(bin_widths, alarming_count, baseline_slots)


def fit_detector(
    segments: Sequence[Segment],
    geometry: Geometry,
    network_kind: str,
    min_deviation: float,
    seed: int,
    device: torch.device,
    progress: ProgressCallback,
) -> Detector:
    """A deviation below `min_deviation`, in scaled units, does not alarm."""
    pairs = [geometry.build_grids(segment)[1:] for segment in segments]
    # Joined with gaps, so that no patch spans two segments.
    grid, changes = (
        _join_with_gaps(parts, geometry.alignment) for parts in zip(*pairs, strict=True)
    )
    is_fault = find_fault_episodes(grid, changes)
    grid[is_fault] = changes[is_fault] = np.nan
    channel_count = len(grid)
    min_tolerance = np.maximum(_estimate_sparse_tolerance(grid, changes), np.float32(min_deviation))
    min_change = np.maximum(_estimate_min_change(changes), min_tolerance / 4)
    rng = np.random.default_rng(seed)
    samples, normaliser = sample_patches(grid, changes, min_change, geometry.bin_widths, rng)
    network = PatchVAE(network_kind, len(samples)).to(device)
    train_network(network, samples, channel_count, seed, scale_progress(progress, 0, 0.85))
    values = np.hstack([segment.measurements.values.T for segment in segments])
    is_repeat = np.hstack([segment.is_repeat for segment in segments])

    def calibrate_block(channels: slice) -> ChannelStatistics:
        block, block_normaliser = grid[channels], select_channels(normaliser, channels)
        groups, minimum = get_groups(geometry, channel_count)[:, channels], min_tolerance[channels]
        measure = partial(
            measure_errors, network, groups, block_normaliser, bin_widths=geometry.bin_widths
        )
        errors = measure(block, changes[channels])
        gap_errors = measure(*_cut_gaps(block, changes[channels], geometry))
        baseline = levels.compute_baseline(block, geometry.baseline_slots)
        # The network memorises a short history's noise, so its errors there are too small.
        shape_minimum = np.maximum(minimum, MIN_NOISE_MULTIPLE * _estimate_noise(block))
        calibration = Calibration(
            calibrate_patches(
                errors,
                gap_errors,
                block_normaliser.shape_unit,
                shape_minimum,
                geometry.alarming_scale_count,
            ),
            spikes=levels.calibrate_levels(block, baseline, minimum),
            levels=levels.calibrate_levels(levels.smooth_levels(block), baseline, minimum / 4),
            lasting_levels=levels.calibrate_lasting_levels(block, baseline, minimum / 4),
        )
        [deviation] = compute_quantiles(np.abs(block - get_expected(errors, geometry)), [0.95])
        run_limits = calibrate_runs(values[channels], is_repeat[channels])
        return ChannelStatistics(
            block_normaliser, calibration, run_limits, np.maximum(2 * deviation, minimum)
        )

    blocks, calibrated = split_channels(*grid.shape), []
    for statistics in map_in_threads(calibrate_block, blocks):
        calibrated.append(statistics)
        progress(0.85 + 0.15 * len(calibrated) / len(blocks), "Measuring ordinary errors")
    relations = fit_relations(grid, geometry.baseline_slots)
    history_end = float(segments[-1].step_counts[-1])
    return Detector(geometry, network, concatenate_records(calibrated, -2), relations, history_end)


def _join_with_gaps(grids: Sequence[np.ndarray], alignment: int) -> np.ndarray:
    gap = np.full((len(grids[0]), 4 * alignment), np.nan, np.float32)
    return np.hstack([part for grid in grids for part in (gap, grid)][1:])


def _cut_gaps(
    grid: np.ndarray, changes: np.ndarray, geometry: Geometry
) -> tuple[np.ndarray, np.ndarray]:
    """The history's start with gaps of many lengths, from which to learn the errors near gaps."""
    slot_count = min(
        grid.shape[1],
        GAP_TRIAL_SLOTS // geometry.alignment * geometry.alignment or geometry.alignment,
    )
    span = BIN_COUNT * geometry.bin_widths[geometry.alarming_scale_count - 1]
    lengths = np.random.default_rng(0).integers(
        (span, 1), (2 * span, span), (slot_count // span + 1, 2)
    )
    is_gap = np.tile([False, True], len(lengths)).repeat(lengths.ravel())[:slot_count]
    return (
        np.where(is_gap, np.nan, grid[:, :slot_count]),
        np.where(is_gap | np.roll(is_gap, 1), np.nan, changes[:, :slot_count]),
    )


def _estimate_noise(grid: np.ndarray) -> np.ndarray:
    """Channels x 1: the standard deviation of white noise with the same second differences."""
    return compute_quantiles(np.abs(np.diff(grid, 2)), [0.683])[0] / 6**0.5


def _estimate_min_change(changes: np.ndarray) -> np.ndarray:
    """Channels x 1: a share of the mean change, or of the resolution of a quantised channel."""
    mean_change = np.nan_to_num(bn.nanmean(np.minimum(changes, 1), axis=1))[:, None]
    [resolution] = compute_quantiles(np.where(changes > 0, changes, np.nan), [0.1])
    return (
        np.maximum(MIN_CHANGE_SHARE * mean_change, np.minimum(resolution / 4, mean_change)) + 1e-6
    )


def _estimate_sparse_tolerance(grid: np.ndarray, changes: np.ndarray) -> np.ndarray:
    """Channels x 1: for a channel that mostly rests, twice a large excursion; otherwise 0."""
    [median] = compute_quantiles(grid, [0.5])
    excursions = np.where(grid == median, np.nan, np.abs(grid - median))
    is_resting = grid == median
    excursion_count = np.count_nonzero(is_resting[:, :-1] & (changes[:, 1:] > 0), 1, keepdims=True)
    is_sparse = is_resting.sum(1, keepdims=True) > (~np.isnan(excursions)).sum(1, keepdims=True)
    [size] = compute_quantiles(excursions, [0.9])
    return np.where(is_sparse & (excursion_count >= MIN_SPARSE_EXCURSIONS), 2 * size, 0)
