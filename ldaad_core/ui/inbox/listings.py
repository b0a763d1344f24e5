"""Builds the summary above the inbox, and the content of its tabs."""

from collections.abc import Iterator

from ldaad_core.flows.alarms.formatting import format_score
from ldaad_core.flows.monitoring.demo import DEMO_FEED_ID
from ldaad_core.flows.monitoring.durations import MINUTE
from ldaad_core.flows.monitoring.inbox.listing import MAX_ENDED_EVENT_COUNT, Inbox
from ldaad_core.flows.monitoring.inbox.ranking import EventGroup
from ldaad_core.flows.monitoring.inbox.visits import Visit
from ldaad_core.flows.monitoring.views import format_series_name
from ldaad_core.tables.messages import format_count
from ldaad_core.ui.inbox.items import build_item, format_time
from ldaad_core.ui.inbox.protocol import Group, Listing, Request, Section, SeriesItem, Summary
from ldaad_core.workspace.live_records import Feed, LiveSeries

MAX_MISSED_STEPS, MIN_POLL_TIMEOUT = 3, 2 * MINUTE


def build_summary(inbox: Inbox) -> Summary:
    feeds = inbox.health.feeds
    new_count, silenced_count = _count_events(inbox.new), _count_events(inbox.silenced)
    open_count = sum(entry.open_event_count for entry in feeds)
    series_count = sum(len(entry.series) for entry in feeds)
    learning_count = sum(entry.learning_count for entry in feeds)
    headline = format_count(new_count, "new alarm") if new_count else "Nothing new"
    if not new_count and learning_count == series_count:
        headline = "Learning what is normal…" if series_count else "Waiting for the first samples…"
    hints = [
        f"{series_count:,} series in {format_count(len(feeds), 'feed')}",
        f"{learning_count:,} still learning" * bool(learning_count),
        f"{open_count:,} open now" * bool(open_count),
    ]
    return Summary(
        headline,
        " · ".join(filter(None, hints)),
        list(_list_warnings(inbox)),
        {"new": new_count, "silenced": silenced_count, "series": series_count},
    )


def build_listing(inbox: Inbox, request: Request, last_visit: Visit) -> Listing:
    if request.tab == "series":
        return _build_series_listing(inbox, request)
    if request.tab == "new":
        caption = "By severity and recency. Alarms that start together are grouped."
        groups_by_title = {"": inbox.new, "Acknowledged, and still open": inbox.acknowledged}
    else:
        caption, groups_by_title = "All that marks have silenced.", {"": inbox.silenced}
        if last_visit.time and (feed := next(iter(inbox.feeds.values()), None)):
            caption = f"Since your last visit to this list, {format_time(feed, last_visit.time)}."
    limit = max(1, request.group_limit)
    sections = [
        Section(
            title, [_build_group(inbox, group) for group in groups[:limit]], len(groups[limit:])
        )
        for title, groups in groups_by_title.items()
    ]
    return Listing(request.tab, caption, sections)


def _count_events(groups: list[EventGroup]) -> int:
    return sum(len(group.events) for group in groups)


def _list_warnings(inbox: Inbox) -> Iterator[str]:
    """Whatever makes a short list untrustworthy."""
    for feed in inbox.feeds.values():
        timeout = max(MAX_MISSED_STEPS * feed.step, MIN_POLL_TIMEOUT)
        if feed.error:
            yield f"The feed {feed.name} fails: {feed.error}"
        elif feed.polled_at and inbox.now - feed.polled_at > timeout and feed.id != DEMO_FEED_ID:
            yield (
                f"No watcher has run the feed {feed.name} since "
                f"{format_time(feed, feed.polled_at)}, so its alarms are missing here."
            )
    for destination in inbox.health.destinations:
        if destination.error and destination.unsent_count:
            alerts = format_count(destination.unsent_count, "alert")
            yield f"{alerts} could not be sent yet: {destination.error}"
    if inbox.is_truncated:
        yield f"Of each feed's ended alarms, only the latest {MAX_ENDED_EVENT_COUNT:,} are listed."


def _build_group(inbox: Inbox, group: EventGroup) -> Group:
    items = [
        build_item(
            event, inbox.feeds[event.feed_id], inbox.series.get(event.series_id or ""), inbox.marks
        )
        for event in group.events
    ]
    relation = "at once" if group.kind == "simultaneous" else "of one kind on one series"
    return Group(relation, items)


def _build_series_listing(inbox: Inbox, request: Request) -> Listing:
    words, limit = request.search.casefold().split(), max(1, request.group_limit)
    matches = [
        (name, entry.feed, series)
        for entry in inbox.health.feeds
        for series in entry.series
        if (name := format_series_name(entry.feed.name, series.labels))
        and all(word in f"{entry.feed.name} {name}".casefold() for word in words)
    ]
    matches.sort(key=lambda match: match[0])
    items = [
        SeriesItem(series.id, name, describe_series(feed, series))
        for name, feed, series in matches[:limit]
    ]
    return Listing("series", "", series=items, omitted_count=len(matches) - len(items))


def describe_series(feed: Feed, series: LiveSeries) -> str:
    status = "still learning" if series.model_id is None else "no score"
    if series.model_id and series.last_suppressed is not None:
        status = f"score {format_score(series.last_suppressed)}"
    status = "retired" if series.is_retired else status
    return f"{feed.name} · {status} · last row {format_time(feed, series.last_time)}"
