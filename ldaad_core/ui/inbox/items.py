"""Describes one live event, and draws its thumbnail."""

from collections.abc import Mapping
from datetime import datetime
from zoneinfo import ZoneInfo

import msgspec

from ldaad_core.flows.monitoring.durations import MILLISECOND, MINUTE, SECOND
from ldaad_core.flows.monitoring.event_recorder import CONDITION_KINDS
from ldaad_core.flows.monitoring.inbox.commands import EventTarget
from ldaad_core.flows.monitoring.views import format_series_name, read_series
from ldaad_core.ui.alarms import sparklines
from ldaad_core.ui.inbox.protocol import Item, Thumbnail
from ldaad_core.workspace.live_records import Feed, LiveEvent, LiveSeries
from ldaad_core.workspace.records import Mark
from ldaad_core.workspace.workspace import Workspace

THUMBNAIL_MARGIN_STEPS, VIEW_MARGIN_STEPS = 24, 128
MAX_THUMBNAIL_STEPS = 5000
STATE_LABELS = {"open": "Open", "held": "Held back", "resolved": "Ended", "silenced": "Silenced"}
VERDICT_LABELS = {"false_alarm": "called false", "incident": "called real"}


def format_time(feed: Feed, time: int) -> str:
    local_time = datetime.fromtimestamp(time // SECOND, ZoneInfo(feed.time_zone))
    return f"{local_time.day} {local_time:%b %H:%M{':%S' * (feed.step < MINUTE)} %Z}"


def build_item(
    event: LiveEvent, feed: Feed, series: LiveSeries | None, marks: Mapping[str, Mark]
) -> Item:
    """`series` is None for an event of the whole feed."""
    verdict, is_alarm = marks.get(event.id), event.kind not in CONDITION_KINDS
    target = EventTarget(
        event.id,
        feed.id,
        event.state,
        event.start,
        event.end,
        event.changed_at,
        is_acknowledged=event.acknowledged_at is not None,
        verdict=verdict.kind if verdict else None,
    )
    times = {name: str(getattr(target, name)) for name in ("start", "end", "changed_at")}
    margin = max(VIEW_MARGIN_STEPS * (series or feed).step, event.end - event.start)
    return Item(
        id=event.id,
        series_id=event.series_id,
        name=format_series_name(feed.name, series.labels) if series else f"Feed {feed.name}",
        description=event.description,
        time_text=format_time(feed, event.start),
        state=event.state,
        status=" · ".join(
            filter(None, [STATE_LABELS[event.state], _describe_handling(event, marks, feed)])
        ),
        severity=f"{event.severity:.1f}×" if is_alarm else "",
        is_alarm=is_alarm,
        span=(event.start / MILLISECOND, event.end / MILLISECOND),
        view=((event.start - margin) / MILLISECOND, (event.end + margin) / MILLISECOND),
        revision=_get_revision(event, series) if series else "",
        target=msgspec.to_builtins(target) | times,
    )


def build_thumbnail(workspace: Workspace, event: LiveEvent, series: LiveSeries) -> Thumbnail:
    """The channel that contributes most to the peak score, with a margin on both sides."""
    start, end = _get_thumbnail_span(event, series)
    scored, path = read_series(workspace, series.id, start, end).scored, ""
    if len(scored.times):
        values = scored.values[scored.shares[:, scored.score.argmax()].argmax()]
        points = sparklines.compute_points(
            scored, values, start, end, sparklines.THUMBNAIL_BIN_COUNT
        )
        [path] = sparklines.build_paths([points])
    return Thumbnail(_get_revision(event, series), path)


def _get_thumbnail_span(event: LiveEvent, series: LiveSeries) -> tuple[int, int]:
    end = min(event.end, event.start + MAX_THUMBNAIL_STEPS * series.step)
    margin = max(THUMBNAIL_MARGIN_STEPS * series.step, (end - event.start) // 4)
    return max(0, event.start - margin), end + margin


def _get_revision(event: LiveEvent, series: LiveSeries) -> str:
    start, end = _get_thumbnail_span(event, series)
    return f"{start}:{min(end, series.last_time)}"


def _describe_handling(event: LiveEvent, marks: Mapping[str, Mark], feed: Feed) -> str:
    if (verdict := marks.get(event.id)) and verdict.kind in VERDICT_LABELS:
        return f"{VERDICT_LABELS[verdict.kind]} by {verdict.author}"
    if event.acknowledged_by is not None and event.state != "silenced":
        return f"acknowledged by {event.acknowledged_by}"
    if mark := marks.get(event.mark_id or ""):
        subject = "incident" if mark.kind == "incident" else f"mark by {mark.author}"
        return f"like the {subject} at {format_time(feed, mark.start)}"
    return "from before it was watched" if event.is_historical else ""
