"""Backs up a workspace to a zip file. The records are in SQLite, whatever the source database."""

import json
import os
import sqlite3
import zipfile
import zlib
from contextlib import closing, suppress
from pathlib import Path

import sqlalchemy as sa

from ldaad_core.errors import InputError, StorageError
from ldaad_core.progress import ProgressCallback, ignore_progress
from ldaad_core.workspace import schema
from ldaad_core.workspace.database import Database
from ldaad_core.workspace.engines import create_sqlite_engine
from ldaad_core.workspace.files import (
    create_temporary_directory,
    remove_path,
    stage_path,
    sync_tree,
)
from ldaad_core.workspace.records import Run, Upload
from ldaad_core.workspace.workspace import (
    DATASETS_DIRECTORY_NAME,
    MANIFEST_FILENAME,
    SQLITE_FILENAME,
    Workspace,
    encode_manifest,
    read_manifest,
    resolve_workspace_directory,
)

MAX_ARCHIVE_PASSES = 100
MEMBER_LIST_FILENAME = "members.json"
# In the order of restoring. The manifest is last, because it marks a directory as a workspace.
_WORKSPACE_ENTRIES = (DATASETS_DIRECTORY_NAME, SQLITE_FILENAME, MANIFEST_FILENAME)


def create_backup(
    workspace: Workspace, target: Path, progress: ProgressCallback = ignore_progress
) -> None:
    """Write a snapshot of the records, and the files it references, to `target`.

    Other processes may write to `workspace` meanwhile.
    """
    if target.exists():
        raise InputError(f"{target} exists already. Choose a new name for the backup.")
    with stage_path(target) as partial_path, create_temporary_directory(target.parent) as directory:
        partial_path.touch(mode=0o600)
        with zipfile.ZipFile(
            partial_path, "w", zipfile.ZIP_DEFLATED, compresslevel=1, strict_timestamps=False
        ) as archive:
            archive.writestr(MANIFEST_FILENAME, encode_manifest())
            _archive_files_and_copy_records(
                workspace, archive, directory / SQLITE_FILENAME, progress
            )
            archive.write(directory / SQLITE_FILENAME, SQLITE_FILENAME)
            archive.writestr(MEMBER_LIST_FILENAME, json.dumps(archive.namelist()))


def restore_backup(
    archive: Path,
    directory: Path | str | None = None,
    database_url: str | None = None,
    progress: ProgressCallback = ignore_progress,
) -> Workspace:
    """Create a workspace in `directory` from `archive`. An existing workspace is never replaced."""
    directory = resolve_workspace_directory(directory)
    if any((directory / name).exists() for name in _WORKSPACE_ENTRIES):
        raise InputError(f"{directory} holds a workspace. Name a new directory with --workspace.")
    directory.mkdir(mode=0o700, parents=True, exist_ok=True)
    with create_temporary_directory(directory) as staging_directory:
        _extract_archive(archive, staging_directory, progress)
        _check_complete(archive, staging_directory)
        with closing(Workspace(staging_directory, database_url=database_url)) as staged_workspace:
            dataset_ids = {dataset.id for dataset in staged_workspace.datasets.list_datasets()}
        for dataset_directory in (staging_directory / DATASETS_DIRECTORY_NAME).iterdir():
            if dataset_directory.name not in dataset_ids:  # deleted while the backup was being made
                remove_path(dataset_directory)
        sync_tree(staging_directory)
        for name in _WORKSPACE_ENTRIES:
            (staging_directory / name).rename(directory / name)
    return Workspace(directory, database_url=database_url)


