"""Builds the summary above the chart, and the tabs of the side panel."""

import pandas as pd
from msgspec import structs

from ldaad_core.flows.alarms.actions.versions import list_versions
from ldaad_core.flows.alarms.formatting import (
    format_duration,
    format_rate,
    format_score,
    format_time,
)
from ldaad_core.flows.alarms.runs.schema import TuneSummary
from ldaad_core.flows.alarms.view import AlarmView
from ldaad_core.series.events.clustering import select_representatives
from ldaad_core.series.events.comparison import Comparison, EventCounts
from ldaad_core.series.events.kinds import FaultKind
from ldaad_core.tables.messages import format_count
from ldaad_core.ui.alarms import messages, protocol, sparklines
from ldaad_core.ui.alarms.axis import encode_span
from ldaad_core.ui.alarms.meanings import MeaningBuilder, get_kind_label

STATUS_ORDER = {"open": 0, "incident": 1, "silenced": 2}


def build_event_items(view: AlarmView, events: pd.DataFrame) -> list[protocol.EventItem]:
    scored, items = view.scored, []
    for event, fault in zip(events.itertuples(), view.describe_faults(events), strict=True):
        start, end, peak = scored.times[[event.first, event.last, event.peak]].tolist()
        channels = view.get_top_channels([event.peak]) if len(scored.channels) > 1 else []
        details = [
            format_duration(scored, start, end) * (fault.kind != FaultKind.STUCK),
            *(scored.channels[channel] for channel in channels if channel != fault.channel),
        ]
        status_text = messages.describe_event(
            view, event.status, event.mark, event.raised_by, event.known
        )
        item = protocol.EventItem(
            *encode_span(scored.time_axis, start, end),
            row=int(event.peak),
            peak=peak / scored.time_axis.chart_scale,
            status=event.status,
            title=format_time(scored, start),
            score=format_score(event.suppressed if event.alarm else event.score),
            fault=fault.description,
            description=" · ".join(filter(None, details)),
            status_text=" · ".join(filter(None, ["provisional" * event.provisional, status_text])),
        )
        items.append(item)
    return items


def build_summary(view: AlarmView, thumbnail_limit: int, author: str) -> protocol.Summary:
    """Thumbnails are sorted by known incident, then by the mark's recency, then by score."""
    events = view.events
    silenced = events[events["status"] == "silenced"]
    recency = silenced["mark"].map({mark_id: index for index, mark_id in enumerate(view.marks)})
    silenced = silenced.assign(recency=recency).sort_values(
        ["known", "recency", "score"], ascending=False
    )
    warning_count = len(messages.list_mark_warnings(view)) + len(_get_tuning_notes(view))
    pending_count = len(view.series.pending_incidents)
    has_silencing_marks = len(view.series.list_marks("incident")) < len(view.marks)
    return protocol.Summary(
        is_final=view.series.is_up_to_date,
        latest_marks=MeaningBuilder(view).build_latest_meaning(author),
        headline=messages.build_headline(view),
        hint=messages.get_hint(view),
        has_silenced_incident=view.outcome.lost_count > 0,
        warnings=f"{format_count(warning_count, 'note')} on the marks" if warning_count else "",
        counts=protocol.TabCounts(view.outcome.alarm_count, len(view.marks)),
        incident_prompt=_build_incident_prompt(pending_count) if pending_count else None,
        silenced=_build_thumbnail_items(view, silenced.head(thumbnail_limit)),
        omitted_count=max(0, len(silenced) - thumbnail_limit),
        comparison=_build_comparison_table(view) if has_silencing_marks else None,
    )


