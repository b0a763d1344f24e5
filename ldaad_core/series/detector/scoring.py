"""Combines the evidence on each channel into its score.

*Evidence* is a local deviation as a multiple of its tolerance, and decides whether a row alarms.
*Surprise* sums the errors of whole patches at all time scales, and decides how rows rank.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ldaad_core.series.detector import levels
from ldaad_core.series.detector.levels import Baseline, LevelBands
from ldaad_core.series.detector.patch_evidence import (
    PatchCalibration,
    measure_patch_evidence,
    measure_surprise,
)
from ldaad_core.series.detector.reconstruction import ScaleErrors
from ldaad_core.series.events.kinds import FaultKind

DEFAULT_THRESHOLD = 1.0
# A local error at its tolerance alarms if the patches around it are this surprising; one that is
# 16 times as large needs half of it.
MIN_SURPRISE = 0.9
# A loss of noise leaves the shape ordinary, so it reaches less surprise.
LESS_NOISE_FACTOR = 1.5
# In level tolerances: the shift that starts an alarm, the one that sustains it, and the distance
# from the history's band that alarms whatever the baseline is.
LEVEL_ONSET, LEVEL_SUSTAIN, LEVEL_DISTANCE = 1.8, 0.8, 4.0
SHIFT_WEIGHT, SPIKE_WEIGHT = 0.3, 0.5
# The score rises from its ranking value to its alarm value between these levels of evidence.
RAMP_START, RAMP_END = 0.85, 1.15
RULE_EVIDENCE = 2.0
# Tolerances grow by this factor times log(channels), since each channel can raise false alarms.
CHANNEL_PENALTY = 0.12
# A sustained shift continues an alarm that ended up to this many slots before it.
MAX_ONSET_DELAY = 2


@dataclass(frozen=True)
class Calibration:
    patches: PatchCalibration
    spikes: LevelBands
    levels: LevelBands
    lasting_levels: LevelBands


@dataclass(frozen=True)
class Evidence:
    """Arrays are channels x slots."""

    by_kind: dict[FaultKind, np.ndarray]
    surprise: np.ndarray


def collect_evidence(
    grid: np.ndarray,
    errors: Sequence[ScaleErrors],
    baseline: Baseline,
    calibration: Calibration,
    penalty: float,
    max_onset_age: int,
) -> Evidence:
    """`penalty` multiplies the tolerances. A level alarm is sustained for `max_onset_age` slots."""
    surprise = measure_surprise(errors, calibration.patches)
    by_kind = measure_patch_evidence(errors, calibration.patches)
    limit = surprise / MIN_SURPRISE
    for kind, evidence in by_kind.items():
        evidence /= penalty
        factor = LESS_NOISE_FACTOR if kind == FaultKind.LESS_NOISE else 1
        by_kind[kind] = np.minimum(evidence, factor * limit * np.sqrt(np.sqrt(evidence)))
    spike, spike_distance = levels.compare_levels(grid, baseline, calibration.spikes)
    shift, distance = levels.compare_levels(
        levels.smooth_levels(grid), baseline, calibration.levels
    )
    by_kind[FaultKind.SPIKE] = (
        np.maximum(spike / LEVEL_ONSET, spike_distance / LEVEL_DISTANCE) / penalty
    )
    lasting_shift = levels.compare_lasting_levels(grid, baseline, calibration.lasting_levels)
    level = (
        np.maximum(np.maximum(shift, lasting_shift) / LEVEL_ONSET, distance / LEVEL_DISTANCE)
        / penalty
    )
    is_onset = (by_kind[FaultKind.SHAPE] > 1) | (by_kind[FaultKind.SPIKE] > 1) | (level > 1)
    is_sustained = _find_sustained(shift > LEVEL_SUSTAIN, is_onset, max_onset_age)
    by_kind[FaultKind.LEVEL] = np.where(
        is_sustained, np.maximum(level, shift / LEVEL_SUSTAIN), level
    )
    surprise += SHIFT_WEIGHT * np.log1p(shift) + SPIKE_WEIGHT * np.log1p(np.square(spike))
    return Evidence(by_kind, surprise)


def compute_penalty(channel_count: int) -> float:
    return float(1 + CHANNEL_PENALTY * np.log(channel_count))


def compute_score(evidence: np.ndarray, surprise: np.ndarray) -> np.ndarray:
    """x, which exceeds DEFAULT_THRESHOLD exactly where `evidence` exceeds 1."""
    quiet_score = np.square(surprise / (1 + surprise))
    below = ((evidence - RAMP_START) / (1 - RAMP_START)).clip(0, 1)
    above = ((evidence - 1) / (RAMP_END - 1)).clip(0, 1)
    return quiet_score + (1 - quiet_score) * np.square(below) + above * (0.1 + surprise)


def _find_sustained(is_shifted: np.ndarray, is_onset: np.ndarray, max_age: int) -> np.ndarray:
    """Hysteresis: the shifted slots that follow an onset without an interruption."""
    if not (is_shifted.any() and is_onset.any()):
        return np.zeros_like(is_shifted)
    slots = np.arange(is_shifted.shape[1], dtype=np.int32)
    last_onset = np.maximum.accumulate(np.where(is_onset, slots, -max_age - 9), 1)
    last_unshifted = np.maximum.accumulate(np.where(is_shifted, -1, slots), 1)
    earliest_onset = np.maximum(last_unshifted - MAX_ONSET_DELAY, slots - max_age)
    return is_shifted & (last_onset >= earliest_onset)
