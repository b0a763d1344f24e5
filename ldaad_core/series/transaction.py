"""Replaces several files of a directory in one transaction, with a rollback journal.

A transaction moves each old file into the journal, moves the new files in, and commits by renaming
the journal. `read_committed_file` prefers the journal, so a process that is killed before the
commit leaves the old files readable, and the next transaction moves them back. An empty file in the
journal records that there was no old file.
"""

import errno
import os
import shutil
import zipfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import FileLock

from ldaad_core.errors import StorageError

JOURNAL_NAME, STAGING_NAME, LOCK_NAME = ".previous", ".staging", ".lock"


class FileTransaction:
    """Collects the new files of `directory`. See `open_transaction`."""

    def __init__(self, directory: Path) -> None:
        self._directory = directory
        self._journal, self._staging = directory / JOURNAL_NAME, directory / STAGING_NAME

    def stage_files(self, files: Mapping[str, bytes]) -> None:
        """Write `files`, keyed by relative path, to disk without replacing anything yet."""
        for name, content in files.items():
            path = _create_parent(self._staging / name)
            path.write_bytes(content)
            with path.open("rb+") as handle:
                os.fsync(handle.fileno())
            if (self._directory / name).exists():
                shutil.copymode(self._directory / name, path)

    def commit(self) -> None:
        names = _list_relative_files(self._staging)
        self._journal.mkdir()
        for name in names:
            backup = _create_parent(self._journal / name)
            if (self._directory / name).exists():
                (self._directory / name).replace(backup)
            else:
                backup.touch()
        for name in names:
            (self._staging / name).replace(_create_parent(self._directory / name))
        self._journal.rename(_create_parent(self._staging / JOURNAL_NAME))

    def roll_back(self) -> None:
        """Restore the last committed state. It is safe to interrupt, and to call after a commit."""
        for name in _list_relative_files(self._journal):
            backup, path = self._journal / name, self._directory / name
            if backup.stat().st_size:
                backup.replace(_create_parent(path))
            else:
                path.unlink(missing_ok=True)
                backup.unlink()
                with suppress(OSError):
                    path.parent.rmdir()
        for path in (self._journal, self._staging):
            if path.exists():
                shutil.rmtree(path)


@contextmanager
def open_transaction(directory: Path) -> Iterator[FileTransaction]:
    """Lock `directory`, and commit the staged files if the block succeeds. Other files are kept."""
    transaction, is_new = FileTransaction(directory), not directory.exists()
    try:
        directory.mkdir(parents=True, exist_ok=True)
        with _lock_directory(directory):
            transaction.roll_back()
            try:
                yield transaction
                transaction.commit()
            finally:
                transaction.roll_back()
    except OSError as error:
        raise StorageError(
            f"The model could not be saved to {directory}: {error.strerror}. Try another folder."
        ) from error
    finally:
        if is_new:
            with suppress(OSError):  # fails unless the directory is empty
                directory.rmdir()


def read_committed_file(directory: Path | zipfile.Path, name: str) -> bytes:
    """The content of `directory / name` at the last commit."""
    backup = directory / JOURNAL_NAME / name
    if not backup.exists():
        return (directory / name).read_bytes()
    if content := backup.read_bytes():
        return content
    raise FileNotFoundError(errno.ENOENT, os.strerror(errno.ENOENT), name)


def list_committed_files(directory: Path) -> set[str]:
    """The relative paths of the files in `directory` at the last commit."""
    journal = directory / JOURNAL_NAME
    backups = _list_relative_files(journal)
    names = {
        name
        for name in _list_relative_files(directory)
        if name.split("/")[0] not in (JOURNAL_NAME, STAGING_NAME, LOCK_NAME)
    }
    return names.difference(backups) | {name for name in backups if (journal / name).stat().st_size}


@contextmanager
def _lock_directory(directory: Path) -> Iterator[None]:
    # FileLock acquires again if the file that it locked has been unlinked. Windows refuses the
    # unlink of an open file, so the lock file can remain there.
    with FileLock(directory / LOCK_NAME):
        try:
            yield
        finally:
            with suppress(OSError):
                (directory / LOCK_NAME).unlink()


def _list_relative_files(directory: Path) -> list[str]:
    paths = sorted(path for path in directory.rglob("*") if not path.is_dir())
    return [path.relative_to(directory).as_posix() for path in paths]


def _create_parent(path: Path) -> Path:
    path.parent.mkdir(parents=True, exist_ok=True)
    return path
