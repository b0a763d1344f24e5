"""What a fine-tune has learned, and its effect on each channel's score."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.ndimage import maximum_filter1d, minimum_filter1d
from scipy.special import expit

from ldaad_core.series.detector.detector import Detector
from ldaad_core.series.detector.patches import BIN_COUNT, BINS_PER_BLOCK
from ldaad_core.series.engine import NO_MARK, Detection
from ldaad_core.series.feedback.head import (
    FALSE_ALARM_CLASS,
    INCIDENT_CLASS,
    MIN_AGE,
    PiHead,
    build_directions,
)
from ldaad_core.series.feedback.incident_repeats import RepeatFilters, create_empty_filters
from ldaad_core.series.feedback.marked_spans import MAX_SPAN_SLOTS, MarkedSpans, create_empty_spans
from ldaad_core.series.feedback.patterns import Patterns, create_empty_patterns
from ldaad_core.series.feedback.prototypes import MAX_AGE_RATIO, Classifier, Prototypes
from ldaad_core.series.feedback.schedules import Schedules
from ldaad_core.series.feedback.trace import MAX_EVENT_GAP, Trace
from ldaad_core.series.preprocessing.grid import get_slot_selector

# An alarm is silenced only as far as every alarm within this many slots is.
POOLING_RADIUS = 16
# By the distance in slots from a larger deviation: the share of its norm that an edge stays below.
EDGE_SHARES = {16: 0.8, 48: 0.5}
MAX_EDGE_SLOTS = max(EDGE_SHARES)
# Weak deviations resemble one another by chance, so their logit is lowered: by half at CLEAR_NORM.
MAX_LOGIT_MARGIN, CLEAR_NORM = 3.0, 15.0
# p is exactly 0 or 1 this close to either.
PROBABILITY_MARGIN = 0.05
# In thresholds: the score of an incident that the detector missed.
RAISED_SCORE = 1.5


@dataclass(frozen=True)
class MarkEffects:
    """Channels x slots."""

    scores: np.ndarray
    p: np.ndarray
    marks: np.ndarray  # the index of the mark that is responsible, or NO_MARK


@dataclass(frozen=True)
class Feedback:
    classifier: Classifier
    spans: MarkedSpans
    repeats: RepeatFilters

    @property
    def is_empty(self) -> bool:
        return not (len(self.classifier.prototypes) or len(self.spans.mark_indices))

    @property
    def can_raise_scores(self) -> bool:
        return bool(self.spans.is_incident.any() or len(self.repeats.limits))

    @cached_property
    def max_age(self) -> int:
        """The slots after which an alarm's age no longer matters."""
        prototypes = self.classifier.prototypes
        ages = prototypes.patterns.ages[~prototypes.is_incident]
        return int(MAX_AGE_RATIO * (ages.max() + MIN_AGE)) if len(ages) else 0

    def detect_rows(self, trace: Trace, ranks: slice) -> Detection:
        """A row's p is the share of its score that is gone once each channel has its own."""
        rows = slice(ranks.start - trace.first_rank, ranks.stop - trace.first_rank)
        effects, slots = (
            self.apply_marks(trace, trace.get_slots(ranks)),
            get_slot_selector(trace.slots[rows]),
        )
        scores, marks = effects.scores[:, slots], effects.marks[:, slots]
        suppressed = (1 - effects.p[:, slots]) * scores
        score, remainder = scores.max(0), suppressed.max(0)
        channels = np.where(remainder > trace.threshold, suppressed.argmax(0), scores.argmax(0))
        p = np.divide(score - remainder, score, out=np.zeros(len(score)), where=score > 0)
        score[trace.is_unscored[rows]] = np.nan
        return Detection(score, p, marks[channels, np.arange(len(score))])

    def apply_marks(self, trace: Trace, slots: slice) -> MarkEffects:
        """The effects are complete for `slots`; the trace's other slots are context."""
        effects = MarkEffects(
            trace.scores.copy(),
            np.zeros_like(trace.scores),
            np.full(trace.scores.shape, NO_MARK, np.int32),
        )
        tail_slots = _compute_tail_slots(trace.detector)
        reach = POOLING_RADIUS + 2 * MAX_EDGE_SLOTS + tail_slots + BINS_PER_BLOCK
        is_near = np.zeros(trace.scores.shape[1], bool)
        is_near[max(0, slots.start - reach) : slots.stop + reach] = True
        p = np.where(trace.is_alarm, np.float32(0), np.inf)
        for channel in np.unique(self.classifier.prototypes.patterns.channels).tolist():
            self._classify_alarms(trace, channel, is_near, p[channel], effects.marks[channel])
        raised_score = RAISED_SCORE * trace.threshold
        for channel, rows, mark_index in self.repeats.find_repeats(trace):
            is_quiet = ~trace.is_alarm[channel, rows]
            effects.scores[channel, rows][is_quiet] = raised_score
            effects.marks[channel, rows][is_quiet] = mark_index
        for index, rows in self.spans.locate_spans(trace):
            if self.spans.is_incident[index]:
                channel = self.spans.channels[index]
                effects.scores[channel, rows] = raised_score
                effects.marks[channel, rows] = self.spans.mark_indices[index]
            else:
                p[:, rows][trace.is_alarm[:, rows]] = 1
                effects.marks[:, rows][trace.is_alarm[:, rows]] = self.spans.mark_indices[index]
        is_raised = effects.scores > trace.scores
        p[is_raised] = 0
        for channel in np.flatnonzero(((p > 0) & np.isfinite(p)).any(1)):
            _extend_to_tails(p[channel], effects.p[channel], effects.marks[channel], tail_slots)
        return effects

    def _classify_alarms(
        self, trace: Trace, channel: int, is_near: np.ndarray, p: np.ndarray, marks: np.ndarray
    ) -> None:
        """Fill `p` and `marks` at the slots in which `channel` alarms."""
        is_alarm, prototypes = trace.is_alarm[channel] & is_near, self.classifier.prototypes
        if not is_alarm.any():
            return
        anchors = trace.find_anchors(channel, is_alarm)
        patterns = trace.describe_slots(channel, anchors)
        np.minimum(patterns.ages, self.max_age, out=patterns.ages)
        is_leading = _find_leading_anchors(anchors, patterns)
        anchors, patterns = anchors[is_leading], patterns[is_leading]
        matches = self.classifier.find_matches(patterns)
        false_alarms, incidents = prototypes.mark_indices[matches.indices]
        margins = MAX_LOGIT_MARGIN / (1 + np.square(build_directions(patterns)[1] / CLEAR_NORM))
        probabilities = (expit(matches.false_alarm_logits - margins) - PROBABILITY_MARGIN) / (
            1 - 2 * PROBABILITY_MARGIN
        )
        probabilities[
            self.classifier.find_far_patterns(patterns, matches.indices[FALSE_ALARM_CLASS])
        ] = 0
        slots = np.flatnonzero(is_alarm)
        blocks = ((anchors[1:] + anchors[:-1]) / 2).searchsorted(slots)
        p[slots] = probabilities.clip(0, 1)[blocks]
        p[slots] = minimum_filter1d(p, 2 * POOLING_RADIUS + 1)[slots]
        is_silenced = (1 - p[slots]) * trace.scores[channel, slots] <= trace.threshold
        # An incident is named only if a false-alarm mark would otherwise have silenced the alarm.
        is_kept = (matches.logits[[FALSE_ALARM_CLASS, INCIDENT_CLASS]] > 0).all(0)
        marks[slots] = np.select(
            [is_silenced, is_kept[blocks], p[slots] > 0],
            [false_alarms[blocks], incidents[blocks], false_alarms[blocks]],
            NO_MARK,
        )


