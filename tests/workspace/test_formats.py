"""Data in a newer format is refused and not modified."""

import json
import zipfile

import pytest

from ldaad_core import UnifiedVAE
from ldaad_core.errors import InputError, StorageError
from ldaad_core.workspace.backup import restore_backup
from ldaad_core.workspace.workspace import Workspace
from tests.support import releases


def read_files(directory):
    return {path: path.read_bytes() for path in directory.rglob("*") if path.is_file()}


def set_newer_format_version(file):
    file.write_text(json.dumps(json.loads(file.read_text()) | {"format_version": 99}))


def test_a_newer_workspace_is_refused_untouched(workspace):
    workspace.close()
    set_newer_format_version(workspace.directory / "workspace.json")
    before = read_files(workspace.directory)
    with pytest.raises(StorageError, match="newer LDAAD"):
        Workspace(workspace.directory)
    assert read_files(workspace.directory) == before


def test_newer_tables_are_refused_untouched(backend_workspace):
    with backend_workspace.database.begin_transaction() as connection:
        connection.exec_driver_sql("UPDATE alembic_version SET version_num = '9999'")
    backend_workspace.close()
    before = read_files(backend_workspace.directory)
    with pytest.raises(StorageError, match="newer LDAAD"):
        Workspace(backend_workspace.directory, database_url=backend_workspace.database_url)
    assert read_files(backend_workspace.directory) == before
    with backend_workspace.database.open_connection() as connection:
        assert connection.exec_driver_sql("SELECT * FROM alembic_version").all() == [("9999",)]


def test_a_newer_backup_is_refused(tmp_path):
    with zipfile.ZipFile(tmp_path / "backup.zip", "w") as archive:
        archive.writestr("workspace.json", json.dumps({"format_version": 99}))
        archive.writestr("unknown-member", "")
    with pytest.raises(StorageError, match="newer LDAAD"):
        restore_backup(tmp_path / "backup.zip", tmp_path / "new")
    assert list((tmp_path / "new").iterdir()) == []


def test_a_newer_model_is_refused_untouched(tmp_path):
    directory = releases.get_tuned_model_directory(
        restore_backup(releases.MINIMAL_BACKUP, tmp_path)
    )
    set_newer_format_version(directory / "model.json")
    before = read_files(directory)
    with pytest.raises(InputError, match="newer LDAAD"):
        UnifiedVAE.load(directory)
    assert read_files(directory) == before
