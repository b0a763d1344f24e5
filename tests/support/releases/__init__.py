"""Fixtures that each release wrote, with the values that it read from them.

Before a release, run `python -m tests.support.releases.record` and commit the new directory.
The directories of earlier releases are never written again.
"""

import tomllib
from pathlib import Path

from harness.alarms import SimulatedOperator
from ldaad_core.flows.alarms.runs.score_files import MODEL_DIRECTORY

_ROOT = Path(__file__).parents[3]
RELEASES_DIRECTORY = _ROOT / "tests" / "workspace" / "releases"
RELEASE_DIRECTORIES = sorted(RELEASES_DIRECTORY.glob("[0-9]*"))
VERSION = tomllib.loads((_ROOT / "pyproject.toml").read_text("utf-8"))["project"]["version"]
# One reviewed table and one tuned series: a starting point that needs no training.
MINIMAL_BACKUP = RELEASES_DIRECTORY / "0.1.0" / "minimal-backup.zip"


def get_tuned_model_directory(workspace):
    [dataset] = workspace.datasets.list_datasets("alarms")
    return (
        workspace.runs.get_directory(SimulatedOperator(workspace, dataset).series.version)
        / MODEL_DIRECTORY
    )