def compute_reach(detector: Detector) -> int:
    """How many slots beyond a row's score its p depends on."""
    patch_reach = BIN_COUNT * detector.geometry.bin_widths[-1] * 3 // 4
    return (
        max(patch_reach + POOLING_RADIUS + 2 * MAX_EDGE_SLOTS, MAX_SPAN_SLOTS)
        + _compute_tail_slots(detector)
        + 2 * BINS_PER_BLOCK
    )


def create_empty_feedback(detector: Detector) -> Feedback:
    scale_count, channel_count, _ = detector.statistics.normaliser.shape_unit.shape
    indices = np.zeros(0, int)
    prototypes = Prototypes(
        create_empty_patterns(scale_count, channel_count),
        indices,
        indices,
        np.zeros(0, bool),
        indices,
        Schedules(np.zeros(0), indices),
    )
    head = PiHead(scale_count).to(detector.network.group_biases.device)
    return Feedback(
        Classifier(detector.network, head, prototypes), create_empty_spans(), create_empty_filters()
    )


def _find_leading_anchors(anchors: np.ndarray, patterns: Patterns) -> np.ndarray:
    """An alarm that adjoins a much larger deviation is its edge, and is judged with it."""
    norms = build_directions(patterns)[1]
    # Separate alarms are moved apart, so that one is never the edge of another.
    distances = np.diff(anchors, prepend=anchors[0])
    is_separate = distances > MAX_EVENT_GAP + BINS_PER_BLOCK
    positions = np.where(is_separate, MAX_EDGE_SLOTS + 1, distances).cumsum()
    by_position = np.zeros(positions[-1] + 1)
    by_position[positions] = norms
    limits = [
        share * maximum_filter1d(by_position, 2 * radius + 1)[positions]
        for radius, share in EDGE_SHARES.items()
    ]
    return (norms >= np.maximum.reduce(limits)) | patterns.is_signal_loss


def _compute_tail_slots(detector: Detector) -> int:
    """The scores this near a silenced alarm, which it has raised, are lowered with it."""
    return BIN_COUNT * detector.geometry.bin_widths[detector.geometry.alarming_scale_count - 1]


def _extend_to_tails(
    alarm_p: np.ndarray, p: np.ndarray, marks: np.ndarray, tail_slots: int
) -> None:
    """Fill `p` from `alarm_p`, which is infinite at the slots without an alarm."""
    is_alarm = np.isfinite(alarm_p)
    nearby_p = minimum_filter1d(alarm_p, 2 * tail_slots + 1)
    p[:] = np.where(is_alarm, alarm_p, np.nan_to_num(nearby_p, posinf=0))
    alarms, tails = np.flatnonzero(is_alarm), np.flatnonzero((p > 0) & ~is_alarm)
    nearest = ((alarms[1:] + alarms[:-1]) / 2).searchsorted(tails)
    marks[tails] = marks[alarms[nearest]]
