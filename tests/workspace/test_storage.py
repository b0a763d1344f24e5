"""The stores behave identically on SQLite and on PostgreSQL."""

import math
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext

from ldaad_core.errors import InputError, StorageError
from ldaad_core.workspace import schema
from ldaad_core.workspace.records import Decision, Mark
from ldaad_core.workspace.workspace import Workspace

SPECIAL_CHARACTERS = "Zoë '; DROP TABLE decisions; -- 100% \\ 🙂\n"


@pytest.fixture
def dataset(backend_workspace):
    return backend_workspace.datasets.add("links.csv", b"a,b\r\n1,\xe9\r\n", {"separator": ","})


def test_the_migrations_build_the_schema(backend_workspace):
    with backend_workspace.database.open_connection() as connection:
        assert compare_metadata(MigrationContext.configure(connection), schema.metadata) == []


def test_records_persist_after_reopening(backend_workspace, dataset):
    decision = Decision(
        3,
        "relabel",
        "one",
        SPECIAL_CHARACTERS,
        SPECIAL_CHARACTERS,
        SPECIAL_CHARACTERS,
        confidence=0.1 + 0.2,
    )
    mark = Mark("pump", -(2**62), 2**62 + 1, "incident", SPECIAL_CHARACTERS, SPECIAL_CHARACTERS)
    backend_workspace.decisions.append(dataset.id, [decision])
    backend_workspace.marks.append(dataset.id, [mark])
    run = backend_workspace.runs.add(
        dataset.id, "clean", {"k": [1, None]}, author=SPECIAL_CHARACTERS, seed=2**32 - 1
    )
    backend_workspace.close()

    reopened = Workspace(backend_workspace.directory, database_url=backend_workspace.database_url)
    assert reopened.decisions.read(dataset.id) == [replace(decision, sequence=1)]
    assert reopened.marks.read(dataset.id) == [replace(mark, sequence=1)]
    assert reopened.runs.get(run.id) == run
    [upload] = reopened.datasets.list_uploads(dataset.id)
    assert reopened.datasets.get_upload_path(upload).read_bytes() == b"a,b\r\n1,\xe9\r\n"
    assert upload.options == {"separator": ","}
    reopened.close()


def test_setting_values_round_trip(backend_workspace):
    for value in (1.0, 0.1 + 0.2, 2**70, "007", "a\0b", False, None, {"limit": math.inf}):
        backend_workspace.settings.set("scope", "key", value)
        assert repr(backend_workspace.settings.get("scope", "key")) == repr(value)


def test_unstorable_characters_are_replaced(backend_workspace, dataset):
    backend_workspace.decisions.append(
        dataset.id, [Decision(0, "comment", "one", "me", comment="a\0b\ud83d")]
    )
    assert backend_workspace.decisions.read(dataset.id)[0].comment == "a\ufffdb\ufffd"


def test_an_action_sent_twice_is_stored_once(backend_workspace, dataset):
    bulk = [Decision(row, "reject", "bulk", "me") for row in range(3)]
    backend_workspace.decisions.append(dataset.id, bulk)
    backend_workspace.decisions.append(dataset.id, [*bulk, Decision(7, "exclude", "next", "me")])
    assert [entry.row for entry in backend_workspace.decisions.read(dataset.id)] == [0, 1, 2, 7]
    assert [entry.sequence for entry in backend_workspace.decisions.read(dataset.id, after=2)] == [
        3,
        4,
    ]


def test_an_append_is_atomic(backend_workspace, dataset):
    batch = [Decision(0, "reject", "good", "me"), Decision(1, None, "bad", "me")]
    with pytest.raises(StorageError, match="Not saved"):
        backend_workspace.decisions.append(dataset.id, batch)
    assert backend_workspace.decisions.read(dataset.id) == []


