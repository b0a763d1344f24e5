"""One step of a feed: fetches new samples, scores them, and notices series that have stopped."""

import logging
import time
from dataclasses import dataclass, replace

from ldaad_core.connectors.prometheus import MAX_STEP_COUNT, QueryError
from ldaad_core.errors import InputError, LdaadError
from ldaad_core.flows.monitoring.durations import HOUR, SECOND, format_duration
from ldaad_core.flows.monitoring.feed_state import FeedSession, FeedState
from ldaad_core.flows.monitoring.retention import delete_expired_data
from ldaad_core.flows.monitoring.series_scorer import SeriesScorer
from ldaad_core.flows.monitoring.sources import SampleBatch, SampleSource, compute_series_id
from ldaad_core.workspace.live_records import Feed, LiveSeries

MAX_SAMPLES_PER_PAGE = 500_000
MIN_PAGE_STEPS = 64
# Each poll repeats this many steps, for samples that reached Prometheus late.
OVERLAP_STEPS = 5
DEFAULT_STALE_STEPS = 5
MAX_RETRY_INTERVAL = 30 * SECOND
RETENTION_INTERVAL = HOUR

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class _Page:
    batches: list[SampleBatch]
    end: int
    is_last: bool


class FeedPoller:
    """`source` is None for a feed whose rows are posted."""

    def __init__(self, state: FeedState, source: SampleSource | None) -> None:
        self.state, self._source = state, source
        self.error = ""
        self.due_at = 0
        self._series_count = 0
        self._retention_due_at = 0

    def check_query(self) -> None:
        """Raise `InputError` if the source refuses the query. An outage is left to `poll`."""
        config = self.state.config
        end = self._get_latest_step(self.state.clock())
        try:
            if self._source:
                self._source.fetch_samples(end, end, config.step)
        except QueryError as error:
            raise InputError(f"The query of the feed {config.name!r} is invalid. {error}") from None
        except LdaadError:
            return

    def poll(self, tolerate_one_failure: bool = False) -> bool:
        """Process one page of samples. Returns whether more pages are waiting."""
        started, config = time.monotonic(), self.state.config
        with self.state.open_session() as session:
            try:
                page = self._fetch_page(session)
            except LdaadError as error:
                self._record_failure(session, str(error), tolerate_one_failure and not self.error)
                return False
            self._update_series(session, page)
            if self.error or session.feed.error:
                logger.info("Feed %s works again.", config.name)
            if page.is_last and not session.feed.is_backfilled:
                logger.info("Feed %s: the history is stored, and training starts.", config.name)
            session.recorder.resolve_condition(None, "feed_failed")
            # The sample after a hold decides on it, unless that sample is overdue.
            session.recorder.release_held_alarms(page.end - 2 * config.step)
            session.feed = replace(
                session.feed,
                cursor=page.end,
                is_backfilled=session.feed.is_backfilled or page.is_last,
                polled_at=session.now,
                poll_seconds=time.monotonic() - started,
                error="",
            )
            if page.is_last and session.now >= self._retention_due_at:
                session.commit()
                delete_expired_data(self.state.workspace, session.feed, config, session.now)
                interval = min(RETENTION_INTERVAL, config.effective_retention // 10)
                self._retention_due_at = session.now + interval
        self.error = ""
        if page.is_last:
            self.due_at = self._get_latest_step(session.now) + config.step + config.effective_delay
        return not page.is_last

    def _get_latest_step(self, now: int) -> int:
        config = self.state.config
        return (now - config.effective_delay) // config.step * config.step

    def _fetch_page(self, session: FeedSession) -> _Page:
        if self._source is None:
            return _Page([], session.now, is_last=True)
        feed, config, store = session.feed, self.state.config, self.state.workspace.feeds
        step, latest = int(config.step), self._get_latest_step(session.now)
        start = latest - config.history // step * step
        if feed.cursor is not None:
            start = min(feed.cursor, latest) - (OVERLAP_STEPS - 1) * step
            start = max(start, latest - config.effective_retention // step * step)
        if latest - start >= MIN_PAGE_STEPS * step and not self._series_count:
            self._count_series(self._source.fetch_samples(latest, latest, step))
        step_count = MAX_SAMPLES_PER_PAGE // max(1, self._series_count)
        end = min(latest, start + (min(max(step_count, MIN_PAGE_STEPS), MAX_STEP_COUNT) - 1) * step)
        batches = self._source.fetch_samples(max(0, start), end, step)
        self._count_series([batch for batch in batches if batch.times[-1] == end])
        if end == latest and not batches and not store.count_series(feed_id=feed.id):
            history = format_duration(config.history)
            raise InputError(f"query returns no series within history ({history}). Check it.")
        return _Page(batches, end, is_last=end == latest)

    def _count_series(self, batches: list[SampleBatch]) -> None:
        """`batches` are those that have a sample at one time."""
        if len(batches) > (limit := self.state.config.max_series):
            raise InputError(
                f"query returns {len(batches):,} series, but max_series is {limit:,}. "
                "Narrow the query, or raise max_series."
            )
        self._series_count = max(self._series_count, len(batches))

    def _update_series(self, session: FeedSession, page: _Page) -> None:
        feed, store = session.feed, self.state.workspace.feeds
        batches = {compute_series_id(feed.id, batch.labels): batch for batch in page.batches}
        all_series = {it.id: it for it in store.list_series(feed_id=feed.id, is_retired=False)}
        all_series |= store.find_series(batches.keys() - all_series.keys())
        for series_id in batches.keys() - all_series.keys():
            all_series[series_id] = create_series(feed, batches[series_id])
        for series_id in self.state.scorers.keys() - all_series.keys():
            del self.state.scorers[series_id]  # another watcher has retired it
        for series in all_series.values():
            with session.update_series(series) as scorer:
                if batch := batches.get(series.id):
                    scorer.add_samples(batch, seen_at=int(batch.times[-1]))
                if page.is_last:
                    self._check_reporting(session, scorer, page.end)

    def _check_reporting(self, session: FeedSession, scorer: SeriesScorer, time: int) -> None:
        config, series, recorder = self.state.config, scorer.series, session.recorder
        stale_after = config.stale_after or DEFAULT_STALE_STEPS * max(config.step, series.step)
        silence = time - series.seen_at
        if silence <= stale_after:
            recorder.resolve_condition(series.id, "no_data")
            return
        if session.feed.is_backfilled and not series.is_retired:
            recorder.open_condition(series.id, "no_data", "stopped reporting", series.seen_at)
        if silence > stale_after + config.retire_after or not session.feed.is_backfilled:
            scorer.series = replace(series, is_retired=True)

    def _record_failure(self, session: FeedSession, message: str, is_tolerated: bool) -> None:
        config = self.state.config
        if message != self.error:
            logger.warning("Feed %s failed: %s", config.name, message)
        self.error = message
        self.due_at = self.state.clock() + min(config.step, MAX_RETRY_INTERVAL)
        session.feed = replace(session.feed, error=message)
        if not is_tolerated:
            session.recorder.open_condition(None, "feed_failed", message, session.now)
        session.recorder.release_held_alarms(self._get_latest_step(session.now))


def create_series(feed: Feed, batch: SampleBatch) -> LiveSeries:
    series_id = compute_series_id(feed.id, batch.labels)
    return LiveSeries(series_id, feed.id, batch.labels, list(batch.channels), feed.step)
