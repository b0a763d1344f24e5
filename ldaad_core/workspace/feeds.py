"""Feeds, and the records, samples and models of their series."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from itertools import accumulate, batched
from pathlib import Path

import sqlalchemy as sa
from filelock import FileLock, Timeout

from ldaad_core.workspace import schema
from ldaad_core.workspace.database import Database
from ldaad_core.workspace.live_events import EventStore
from ldaad_core.workspace.live_records import (
    ACTIVE_STATES,
    MAX_TIME,
    Chunk,
    EventChanges,
    Feed,
    LiveSeries,
    SeriesUpdate,
)
from ldaad_core.workspace.records import get_timestamp
from ldaad_core.workspace.schema import live_chunks, live_events, live_model_files, live_series

MAX_IDS_PER_QUERY = 5000


class FeedStore:
    """A writer holds the feed's lock from reading a record until `commit`."""

    def __init__(self, database: Database, events: EventStore, lock_directory: Path) -> None:
        self._database = database
        self._events = events
        self._lock_directory = lock_directory
        changing_columns = set(live_series.c.keys()) - {"id", "feed_id", "labels", "channels"}
        self._upsert_series = database.build_upsert(live_series, changing_columns)
        self._upsert_chunk = database.build_upsert(live_chunks, ["row_count", "content"])

    @contextmanager
    def try_lock(self, feed_id: str, purpose: str, timeout_seconds: float = 0) -> Iterator[bool]:
        """Yield whether the lock is held. It excludes other threads and processes."""
        lock = FileLock(self._lock_directory / f"{feed_id}.{purpose}.lock")
        try:
            lock.acquire(timeout=timeout_seconds)
        except Timeout:
            yield False
            return
        try:
            yield True
        finally:
            lock.release()

    def add(self, feed: Feed) -> None:
        timestamp = get_timestamp()
        dataset = {"id": feed.id, "name": feed.name, "created": timestamp, "touched": timestamp}
        with self._database.begin_transaction() as connection:
            connection.execute(schema.datasets.insert(), dataset)
            connection.execute(schema.feeds.insert(), vars(feed))

    def list_feeds(self) -> list[Feed]:
        with self._database.open_connection() as connection:
            rows = connection.execute(schema.feeds.select().order_by("name"))
            return [Feed(**row) for row in rows.mappings()]

    def find(self, feed_id: str) -> Feed | None:
        with self._database.open_connection() as connection:
            row = connection.execute(schema.feeds.select().filter_by(id=feed_id)).mappings().first()
        return Feed(**row) if row else None

    def list_series(self, **filters: object) -> list[LiveSeries]:
        """The series whose fields equal `filters`."""
        with self._database.open_connection() as connection:
            rows = connection.execute(live_series.select().filter_by(**filters).order_by("id"))
            return [LiveSeries(**row) for row in rows.mappings()]

    def find_series(self, series_ids: Collection[str]) -> dict[str, LiveSeries]:
        """The stored ones among `series_ids`, by id."""
        with self._database.open_connection() as connection:
            return {
                row["id"]: LiveSeries(**row)
                for batch in batched(series_ids, MAX_IDS_PER_QUERY, strict=False)
                for row in connection.execute(
                    live_series.select().where(live_series.c.id.in_(batch))
                ).mappings()
            }

    def count_series(self, **filters: object) -> int:
        query = sa.select(sa.func.count()).select_from(live_series).filter_by(**filters)
        with self._database.open_connection() as connection:
            return connection.execute(query).scalar_one()

    def read_chunks(self, series_id: str, start: int = 0, stop: int = MAX_TIME) -> list[Chunk]:
        """The chunks that begin at `start` or later and before `stop`, in time order."""
        columns = live_chunks.c
        query = sa.select(*columns["start", "row_count", "content"]).where(
            columns.series_id == series_id, columns.start >= start, columns.start < stop
        )
        with self._database.open_connection() as connection:
            return [Chunk(*row) for row in connection.execute(query.order_by(columns.start))]

    def find_chunk_start(self, series_id: str, stop: int, row_count: int) -> int:
        """The latest start from which the chunks before `stop` hold `row_count` rows, or 0."""
        columns = live_chunks.c
        query = sa.select(*columns["start", "row_count"]).where(
            columns.series_id == series_id, columns.start < stop
        )
        with self._database.open_connection() as connection:
            rows = connection.execute(query.order_by(columns.start.desc()).limit(row_count)).all()
        totals = zip(rows, accumulate(row.row_count for row in rows), strict=True)
        return next((row.start for row, total in totals if total >= row_count), 0)

    def read_model_files(self, series_id: str) -> dict[str, bytes]:
        with self._database.open_connection() as connection:
            rows = connection.execute(live_model_files.select().filter_by(series_id=series_id))
            return {row.name: row.content for row in rows}

    def commit(
        self,
        updates: Sequence[SeriesUpdate],
        event_changes: EventChanges,
        destinations: Sequence[str],
        feed: Feed | None = None,
    ) -> None:
        """Store samples, scores, events and their alerts for `destinations` in one transaction."""
        chunks = [
            {"series_id": update.series.id, **chunk._asdict()}
            for update in updates
            for chunk in update.chunks
        ]
        with self._database.begin_transaction() as connection:
            if feed:
                connection.execute(schema.feeds.update().filter_by(id=feed.id).values(vars(feed)))
            if updates:
                connection.execute(self._upsert_series, [vars(update.series) for update in updates])
            if chunks:
                connection.execute(self._upsert_chunk, chunks)
            for update in updates:
                if update.model_files is not None:
                    _replace_model_files(connection, update.series.id, update.model_files)
            self._events.write(connection, event_changes, destinations)

    def delete_expired(
        self, feed_id: str, cutoff: int, kept_spans: Mapping[str, Sequence[tuple[int, int]]]
    ) -> None:
        """Delete chunks that begin and events that ended before `cutoff`, and empty retired series.

        `kept_spans` has, by series id, the (start, end) within which nothing is deleted.
        """
        is_chunk_old = live_chunks.c.start < cutoff
        is_event_old = sa.and_(
            live_events.c.feed_id == feed_id,
            live_events.c.end < cutoff,
            *(live_events.c.state != state for state in ACTIVE_STATES),  # no IN in an executemany
            live_events.c.id.not_in(sa.select(schema.alert_outbox.c.event_id)),
        )
        marked_ids = sa.select(schema.marks.c.series).filter_by(dataset_id=feed_id)
        is_unmarked = sa.and_(live_series.c.feed_id == feed_id, live_series.c.id.not_in(marked_ids))
        is_in_unmarked = live_chunks.c.series_id.in_(sa.select(live_series.c.id).where(is_unmarked))
        with self._database.begin_transaction() as connection:
            connection.execute(live_chunks.delete().where(is_in_unmarked, is_chunk_old))
            is_event_unmarked = sa.func.coalesce(live_events.c.series_id, "").not_in(marked_ids)
            connection.execute(live_events.delete().where(is_event_unmarked, is_event_old))
            for series_id, spans in kept_spans.items():
                for table, is_old in ((live_chunks, is_chunk_old), (live_events, is_event_old)):
                    is_in_gap = table.c.start.between(sa.bindparam("first"), sa.bindparam("last"))
                    delete = table.delete().where(table.c.series_id == series_id, is_old, is_in_gap)
                    connection.execute(delete, _list_gaps(spans))
            has_no_records = (
                ~sa.exists().where(table.c.series_id == live_series.c.id)
                for table in (live_chunks, live_events)
            )
            connection.execute(
                live_series.delete().where(is_unmarked, live_series.c.is_retired, *has_no_records)
            )


def _replace_model_files(
    connection: sa.Connection, series_id: str, files: dict[str, bytes]
) -> None:
    connection.execute(live_model_files.delete().filter_by(series_id=series_id))
    for name, content in files.items():
        row = {"series_id": series_id, "name": name, "content": content}
        connection.execute(live_model_files.insert(), row)


def _list_gaps(spans: Sequence[tuple[int, int]]) -> list[dict[str, int]]:
    """The inclusive intervals that none of `spans` covers."""
    gaps, first = [], 0
    for start, end in sorted(spans):
        if start > first:
            gaps.append({"first": first, "last": start - 1})
        first = max(first, min(end + 1, MAX_TIME))
    return [*gaps, {"first": first, "last": MAX_TIME}]