def test_concurrent_writers_leave_no_gap_or_duplicate(backend_workspace, dataset):
    second_workspace = Workspace(
        backend_workspace.directory, database_url=backend_workspace.database_url
    )

    def write_decisions(writer_index):
        workspace = (backend_workspace, second_workspace)[writer_index % 2]
        workspace.settings.set("shared", "key", writer_index)
        for row in range(10):
            unique_decision = Decision(row, "reject", f"{writer_index}-{row}", "me")
            workspace.decisions.append(
                dataset.id, [unique_decision, Decision(row, "reject", str(row), "all")]
            )
        return workspace.settings.set_default("names", "the same", writer_index)

    with ThreadPoolExecutor(10) as pool:
        assert len(set(pool.map(write_decisions, range(10)))) == 1
    log = backend_workspace.decisions.read(dataset.id)
    assert [entry.sequence for entry in log] == list(range(1, 111))
    assert len({entry.action for entry in log}) == 110
    second_workspace.close()


def test_an_invalid_append_does_not_fail_its_batch(backend_workspace, dataset):
    def save_decision(row):
        verdict = "reject" if row % 4 else None
        try:
            backend_workspace.decisions.append(dataset.id, [Decision(row, verdict, str(row), "me")])
        except StorageError:
            return None
        return row

    with ThreadPoolExecutor(10) as pool:
        saved = [row for row in pool.map(save_decision, range(60)) if row]
    assert saved == [row for row in range(60) if row % 4]
    assert sorted(entry.row for entry in backend_workspace.decisions.read(dataset.id)) == saved


def test_deleting_a_dataset_removes_only_its_records_and_files(backend_workspace, dataset):
    kept = backend_workspace.datasets.add("kept.csv", b"a\n1\n", {})
    for target in (kept, dataset):
        backend_workspace.decisions.append(target.id, [Decision(0, "reject", "one", "me")])
        run = backend_workspace.runs.add(target.id, "clean", {}, author="me")
    backend_workspace.datasets.delete(dataset.id)

    assert backend_workspace.decisions.read(dataset.id) == []
    assert len(backend_workspace.decisions.read(kept.id)) == 1
    assert [path.name for path in (backend_workspace.directory / "datasets").iterdir()] == [kept.id]
    assert backend_workspace.runs.add(kept.id, "clean", {}, author="me").id > run.id
    with pytest.raises(StorageError, match="deleted"):
        backend_workspace.decisions.append(dataset.id, [Decision(0, "reject", "two", "me")])


def test_a_dataset_with_decisions_cannot_be_redefined(backend_workspace, dataset):
    backend_workspace.datasets.redefine(dataset.id, {"separator": ";"})
    backend_workspace.decisions.append(dataset.id, [Decision(0, "reject", "one", "me")])
    with pytest.raises(InputError, match="other rows"):
        backend_workspace.datasets.redefine(dataset.id, {"header_row": 2})
    assert backend_workspace.datasets.list_uploads(dataset.id)[0].options == {"separator": ";"}


def test_a_finished_run_is_immutable(backend_workspace, dataset):
    cancelled, done = (
        backend_workspace.runs.add(dataset.id, "clean", {}, author="me") for _ in range(2)
    )
    backend_workspace.runs.stop(cancelled.id, "cancelled")
    assert not backend_workspace.runs.record_progress(cancelled.id, 0.5, "Voting")
    assert not backend_workspace.runs.finish(cancelled.id, {})
    assert backend_workspace.runs.finish(done.id, {"score": math.nan})
    backend_workspace.runs.interrupt_all()
    assert [run.state for run in backend_workspace.runs.list_runs(dataset.id, "clean")] == [
        "done",
        "cancelled",
    ]
    assert math.isnan(backend_workspace.runs.get(done.id).summary["score"])


def test_a_failed_run_leaves_no_directory(backend_workspace, dataset):
    run = backend_workspace.runs.add(dataset.id, "clean", {}, author="me")
    with pytest.raises(ZeroDivisionError), backend_workspace.runs.stage_directory(run) as directory:
        (directory / "half").write_text("half")
        raise ZeroDivisionError
    assert [path.suffix for path in backend_workspace.runs.get_directory(run).parent.iterdir()] == [
        ".upload"
    ]
