"""A persistent key-value store for JSON values, such as a threshold or a reviewer's name."""

from typing import Any

import sqlalchemy as sa
from sqlalchemy.dialects import postgresql, sqlite

from ldaad_core.workspace import schema
from ldaad_core.workspace.database import Database


class SettingStore:
    """`scope` is a dataset id, whose settings are deleted with it, or another namespace."""

    def __init__(self, database: Database) -> None:
        self._database = database
        self._insert = (sqlite if database.is_sqlite else postgresql).insert(schema.settings)

    def get(self, scope: str, key: str) -> Any:
        query = sa.select(schema.settings.c.value).filter_by(scope=scope, key=key)
        with self._database.open_connection() as connection:
            return connection.scalar(query)

    def set(self, scope: str, key: str, value: Any) -> None:
        with self._database.begin_transaction() as connection:
            self.upsert(connection, scope, key, value)

    def upsert(self, connection: sa.Connection, scope: str, key: str, value: Any) -> None:
        """Like `set`, within the caller's transaction."""
        statement = self._insert.on_conflict_do_update(
            index_elements=["scope", "key"], set_={"value": self._insert.excluded.value}
        )
        connection.execute(statement, {"scope": scope, "key": key, "value": value})

    def set_default(self, scope: str, key: str, value: Any) -> Any:
        """Store `value` unless `key` is set, atomically. Returns the stored value."""
        if (stored_value := self.get(scope, key)) is not None:
            return stored_value
        with self._database.begin_transaction() as connection:
            row = {"scope": scope, "key": key, "value": value}
            connection.execute(self._insert.on_conflict_do_nothing(), row)
        return self.get(scope, key)
