"""The state of the feeds and of the alert outbox, as stored by whichever process watches them."""

from collections import Counter
from dataclasses import dataclass

from ldaad_core.flows.monitoring.delivery import ERROR_SETTING_SCOPE
from ldaad_core.workspace.live_records import ACTIVE_STATES, Feed, LiveSeries
from ldaad_core.workspace.workspace import Workspace

DESTINATIONS = ("alertmanager", "webhook")


@dataclass(frozen=True)
class FeedHealth:
    """`series` are those that have not retired; `learning_count` of them have no model yet."""

    feed: Feed
    series: list[LiveSeries]
    learning_count: int
    retired_count: int
    open_event_count: int
    held_event_count: int


@dataclass(frozen=True)
class DestinationHealth:
    """`error` is why the last delivery failed, or empty."""

    name: str
    unsent_count: int
    error: str


@dataclass(frozen=True)
class Health:
    feeds: list[FeedHealth]
    destinations: list[DestinationHealth]


def read_health(workspace: Workspace) -> Health:
    unsent_counts = workspace.events.count_unsent_entries()
    destinations = [
        DestinationHealth(name, unsent_counts.get(name, 0), error)
        for name in DESTINATIONS
        if (error := workspace.settings.get(ERROR_SETTING_SCOPE, name)) is not None
    ]
    feeds = [_read_feed_health(workspace, feed) for feed in workspace.feeds.list_feeds()]
    return Health(feeds, destinations)


def _read_feed_health(workspace: Workspace, feed: Feed) -> FeedHealth:
    all_series = workspace.feeds.list_series(feed_id=feed.id, is_retired=False)
    events = workspace.events.list_events(states=ACTIVE_STATES, feed_id=feed.id)
    event_counts = Counter(event.state for event in events)
    return FeedHealth(
        feed,
        all_series,
        learning_count=sum(series.model_id is None for series in all_series),
        retired_count=workspace.feeds.count_series(feed_id=feed.id, is_retired=True),
        open_event_count=event_counts["open"],
        held_event_count=event_counts["held"],
    )
