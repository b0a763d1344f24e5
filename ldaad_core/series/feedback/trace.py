"""Consecutive rows with each channel's score, from which patterns are cut."""

from collections.abc import Iterable
from functools import cached_property

import numpy as np
from scipy.ndimage import maximum_filter1d

from ldaad_core.series.detector import levels
from ldaad_core.series.detector.arrays import concatenate_records
from ldaad_core.series.detector.constant_runs import find_stuck_rows
from ldaad_core.series.detector.detector import Detector
from ldaad_core.series.detector.patch_evidence import remove_short_peaks
from ldaad_core.series.detector.patches import BINS_PER_BLOCK
from ldaad_core.series.feedback.patterns import (
    Patterns,
    compute_bin_edges,
    create_empty_patterns,
    cut_patches,
    integrate_values,
)
from ldaad_core.series.preprocessing.grid import fill_grid
from ldaad_core.series.preprocessing.preprocessor import Segment
from ldaad_core.series.preprocessing.statistics import select_nearer_to_zero

# Alarm slots this close together are one event.
MAX_EVENT_GAP = 8
# A pattern's score, its other channels and a loss of signal are read within this many slots.
RADIUS = 8
# Alarms further than this from a pattern's slot are not part of it.
OWN_ALARM_RADIUS = 16
# A channel has dropped to zero if it is 0, or within this share of its expected value for 3 rows.
ZERO_SHARE, MIN_ZERO_ROWS = 0.03, 3


class Trace:
    """Arrays are channels x slots. Gaps in time are slots without a value, whose score is 0."""

    def __init__(
        self,
        detector: Detector,
        segment: Segment,
        scores: np.ndarray,
        clock: np.ndarray,
        first_rank: int,
        threshold: float,
    ) -> None:
        """`scores` (channels x rows) and `clock` (rows) are those of the rows of `segment`."""
        self.detector, self.first_rank, self.threshold = detector, first_rank, threshold
        self.slots, self.residuals, self._changes = detector.geometry.build_grids(segment)
        self.scores = np.nan_to_num(self._fill_grid(scores))
        self.is_alarm = self.scores > threshold
        self.step_counts, self.is_unscored = segment.step_counts, np.isnan(scores).all(0)  # rows
        self._segment, self._clock = segment, clock
        self._channel_traces: dict[int, _ChannelTrace] = {}

    def get_slots(self, ranks: slice) -> slice:
        """The slots from the first to the last of `ranks`, as far as the trace has them."""
        start, stop = (max(0, rank - self.first_rank) for rank in (ranks.start, ranks.stop))
        slots = self.slots[start:stop]
        return slice(int(slots[0]), int(slots[-1]) + 1) if len(slots) else slice(0, 0)

    def get_rank(self, slot: int) -> int:
        """The rank of the first row at or after `slot`."""
        return self.first_rank + int(self.slots.searchsorted(slot))

    def get_clock(self, slot: int) -> float:
        return float(np.interp(slot, self.slots, self._clock))

    def get_described_channels(self) -> list[int]:
        """The channels from which patterns have been cut."""
        return sorted(self._channel_traces)

    def find_anchors(self, channel: int, is_selected: np.ndarray) -> np.ndarray:
        """In each block with a selected slot, the selected slot that deviates most."""
        blocks = is_selected.reshape(-1, BINS_PER_BLOCK)
        indices = np.flatnonzero(blocks.any(1))
        deviations = self.get_deviations(channel).reshape(-1, BINS_PER_BLOCK)
        offsets = np.where(blocks[indices], deviations[indices], -1).argmax(1)
        return indices * BINS_PER_BLOCK + offsets

    def get_deviations(self, channel: int) -> np.ndarray:
        """Each slot's absolute distance from the running median."""
        return self._get_channel_trace(channel).deviations

    def describe_slots(
        self, channel: int, slots: np.ndarray, stretches: np.ndarray | float = 1.0
    ) -> Patterns:
        """The pattern around each of `slots`, made `stretches` times as long."""
        trace, statistics = self._get_channel_trace(channel), self.detector.statistics
        features, level = cut_patches(
            trace.integrals,
            slots,
            stretches,
            self.detector.geometry.bin_widths,
            statistics.normaliser,
            np.full(len(slots), channel),
            trace.find_other_alarms(
                slots, compute_bin_edges(slots, stretches, self.detector.geometry.bin_widths)
            ),
        )
        centre, below, above = statistics.calibration.levels.absolute[:, channel, 0]
        relative = level - trace.baseline[slots]
        shift = np.where(
            np.isnan(relative), level - centre, select_nearer_to_zero(level - centre, relative)
        )
        nearby = (slots[:, None] + np.arange(-RADIUS, RADIUS + 1)).clip(0, len(trace.ages) - 1)
        channel_scores = self.scores[:, nearby].max(2).T / np.float32(self.threshold)
        return Patterns(
            features,
            np.nan_to_num(2 * shift / (below + above)).astype(np.float32),
            channel_scores,
            (trace.ages[slots] * stretches).astype(np.float32),
            np.full(len(slots), channel),
            np.interp(slots, self.slots, self._clock),
            trace.is_signal_loss[nearby].any(1),
        )

    def describe_anchors(self, anchors: Iterable[tuple[int, np.ndarray]]) -> Patterns:
        """`anchors` are pairs of a channel and its slots."""
        parts = [self.describe_slots(channel, slots) for channel, slots in anchors if len(slots)]
        scale_count = len(self.detector.geometry.bin_widths)
        return concatenate_records(
            [create_empty_patterns(scale_count, len(self.scores)), *parts], 0
        )

    def _get_channel_trace(self, channel: int) -> _ChannelTrace:
        if channel not in self._channel_traces:
            rows = slice(channel, channel + 1)
            self._channel_traces[channel] = _ChannelTrace(
                self.residuals[rows],
                self._changes[channel],
                self.is_alarm[channel],
                self._fill_grid(self._find_signal_loss(channel))[0] == 1,
                self.detector.geometry.baseline_slots,
            )
        return self._channel_traces[channel]

    def _find_signal_loss(self, channel: int) -> np.ndarray:
        """1 x rows: a stuck value, or a drop to zero in a channel that is expected above it."""
        segment, geometry, rows = self._segment, self.detector.geometry, slice(channel, channel + 1)
        values, expected = segment.measurements.values.T[rows], np.abs(segment.predicted[rows])
        limits = self.detector.statistics.run_limits
        is_stuck = find_stuck_rows(
            values,
            segment.is_repeat[rows],
            type(limits)(*(array[rows] for array in vars(limits).values())),
            geometry.context,
            geometry.lookahead,
        )
        is_near_zero = np.abs(values) < ZERO_SHARE * expected
        is_zero = remove_short_peaks(is_near_zero.astype(np.float32), MIN_ZERO_ROWS) > 0
        band = self.detector.statistics.band_half_width[channel] * segment.scale[rows]
        return is_stuck | ((is_zero | (values == 0)) & (expected > band))

    def _fill_grid(self, values: np.ndarray) -> np.ndarray:
        return fill_grid(values, self.slots, self.detector.geometry.alignment)


