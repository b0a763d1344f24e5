"""Compares an alarm that has not ended with the same part of the marked events."""

from dataclasses import replace

import numpy as np

from ldaad_core.series.feedback.feedback import Feedback
from ldaad_core.series.feedback.head import FALSE_ALARM_CLASS
from ldaad_core.series.feedback.patterns import truncate_patterns
from ldaad_core.series.feedback.trace import Trace

# Part of an event shows less than all of it, so a weaker match than for silencing suffices.
MIN_ONSET_LOGIT = -2.0


def match_onset(feedback: Feedback, trace: Trace, ranks: slice) -> tuple[int, int] | None:
    """The mark that the alarms in `ranks`, the last rows, start like: its index and row count.

    The peak and the last alarm of every channel must match.
    """
    slots, prototypes = trace.get_slots(ranks), feedback.classifier.prototypes
    bin_widths, nearest = trace.detector.geometry.bin_widths, []
    is_alarm = trace.is_alarm.copy()
    is_alarm[:, : slots.start] = False
    for channel in np.flatnonzero(is_alarm.any(1)).tolist():
        anchors = trace.find_anchors(channel, is_alarm[channel])
        for slot in {anchors[trace.get_deviations(channel)[anchors].argmax()], anchors[-1]}:
            pattern, marked = (
                truncate_patterns(patterns, bin_widths, slots.stop - 1 - slot)
                for patterns in (
                    trace.describe_slots(channel, np.array([slot])),
                    prototypes.patterns,
                )
            )
            classifier = replace(
                feedback.classifier, prototypes=replace(prototypes, patterns=marked)
            )
            matches = classifier.find_matches(pattern)
            if matches.false_alarm_logits[0] < MIN_ONSET_LOGIT:
                return None
            nearest.append(matches.indices[FALSE_ALARM_CLASS, 0])
    if not nearest:
        return None
    index = min(nearest, key=lambda index: prototypes.row_counts[index])
    return int(prototypes.mark_indices[index]), int(prototypes.row_counts[index])
