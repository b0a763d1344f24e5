"""Exclusive access to a feed's stored state, with the caches that outlive one access."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

from ldaad_core.errors import InputError, StorageError
from ldaad_core.flows.monitoring.config import FeedConfig
from ldaad_core.flows.monitoring.durations import format_duration
from ldaad_core.flows.monitoring.event_recorder import EventRecorder
from ldaad_core.flows.monitoring.series_scorer import SeriesScorer
from ldaad_core.flows.monitoring.sources import compute_feed_id
from ldaad_core.workspace.live_records import (
    ACTIVE_STATES,
    EventChanges,
    Feed,
    LiveSeries,
    SeriesUpdate,
)
from ldaad_core.workspace.records import Mark, generate_id
from ldaad_core.workspace.workspace import Workspace

type Clock = Callable[[], int]

LOCK_TIMEOUT_SECONDS = 120
HISTORY_KEY = "backfilled_history"
# Bounds a transaction's memory, and how long it makes other writers and the first alert wait.
MAX_SERIES_PER_COMMIT = 100


class FeedState:
    """One feed in one process. Every change is made in an `open_session` block."""

    def __init__(
        self,
        workspace: Workspace,
        config: FeedConfig,
        destinations: Sequence[str],
        clock: Clock,
        is_posted: bool,
    ) -> None:
        self.workspace, self.config, self.destinations = workspace, config, destinations
        self.clock, self.is_posted = clock, is_posted
        self.feed_id = compute_feed_id(config.name)
        self.scorers: dict[str, SeriesScorer] = {}

    @contextmanager
    def open_session(self, series_id: str | None = None) -> Iterator[FeedSession]:
        """Lock the feed. With a `series_id`, the session may change that series only."""
        with self.workspace.feeds.try_lock(self.feed_id, "state", LOCK_TIMEOUT_SECONDS) as is_held:
            if not is_held:
                raise StorageError(
                    f"Another watcher has locked the feed {self.config.name!r} for over "
                    f"{LOCK_TIMEOUT_SECONDS} s. Try again."
                )
            session = FeedSession(self, self._load_feed(), series_id)
            yield session
            session.commit()

    def apply_config(self) -> None:
        """After a change of query or time zone, or with a longer history, backfill anew."""
        config, workspace = self.config, self.workspace
        with self.open_session() as session:
            feed, configured_feed = session.feed, self._create_feed()
            has_series = workspace.feeds.count_series(feed_id=feed.id) > 0
            if has_series and feed.step != config.step:
                raise InputError(
                    f"The feed {feed.name!r} has stored samples with step = "
                    f'"{format_duration(feed.step)}". Restore step, or give it another name.'
                )
            history = workspace.settings.set_default(feed.id, HISTORY_KEY, int(config.history))
            is_changed = (feed.query, feed.time_zone) != (configured_feed.query, config.time_zone)
            if is_changed or not has_series or (config.history > history and not self.is_posted):
                all_series = workspace.feeds.list_series(feed_id=feed.id)
                updates = [self._reset_series(session, series) for series in all_series]
                changes = session.recorder.take_changes()
                workspace.feeds.commit(updates, changes, self.destinations, configured_feed)
                workspace.settings.set(feed.id, HISTORY_KEY, int(config.history))
            workspace.events.enqueue_open_events(feed.id, self.destinations)

    def _reset_series(self, session: FeedSession, series: LiveSeries) -> SeriesUpdate:
        """The marks stay. A polled series stays retired unless the backfill returns it."""
        session.recorder.resolve_series(series.id)
        history_start = max(0, session.now - self.config.history)
        reset_series = replace(
            series,
            revision=generate_id(),
            is_retired=series.is_retired or not self.is_posted,
            model_id=None,
            new_row_count=series.new_row_count + series.trained_row_count,
            provisional_from=min(series.provisional_from, history_start),
        )
        return SeriesUpdate(reset_series, model_files={})

    def _create_feed(self) -> Feed:
        config = self.config
        query, step = (config.query or "").strip(), int(config.step)
        feed = Feed(self.feed_id, config.name, query, step, config.time_zone)
        return replace(feed, is_backfilled=self.is_posted)

    def _load_feed(self) -> Feed:
        if (feed := self.workspace.feeds.find(self.feed_id)) is None:
            self.workspace.feeds.add(feed := self._create_feed())
        return feed


class FeedSession:
    """The feed's record, marks and active events as of its lock, and the uncommitted changes."""

    def __init__(self, state: FeedState, feed: Feed, series_id: str | None) -> None:
        self._state, self._stored_feed, self.feed = state, feed, feed
        self.now = state.clock()
        workspace = state.workspace
        self.mark_logs: dict[str, list[Mark]] = defaultdict(list)
        for entry in workspace.marks.read(feed.id, 0, **{"series": series_id} if series_id else {}):
            self.mark_logs[entry.series].append(entry)
        filters: dict[str, Any] = {"series_id": series_id} if series_id else {"feed_id": feed.id}
        active_events = workspace.events.list_events(states=ACTIVE_STATES, **filters)
        self.recorder = EventRecorder(feed.id, active_events, self.now)
        self._updates: list[SeriesUpdate] = []

    @contextmanager
    def update_series(self, series: LiveSeries) -> Iterator[SeriesScorer]:
        """Yield the series' scorer for changes. Its scores are brought up to date afterwards."""
        state = self._state
        scorer = state.scorers.pop(series.id, None)
        scorer = scorer or SeriesScorer(state.workspace, state.config, series)
        scorer.begin(self.feed, series)
        yield scorer
        scorer.update_scores(self.mark_logs[series.id], self.recorder)
        if scorer.series.is_retired:
            self.recorder.resolve_series(series.id)
        else:
            state.scorers[series.id] = scorer
        if update := scorer.finish():
            self._updates.append(update)
        if len(self._updates) >= MAX_SERIES_PER_COMMIT:
            self.commit()

    def commit(self) -> None:
        changes, updates, self._updates = self.recorder.take_changes(), self._updates, []
        feed = None if self.feed == self._stored_feed else self.feed
        if updates or feed or changes != EventChanges():
            self._state.workspace.feeds.commit(updates, changes, self._state.destinations, feed)
        self._stored_feed = self.feed
