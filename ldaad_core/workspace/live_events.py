"""The events of live monitoring, and the outbox of their alerts."""

from collections.abc import Collection, Sequence

import sqlalchemy as sa

from ldaad_core.workspace.database import Database
from ldaad_core.workspace.live_records import EventChanges, EventState, LiveEvent, OutboxEntry
from ldaad_core.workspace.records import generate_id
from ldaad_core.workspace.schema import alert_outbox, live_events, live_series

_NO_ACKNOWLEDGEMENT = {"acknowledged_by": None, "acknowledged_at": None}
_IS_ENTRY = sa.and_(
    alert_outbox.c.event_id == sa.bindparam("event"),
    alert_outbox.c.destination == sa.bindparam("target"),
)
_IS_UNCHANGED_ENTRY = sa.and_(_IS_ENTRY, alert_outbox.c.revision == sa.bindparam("read_revision"))


class EventStore:
    """A watcher writes the events, and a page their acknowledgements, each in its own columns."""

    def __init__(self, database: Database) -> None:
        self._database = database
        watcher_columns = set(live_events.c.keys()) - _NO_ACKNOWLEDGEMENT.keys()
        self._upsert_event = database.build_upsert(live_events, watcher_columns)
        self._upsert_entry = database.build_upsert(alert_outbox, ["revision", "due_at"])
        self._insert_missing_entry = database.build_upsert(alert_outbox, [])

    def find(self, event_id: str) -> LiveEvent | None:
        with self._database.open_connection() as connection:
            row = connection.execute(live_events.select().filter_by(id=event_id)).mappings().first()
        return LiveEvent(**row) if row else None

    def list_events(
        self,
        *,
        states: Collection[EventState] | None = None,
        min_end: int | None = None,
        max_start: int | None = None,
        changed_after: int | None = None,
        limit: int | None = None,
        **filters: object,
    ) -> list[LiveEvent]:
        """The events whose fields equal `filters`, the latest `end` first."""
        columns = live_events.c
        query = live_events.select().filter_by(**filters)
        if states is not None:
            query = query.where(columns.state.in_(states))
        if min_end is not None:
            query = query.where(columns.end >= min_end)
        if max_start is not None:
            query = query.where(columns.start <= max_start)
        if changed_after is not None:
            query = query.where(columns.changed_at > changed_after)
        with self._database.open_connection() as connection:
            rows = connection.execute(query.order_by(columns.end.desc(), columns.id).limit(limit))
            return [LiveEvent(**row) for row in rows.mappings()]

    def set_acknowledgement(
        self, event_ids: Collection[str], author: str | None, time: int | None
    ) -> None:
        statement = live_events.update().where(live_events.c.id.in_(event_ids))
        with self._database.begin_transaction() as connection:
            connection.execute(statement.values(acknowledged_by=author, acknowledged_at=time))

    def write(
        self, connection: sa.Connection, changes: EventChanges, destinations: Sequence[str]
    ) -> None:
        """Store the events and their outbox entries within the caller's transaction."""
        if changes.events:
            connection.execute(self._upsert_event, [vars(event) for event in changes.events])
        if changes.reopened_ids:
            reopen = live_events.update().where(live_events.c.id.in_(changes.reopened_ids))
            connection.execute(reopen.values(_NO_ACKNOWLEDGEMENT))
        if entries := _build_entries(changes.alert_ids, destinations):
            connection.execute(self._upsert_entry, entries)

    def enqueue_open_events(self, feed_id: str, destinations: Sequence[str]) -> None:
        """Give each firing event an entry for those of `destinations` that lack one."""
        events = self.list_events(feed_id=feed_id, state="open", is_historical=False)
        if entries := _build_entries([event.id for event in events], destinations):
            with self._database.begin_transaction() as connection:
                connection.execute(self._insert_missing_entry, entries)

    def list_due_entries(self, feed_id: str, destination: str, time: int) -> list[OutboxEntry]:
        query = (
            sa.select(live_events, live_series.c.labels, *alert_outbox.c["revision", "fired_at"])
            .select_from(alert_outbox.join(live_events).outerjoin(live_series))
            .where(
                live_events.c.feed_id == feed_id,
                alert_outbox.c.destination == destination,
                alert_outbox.c.due_at <= time,
            )
            .order_by(alert_outbox.c.due_at, live_events.c.start)
        )
        with self._database.open_connection() as connection:
            rows = connection.execute(query).all()
        return [
            OutboxEntry(
                LiveEvent(**dict(zip(live_events.c.keys(), values, strict=True))),
                labels or {},
                destination,
                revision,
                fired_at,
            )
            for *values, labels, revision, fired_at in rows
        ]

    def count_unsent_entries(self) -> dict[str, int]:
        """By destination, the alerts whose latest change has not been delivered."""
        query = sa.select(alert_outbox.c.destination, sa.func.count()).filter_by(due_at=0)
        with self._database.open_connection() as connection:
            rows = connection.execute(query.group_by(alert_outbox.c.destination))
            return {destination: count for destination, count in rows}  # noqa: C416

    def record_delivery(
        self,
        postponed: Sequence[tuple[OutboxEntry, int | None]],
        finished: Sequence[OutboxEntry],
    ) -> None:
        """Set each `fired_at`, give `postponed` their due times, and delete `finished`.

        An entry whose event has changed since it was read stays due.
        """
        entries = [*(entry for entry, _ in postponed), *finished]
        with self._database.begin_transaction() as connection:
            connection.execute(
                alert_outbox.update().where(_IS_ENTRY),
                [_get_key(entry) | {"fired_at": entry.fired_at} for entry in entries],
            )
            if postponed:
                connection.execute(
                    alert_outbox.update().where(_IS_UNCHANGED_ENTRY),
                    [_get_key(entry) | {"due_at": due_at} for entry, due_at in postponed],
                )
            if finished:
                delete = alert_outbox.delete().where(_IS_UNCHANGED_ENTRY)
                connection.execute(delete, [_get_key(entry) for entry in finished])


def _build_entries(
    event_ids: Sequence[str], destinations: Sequence[str]
) -> list[dict[str, object]]:
    """`due_at` is 0 until the change is delivered."""
    revision = generate_id()
    return [
        {"event_id": event_id, "destination": destination, "revision": revision, "due_at": 0}
        for event_id in event_ids
        for destination in destinations
    ]


def _get_key(entry: OutboxEntry) -> dict[str, object]:
    return {"event": entry.event.id, "target": entry.destination, "read_revision": entry.revision}
