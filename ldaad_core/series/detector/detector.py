"""The fitted detector: scores preprocessed segments."""

from dataclasses import dataclass

import numpy as np
from scipy.ndimage import uniform_filter1d

from ldaad_core.series.detector import levels, relations, scoring
from ldaad_core.series.detector.arrays import select_channels
from ldaad_core.series.detector.constant_runs import RunLimits, find_stuck_rows
from ldaad_core.series.detector.levels import Baseline
from ldaad_core.series.detector.network import PatchVAE
from ldaad_core.series.detector.patch_evidence import remove_short_peaks
from ldaad_core.series.detector.patches import BIN_COUNT, BINS_PER_BLOCK
from ldaad_core.series.detector.reconstruction import PatchNormaliser, ScaleErrors, measure_errors
from ldaad_core.series.detector.relations import RelationModel
from ldaad_core.series.detector.scoring import Calibration
from ldaad_core.series.events.kinds import FaultKind
from ldaad_core.series.preprocessing.grid import assign_slots, fill_grid, get_slot_selector
from ldaad_core.series.preprocessing.preprocessor import Segment

# Channels are scored in blocks of about this many cells, which fit in the processor's cache.
BLOCK_CELLS = 40_000
OUT_OF_RANGE_SURPRISE = 3.0
# An alarm with a shorter or weaker rise in roughness is named a shape.
MIN_NOISE_ROWS, MIN_NOISE_EVIDENCE = 20, 0.5


@dataclass(frozen=True)
class Geometry:
    """The time scales of a detector, in slots."""

    bin_widths: list[int]
    alarming_scale_count: int
    baseline_slots: int

    @property
    def alignment(self) -> int:
        return max(BINS_PER_BLOCK * self.bin_widths[-1], levels.BASELINE_BIN_SLOTS)

    @property
    def lookahead(self) -> int:
        return max(BIN_COUNT * self.bin_widths[-1], levels.LOOKAHEAD_SLOTS)

    @property
    def context(self) -> int:
        return self.baseline_slots * 3 // 2 + self.lookahead + self.alignment

    def build_grids(self, segment: Segment) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The rows' slots, and the residuals and changes on the grid."""
        slots = assign_slots(segment.step_counts, self.alignment, self.lookahead)
        changes = np.where(np.diff(slots, prepend=-2) == 1, segment.changes, np.nan)
        grid = fill_grid(segment.residuals, slots, self.alignment)
        return slots, grid, fill_grid(changes, slots, self.alignment)


@dataclass(frozen=True)
class ChannelStatistics:
    """What the history was like. Every array has the channels on the second axis from the end."""

    normaliser: PatchNormaliser
    calibration: Calibration
    run_limits: RunLimits
    band_half_width: np.ndarray


@dataclass(frozen=True)
class SegmentScores:
    """Channels x rows. `kinds` and `expected` (scaled residuals) are filled on request."""

    scores: np.ndarray
    kinds: np.ndarray
    expected: np.ndarray


