"""An append-only, idempotent log with group commit, for decisions, marks and series actions."""

import threading
from collections import defaultdict
from collections.abc import Sequence
from contextlib import nullcontext, suppress
from dataclasses import dataclass, field, fields
from typing import Any

import sqlalchemy as sa

from ldaad_core.errors import StorageError
from ldaad_core.workspace.database import Database
from ldaad_core.workspace.records import Decision, Mark, SeriesAction


@dataclass
class _Batch:
    """The `append` calls that arrived during the previous write. They share one commit."""

    entry_groups: list[Sequence[Any]] = field(default_factory=list)
    finished: threading.Event = field(default_factory=threading.Event)
    is_written: bool = False


class AppendOnlyLog[Entry: (Decision, Mark, SeriesAction)]:
    """`sequence` numbers a dataset's entries from 1, in commit order."""

    def __init__(self, database: Database, table: sa.Table, entry_type: type[Entry]) -> None:
        self._database = database
        self._entry_type: type[Entry] = entry_type
        self._field_names = [entry_field.name for entry_field in fields(entry_type)]
        self._pending_batches: dict[str, _Batch] = {}
        self._write_locks: dict[str, threading.Lock] = defaultdict(threading.Lock)
        self._batch_lock = threading.Lock()

        columns = table.c
        is_in_dataset = columns.dataset_id == sa.bindparam("dataset")
        has_action = columns.action.in_(sa.bindparam("actions"))
        self._insert_entries = table.insert()
        self._select_stored_actions = (
            sa.select(columns.action).where(is_in_dataset, has_action).distinct()
        )
        self._select_length = sa.select(sa.func.max(columns.sequence)).where(is_in_dataset)
        self._select_entries_after = (
            sa.select(*(columns[name] for name in self._field_names))
            .where(is_in_dataset, columns.sequence > sa.bindparam("after"))
            .order_by(columns.sequence)
        )

    def append(self, dataset_id: str, entries: Sequence[Entry]) -> None:
        """Store `entries` atomically, skipping those whose `action` is stored already."""
        if not entries:
            return
        with self._batch_lock:
            batch = self._pending_batches.setdefault(dataset_id, _Batch())
            write_lock = self._write_locks[dataset_id]
            batch.entry_groups.append(entries)
            is_leader = len(batch.entry_groups) == 1
        if is_leader:
            with write_lock:
                self._write_batch(dataset_id, batch)
        batch.finished.wait()
        if not batch.is_written:  # retried alone, so that an invalid entry fails only its caller
            self._commit_groups(dataset_id, [entries])

    def read(self, dataset_id: str, after: int = 0, **filters: object) -> list[Entry]:
        """The entries whose `sequence` exceeds `after`, and whose fields equal `filters`."""
        query = self._select_entries_after
        query = query.filter_by(**filters) if filters else query
        with self._database.open_connection() as connection:
            rows = connection.execute(query, {"dataset": dataset_id, "after": after})
            return [self._entry_type(*row) for row in rows.all()]

    def contains(self, dataset_id: str, action_id: str) -> bool:
        with self._database.open_connection() as connection:
            parameters = {"dataset": dataset_id, "actions": [action_id]}
            return connection.scalar(self._select_stored_actions, parameters) is not None

    def get_length(self, dataset_id: str) -> int:
        with self._database.open_connection() as connection:
            return connection.scalar(self._select_length, {"dataset": dataset_id}) or 0

    def insert(
        self, connection: sa.Connection, dataset_id: str, entry_groups: list[Sequence[Entry]]
    ) -> int:
        """Append within the caller's `begin_dataset_transaction`. Returns the new entry count."""
        actions = list({entry.action for entries in entry_groups for entry in entries})
        parameters = {"dataset": dataset_id}
        stored_actions = set(
            connection.scalars(self._select_stored_actions, parameters | {"actions": actions})
        )
        length = connection.scalar(self._select_length, parameters) or 0
        new_entries: list[Entry] = []
        for entries in entry_groups:
            new_entries += [entry for entry in entries if entry.action not in stored_actions]
            stored_actions.update(entry.action for entry in entries)
        rows = [
            {name: getattr(entry, name) for name in self._field_names}
            | {"dataset_id": dataset_id, "sequence": sequence}
            for sequence, entry in enumerate(new_entries, length + 1)
        ]
        if rows:
            connection.execute(self._insert_entries, rows)
        return len(rows)

    def _write_batch(self, dataset_id: str, batch: _Batch) -> None:
        with self._batch_lock:
            del self._pending_batches[dataset_id]
        try:
            with suppress(StorageError) if len(batch.entry_groups) > 1 else nullcontext():
                self._commit_groups(dataset_id, batch.entry_groups)
                batch.is_written = True
        finally:
            batch.finished.set()

    def _commit_groups(self, dataset_id: str, entry_groups: list[Sequence[Entry]]) -> None:
        with self._database.begin_dataset_transaction(dataset_id) as connection:
            self.insert(connection, dataset_id, entry_groups)
