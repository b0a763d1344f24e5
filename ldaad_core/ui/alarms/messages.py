"""The sentences of the Alarms component."""

from ldaad_core.flows.alarms.formatting import KIND_LABELS, format_rate, format_score, format_time
from ldaad_core.flows.alarms.outcomes import Outcome
from ldaad_core.flows.alarms.view import AlarmView
from ldaad_core.series.events.extraction import compute_span_maxima
from ldaad_core.tables.messages import format_count


def describe_outcome(silenced_count: int, alarm_count: int) -> str:
    remainder = {0: "none remain", 1: "1 remains"}.get(alarm_count, f"{alarm_count:,} remain")
    return f"{format_count(silenced_count, 'alarm')} silenced, {remainder}"


def describe_loss(lost_count: int) -> str:
    return f"{format_count(lost_count, 'known incident')} lost" if lost_count else ""


def build_headline(view: AlarmView) -> str:
    outcome, adverb = view.outcome, ""
    is_tuned = view.version and view.series.list_marks("false_alarm")
    if is_tuned or outcome.silenced_count or outcome.lost_count:
        text, adverb = describe_outcome(outcome.silenced_count, outcome.alarm_count), "still "
    elif outcome.alarm_count:
        rate = f"{format_rate(view.scored, outcome.alarm_count)} {view.scored.rate_unit}"
        text = f"{format_count(outcome.alarm_count, 'alarm')} ({rate})"
    else:
        text = "No alarms"
    parts = [describe_loss(outcome.lost_count), text, _describe_incidents(outcome, adverb)]
    return ", ".join(filter(None, parts))


def get_hint(view: AlarmView) -> str:
    outcome = view.outcome
    if not view.series.is_up_to_date:
        return "Not final: the newest change has not been applied to every row yet."
    if outcome.lost_count:
        return "A known incident has been silenced. Mark it as real, and it alarms again."
    if outcome.silenced_count:
        return "Check the silenced ones below. If one is real, say so and it alarms again."
    if outcome.alarm_count:
        return "Drag across a harmless one and mark it. Its repeats go quiet too."
    return "Drag across anything that should have alarmed, or lower the threshold."


def describe_event(
    view: AlarmView, status: str, mark_id: str, raised_by: str, is_known: bool
) -> str:
    if status == "silenced":
        subject = "A known incident, silenced" if is_known else "Silenced"
        return f"{subject} by {_describe_mark(view, mark_id)}"
    if status == "incident":
        return KIND_LABELS["incident"]
    if raised_by:
        return f"Alarms because of {_describe_mark(view, raised_by, 'incident marked')}"
    if mark_id and view.series.is_up_to_date:
        return "Marked false, but still alarms"
    return "In a known incident" if is_known else ""


def list_mark_warnings(view: AlarmView) -> dict[str, str]:
    """Return a warning, by id, for each incident mark that is in conflict or does not alarm."""
    if not (view.version and view.series.is_up_to_date):
        return {}
    warnings: dict[str, str] = {}
    for incident_id, false_alarm_id, reason in view.version.result.conflicts:
        if incident_id not in warnings:
            false_alarm = _describe_mark(view, false_alarm_id)
            warnings[incident_id] = f"Conflict: it {reason} {false_alarm}. It keeps alarming."
    incidents = view.series.list_marks("incident")
    spans = view.scored.get_row_spans([(mark.start, mark.end) for mark in incidents])
    for mark, peak in zip(incidents, compute_span_maxima(view.scores.score, spans), strict=True):
        if peak <= view.threshold:
            warnings[mark.id] = (
                f"Missed: it scores {format_score(peak)}, under the threshold of "
                f"{format_score(view.threshold)}. Lower the threshold to catch it."
            )
    return warnings


def format_byline(author: str, created: str) -> str:
    """`created` is an ISO 8601 timestamp in UTC."""
    return f"{author}, {created[:16].replace('T', ' ')} UTC"


def _describe_incidents(outcome: Outcome, adverb: str) -> str:
    incident_count, caught_count = outcome.incident_count, outcome.caught_count
    if not incident_count:
        return ""
    if incident_count == 1:
        return f"the incident {f'{adverb}alarms' if caught_count else 'does not alarm'}"
    if caught_count < incident_count:
        share = f"{caught_count:,} of {incident_count:,}"
    else:
        share = "both" if incident_count == 2 else f"all {incident_count:,}"
    return f"{share} incidents {adverb}alarm{'s' * (caught_count == 1)}"


def _describe_mark(view: AlarmView, mark_id: str, noun: str = "mark") -> str:
    mark = view.marks.get(mark_id)
    if mark is None:
        return "an earlier mark"
    note = f" (“{mark.note}”)" if mark.note else ""
    return f"the {noun} at {format_time(view.scored, mark.start)}{note}"