def build_panel(view: AlarmView, request: protocol.Request) -> protocol.Panel:
    match request.tab:
        case "alarms":
            return _build_alarms_panel(view, request.order, request.item_limit)
        case "families":
            return _build_clusters_panel(view, request.item_limit // 2)
        case "marks":
            return _build_marks_panel(view, request.item_limit)
        case "threshold":
            return _build_threshold_panel(view)
        case "versions":
            return _build_versions_panel(view, request.item_limit)


def _build_alarms_panel(view: AlarmView, order: str, limit: int) -> protocol.AlarmsPanel:
    events = view.events.assign(status_rank=view.events["status"].map(STATUS_ORDER))
    sort_columns = ["status_rank", "first" if order == "newest" else "suppressed"]
    ordered = events.sort_values(sort_columns, ascending=[True, False])
    items = build_event_items(view, ordered.head(limit))
    return protocol.AlarmsPanel(items, len(events) - len(items))


def _build_clusters_panel(view: AlarmView, limit: int) -> protocol.ClustersPanel:
    clusters, items, time_axis = view.cluster_open_events(), [], view.scored.time_axis
    for cluster in clusters[:limit]:
        low, high = (format_score(score) for score in cluster["score"].iloc[[0, -1]])
        spans = view.scored.times[cluster[["first", "last"]].to_numpy()].tolist()
        examples = cluster.loc[select_representatives(cluster.index.to_numpy())]
        item = protocol.ClusterItem(
            title=f"{len(cluster):,} alarms that look alike",
            description=f"Scores {low} to {high}",
            examples=_build_thumbnail_items(view, examples),
            members=[protocol.Span(*encode_span(time_axis, *span)) for span in spans],
        )
        items.append(item)
    return protocol.ClustersPanel(items, len(clusters) - len(items))


def _build_marks_panel(view: AlarmView, limit: int) -> protocol.MarksPanel:
    """Marks with a warning come first, then the most recently changed."""
    scored, warnings, meanings = (
        view.scored,
        messages.list_mark_warnings(view),
        MeaningBuilder(view),
    )
    marks = [(warnings.get(mark.id, ""), mark) for mark in reversed(view.marks.values())]
    items = [
        protocol.MarkItem(
            *encode_span(scored.time_axis, mark.start, mark.end),
            id=mark.id,
            kind=mark.kind,
            title=format_time(scored, mark.start),
            meaning=meanings.build_meaning([mark]),
            note=mark.note,
            warning=warning,
            start=scored.time_axis.format_time(mark.start),
            end=scored.time_axis.format_time(mark.end),
            description=(
                f"{get_kind_label(view, mark)} · {format_duration(scored, mark.start, mark.end)}"
            ),
            byline=messages.format_byline(mark.author, mark.created),
        )
        for warning, mark in sorted(marks, key=lambda pair: not pair[0])[:limit]
    ]
    return protocol.MarksPanel(items, len(marks) - len(items), _get_tuning_notes(view))


def _build_threshold_panel(view: AlarmView) -> protocol.ThresholdPanel:
    scored, counts = view.scored, view.count_alarms_by_threshold()
    steps = [
        protocol.ThresholdStep(
            value=None if threshold == scored.threshold else threshold,
            threshold=threshold,
            label=format_score(threshold),
            alarm_count=count,
            text=f"{format_count(count, 'alarm')}, {format_rate(scored, count)} {scored.rate_unit}",
        )
        for threshold, count in counts.items()
    ]
    current_index = list(counts).index(view.threshold)
    default_label = format_score(scored.threshold)
    return protocol.ThresholdPanel(steps, current_index, default_label, view.series.origin.id)


def _build_versions_panel(view: AlarmView, limit: int) -> protocol.VersionsPanel:
    current_id, items = (view.version or view.series.origin).id, []
    for number, run in enumerate(list_versions(view.series), 1):
        description = "As trained, with no marks"
        if isinstance(result := run.result, TuneSummary):
            effects = [
                messages.describe_loss(result.lost_count),
                messages.describe_outcome(result.silenced_count, result.alarm_count),
            ]
            description = (
                f"{format_count(result.mark_count, 'mark')}, "
                f"threshold {format_score(result.threshold)}: {', '.join(filter(None, effects))}"
            )
        title, byline = f"Version {number}", messages.format_byline(run.author, run.created)
        items.append(protocol.VersionItem(run.id, title, run.id == current_id, description, byline))
    return protocol.VersionsPanel(items[::-1][:limit], max(0, len(items) - limit))


def _build_incident_prompt(incident_count: int) -> protocol.IncidentPrompt:
    incidents = format_count(incident_count, "known incident")
    return protocol.IncidentPrompt(
        incident_count,
        text=f"The file lists {incidents}.",
        question=f"Ignore {incidents}? You will not be warned if a mark silences one.",
    )


def _build_thumbnail_items(view: AlarmView, events: pd.DataFrame) -> list[protocol.EventItem]:
    items, paths = build_event_items(view, events), sparklines.build_thumbnails(view, events)
    return [structs.replace(item, path=path) for item, path in zip(items, paths, strict=True)]


def _get_tuning_notes(view: AlarmView) -> list[str]:
    return view.version.result.notes if view.version and view.series.is_up_to_date else []


def _build_comparison_table(view: AlarmView) -> protocol.ComparisonTable:
    def format_cells(comparison: Comparison, counts: EventCounts) -> list[str]:
        if not comparison.row_count:
            return ["–"] * 3
        incident_count = comparison.incident_count
        return [
            f"{counts.alarms:,}",
            format_rate(view.scored, counts.alarms, comparison.row_count),
            f"{counts.incidents:,} of {incident_count:,}" if incident_count else "–",
        ]

    overall, later = view.compare_alarms(), view.compare_alarms(after_last_mark=True)
    raised_label = f"Only raising the threshold to {format_score(view.raised_threshold)}"
    rules = {
        "Without marks": (overall.before, later.before),
        "With the marks": (overall.after, later.after),
        raised_label: (overall.raised, later.raised),
    }
    conclusions = []
    if lost_count := view.outcome.lost_count:
        conclusions.append(
            f"The marks silence {format_count(lost_count, 'known incident')}: a loss, not a saving."
        )
    if overall.lost_by_raising:
        conclusions.append(
            "Raising the threshold over the marks would also hide "
            f"{format_count(overall.lost_by_raising, 'alarm')} that the marks leave standing."
        )
    return protocol.ComparisonTable(
        columns=["Alarms", view.scored.rate_unit.capitalize(), "Incidents caught"],
        rows=[
            [label, *format_cells(overall, overall_counts), *format_cells(later, later_counts)]
            for label, (overall_counts, later_counts) in rules.items()
        ],
        conclusion=" ".join(conclusions),
    )
