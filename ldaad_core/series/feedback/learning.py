"""From marks and the history to a tuned classifier."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from ldaad_core.progress import ProgressCallback, scale_progress
from ldaad_core.series.detector.arrays import concatenate_records, select_rows
from ldaad_core.series.detector.detector import Detector
from ldaad_core.series.feedback import schedules
from ldaad_core.series.feedback.augmentation import build_training_set
from ldaad_core.series.feedback.evidence import MAX_EVENTS_PER_MARK, Evidence, collect_evidence
from ldaad_core.series.feedback.feedback import Feedback, create_empty_feedback
from ldaad_core.series.feedback.head import FALSE_ALARM_CLASS
from ldaad_core.series.feedback.incident_filters import learn_filters
from ldaad_core.series.feedback.marked_events import (
    MIN_INCIDENT_SCORE_SHARE,
    MarkedEvent,
)
from ldaad_core.series.feedback.marks import FALSE_ALARM, ONCE, Mark
from ldaad_core.series.feedback.prototypes import Classifier, Prototypes
from ldaad_core.series.feedback.schedules import Schedules
from ldaad_core.series.feedback.scopes import Scope, resolve_scopes
from ldaad_core.series.feedback.trace import Trace
from ldaad_core.series.feedback.tuning import tune_classifier
from ldaad_core.series.metadata import (
    Conflict,
    Interpretation,
    MissedIncident,
    SeriesMetadata,
    TuningResult,
)


def learn_marks(
    read_trace: Callable[[slice], Trace],
    history_spans: Sequence[slice],
    marks: Sequence[Mark],
    detector: Detector,
    metadata: SeriesMetadata,
    tuning: TuningResult,
    seed: int,
    progress: ProgressCallback,
) -> Feedback:
    """Also adds the marks' interpretations, conflicts and notes to `tuning`."""
    rng, evidence = np.random.default_rng(seed), Evidence()
    for index, span in enumerate(history_spans):
        progress(0.4 * index / len(history_spans), "Reading the marks")
        share = 1 / len(history_spans)
        collect_evidence(evidence, read_trace(span), span, marks, metadata.window, share, rng)
    _report_unused_marks(evidence, marks, tuning)
    peak_scores = {index: score / tuning.floor for index, score in evidence.peak_scores.items()}
    feedback = create_empty_feedback(detector)
    spans = concatenate_records([feedback.spans, *evidence.spans], 0)
    # An incident that alarms already needs no higher score.
    is_needed = [peak_scores.get(index, 0) <= 1 for index in spans.mark_indices.tolist()]
    feedback = replace(
        feedback,
        spans=select_rows(spans, np.array(is_needed, bool)),
        repeats=learn_filters(read_trace, history_spans, marks, peak_scores),
    )
    # A long incident is read in parts, of which only those near its peak are examples.
    events = [
        event
        for event in evidence.events
        if event.peak.scores[0] >= MIN_INCIDENT_SCORE_SHARE * peak_scores.get(event.mark_index, 0)
    ]
    if all(event.is_incident for event in events):
        return feedback
    untrained = replace(feedback.classifier, prototypes=_build_prototypes(events))
    unmarked, step = (
        concatenate_records(evidence.unmarked, 0),
        metadata.step if metadata.has_times else None,
    )
    scopes = resolve_scopes(untrained, events, marks, unmarked, step)
    _report_scopes(events, scopes, tuning)
    events = [event for event, scope in zip(events, scopes, strict=True) if scope.name != ONCE]
    scopes = [scope for scope in scopes if scope.name != ONCE]
    if all(event.is_incident for event in events):
        return feedback
    # Trained without the schedules, since a variant has no time of its own.
    untrained = replace(untrained, prototypes=_build_prototypes(events))
    replay = concatenate_records(evidence.replay, 0)
    examples = build_training_set(events, replay, detector, rng)
    classifier = tune_classifier(untrained, examples, replay, rng, scale_progress(progress, 0.4, 1))
    prototypes = _build_prototypes(events, scopes)
    # Training separates marks that contradict each other, so the untrained head finds them.
    _report_similar_incidents(replace(untrained, prototypes=prototypes), events, tuning)
    return replace(feedback, classifier=replace(classifier, prototypes=prototypes))


def _build_prototypes(events: Sequence[MarkedEvent], scopes: Sequence[Scope] = ()) -> Prototypes:
    indices = np.arange(len(events)).repeat([len(event.prototypes) for event in events])
    tolerances = [scope.tolerance for scope in scopes] or [np.inf] * len(events)
    day_offsets = [scope.day_offsets for scope in scopes] or [schedules.EVERY_DAY] * len(events)
    return Prototypes(
        concatenate_records([event.prototypes for event in events], 0),
        np.array([event.mark_index for event in events])[indices],
        indices,
        np.array([event.is_incident for event in events])[indices],
        np.array([event.row_count for event in events])[indices],
        Schedules(np.array(tolerances), np.array(day_offsets))[indices],
    )


def _report_scopes(
    events: Sequence[MarkedEvent], scopes: Sequence[Scope], tuning: TuningResult
) -> None:
    """A mark with several events is described by the one with the highest score."""
    pairs = sorted(zip(events, scopes, strict=True), key=lambda pair: pair[0].peak.scores[0])
    for event, scope in pairs:
        if not event.is_incident:
            tuning.interpretations[event.mark_index] = Interpretation(scope.name, scope.description)


def _report_unused_marks(evidence: Evidence, marks: Sequence[Mark], tuning: TuningResult) -> None:
    for index, mark in enumerate(marks):
        event_count, peak_score = (
            evidence.event_counts.get(index, 0),
            evidence.peak_scores.get(index),
        )
        if peak_score is not None and peak_score <= tuning.floor:
            tuning.missed.append(MissedIncident(tuning.labels[index], peak_score))
        elif mark.kind != FALSE_ALARM or mark.scope == ONCE or mark.ranks.start == mark.ranks.stop:
            continue
        elif not event_count:
            tuning.notes.append(f"{mark} covers only quiet data, so it silences nothing else.")
        elif event_count > MAX_EVENTS_PER_MARK:
            tuning.notes.append(
                f"{mark} covers {event_count:,} alarms. All are silenced, and the repeats of the "
                f"first {MAX_EVENTS_PER_MARK}."
            )


def _report_similar_incidents(
    classifier: Classifier, events: Sequence[MarkedEvent], tuning: TuningResult
) -> None:
    """Add a conflict for each incident that a false-alarm mark would otherwise silence."""
    incidents = [event for event in events if event.is_incident and event.peak.scores[0] > 1]
    if not incidents:
        return
    matches = classifier.find_matches(concatenate_records([event.peak for event in incidents], 0))
    known = {conflict[:2] for conflict in tuning.conflicts}
    for row in np.flatnonzero(matches.logits[FALSE_ALARM_CLASS] > 1):
        nearest = classifier.prototypes.mark_indices[matches.indices[FALSE_ALARM_CLASS, row]]
        pair = tuning.labels[incidents[row].mark_index], tuning.labels[nearest]
        if pair not in known:
            known.add(pair)
            tuning.conflicts.append(Conflict(*pair, "resembles"))
