"""The records and file hashes of a workspace, as comparable JSON values."""

import hashlib
from dataclasses import asdict

from ldaad_core.jobs.tasks import TASKS


def snapshot_contents(workspace):
    return {
        dataset.id: _snapshot_dataset(workspace, dataset)
        for dataset in workspace.datasets.list_datasets()
    }


def _snapshot_dataset(workspace, dataset):
    directory = workspace.directory / "datasets" / dataset.id
    runs = [run for kind in (*TASKS, "audit") for run in workspace.runs.list_runs(dataset.id, kind)]
    return {
        "dataset": asdict(dataset),
        "uploads": [*map(asdict, workspace.datasets.list_uploads(dataset.id))],
        "runs": [*map(asdict, runs)],
        "decisions": [*map(asdict, workspace.decisions.read(dataset.id))],
        "marks": [*map(asdict, workspace.marks.read(dataset.id))],
        "files": {
            path.relative_to(directory).as_posix(): hashlib.sha256(path.read_bytes()).hexdigest()
            for path in directory.rglob("*")
            if path.is_file()
        },
    }
