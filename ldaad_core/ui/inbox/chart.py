"""Builds the data of a live series for the chart of the Alarms page."""

from collections.abc import Mapping, Sequence

import numpy as np

from ldaad_core.flows.alarms.formatting import KIND_LABELS, format_score
from ldaad_core.flows.alarms.time_axis import TimeSpan
from ldaad_core.flows.monitoring.durations import MILLISECOND
from ldaad_core.flows.monitoring.event_recorder import CONDITION_KINDS
from ldaad_core.flows.monitoring.views import LiveSeriesView, format_series_name, read_series
from ldaad_core.series.events.downsampling import TimeBins
from ldaad_core.series.events.extraction import select_top_channels
from ldaad_core.ui.alarms import protocol as alarms
from ldaad_core.ui.alarms import sparklines
from ldaad_core.ui.alarms.axis import build_ticks, encode_span
from ldaad_core.ui.alarms.chart import (
    DETAIL_BIN_COUNT,
    MAX_DRAWN_EVENTS,
    OVERVIEW_BIN_COUNT,
    encode_array,
)
from ldaad_core.ui.inbox.items import build_item
from ldaad_core.ui.inbox.listings import describe_series
from ldaad_core.ui.inbox.meanings import LiveMeaningBuilder
from ldaad_core.ui.inbox.protocol import Chart, ChartEvent, ChartRequest
from ldaad_core.workspace.live_records import Feed, LiveEvent, LiveSeries
from ldaad_core.workspace.records import Mark
from ldaad_core.workspace.workspace import Workspace

# The chart reads this many steps around its range, so a redraw's cost is bounded.
MAX_STEP_COUNT = 50_000
MAX_LISTED_MARKS = 50


