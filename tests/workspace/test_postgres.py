"""A workspace directory opens only with its own PostgreSQL database."""

import traceback

import pytest

from harness.app import find_free_port
from ldaad_core.errors import StorageError
from ldaad_core.workspace.records import Decision
from ldaad_core.workspace.workspace import Workspace


def test_a_database_url_moves_the_records(workspace, postgres, monkeypatch):
    dataset = workspace.datasets.add("links.csv", b"a\n1\n", {})
    workspace.decisions.append(dataset.id, [Decision(0, "reject", "one", "me")])
    run = workspace.runs.add(dataset.id, "clean", {}, author="me")
    log = workspace.decisions.read(dataset.id)
    workspace.close()

    monkeypatch.setenv("LDAAD_DATABASE_URL", postgres.create_database())
    Workspace(workspace.directory).close()
    (workspace.directory / "records.sqlite").unlink()
    moved = Workspace(workspace.directory)
    assert moved.decisions.read(dataset.id) == log
    assert moved.runs.add(dataset.id, "clean", {}, author="me").id > run.id


def test_records_do_not_move_under_a_running_server(workspace, postgres):
    server_lock = workspace.acquire_server_lock()
    with pytest.raises(StorageError, match="already serving"):
        Workspace(workspace.directory, database_url=postgres.create_database())
    server_lock.release()


def test_a_mismatched_directory_and_database_are_rejected(tmp_path, postgres):
    url = postgres.create_database()
    Workspace(tmp_path / "first", database_url=url).datasets.add("links.csv", b"a\n1\n", {})
    with pytest.raises(StorageError, match="Set LDAAD_DATABASE_URL"):
        Workspace(tmp_path / "first")
    with pytest.raises(StorageError, match="another database"):
        Workspace(tmp_path / "first", database_url=postgres.create_database())
    with pytest.raises(StorageError, match="another workspace"):
        Workspace(tmp_path / "second", database_url=url)
    assert len(Workspace(tmp_path / "first", database_url=url).datasets.list_datasets()) == 1


@pytest.mark.parametrize(
    ("url", "cause"),
    [
        ("postgresql://ldaad:{secret}@127.0.0.1:{port}/postgres", "user name or the password"),
        ("postgresql://ldaad:{password}@127.0.0.1:{port}/{secret}", "no such database"),
        ("postgresql://ldaad:{secret}@127.0.0.1:{closed}/postgres", "cannot be reached"),
        ("postgresql://ldaad:{secret}/postgres", "must be like"),
        ("postgresql://127.0.0.1:{port}/postgres?{secret}=1", "cannot be reached"),
        ("mysql://ldaad:{secret}@127.0.0.1/postgres", "must be like"),
        ("{secret}", "must be like"),
    ],
)
def test_an_invalid_url_is_reported_without_its_content(tmp_path, postgres, url, cause):
    secret = "hush" * 3
    url = url.format(
        secret=secret, password=postgres.password, port=postgres.port, closed=find_free_port()
    )
    with pytest.raises(StorageError, match=cause) as raised:
        Workspace(tmp_path, database_url=url)
    logged = "".join(traceback.format_exception(raised.value))
    assert secret not in logged and postgres.password not in logged