class _ChannelTrace:
    """What is derived from one channel, on demand."""

    def __init__(
        self,
        residuals: np.ndarray,
        changes: np.ndarray,
        is_alarm: np.ndarray,
        is_signal_loss: np.ndarray,
        baseline_slots: int,
    ) -> None:
        self.integrals = integrate_values(residuals[0], changes)
        self.baseline = levels.compute_baseline(residuals, baseline_slots)[0]
        self.deviations = np.nan_to_num(np.abs(residuals - levels.smooth_levels(residuals)))[0]
        self.is_signal_loss, self._is_alarm = is_signal_loss, is_alarm
        self._runs, self._alarm_counts = find_runs(is_alarm), np.r_[0, is_alarm.cumsum()]

    def find_other_alarms(self, slots: np.ndarray, edges: np.ndarray) -> np.ndarray | bool:
        """Which bins hold an alarm that is separate from that at `slots`, and judged by itself."""
        runs, alarm_counts = self._runs, self._alarm_counts
        if not len(runs):
            return False
        first = runs[:, 1].searchsorted(slots - OWN_ALARM_RADIUS).clip(max=len(runs) - 1)
        last = (runs[:, 0].searchsorted(slots + OWN_ALARM_RADIUS) - 1).clip(0)
        start = np.minimum(runs[first, 0], slots)[:, None, None]
        stop = np.maximum(runs[last, 1], slots)[:, None, None]
        bounds = np.rint(edges).astype(np.intp).clip(0, len(alarm_counts) - 1)
        own_counts = np.diff(alarm_counts[bounds.clip(start, stop)])
        return (own_counts == 0) & (np.diff(alarm_counts[bounds]) > 0)

    @cached_property
    def ages(self) -> np.ndarray:
        """For each slot in or near an event, the slots since its start; otherwise 0."""
        is_near = maximum_filter1d(self._is_alarm, MAX_EVENT_GAP + 1)
        slots = np.arange(len(is_near))
        return slots - np.maximum.accumulate(np.where(is_near, 0, slots))


def find_runs(is_alarm: np.ndarray) -> np.ndarray:
    """Events x 2: the first slot and the stop slot."""
    slots = np.flatnonzero(is_alarm)
    is_first = np.diff(slots, prepend=-np.inf) > MAX_EVENT_GAP
    return np.c_[slots[is_first], slots[np.roll(is_first, -1)] + 1]