def build_chart(
    workspace: Workspace,
    feed: Feed,
    series: LiveSeries,
    request: ChartRequest,
    marks: Mapping[str, Mark],
) -> Chart:
    """`marks` are the active marks of `series` by id."""
    requested_span = _get_requested_span(series, request)
    end, max_duration = series.last_time, MAX_STEP_COUNT * series.step
    if requested_span:
        end = min(end, max(0, requested_span[0]) + max_duration)
        end = min(end, max(requested_span[1], 0) + max_duration // 2)
    view = read_series(workspace, series.id, max(0, end - max_duration), end)
    events = workspace.events.list_events(series_id=series.id)
    meanings = LiveMeaningBuilder(workspace, feed, series, events, marks)
    chart = Chart(
        series_id=series.id,
        name=format_series_name(feed.name, series.labels),
        caption=describe_series(feed, series),
        last_time=view.series.last_time / MILLISECOND,
        outline=None,
        plot=None,
        events=[],
        marks=[
            meanings.build_meaning([mark])
            for mark in sorted(marks.values(), key=lambda mark: -mark.start)[:MAX_LISTED_MARKS]
        ],
    )
    if len(view.rows):
        chart_range = requested_span and (
            requested_span[0] / MILLISECOND,
            requested_span[1] / MILLISECOND,
        )
        viewport = view.scored.get_viewport(chart_range)
        chart.outline, chart.plot = _build_overview(view), _build_detail(view, viewport, marks)
        chart.events = _build_events(view, viewport, events, marks)
    return chart


def _get_requested_span(series: LiveSeries, request: ChartRequest) -> TimeSpan | None:
    if request.range is None:
        return None
    start, end = (round(edge * MILLISECOND) for edge in request.range)
    shift = series.last_time - end if request.is_following or end > series.last_time else 0
    return start + shift, end + shift


def _downsample_scores(view: LiveSeriesView, bins: TimeBins) -> list[np.ndarray]:
    """The maxima of the score without marks, the score, the suppressed score, and p."""
    rows = view.rows
    suppressed = np.where(np.isnan(rows["score"]), np.nan, view.suppressed)
    traces = (rows["base_score"], rows["score"], suppressed, rows["p_false_alarm"])
    return [bins.compute_maxima(trace) for trace in traces]


def _build_overview(view: LiveSeriesView) -> alarms.Overview:
    scored = view.scored
    start, end = scored.get_viewport(None)
    bins = TimeBins(scored.times, start, end, OVERVIEW_BIN_COUNT, scored.sampling.pause)
    positions = 100 * ((bins.times - start) / (end - start))
    baseline, _, suppressed, _ = _downsample_scores(view, bins)
    score_path, suppressed_path = sparklines.build_paths(
        [np.c_[positions, np.sqrt(heights)] for heights in (baseline, suppressed)]
    )
    lookahead = scored.lookahead if view.series.model_id else 0
    return alarms.Overview(
        extent=(start / MILLISECOND, end / MILLISECOND),
        scale=MILLISECOND,
        step=scored.sampling.step / MILLISECOND,
        margin=2 * scored.window * scored.sampling.step / MILLISECOND,
        provisional=(view.series.provisional_from if lookahead else end) / MILLISECOND,
        lookahead=lookahead,
        channels=scored.channels,
        score_path=score_path,
        suppressed_path=suppressed_path,
    )


def _build_detail(
    view: LiveSeriesView, viewport: TimeSpan, marks: Mapping[str, Mark]
) -> alarms.ChartDetail:
    scored, (start, end) = view.scored, viewport
    bins = TimeBins(scored.times, start, end, DETAIL_BIN_COUNT, scored.sampling.pause)
    baseline, score, suppressed, p = map(encode_array, _downsample_scores(view, bins))
    channels = list(range(len(scored.channels)))
    if len(channels) > 3:
        peak = bins.rows.start + int(scored.score[bins.rows].argmax())
        channels = select_top_channels(scored.shares[:, peak])
    return alarms.ChartDetail(
        chart_range=(start / MILLISECOND, end / MILLISECOND),
        ticks=build_ticks(scored.time_axis, start, end),
        is_exact=bins.is_exact,
        x=encode_array(bins.times / MILLISECOND),
        local_x=encode_array(scored.time_axis.to_local_integers(bins.times) / MILLISECOND),
        channels=[
            alarms.ChannelTrace(
                name=scored.channels[index],
                minima=encode_array(bins.compute_minima(scored.values[index])),
                maxima=encode_array(bins.compute_maxima(scored.values[index])),
                lower=encode_array(bins.compute_minima(scored.lower[index])),
                upper=encode_array(bins.compute_maxima(scored.upper[index])),
            )
            for index in channels
        ],
        score=baseline,
        tuned_score=None if score == baseline else score,
        suppressed=suppressed,
        p=p,
        threshold=view.series.threshold,
        events=[],
        marks=[
            alarms.MarkSpan(
                *encode_span(scored.time_axis, mark.start, mark.end),
                id=mark.id,
                kind=mark.kind,
                title=f"{KIND_LABELS[mark.kind]} {mark.note}",
            )
            for mark in marks.values()
            if mark.end >= start and mark.start <= end
        ],
        pending_incidents=[],
    )


def _build_events(
    view: LiveSeriesView, viewport: TimeSpan, events: Sequence[LiveEvent], marks: Mapping[str, Mark]
) -> list[ChartEvent]:
    (start, end), time_axis = viewport, view.scored.time_axis
    visible_events = [
        event
        for event in events
        if event.kind not in CONDITION_KINDS and event.end >= start and event.start <= end
    ]
    visible_events.sort(key=lambda event: -event.severity)
    chart_events = []
    for event in visible_events[:MAX_DRAWN_EVENTS]:
        item = build_item(event, view.feed, view.series, marks)
        status = "incident" if item.target["verdict"] == "incident" else "open"
        chart_events.append(
            ChartEvent(
                *encode_span(time_axis, event.start, event.end),
                peak=max(event.start, start) / MILLISECOND,
                status="silenced" if event.state in ("silenced", "held") else status,
                title=item.time_text,
                fault=event.description,
                score=format_score(event.severity * view.series.threshold),
                state=item.status,
                item=item,
            )
        )
    return chart_events
