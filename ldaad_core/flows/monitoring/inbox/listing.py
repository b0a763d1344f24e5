"""Reads the inbox's lists from the workspace."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from ldaad_core.flows.alarms.marks import get_active_marks
from ldaad_core.flows.monitoring.health import Health, read_health
from ldaad_core.flows.monitoring.inbox.ranking import EventGroup, rank_events
from ldaad_core.flows.monitoring.inbox.visits import Visit
from ldaad_core.workspace.live_records import Feed, LiveEvent, LiveSeries
from ldaad_core.workspace.records import Mark
from ldaad_core.workspace.workspace import Workspace

# Of a feed's ended events, each list reads this many, the latest first. Open ones have no limit.
MAX_ENDED_EVENT_COUNT = 2000


@dataclass(frozen=True)
class Inbox:
    """The state of all feeds at `now`.

    Attributes
    ----------
    marks : the active marks by id. The verdict on an event is the mark with the event's id.
    new : the open and the ended events that nobody has acknowledged.
    acknowledged : the acknowledged events that are still open.
    silenced : the events silenced since the last visit, and those that are held back now.
    is_truncated : whether `MAX_ENDED_EVENT_COUNT` has left events out.
    """

    now: int
    health: Health
    feeds: dict[str, Feed]
    series: dict[str, LiveSeries]
    marks: dict[str, Mark]
    new: list[EventGroup]
    acknowledged: list[EventGroup]
    silenced: list[EventGroup]
    is_truncated: bool


def read_inbox(workspace: Workspace, last_visit: Visit, now: int) -> Inbox:
    health = read_health(workspace)
    feeds = {entry.feed.id: entry.feed for entry in health.feeds}
    marks = get_active_marks(mark for feed_id in feeds for mark in workspace.marks.read(feed_id))
    events: dict[str, LiveEvent] = {}  # by id, because an event can end between two queries
    is_truncated = False
    for feed_id in feeds:
        active_events = workspace.events.list_events(feed_id=feed_id, states=("open", "held"))
        events |= {event.id: event for event in active_events}
        queries: list[dict[str, Any]] = [
            {"state": "resolved", "is_historical": False, "acknowledged_at": None},
            {"state": "silenced", "changed_after": last_visit.cursors.get(feed_id)},
        ]
        for query in queries:
            ended = workspace.events.list_events(
                feed_id=feed_id, limit=MAX_ENDED_EVENT_COUNT + 1, **query
            )
            is_truncated |= len(ended) > MAX_ENDED_EVENT_COUNT
            events |= {event.id: event for event in ended[:MAX_ENDED_EVENT_COUNT]}
    series = {series.id: series for entry in health.feeds for series in entry.series}
    retired_ids = {event.series_id for event in events.values() if event.series_id} - series.keys()
    series |= workspace.feeds.find_series(retired_ids)
    steps = {feed.id: feed.step for feed in feeds.values()}
    new, acknowledged, silenced = (
        rank_events(part, steps, now) for part in _partition_events(events.values(), marks)
    )
    return Inbox(now, health, feeds, series, marks, new, acknowledged, silenced, is_truncated)


def _partition_events(
    events: Iterable[LiveEvent], marks: dict[str, Mark]
) -> tuple[list[LiveEvent], list[LiveEvent], list[LiveEvent]]:
    new: list[LiveEvent] = []
    acknowledged: list[LiveEvent] = []
    silenced: list[LiveEvent] = []
    for event in events:
        is_called_real = event.id in marks and marks[event.id].kind == "incident"
        if event.state == "open":
            (new if event.acknowledged_at is None else acknowledged).append(event)
        elif not is_called_real:
            (new if event.state == "resolved" else silenced).append(event)
    return new, acknowledged, silenced
