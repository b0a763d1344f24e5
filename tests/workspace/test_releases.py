"""Whatever a release has stored opens with the same contents and scores."""

import gzip
import json
import shutil
import zipfile

import pandas as pd
import pytest

from harness.alarms import SPIKES, SimulatedOperator, get_event_status
from ldaad_core import UnifiedVAE
from ldaad_core.workspace.backup import restore_backup
from ldaad_core.workspace.workspace import Workspace
from tests.support.releases import RELEASE_DIRECTORIES, RELEASES_DIRECTORY, VERSION
from tests.support.releases.record import record_release
from tests.support.releases.snapshot import (
    RUN_KINDS,
    assert_contains,
    snapshot_models,
    snapshot_workspace,
)

for_each_release = pytest.mark.parametrize(
    "release", RELEASE_DIRECTORIES, ids=lambda path: path.name
)


def read_snapshot(path):
    return json.loads(gzip.decompress(path.with_suffix(".json.gz").read_bytes()))


def unpack_archive(archive, directory):
    shutil.unpack_archive(archive, directory)
    return directory


def get_run_kinds(snapshot):
    datasets = [value for value in snapshot.values() if isinstance(value, dict)]
    runs = [run for dataset in datasets for run in dataset["runs"].values()]
    return {run["kind"] for run in runs if run["state"] == "done"}


def test_the_current_version_has_fixtures():
    assert RELEASES_DIRECTORY / VERSION in RELEASE_DIRECTORIES


def test_the_recorder_covers_every_run_kind(tmp_path):
    record_release(tmp_path / "release")
    assert get_run_kinds(read_snapshot(tmp_path / "release" / "backup")) == set(RUN_KINDS)
    assert "series.json" in " ".join(zipfile.ZipFile(tmp_path / "release/models.zip").namelist())


@pytest.mark.parametrize(
    "backup",
    sorted(RELEASES_DIRECTORY.glob("*/*backup.zip")),
    ids=lambda path: f"{path.parent.name}-{path.stem}",
)
def test_a_backup_restores_with_the_same_contents(backup, tmp_path, database_url):
    workspace = restore_backup(backup, tmp_path, database_url)
    assert_contains(snapshot_workspace(workspace), read_snapshot(backup))


@for_each_release
def test_a_workspace_opens_with_the_same_contents(release, tmp_path, database_url):
    directory = unpack_archive(release / "workspace.zip", tmp_path)
    workspace = Workspace(directory, database_url=database_url)
    assert_contains(snapshot_workspace(workspace), read_snapshot(release / "backup"))


@for_each_release
def test_stored_versions_can_be_restored_and_tuned_further(release, tmp_path):
    workspace = Workspace(unpack_archive(release / "workspace.zip", tmp_path))
    [dataset] = [
        dataset for dataset in workspace.datasets.list_datasets() if dataset.name == "pump.csv"
    ]
    operator = SimulatedOperator(workspace, dataset)
    operator.send_command("restore", run=min(run.id for run in operator.series.tuning_runs))
    view = operator.update_scores()
    assert [mark.note for mark in view.marks.values()] == ["the daily backup"]
    assert get_event_status(view, SPIKES[0]) == "silenced"
    operator.add_mark(SPIKES[3], "incident")
    assert get_event_status(operator.update_scores(), SPIKES[3]) == "incident"


@for_each_release
def test_saved_models_give_the_same_scores(release, tmp_path):
    directory = unpack_archive(release / "models.zip", tmp_path / "models")
    assert_contains(snapshot_models(directory, tmp_path), read_snapshot(release / "models"))


@for_each_release
def test_a_saved_model_can_be_tuned_and_saved_again(release, tmp_path):
    directory = unpack_archive(release / "models.zip", tmp_path / "models")
    series = pd.read_csv(directory / "dense.csv", index_col="time", parse_dates=True)
    start, end = series.index[[SPIKES[0] - 6, SPIKES[0] + 6]]
    marks = pd.DataFrame({"start": [start], "end": [end], "kind": ["false_alarm"]})
    UnifiedVAE.load(directory / "dense").fine_tune(series, marks).save(tmp_path / "tuned")
    assert not UnifiedVAE.load(tmp_path / "tuned").detect(series)["alarm"][start:end].any()
