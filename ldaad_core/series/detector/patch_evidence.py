"""Compares reconstruction errors with the history's: where they are, and how large."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ldaad_core.series.detector.patches import BINS_PER_BLOCK, BLOCK_COUNT, reduce_overlaps
from ldaad_core.series.detector.reconstruction import ScaleErrors
from ldaad_core.series.detector.tolerances import estimate_tolerance
from ldaad_core.series.events.kinds import FaultKind
from ldaad_core.series.preprocessing.statistics import compute_quantiles

KINDS = (FaultKind.SHAPE, FaultKind.MORE_NOISE, FaultKind.LESS_NOISE)
MIN_SHAPE_TOLERANCE = 0.2  # in shape units
# The log of a ratio. Wider blocks average more changes, so it shrinks with each time scale.
MIN_ROUGHNESS_TOLERANCE, ROUGHNESS_DECAY = 1.0, 0.85
GAP_MARGIN = 1.5


@dataclass(frozen=True)
class PatchCalibration:
    error_centre: np.ndarray  # time scales x 2 x channels x 1: the median patch error
    error_spread: np.ndarray  # the same shape
    tolerances: np.ndarray  # alarming time scales x KINDS x channels x 1
    gap_allowances: np.ndarray  # the same shape: added to a tolerance near a gap


def calibrate_patches(
    errors: Sequence[ScaleErrors],
    gap_errors: Sequence[ScaleErrors],
    shape_unit: np.ndarray,
    min_tolerance: np.ndarray,
    alarming_count: int,
) -> PatchCalibration:
    """Only the finest `alarming_count` time scales raise alarms; the others cannot locate one.

    `gap_errors` are those of the history's first slots, after gaps were cut into them.
    """
    median, high = np.array(
        [[compute_quantiles(part, [0.5, 0.9]) for part in scale.patch_errors] for scale in errors]
    ).transpose(2, 0, 1, 3, 4)
    tolerances, allowances = [], []
    for index, scale in enumerate(errors[:alarming_count]):
        block_slots = BINS_PER_BLOCK * 2**index
        minima = (
            np.maximum(MIN_SHAPE_TOLERANCE * shape_unit[index], min_tolerance / 2 ** (index / 2)),
            *[MIN_ROUGHNESS_TOLERANCE * ROUGHNESS_DECAY**index] * 2,
        )
        row = []
        for deviations, minimum in zip(_get_deviations(scale, index), minima, strict=True):
            repeat_count = deviations.shape[1] // scale.is_covered.shape[1]
            deviations = np.where(scale.is_covered.repeat(repeat_count, 1), deviations, np.nan)
            row.append(estimate_tolerance(deviations, block_slots // repeat_count, minimum))
        tolerances.append(row)
        pairs = zip(
            _get_deviations(gap_errors[index], index), _get_deviations(scale, index), strict=True
        )
        increases = (with_gaps - whole[:, : with_gaps.shape[1]] for with_gaps, whole in pairs)
        allowances.append(
            [GAP_MARGIN * compute_quantiles(part, [0.999])[0].clip(0) for part in increases]
        )
    spread = high - 0.9 * median + 1e-4
    return PatchCalibration(median, spread, *np.array([tolerances, allowances], np.float32))


def measure_surprise(errors: Sequence[ScaleErrors], calibration: PatchCalibration) -> np.ndarray:
    """Channels x slots: the mean of log(1 + z) over the time scales, shape and roughness.

    z is a patch's error in units of the history's spread. The logarithm is the likelihood of a
    heavy-tailed error, so agreement between time scales outweighs a large error at one.
    """
    total = None
    for index in reversed(range(len(errors))):
        z = errors[index].patch_errors - calibration.error_centre[index]
        z /= calibration.error_spread[index]
        counts = _sum_covering((~np.isnan(z[0])).astype(np.float32)).clip(1)
        shape, roughness = (np.log1p(_sum_covering(part) / counts) for part in np.fmax(z, 0))
        surprise = shape + roughness
        total = surprise if total is None else surprise + total.repeat(2, 1)
    assert total is not None
    return (total / (2 * len(errors))).repeat(BINS_PER_BLOCK, 1)


def measure_patch_evidence(
    errors: Sequence[ScaleErrors], calibration: PatchCalibration
) -> dict[FaultKind, np.ndarray]:
    """By kind, channels x slots: the largest local error, as a multiple of its tolerance."""
    evidence: dict[FaultKind, np.ndarray] = {}
    for index in reversed(range(len(calibration.tolerances))):
        deviations = _get_deviations(errors[index], index)
        tolerances = (
            calibration.tolerances[index]
            + calibration.gap_allowances[index] * errors[index].is_near_gap
        )
        for kind, deviation, tolerance in zip(KINDS, deviations, tolerances, strict=True):
            ratio = deviation / tolerance.repeat(deviation.shape[1] // tolerance.shape[1], 1)
            evidence[kind] = (
                np.maximum(ratio, evidence[kind].repeat(2, 1)) if kind in evidence else ratio
            )
    for kind in KINDS[1:]:
        evidence[kind] = evidence[kind].repeat(BINS_PER_BLOCK, 1)
    return evidence


def _get_deviations(errors: ScaleErrors, index: int) -> list[np.ndarray]:
    """One for each of KINDS. An error in one wide bin or block is left to the finer scales."""
    shape, roughness = errors.shape_errors, errors.roughness_errors
    return [
        np.abs(shape)
        if index == 0
        else np.maximum(remove_short_peaks(shape, 2), remove_short_peaks(-shape, 2)),
        remove_short_peaks(roughness, 2 if index == 0 else 3),
        remove_short_peaks(-roughness, 2 if index == 0 else 3),
    ]


def remove_short_peaks(values: np.ndarray, length: int) -> np.ndarray:
    """Morphological opening of the positive part: removes peaks of fewer than `length` values."""
    count = max(0, values.shape[1] - length + 1)
    eroded, opened = values[:, :count], np.zeros_like(values)
    for offset in range(1, length):
        eroded = np.minimum(eroded, values[:, offset : offset + count])
    for offset in range(length):
        target = opened[:, offset : offset + count]
        np.maximum(target, eroded, out=target)
    return opened


def _sum_covering(values: np.ndarray) -> np.ndarray:
    """Channels x patches to channels x blocks."""
    return reduce_overlaps(np.add, [values] * BLOCK_COUNT)
