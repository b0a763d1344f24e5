"""Resolves the scope of each marked false alarm: once, on a schedule, or always."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch

from ldaad_core.series.detector.arrays import concatenate_records
from ldaad_core.series.feedback import schedules
from ldaad_core.series.feedback.head import FALSE_ALARM_CLASS
from ldaad_core.series.feedback.marked_events import MarkedEvent
from ldaad_core.series.feedback.marks import ALWAYS, AUTO, ONCE, SCHEDULE, Mark
from ldaad_core.series.feedback.patterns import Patterns
from ldaad_core.series.feedback.prototypes import Classifier

MIN_LOOK_ALIKE_LOGIT = 0.0
# The share that must keep a time, and on how many days: of the marks, or of all look-alikes.
MARK_EVIDENCE, HISTORY_EVIDENCE = (0.7, 2), (0.4, 3)
# Two outages at one time of day are no schedule.
MIN_SIGNAL_LOSS_DAYS = 3
# A schedule's tolerance is wider than the one that found it, and grows with the event's duration.
TOLERANCE_MARGIN, DURATION_SHARE, MAX_TOLERANCE = 1.5, 0.15, 2 * 3600.0
ONCE_DESCRIPTION, ALWAYS_DESCRIPTION = "Only this time", "Whenever it looks like this"


@dataclass(frozen=True)
class Scope:
    name: str
    description: str
    tolerance: float = np.inf
    day_offsets: int = schedules.EVERY_DAY


def resolve_scopes(
    untrained: Classifier,
    events: Sequence[MarkedEvent],
    marks: Sequence[Mark],
    unmarked: Patterns,
    step: float | None,
) -> list[Scope]:
    """One for each of `events`. `unmarked` has the peak of each other alarm in the history.

    `step` is the sampling step in seconds, or None for a series without times.
    """
    false_alarms = [event.peak for event in events if not event.is_incident]
    peaks = concatenate_records([*false_alarms, unmarked], 0)
    embedding, prototypes, scopes = untrained.embed_patterns(peaks), untrained.prototypes, []
    bounds = prototypes.event_indices.searchsorted(np.arange(len(events) + 1))
    for index, event in enumerate(events):
        requested = marks[event.mark_index].scope
        is_signal_loss = bool(event.peak.is_signal_loss[0])
        if event.is_incident:
            scopes.append(Scope(ALWAYS, ALWAYS_DESCRIPTION))
        elif step is None or requested not in (AUTO, SCHEDULE):
            scopes.append(_choose_untimed_scope(requested, is_signal_loss))
        else:
            channel, own = event.peak.channels[0], np.arange(bounds[index], bounds[index + 1])
            own = own[prototypes.patterns.channels[own] == channel]
            rows = np.flatnonzero(
                (peaks.channels == channel) & (peaks.is_signal_loss == is_signal_loss)
            )
            queries = embedding.select_rows(torch.from_numpy(rows))
            logits = untrained.compute_logits(queries, own, FALSE_ALARM_CLASS)
            delays = peaks.clock[rows] - prototypes.patterns.clock[own[logits.argmax(1)]]
            is_alike = logits.max(1) > MIN_LOOK_ALIKE_LOGIT
            marked_delays = delays[is_alike & (rows < len(false_alarms))]
            scopes.append(_choose_scope(event, requested, marked_delays, delays[is_alike], step))
    return scopes


def _choose_scope(
    event: MarkedEvent, requested: str, marked_delays: np.ndarray, delays: np.ndarray, step: float
) -> Scope:
    """The delays are from `event` to the marks like it, and to all its look-alikes."""
    is_signal_loss = bool(event.peak.is_signal_loss[0])
    tolerance = schedules.choose_tolerance(step)
    is_scheduled = requested == SCHEDULE or any(
        schedules.is_scheduled(
            times, tolerance, share, max(days, MIN_SIGNAL_LOSS_DAYS * is_signal_loss)
        )
        for times, (share, days) in ((marked_delays, MARK_EVIDENCE), (delays, HISTORY_EVIDENCE))
    )
    if not is_scheduled:
        return _choose_untimed_scope(requested, is_signal_loss)
    clock, drift = event.start_clock, schedules.measure_drift(delays, tolerance)
    weekdays = schedules.choose_weekdays(clock, delays, tolerance + drift)
    allowance = min(DURATION_SHARE * event.row_count * step, MAX_TOLERANCE)
    tolerance = TOLERANCE_MARGIN * tolerance + drift + allowance
    description = schedules.describe_schedule(clock, weekdays, tolerance)
    return Scope(SCHEDULE, description, tolerance, schedules.convert_to_offsets(weekdays, clock))


def _choose_untimed_scope(requested: str, is_signal_loss: bool) -> Scope:
    if requested == ONCE:
        return Scope(ONCE, ONCE_DESCRIPTION)
    if is_signal_loss:
        return Scope(ONCE, f"{ONCE_DESCRIPTION}, since a loss of signal looks like every outage")
    if requested == SCHEDULE:
        return Scope(ONCE, f"{ONCE_DESCRIPTION}, since a schedule needs times")
    return Scope(ALWAYS, ALWAYS_DESCRIPTION)
