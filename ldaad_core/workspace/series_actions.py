"""The log of operators' actions on series, from which their undo and redo stacks are derived."""

import threading
from collections import defaultdict
from collections.abc import Iterable, Sequence

from ldaad_core.workspace import schema
from ldaad_core.workspace.database import Database
from ldaad_core.workspace.logs import AppendOnlyLog
from ldaad_core.workspace.records import Mark, SeriesAction
from ldaad_core.workspace.settings import SettingStore


class SeriesActionLog:
    """Stores each action in one transaction with the marks and the setting that it changes."""

    def __init__(
        self, database: Database, marks: AppendOnlyLog[Mark], settings: SettingStore
    ) -> None:
        self._database = database
        self._actions = AppendOnlyLog(database, schema.series_actions, SeriesAction)
        self._marks = marks
        self._settings = settings
        self._locks: dict[tuple[str, str], threading.Lock] = defaultdict(threading.Lock)

    def get_lock(self, dataset_id: str, series: str) -> threading.Lock:
        """Held from reading a series' state until `commit` of the action computed from it."""
        return self._locks[dataset_id, series]

    def read(self, dataset_id: str, series: str) -> list[SeriesAction]:
        return self._actions.read(dataset_id, series=series)

    def list_by_author(self, dataset_id: str, author: str) -> list[SeriesAction]:
        return self._actions.read(dataset_id, author=author)

    def list_group(self, dataset_id: str, action_id: str) -> list[SeriesAction]:
        """The records with the `group_id` of the record `action_id`; empty if it has none."""
        records = self._actions.read(dataset_id, action=action_id)
        group_id = records[0].group_id if records else None
        return self._actions.read(dataset_id, group_id=group_id) if group_id else []

    def contains(self, dataset_id: str, action_id: str) -> bool:
        return self._actions.contains(dataset_id, action_id)

    def get_length(self, dataset_id: str) -> int:
        return self._actions.get_length(dataset_id)

    def commit(
        self, dataset_id: str, actions: Iterable[tuple[SeriesAction, Sequence[Mark]]]
    ) -> None:
        """Store each record with its entries, unless its `action` is stored already."""
        with self._database.begin_dataset_transaction(dataset_id) as connection:
            for record, entries in actions:
                if not self._actions.insert(connection, dataset_id, [[record]]):
                    continue
                self._marks.insert(connection, dataset_id, [entries])
                if record.setting_key:
                    key, value = record.setting_key, record.setting_after
                    self._settings.upsert(connection, dataset_id, key, value)
