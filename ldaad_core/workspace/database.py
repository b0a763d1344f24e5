"""Transactions, migrations, and copying every record from one database to another."""

import threading
from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from pathlib import Path
from typing import Any

import sqlalchemy as sa
from sqlalchemy.dialects import postgresql, sqlite
lazy from alembic import command, config  # slow to import, and only a migration needs it

from ldaad_core.errors import StorageError
from ldaad_core.workspace import schema
from ldaad_core.workspace.engines import translate_database_errors
from ldaad_core.workspace.records import get_timestamp

MIGRATIONS_DIRECTORY = Path(__file__).parent / "migrations"
COPY_BATCH_ROW_COUNT = 5000

_TOUCH_DATASET = schema.datasets.update().where(schema.datasets.c.id == sa.bindparam("dataset"))


class Database:
    """The connection pool of a workspace. Database errors are raised as `StorageError`."""

    def __init__(self, engine: sa.Engine) -> None:
        self.engine = engine
        self.is_sqlite = engine.dialect.name == "sqlite"
        # SQLite's busy handler sleeps and polls; a lock wakes the next writer immediately.
        self._write_lock: AbstractContextManager[Any]
        self._write_lock = threading.Lock() if self.is_sqlite else nullcontext()
        try:
            self._apply_migrations()
        except StorageError:
            self.close()
            raise

    def close(self) -> None:
        self.engine.dispose()

    @contextmanager
    def open_connection(self) -> Iterator[sa.Connection]:
        with (
            translate_database_errors("The workspace could not be read"),
            self.engine.connect() as connection,
        ):
            yield connection

    @contextmanager
    def begin_transaction(self) -> Iterator[sa.Connection]:
        """A write transaction, durable when the block exits."""
        with (
            translate_database_errors("Not saved"),
            self._write_lock,
            self.engine.begin() as connection,
        ):
            yield connection

    @contextmanager
    def begin_dataset_transaction(self, dataset_id: str) -> Iterator[sa.Connection]:
        """A write transaction that locks the dataset's row, to serialize appends to its logs."""
        with self.begin_transaction() as connection:
            if not connection.execute(
                _TOUCH_DATASET, {"dataset": dataset_id, "touched": get_timestamp()}
            ).rowcount:
                raise StorageError("Not saved: this dataset has been deleted.")
            yield connection

    @contextmanager
    def open_snapshot(self) -> Iterator[sa.Connection]:
        """A connection whose queries all see the database as of its first query."""
        with self.open_connection() as connection:
            if self.is_sqlite:
                connection.exec_driver_sql("BEGIN")
            else:
                connection.execution_options(isolation_level="REPEATABLE READ")
            yield connection

    def build_upsert(self, table: sa.Table, updated_columns: Iterable[str]) -> sa.Insert:
        """An INSERT that sets only `updated_columns` in a row whose primary key exists."""
        insert = (sqlite if self.is_sqlite else postgresql).insert(table)
        if values := {name: insert.excluded[name] for name in updated_columns}:
            return insert.on_conflict_do_update(index_elements=table.primary_key, set_=values)
        return insert.on_conflict_do_nothing()

    def copy_from(self, snapshot: sa.Connection) -> None:
        """Copy all records of `snapshot` into this empty database, in one transaction."""
        with self.begin_transaction() as connection:
            if any(connection.execute(table.select().limit(1)).first() for table in schema.TABLES):
                raise StorageError(
                    "The database already holds another workspace. Name an empty database in "
                    "LDAAD_DATABASE_URL, or that workspace's directory with --workspace."
                )
            for table in schema.TABLES:
                rows = snapshot.execute(
                    table.select().execution_options(yield_per=COPY_BATCH_ROW_COUNT)
                )
                for batch in rows.mappings().partitions():
                    connection.execute(table.insert(), [dict(row) for row in batch])
            if not self.is_sqlite:
                sequence_name = sa.func.pg_get_serial_sequence("runs", "id")
                connection.execute(
                    sa.select(sa.func.setval(sequence_name, sa.func.max(schema.runs.c.id)))
                )

    def _apply_migrations(self) -> None:
        with self.open_connection() as connection:
            revision = None
            if sa.inspect(connection).has_table("alembic_version"):
                revision = connection.scalar(sa.text("SELECT version_num FROM alembic_version"))
        if revision == schema.REVISION:
            return
        if revision is not None and not (len(revision) == 4 and revision.isdigit()):
            raise StorageError("The database belongs to another program. Give LDAAD its own.")
        if revision is not None and revision > schema.REVISION:
            raise StorageError("This workspace comes from a newer LDAAD. Upgrade LDAAD to open it.")

        with self.begin_transaction() as connection:
            if self.is_sqlite:
                connection.exec_driver_sql("PRAGMA journal_mode=WAL")
                # The driver opens no transaction for DDL, but a migration must be atomic.
                connection.exec_driver_sql("BEGIN IMMEDIATE")
            alembic_config = config.Config(attributes={"connection": connection})
            alembic_config.set_main_option(
                "script_location", str(MIGRATIONS_DIRECTORY).replace("%", "%%")
            )
            command.upgrade(alembic_config, schema.REVISION)
