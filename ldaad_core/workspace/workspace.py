"""A workspace: one directory with the uploads, the run results and, by default, the database."""

import json
import os
import secrets
from contextlib import closing
from pathlib import Path
from typing import NotRequired, TypedDict

from filelock import BaseFileLock, FileLock, Timeout

from ldaad_core.errors import StorageError
from ldaad_core.workspace.files import stage_path, write_file
from ldaad_core.workspace.records import Decision, Mark, generate_id
lazy from ldaad_core.workspace import schema
lazy from ldaad_core.workspace.database import Database
lazy from ldaad_core.workspace.datasets import DatasetStore
lazy from ldaad_core.workspace.engines import create_postgres_engine, create_sqlite_engine
lazy from ldaad_core.workspace.feeds import FeedStore
lazy from ldaad_core.workspace.live_events import EventStore
lazy from ldaad_core.workspace.logs import AppendOnlyLog
lazy from ldaad_core.workspace.runs import RunStore
lazy from ldaad_core.workspace.series_actions import SeriesActionLog
lazy from ldaad_core.workspace.settings import SettingStore

FORMAT_VERSION = 1
MANIFEST_FILENAME = "workspace.json"
SQLITE_FILENAME = "records.sqlite"
DATASETS_DIRECTORY_NAME = "datasets"
# The manifest and the PostgreSQL database store the same random id, which detects a mismatch.
DATABASE_ID_SETTING = ("workspace", "database_id")


class Manifest(TypedDict):
    """The content of `workspace.json`. `database_id` is set if the records are in PostgreSQL."""

    format_version: int
    database_id: NotRequired[str]


class Workspace:
    """The stores of one workspace.

    Parameters
    ----------
    directory : defaults to `LDAAD_WORKSPACE`, then to `~/.ldaad`.
    create : whether to create a missing workspace, and to move SQLite records to `database_url`.
    database_url : a PostgreSQL URL, or "" for SQLite. Defaults to `LDAAD_DATABASE_URL`.
    """

    def __init__(
        self,
        directory: Path | str | None = None,
        *,
        create: bool = True,
        database_url: str | None = None,
    ) -> None:
        self.directory = resolve_workspace_directory(directory)
        if database_url is None:
            database_url = os.environ.get("LDAAD_DATABASE_URL", "")
        self.database_url = database_url
        if create and not (self.directory / MANIFEST_FILENAME).exists():
            _create_workspace(self.directory)
        self.database = self._open_database(can_move_records=create)
        self.datasets = DatasetStore(self.database, self.directory / DATASETS_DIRECTORY_NAME)
        self.runs = RunStore(self.database, self.directory / DATASETS_DIRECTORY_NAME)
        self.decisions = AppendOnlyLog(self.database, schema.decisions, Decision)
        self.marks = AppendOnlyLog(self.database, schema.marks, Mark)
        self.settings = SettingStore(self.database)
        self.series_actions = SeriesActionLog(self.database, self.marks, self.settings)
        self.events = EventStore(self.database)
        self.feeds = FeedStore(self.database, self.events, self.directory / "locks")

    def close(self) -> None:
        self.database.close()

    def acquire_server_lock(self) -> BaseFileLock:
        """An exclusive lock, held until it is released or the process exits."""
        lock = FileLock(self.directory / "server.lock", thread_local=False)
        try:
            lock.acquire(timeout=1)
        except Timeout:
            raise StorageError(
                f"Another LDAAD is already serving {self.directory}. Use that one or stop it, or "
                "give this one a workspace of its own with --workspace."
            ) from None
        return lock

    def get_signing_key(self) -> bytes:
        """The key for session tokens. It persists across restarts and is not in backups."""
        key_path = self.directory / "signing.key"
        if not key_path.exists():
            with stage_path(key_path) as partial_path:
                partial_path.touch(mode=0o600)
                partial_path.write_bytes(secrets.token_bytes(32))
        return key_path.read_bytes()

    def _open_database(self, can_move_records: bool) -> Database:
        database_id = read_manifest(self.directory).get("database_id")
        if database_id is None:
            if can_move_records and self.database_url:
                return self._move_to_postgres()
            return Database(create_sqlite_engine(self.directory / SQLITE_FILENAME))
        if not self.database_url:
            raise StorageError(
                f"The workspace in {self.directory} keeps its records in PostgreSQL. Set "
                "LDAAD_DATABASE_URL to its database."
            )
        database = Database(create_postgres_engine(self.database_url))
        if SettingStore(database).get(*DATABASE_ID_SETTING) != database_id:
            database.close()
            raise StorageError(
                f"LDAAD_DATABASE_URL names another database than the one that holds the records "
                f"of {self.directory}. Correct it, or restore a backup into a new directory."
            )
        return database

    def _move_to_postgres(self) -> Database:
        """The SQLite file is kept, and stays authoritative until the manifest is rewritten."""
        server_lock = self.acquire_server_lock()  # a running server would keep writing to SQLite
        try:
            with closing(
                Database(create_sqlite_engine(self.directory / SQLITE_FILENAME))
            ) as sqlite_database:
                database_id = generate_id()
                SettingStore(sqlite_database).set(*DATABASE_ID_SETTING, database_id)
                database = Database(create_postgres_engine(self.database_url))
                with sqlite_database.open_snapshot() as snapshot:
                    database.copy_from(snapshot)
            write_file(self.directory / MANIFEST_FILENAME, encode_manifest(database_id=database_id))
            return database
        finally:
            server_lock.release()


def resolve_workspace_directory(directory: Path | str | None) -> Path:
    return Path(directory or os.environ.get("LDAAD_WORKSPACE") or "~/.ldaad").expanduser().resolve()


def encode_manifest(**entries: str) -> bytes:
    return json.dumps({"format_version": FORMAT_VERSION, **entries}).encode()


def read_manifest(directory: Path) -> Manifest:
    try:
        manifest: Manifest = json.loads((directory / MANIFEST_FILENAME).read_bytes())
        version = int(manifest["format_version"])
    except FileNotFoundError:
        raise StorageError(f"There is no workspace in {directory}.") from None
    except (OSError, ValueError, KeyError, TypeError) as error:
        raise StorageError(f"{directory / MANIFEST_FILENAME} cannot be read: {error}") from error
    if version > FORMAT_VERSION:
        raise StorageError(
            f"This workspace comes from a newer LDAAD (format {version}; this one reads "
            f"{FORMAT_VERSION}). Upgrade LDAAD to open it."
        )
    return manifest


def _create_workspace(directory: Path) -> None:
    try:
        directory.mkdir(mode=0o700, parents=True, exist_ok=True)
    except OSError as error:
        raise StorageError(f"No workspace can be made in {directory}: {error.strerror}.") from error
    write_file(directory / MANIFEST_FILENAME, encode_manifest())