def _check_complete(archive: Path, directory: Path) -> None:
    """Raise `InputError` if the extracted backup is incomplete, before PostgreSQL is written."""
    message_prefix = f"{archive} is damaged, and nothing was restored:"
    try:
        with closing(sqlite3.connect(directory / SQLITE_FILENAME)) as connection:
            is_intact = connection.execute("PRAGMA quick_check").fetchall() == [("ok",)]
            revision = connection.execute("SELECT * FROM alembic_version").fetchone()
        # A backup of release 0.1.0 has no member list.
        member_list = directory / MEMBER_LIST_FILENAME
        names = json.loads(member_list.read_bytes()) if member_list.exists() else []
        expected_paths = {directory / name for name in names}
    except (sqlite3.Error, ValueError, TypeError) as error:
        raise InputError(f"{message_prefix} its records cannot be read ({error}).") from error
    if not (is_intact and revision):
        raise InputError(f"{message_prefix} {SQLITE_FILENAME} is corrupt.")
    with closing(Workspace(directory, database_url="")) as workspace:
        datasets = workspace.datasets.list_datasets()
        for dataset in datasets:
            uploads = workspace.datasets.list_uploads(dataset.id)
            expected_paths |= {workspace.datasets.get_upload_path(upload) for upload in uploads}
    if missing := sorted(path for path in expected_paths if not path.is_file()):
        raise InputError(f"{message_prefix} it lacks {missing[0].relative_to(directory)}.")
    if not datasets and any((directory / DATASETS_DIRECTORY_NAME).iterdir()):
        raise InputError(
            f"{message_prefix} it has dataset files, but {SQLITE_FILENAME} lists no dataset."
        )


def _archive_files_and_copy_records(
    workspace: Workspace, archive: zipfile.ZipFile, sqlite_path: Path, progress: ProgressCallback
) -> None:
    """Archive files until a snapshot references no new one, then copy it to `sqlite_path`.

    A stored file may be deleted but is never modified, so the archive then contains every file of
    that snapshot.
    """
    visited_paths: set[Path] = set()
    for _ in range(MAX_ARCHIVE_PASSES):
        with workspace.database.open_snapshot() as snapshot:
            upload_paths, run_directories = _list_referenced_paths(workspace, snapshot)
            if not (new_paths := sorted((upload_paths | run_directories) - visited_paths)):
                archived_paths = {workspace.directory / name for name in archive.namelist()}
                if missing_paths := upload_paths - archived_paths:
                    raise StorageError(
                        f"No backup was made: the workspace lacks {missing_paths.pop()}."
                    )
                progress(0.9, "Copying the records")
                with closing(Database(create_sqlite_engine(sqlite_path))) as database:
                    return database.copy_from(snapshot)
        for path in new_paths:
            progress(
                0.9 * len(visited_paths) / len(upload_paths | run_directories | visited_paths),
                "Packing the files",
            )
            visited_paths.add(path)
            for file in _list_files(path):
                with suppress(FileNotFoundError):
                    archive.write(file, file.relative_to(workspace.directory))
    raise StorageError(
        f"No backup was made: new files were still added after {MAX_ARCHIVE_PASSES} passes. "
        "Try again."
    )


def _list_referenced_paths(
    workspace: Workspace, snapshot: sa.Connection
) -> tuple[set[Path], set[Path]]:
    uploads = snapshot.execute(schema.uploads.select())
    completed_runs = snapshot.execute(schema.runs.select().filter_by(state="done"))
    return (
        {workspace.datasets.get_upload_path(Upload(*row)) for row in uploads},
        {workspace.runs.get_directory(Run(*row)) for row in completed_runs},
    )


def _list_files(path: Path) -> list[Path]:
    if path.is_file():
        return [path]
    # Unlike Path.rglob, os.walk continues when a directory is deleted.
    return [
        Path(directory, name)
        for directory, _, names in os.walk(path, onerror=_raise_unless_missing)
        for name in names
    ]


def _raise_unless_missing(error: OSError) -> None:
    if not isinstance(error, FileNotFoundError):
        raise error


def _extract_archive(archive: Path, directory: Path, progress: ProgressCallback) -> None:
    try:
        with zipfile.ZipFile(archive) as zip_file:
            zip_file.extract(MANIFEST_FILENAME, directory)
            read_manifest(directory)  # rejects a newer format, which may have other members
            zip_file.getinfo(SQLITE_FILENAME)
            names = zip_file.namelist()
            for index, name in enumerate(names):
                progress(index / len(names), "Unpacking")
                zip_file.extract(name, directory)
    except (zipfile.BadZipFile, zlib.error, EOFError, KeyError, RuntimeError) as error:
        raise InputError(f"{archive} is damaged, or is not a backup made by LDAAD.") from error
    (directory / DATASETS_DIRECTORY_NAME).mkdir(exist_ok=True)