@dataclass(frozen=True)
class Detector:
    geometry: Geometry
    network: PatchVAE
    statistics: ChannelStatistics
    relations: RelationModel
    history_end: float  # in sampling steps

    def score_segment(self, segment: Segment, *, explain: bool = False) -> SegmentScores:
        """A score is NaN where the channel has no value."""
        slots, grid, changes = self.geometry.build_grids(segment)
        rows, elapsed = get_slot_selector(slots), np.zeros(grid.shape[1], np.float32)
        elapsed[rows] = np.abs(segment.step_counts - self.history_end)
        shape = segment.residuals.shape
        result = SegmentScores(
            np.empty(shape, np.float32), np.zeros(shape, np.uint8), np.zeros(shape, np.float32)
        )
        for channels in split_channels(*grid.shape):
            self._score_block(segment, grid, changes, elapsed, rows, channels, result, explain)
        if self.relations.is_predictable.any():
            self._add_relations(grid, elapsed, slots, result)
        is_out_of_range = segment.measurements.is_out_of_range.T
        result.scores[np.isnan(segment.residuals)] = np.nan
        result.scores[is_out_of_range] = scoring.DEFAULT_THRESHOLD + OUT_OF_RANGE_SURPRISE
        result.kinds[is_out_of_range] = FaultKind.OUT_OF_RANGE
        return result

    def _score_block(
        self,
        segment: Segment,
        grid: np.ndarray,
        changes: np.ndarray,
        elapsed: np.ndarray,
        rows: slice | np.ndarray,
        channels: slice,
        result: SegmentScores,
        explain: bool,
    ) -> None:
        geometry, statistics = self.geometry, select_channels(self.statistics, channels)
        groups, penalty = (
            get_groups(geometry, len(grid))[:, channels],
            scoring.compute_penalty(len(grid)),
        )
        grid = grid[channels]
        errors = measure_errors(
            self.network,
            groups,
            statistics.normaliser,
            grid,
            changes[channels],
            geometry.bin_widths,
        )
        baseline = Baseline(
            levels.compute_baseline(grid, geometry.baseline_slots), geometry.baseline_slots, elapsed
        )
        evidence = scoring.collect_evidence(
            grid, errors, baseline, statistics.calibration, penalty, geometry.baseline_slots // 2
        )
        by_kind = {kind: values[:, rows] for kind, values in evidence.by_kind.items()}
        by_kind[FaultKind.STUCK] = np.float32(scoring.RULE_EVIDENCE) * find_stuck_rows(
            segment.measurements.values.T[channels],
            segment.is_repeat[channels],
            statistics.run_limits,
            geometry.context,
            geometry.lookahead,
        )
        strongest = np.maximum.reduce(list(by_kind.values()))
        result.scores[channels] = scoring.compute_score(strongest, evidence.surprise[:, rows])
        if explain:
            level = np.where(
                np.isnan(baseline.values),
                statistics.calibration.levels.final_level,
                baseline.values,
            )
            usual_level = _clip_to_band(level, statistics)
            is_shifted = (by_kind[FaultKind.LEVEL] > 1) & _is_level_dominant(grid, usual_level)[
                :, rows
            ]
            result.kinds[channels] = _choose_kinds(by_kind, is_shifted)
            expected = get_expected(errors, geometry)[:, rows]
            result.expected[channels] = np.where(
                is_shifted | np.isnan(expected), usual_level[:, rows], expected
            )

    def _add_relations(
        self, grid: np.ndarray, elapsed: np.ndarray, slots: np.ndarray, result: SegmentScores
    ) -> None:
        """A bin in which a channel alarms by itself is left alone: that channel is the cause."""
        shifts = relations.measure_relation_shifts(
            grid, self.relations, self.geometry.baseline_slots, elapsed
        )
        bins = slots // relations.BIN_SLOTS
        shifts[:, bins[np.fmax.reduce(result.scores) > scoring.DEFAULT_THRESHOLD]] = 0
        evidence = shifts / (scoring.LEVEL_ONSET * scoring.compute_penalty(len(grid)))
        rows = np.flatnonzero((evidence.max(0) > scoring.RAMP_START)[bins])
        scores = scoring.compute_score(evidence[:, bins[rows]], np.log1p(shifts[:, bins[rows]]) / 2)
        result.scores[:, rows] = np.maximum(result.scores[:, rows], scores)
        result.kinds[:, rows] = np.where(scores > scoring.DEFAULT_THRESHOLD, FaultKind.RELATION, 0)


def split_channels(channel_count: int, slot_count: int) -> list[slice]:
    size = max(1, BLOCK_CELLS // slot_count)
    return [slice(start, start + size) for start in range(0, channel_count, size)]


def get_groups(geometry: Geometry, channel_count: int) -> np.ndarray:
    """Time scales x channels: the network's group index."""
    return np.arange(len(geometry.bin_widths) * channel_count).reshape(-1, channel_count)


def get_expected(errors: list[ScaleErrors], geometry: Geometry) -> np.ndarray:
    """Channels x slots: the reconstruction at the widest time scale that raises alarms."""
    index = geometry.alarming_scale_count - 1
    return errors[index].expected.repeat(geometry.bin_widths[index], 1)


def _clip_to_band(level: np.ndarray, statistics: ChannelStatistics) -> np.ndarray:
    """A long fault moves the baseline; a stationary channel is still expected in its band."""
    bands = statistics.calibration.levels
    centre, below, above = bands.absolute
    is_outside = (level < centre - below) | (level > centre + above)
    return np.where(is_outside & bands.is_stationary, centre, level)


def _is_level_dominant(grid: np.ndarray, usual_level: np.ndarray) -> np.ndarray:
    """Whether the level's shift exceeds the rows' scatter. Spikes and noise move a median too."""
    smoothed = levels.smooth_levels(grid)
    scatter = uniform_filter1d(
        np.nan_to_num(np.abs(grid - smoothed)), 2 * levels.SMOOTHING_RADIUS + 1
    )
    return np.abs(smoothed - usual_level) > 2 * scatter


def _choose_kinds(by_kind: dict[FaultKind, np.ndarray], is_shifted: np.ndarray) -> np.ndarray:
    """The most specific kind whose evidence exceeds 1."""
    noise = remove_short_peaks(by_kind[FaultKind.MORE_NOISE], MIN_NOISE_ROWS)
    is_alarm = np.maximum.reduce(list(by_kind.values())) > 1
    conditions = {
        FaultKind.STUCK: by_kind[FaultKind.STUCK] > 1,
        FaultKind.LEVEL: is_shifted,
        FaultKind.LESS_NOISE: by_kind[FaultKind.LESS_NOISE] > 1,
        FaultKind.MORE_NOISE: is_alarm & (noise > MIN_NOISE_EVIDENCE),
        FaultKind.SPIKE: by_kind[FaultKind.SPIKE] > 1,
        FaultKind.SHAPE: is_alarm,
    }
    return np.select(list(conditions.values()), list(conditions), FaultKind.UNKNOWN)
