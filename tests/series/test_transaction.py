"""A save that stops at any file operation leaves the old files or the new ones, never a mixture."""

import os
import shutil
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from itertools import count

import pytest

from ldaad_core import UnifiedVAE
from ldaad_core.series.transaction import (
    list_committed_files,
    open_transaction,
    read_committed_file,
)

OLD_FILES = {"index": b"old", "1/weights": b"old", "2/weights": b"kept"}
NEW_FILES = {"index": b"new", "1/weights": b"new", "3/weights": b"added"}
FILE_OPERATIONS = ("mkdir", "rename", "replace", "rmdir", "unlink", "fsync")


def save_files(directory, files):
    with open_transaction(directory) as transaction:
        transaction.stage_files(files)


def read_files(directory):
    return {name: read_committed_file(directory, name) for name in list_committed_files(directory)}


def call_before_file_operations(patch, callback):
    for name in FILE_OPERATIONS:

        def wrapper(*args, operation=getattr(os, name), **kwargs):  # noqa: B008
            callback()
            return operation(*args, **kwargs)

        patch.setattr(os, name, wrapper)


def record_states(directory, save):
    """Copy `directory` before each file operation of `save`: each copy is what a kill leaves."""
    snapshots, is_copying = [], False

    def take_snapshot():
        nonlocal is_copying
        if not is_copying:
            is_copying = True
            snapshots.append(shutil.copytree(directory, f"{directory}-{len(snapshots)}"))
            is_copying = False

    with pytest.MonkeyPatch.context() as patch:
        call_before_file_operations(patch, take_snapshot)
        save()
    return [*map(type(directory), snapshots)]


def test_a_kill_leaves_one_whole_state_and_the_next_save_cleans_up(tmp_path):
    directory = tmp_path / "model"
    save_files(directory, OLD_FILES)
    snapshots = record_states(directory, lambda: save_files(directory, NEW_FILES))
    states = [read_files(snapshot) for snapshot in snapshots]
    assert states[0] == OLD_FILES and states[-1] == OLD_FILES | NEW_FILES
    for snapshot, state in zip(snapshots, states, strict=True):
        assert state in (states[0], states[-1])
        for recovery in record_states(snapshot, lambda path=snapshot: save_files(path, {})):
            assert read_files(recovery) == state
        assert read_files(snapshot) == state
        assert not list(snapshot.glob(".*"))


def test_an_interrupt_leaves_one_whole_state(tmp_path):
    for operation_index in count():
        directory, counter = tmp_path / str(operation_index), count()
        save_files(directory, OLD_FILES)

        def interrupt(counter=counter, operation_index=operation_index):
            if next(counter) == operation_index:
                raise KeyboardInterrupt

        with pytest.MonkeyPatch.context() as patch, suppress(KeyboardInterrupt):
            call_before_file_operations(patch, interrupt)
            save_files(directory, NEW_FILES)
        assert read_files(directory) in (OLD_FILES, OLD_FILES | NEW_FILES)
        if next(counter) <= operation_index:
            break
    assert operation_index > len(NEW_FILES)


def test_a_kill_during_save_leaves_a_model_that_loads(base_model, tuned_model, plant, tmp_path):
    directory = tmp_path / "model"
    tuned_model.save(directory)
    snapshots = record_states(directory, lambda: base_model.save(directory))
    is_tuned = [UnifiedVAE.load(s).detect(plant.series).p_false_alarm.any() for s in snapshots]
    assert is_tuned[0] and not is_tuned[-1]


def test_concurrent_transactions_lose_no_update(tmp_path):
    def append_byte(_):
        with open_transaction(tmp_path) as transaction:
            transaction.stage_files({"log": read_committed_file(tmp_path, "log") + b"x"})

    save_files(tmp_path, {"log": b"x"})
    with ThreadPoolExecutor(4) as executor:
        list(executor.map(append_byte, range(19)))
    assert read_files(tmp_path) == {"log": b"x" * 20}


def test_a_replaced_file_keeps_its_mode(tmp_path):
    save_files(tmp_path, OLD_FILES)
    (tmp_path / "index").chmod(0o600)
    save_files(tmp_path, NEW_FILES)
    assert (tmp_path / "index").stat().st_mode & 0o777 == 0o600
