import itertools
import threading
import zipfile

import pytest
from click.testing import CliRunner

from ldaad_core.cli import main
from ldaad_core.errors import InputError, StorageError
from ldaad_core.workspace.backup import create_backup, restore_backup
from ldaad_core.workspace.records import Decision, Mark, generate_id
from ldaad_core.workspace.workspace import Workspace
from tests.support.contents import snapshot_contents


def add_populated_dataset(workspace):
    dataset = workspace.datasets.add("links.csv", b"a\n1\n", {})
    workspace.decisions.append(dataset.id, [Decision(0, "reject", "one", "first reviewer")])
    workspace.marks.append(dataset.id, [Mark("", 1, 2, "false_alarm", "second reviewer")])
    workspace.settings.set(dataset.id, "threshold", 0.25)
    workspace.runs.add(dataset.id, "audit", {}, author="me", summary={"rows": [1]})
    run = workspace.runs.add(dataset.id, "train", {}, author="me")
    with workspace.runs.stage_directory(run) as directory:
        (directory / "model").mkdir()
        (directory / "model" / "weights").write_bytes(bytes(range(256)) * 9)
    workspace.runs.finish(run.id, {})
    return dataset


@pytest.fixture
def archive(workspace, tmp_path):
    add_populated_dataset(workspace)
    create_backup(workspace, tmp_path / "backup.zip")
    return tmp_path / "backup.zip"


def invoke_cli(*arguments, url=""):
    return CliRunner().invoke(main, map(str, arguments), env={"LDAAD_DATABASE_URL": url})


@pytest.mark.parametrize("destination", ["sqlite", "postgresql"])
def test_the_commands_move_a_whole_workspace(backend_workspace, tmp_path, destination, request):
    dataset, key = add_populated_dataset(backend_workspace), backend_workspace.get_signing_key()
    url = "" if destination == "sqlite" else request.getfixturevalue("postgres").create_database()
    file, directory = tmp_path / "backup.zip", tmp_path / "restored"
    assert (
        invoke_cli(
            "backup",
            file,
            "--workspace",
            backend_workspace.directory,
            url=backend_workspace.database_url,
        ).exit_code
        == 0
    )
    assert invoke_cli("restore", file, "--workspace", directory, url=url).exit_code == 0

    restored = Workspace(directory, database_url=url)
    assert restored.database.is_sqlite == (destination == "sqlite")
    assert snapshot_contents(restored) == snapshot_contents(backend_workspace)
    assert restored.settings.get(dataset.id, "threshold") == 0.25
    assert restored.runs.add(dataset.id, "clean", {}, author="me").id == 3
    assert restored.get_signing_key() != key
    assert file.stat().st_mode & 0o077 == 0
    restored.close()


def test_a_backup_during_writes_is_a_consistent_snapshot(backend_workspace, tmp_path):
    dataset, stop_event = add_populated_dataset(backend_workspace), threading.Event()

    def append_entries():
        while not stop_event.is_set():
            backend_workspace.decisions.append(
                dataset.id, [Decision(1, "reject", generate_id(), "me")] * 3
            )
            backend_workspace.marks.append(dataset.id, [Mark("", 1, 2, "incident", "me")])

    worker = threading.Thread(target=append_entries)
    worker.start()
    try:
        for index in range(4):
            saved = backend_workspace.decisions.read(dataset.id)
            create_backup(backend_workspace, tmp_path / f"{index}.zip")
            restored = restore_backup(tmp_path / f"{index}.zip", tmp_path / str(index))
            log = restored.decisions.read(dataset.id)
            assert log[: len(saved)] == saved
            assert (len(log) - 1) / 3 - (len(restored.marks.read(dataset.id)) - 1) in (0, 1)
    finally:
        stop_event.set()
        worker.join()


@pytest.mark.parametrize("step_index", range(4))
def test_datasets_can_be_added_and_deleted_during_a_backup(workspace, tmp_path, step_index):
    add_populated_dataset(workspace)
    deleted_dataset, steps = add_populated_dataset(workspace), itertools.count()

    def replace_dataset(_fraction, _step):
        if next(steps) == 1 + step_index:
            workspace.datasets.delete(deleted_dataset.id)
            add_populated_dataset(workspace)

    create_backup(workspace, tmp_path / "backup.zip", replace_dataset)
    restored = restore_backup(tmp_path / "backup.zip", tmp_path / "new")
    assert snapshot_contents(restored) == snapshot_contents(workspace)
    assert not (restored.directory / "datasets" / deleted_dataset.id).exists()


def test_a_missing_upload_is_reported_and_leaves_no_backup(workspace, tmp_path):
    workspace.datasets.get_upload_path(
        workspace.datasets.list_uploads(add_populated_dataset(workspace).id)[0]
    ).unlink()
    with pytest.raises(StorageError, match=r"lacks .*\.upload"):
        create_backup(workspace, tmp_path / "backup.zip")
    assert list(tmp_path.iterdir()) == [workspace.directory]


def test_nothing_is_overwritten(workspace, archive):
    before, archive_bytes = snapshot_contents(workspace), archive.read_bytes()
    for command, cause in (("backup", "exists already"), ("restore", "holds a workspace")):
        result = invoke_cli(command, archive, "--workspace", workspace.directory)
        assert (result.exit_code, cause in result.output) == (2, True)
    assert (snapshot_contents(workspace), archive.read_bytes()) == (before, archive_bytes)


def test_a_damaged_backup_is_refused_and_leaves_nothing(archive, tmp_path):
    archive_bytes = archive.read_bytes()
    offset = archive_bytes.index(b"records.sqlite") + 200
    corrupted = (
        archive_bytes[:offset] + bytes([archive_bytes[offset] ^ 1]) + archive_bytes[offset + 1 :]
    )
    with zipfile.ZipFile(archive, "w") as other:
        other.writestr("notes.txt", "something else")
    for damaged in (archive.read_bytes(), archive_bytes[:-100], corrupted, b""):
        archive.write_bytes(damaged)
        with pytest.raises(InputError, match="damaged"):
            restore_backup(archive, tmp_path / "new")
        assert list((tmp_path / "new").iterdir()) == []


@pytest.mark.parametrize(
    ("replacements", "cause"),
    [
        ({".upload": None}, r"lacks datasets/.*\.upload"),
        ({".upload": None, "members.json": None}, r"lacks datasets/.*\.upload"),
        ({"weights": None}, "lacks datasets/.*weights"),
        ({"records.sqlite": b""}, "records cannot be read"),
        ({"records.sqlite": b"text" * 500}, "records cannot be read"),
        ({"records.sqlite": "no datasets"}, "lists no dataset"),
    ],
)
def test_an_incomplete_backup_is_refused(archive, tmp_path, database_url, replacements, cause):
    Workspace(tmp_path / "empty").close()
    empty_records = (tmp_path / "empty" / "records.sqlite").read_bytes()
    incomplete = tmp_path / "incomplete.zip"
    with zipfile.ZipFile(archive) as source, zipfile.ZipFile(incomplete, "w") as target:
        for name in source.namelist():
            matches = [value for suffix, value in replacements.items() if name.endswith(suffix)]
            content = matches[0] if matches else source.read(name)
            if content is not None:
                target.writestr(name, empty_records if content == "no datasets" else content)
    with pytest.raises(InputError, match=cause):
        restore_backup(incomplete, tmp_path / "new", database_url)
    assert list((tmp_path / "new").iterdir()) == []
    assert (
        len(restore_backup(archive, tmp_path / "new", database_url).datasets.list_datasets()) == 1
    )
