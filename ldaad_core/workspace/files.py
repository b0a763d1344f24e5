"""Atomic writes, and removal of the temporary data that killed processes left behind."""

import os
import shutil
import stat
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import FileLock

from ldaad_core.errors import StorageError
from ldaad_core.workspace.records import generate_id

# `.NAME.ID.partial` is in use while its process holds the lock `.NAME.ID.partial.lock`.
PARTIAL_PATTERN = ".*" + "[0-9a-f]" * 32 + ".partial"
UNLOCKED_PARTIAL_EXPIRY_SECONDS = 86_400


@contextmanager
def stage_path(target: Path) -> Iterator[Path]:
    """A path to write a file or directory at; it becomes `target` only if the block succeeds.

    An existing file keeps its mode and group, and a symbolic link keeps pointing to it.
    """
    resolved_target = target.resolve()
    try:
        with _reserve_partial_path(
            resolved_target.parent, f"{resolved_target.name[:40]}."
        ) as partial_path:
            previous_stat = resolved_target.stat() if resolved_target.is_file() else None
            if previous_stat:
                partial_path.touch(mode=0o600)
            yield partial_path
            sync_tree(partial_path)
            if previous_stat:
                _copy_permissions(previous_stat, partial_path)
            partial_path.replace(resolved_target)
        _sync_path(resolved_target.parent)
    except OSError as error:
        cause = os.strerror(error.errno) if error.errno else error
        raise StorageError(f"Not saved: {target} could not be written: {cause}.") from error


@contextmanager
def create_temporary_directory(parent: Path) -> Iterator[Path]:
    """A directory with mode 0700 in `parent`, removed when the block exits."""
    with _reserve_partial_path(parent, "") as directory:
        directory.mkdir(mode=0o700)
        yield directory


def write_file(target: Path, content: bytes) -> None:
    with stage_path(target) as partial_path:
        partial_path.write_bytes(content)


def remove_abandoned_partials(directory: Path) -> None:
    """Removes the `.partial` paths in `directory` whose process has ended."""
    for lock_path in directory.glob(f"{PARTIAL_PATTERN}.lock"):
        with suppress(OSError):  # filelock.Timeout is an OSError: the process is alive
            with FileLock(lock_path, blocking=False):
                remove_path(lock_path.with_suffix(""))
            lock_path.unlink()
    # Without a lock file, only the modification time shows that no process is writing.
    expiry = time.time() - UNLOCKED_PARTIAL_EXPIRY_SECONDS
    for path in directory.glob(PARTIAL_PATTERN):
        with suppress(OSError):
            if not _get_lock_path(path).exists() and path.stat().st_mtime < expiry:
                remove_path(path)


def remove_path(path: Path) -> None:
    """Remove a file or a directory tree, ignoring errors."""
    with suppress(OSError):
        shutil.rmtree(path, ignore_errors=True) if path.is_dir() else path.unlink()


def sync_tree(path: Path) -> None:
    """Call fsync on `path` and on everything under it."""
    for entry in (*path.rglob("*"), path):
        _sync_path(entry)


@contextmanager
def _reserve_partial_path(directory: Path, prefix: str) -> Iterator[Path]:
    directory.stat()  # FileLock would create a missing directory
    remove_abandoned_partials(directory)
    path = directory / f".{prefix}{generate_id()}.partial"
    try:
        with FileLock(_get_lock_path(path)):
            try:
                yield path
            finally:
                remove_path(path)
    finally:
        remove_path(_get_lock_path(path))


def _get_lock_path(partial_path: Path) -> Path:
    return partial_path.with_name(f"{partial_path.name}.lock")


def _copy_permissions(source: os.stat_result, path: Path) -> None:
    mode = stat.S_IMODE(source.st_mode)
    if sys.platform != "win32" and path.stat().st_gid != source.st_gid:
        try:
            os.chown(path, -1, source.st_gid)
        except PermissionError:
            mode &= ~stat.S_IRWXG  # the group's permissions must not pass to another group
    path.chmod(mode)


def _sync_path(path: Path) -> None:
    if not path.is_dir():
        with path.open("rb+") as handle:
            os.fsync(handle.fileno())
    elif sys.platform != "win32":
        with suppress(OSError):  # some file systems cannot fsync a directory
            descriptor = os.open(path, os.O_RDONLY)
            try:
                os.fsync(descriptor)
            finally:
                os.close(descriptor)
