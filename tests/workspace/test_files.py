"""Atomic writes keep permissions, and the temporary data of killed commands is removed."""

import os
import signal
import subprocess
import sys

import pytest

from harness.app import ROOT
from ldaad_core.errors import StorageError
from ldaad_core.jobs.queue import JobQueue
from ldaad_core.workspace.files import create_temporary_directory, stage_path, write_file

BLOCKED_COMMAND = """
import sys, time
from pathlib import Path
from ldaad_core.cli import main
from ldaad_core.workspace.files import create_temporary_directory, stage_path

@main.command()
def block():
    directory = Path(sys.argv[1])
    with (
        stage_path(directory / "out.csv") as partial_path,
        create_temporary_directory(directory) as temporary,
    ):
        partial_path.write_text("incomplete")
        (temporary / "data").write_text("private")
        print("ready", flush=True)
        time.sleep(600)

main(["block"])
"""


def kill_writing_command(directory, signal_number):
    command = [sys.executable, "-c", BLOCKED_COMMAND, directory]
    with subprocess.Popen(command, cwd=ROOT, stdout=subprocess.PIPE) as process:
        assert process.stdout.readline() == b"ready\n"
        process.send_signal(signal_number)


def list_names(directory):
    return sorted(path.name for path in directory.iterdir())


@pytest.mark.parametrize("mode", [0o600, 0o640, 0o664])
def test_an_overwritten_file_keeps_its_mode(tmp_path, mode):
    target = tmp_path / "out.csv"
    target.write_text("old")
    target.chmod(mode)
    with stage_path(target) as partial_path:
        partial_path.write_text("new")
        assert partial_path.stat().st_mode & 0o777 == 0o600
    assert (target.read_text(), target.stat().st_mode & 0o777) == ("new", mode)
    assert list_names(tmp_path) == ["out.csv"]


def test_a_symbolic_link_is_written_through(tmp_path):
    (tmp_path / "real.csv").write_text("old")
    (tmp_path / "link.csv").symlink_to("real.csv")
    write_file(tmp_path / "link.csv", b"new")
    assert (tmp_path / "link.csv").is_symlink()
    assert (tmp_path / "real.csv").read_text() == "new"


def test_a_missing_directory_is_not_created(tmp_path):
    with pytest.raises(StorageError, match="No such file"):
        write_file(tmp_path / "deleted" / "out.csv", b"new")
    assert list_names(tmp_path) == []


def test_a_terminated_command_removes_its_temporary_data(tmp_path):
    kill_writing_command(tmp_path, signal.SIGTERM)
    assert list_names(tmp_path) == []


def test_the_next_write_removes_only_the_data_of_ended_processes(tmp_path):
    expired, recent = (tmp_path / f".out.csv.{digit * 32}.partial" for digit in "ab")
    user_file = tmp_path / ".notes.partial"
    for path in (expired, recent, user_file):
        path.touch()
    for path in (expired, user_file):
        os.utime(path, (0, 0))
    with create_temporary_directory(tmp_path) as in_use:
        kill_writing_command(tmp_path, signal.SIGKILL)
        assert [path.read_text() for path in tmp_path.glob("*/data")] == ["private"]
        write_file(tmp_path / "other.csv", b"")
        assert in_use.is_dir()
    assert list_names(tmp_path) == [user_file.name, recent.name, "other.csv"]


def test_a_starting_server_removes_the_data_of_killed_uploads(workspace):
    dataset = workspace.datasets.add("table.csv", b"a\n1\n", {})
    directory = workspace.directory / "datasets" / dataset.id
    expected = list_names(directory)
    kill_writing_command(directory, signal.SIGKILL)
    JobQueue(workspace).close()
    assert list_names(directory) == expected
