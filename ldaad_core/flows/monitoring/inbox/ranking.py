"""Groups live events, and orders them by severity and recency. A group's size has no weight."""

import math
from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Literal

from ldaad_core.flows.monitoring.durations import HOUR
from ldaad_core.workspace.live_records import ACTIVE_STATES, LiveEvent

# An alarm that ended one shift ago ranks with an open one of half its severity.
HALF_LIFE = 8 * HOUR
MAX_ONSET_DIFFERENCE_STEPS = 3

type GroupKind = Literal["simultaneous", "repeated"]


@dataclass(frozen=True)
class EventGroup:
    """`events` are in ranked order. A single event is a "repeated" group of one."""

    kind: GroupKind
    events: list[LiveEvent]


def compute_priority(event: LiveEvent, now: int) -> float:
    """The binary logarithm of the severity, less the half-lives since the event ended."""
    age = 0 if event.state in ACTIVE_STATES else max(0, now - event.end)
    return math.log2(event.severity) - age / HALF_LIFE


def rank_events(
    events: Iterable[LiveEvent], steps_by_feed: Mapping[str, int], now: int
) -> list[EventGroup]:
    """Group the events that start together, and then each series' other events of one kind."""

    def get_sort_key(event: LiveEvent) -> tuple[float, int, str]:
        return -compute_priority(event, now), -event.start, event.id

    groups: list[EventGroup] = []
    repeats: dict[tuple[str, str | None, str], list[LiveEvent]] = defaultdict(list)
    for cluster in _cluster_onsets(events, steps_by_feed):
        if len({(event.feed_id, event.series_id) for event in cluster}) > 1:
            groups.append(EventGroup("simultaneous", cluster))
            continue
        for event in cluster:
            repeats[event.feed_id, event.series_id, event.kind].append(event)
    groups += [EventGroup("repeated", members) for members in repeats.values()]
    for group in groups:
        group.events.sort(key=get_sort_key)
    return sorted(groups, key=lambda group: get_sort_key(group.events[0]))


def _cluster_onsets(
    events: Iterable[LiveEvent], steps_by_feed: Mapping[str, int]
) -> list[list[LiveEvent]]:
    """Each start is compared with its cluster's first, so a steady trickle forms no chain.

    The smaller step of the two applies: a daily feed must not collect three days of alarms.
    """
    clusters: list[list[LiveEvent]] = []
    for event in sorted(events, key=lambda event: (event.start, event.id)):
        first = clusters[-1][0] if clusters else event
        step = min(steps_by_feed[first.feed_id], steps_by_feed[event.feed_id])
        if not clusters or event.start - first.start > MAX_ONSET_DIFFERENCE_STEPS * step:
            clusters.append([])
        clusters[-1].append(event)
    return clusters
