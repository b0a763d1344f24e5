"""Collects the changes of a feed's events, and derives which alerts they make due."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import replace
from typing import Literal

from ldaad_core.workspace.live_records import ACTIVE_STATES, EventChanges, LiveEvent

type ConditionKind = Literal["no_data", "scoring_failed", "feed_failed"]

# A condition has no score. These rank it among alarms, whose severity is mostly from 1 to 5.
CONDITION_SEVERITIES: dict[ConditionKind, float] = {
    "no_data": 3.0,
    "scoring_failed": 3.0,
    "feed_failed": 10.0,
}
CONDITION_KINDS = tuple(CONDITION_SEVERITIES)


def is_firing(event: LiveEvent | None) -> bool:
    return event is not None and event.state == "open" and not event.is_historical


class EventRecorder:
    """`active_events` are the feed's stored open and held events, and `now` the current time."""

    def __init__(self, feed_id: str, active_events: Iterable[LiveEvent], now: int) -> None:
        self.feed_id, self.now = feed_id, now
        self._changes = EventChanges()
        self._active_events: dict[str | None, dict[str, LiveEvent]] = defaultdict(dict)
        for event in active_events:
            self._active_events[event.series_id][event.id] = event

    def list_active_alarms(self, series_id: str) -> list[LiveEvent]:
        events = self._active_events[series_id].values()
        return [event for event in events if event.kind not in CONDITION_KINDS]

    def record(self, previous: LiveEvent | None, event: LiveEvent, is_recent: bool = False) -> None:
        """If `is_recent`, an event that resolved without ever having fired fires and resolves."""
        is_unreported = is_recent and event.state == "resolved" and event.alert_kind is None
        if is_firing(event) != is_firing(previous) or is_unreported:
            self._changes.alert_ids.append(event.id)
            if event.alert_kind is None:
                alert_start = min(event.start, self.now)
                event = replace(event, alert_kind=event.kind, alert_start=alert_start)
        if previous and previous.state != event.state:
            event = replace(event, changed_at=self.now)
            if previous.state == "silenced" or (previous.state, event.state) == (
                "resolved",
                "open",
            ):
                self._changes.reopened_ids.append(event.id)
        if event != previous:
            self._changes.events.append(event)
        self._active_events[event.series_id].pop(event.id, None)
        if event.state in ACTIVE_STATES:
            self._active_events[event.series_id][event.id] = event

    def open_condition(
        self, series_id: str | None, kind: ConditionKind, description: str, start: int
    ) -> None:
        if previous := self._find_condition(series_id, kind):
            self.record(previous, replace(previous, description=description))
            return
        severity = CONDITION_SEVERITIES[kind]
        self.record(
            None,
            LiveEvent(
                self.feed_id, series_id, kind, "open", start, start, severity, description, self.now
            ),
        )

    def resolve_condition(self, series_id: str | None, kind: ConditionKind) -> None:
        if event := self._find_condition(series_id, kind):
            self.record(event, replace(event, state="resolved", end=max(event.start, self.now)))

    def resolve_series(self, series_id: str) -> None:
        """Resolve every active event of a series that retires."""
        for event in self.list_active_alarms(series_id):
            self.record(event, replace(event, state="resolved"))
        for kind in CONDITION_KINDS:
            self.resolve_condition(series_id, kind)

    def release_held_alarms(self, time: int) -> None:
        """Open the alarms that are held until before `time`, also if no sample has arrived."""
        for events in self._active_events.values():
            for event in list(events.values()):
                if event.state == "held" and (event.held_until or 0) < time:
                    self.record(event, replace(event, state="open", mark_id=None))

    def take_changes(self) -> EventChanges:
        changes, self._changes = self._changes, EventChanges()
        return changes

    def _find_condition(self, series_id: str | None, kind: ConditionKind) -> LiveEvent | None:
        events = self._active_events[series_id].values()
        return next((event for event in events if event.kind == kind), None)
