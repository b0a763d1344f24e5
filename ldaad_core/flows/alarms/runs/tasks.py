"""The worker function of a training run. It returns the run's encoded summary."""

from dataclasses import replace
from pathlib import Path

import msgspec

from ldaad_core.errors import InputError
from ldaad_core.flows.alarms.archives.archive import write_files
from ldaad_core.flows.alarms.history import DatasetHistory
from ldaad_core.flows.alarms.runs.pipeline import map_series, score_series
from ldaad_core.flows.alarms.runs.requests import build_request, describe_upgrade, select_origins
from ldaad_core.flows.alarms.runs.schema import (
    TrainSummary,
    decode_training_run,
)
from ldaad_core.flows.alarms.runs.score_files import (
    MODEL_DIRECTORY,
    SCORES_DIRECTORY,
    get_series_directory,
    write_scored_series,
)
from ldaad_core.flows.alarms.uploads.sources import get_roles, read_sources
from ldaad_core.progress import ProgressCallback, scale_progress
from ldaad_core.workspace.files import remove_path
from ldaad_core.workspace.records import Run
from ldaad_core.workspace.workspace import Workspace


def train_models(
    workspace: Workspace, run: Run, directory: Path, progress: ProgressCallback
) -> dict[str, object]:
    """Train the series that are in `fit` or have no model, and score changed data."""
    progress(0.0, "Reading the series")
    training = decode_training_run(run)
    dataset = workspace.datasets.get(run.dataset_id)
    sources, roles = read_sources(workspace, dataset), get_roles(dataset)
    history = DatasetHistory(workspace, run.dataset_id)
    _remove_old_scores(history)
    origins, upgrades = select_origins(history, training, sources)
    requests = {
        name: build_request(history, training, sources, roles, name, upgrades.get(name, origin_id))
        for name, origin_id in origins.items()
    }
    untrained = {
        name: reason
        for name, reason in history.untrained.items()
        if name in sources.series and name not in requests
    }
    for name, result in map_series(score_series, requests, scale_progress(progress, 0.02, 0.98)):
        if isinstance(result, InputError):
            untrained[name] = str(result)
            del origins[name]
            upgrades.pop(name, None)
            continue
        series_directory, series = get_series_directory(directory, name), sources.series[name]
        if name in upgrades:
            note = describe_upgrade(history, name, upgrades[name])
            series = replace(series, notes=[note, *series.notes])
        write_scored_series(series_directory / SCORES_DIRECTORY, series, result.outputs)
        if origins[name] == run.id:
            write_files(series_directory / MODEL_DIRECTORY, result.model)
    if requests and not origins:
        raise InputError(untrained[next(iter(requests))])
    summary = TrainSummary(
        list(sources.series), origins, untrained, sources.state.revision, upgrades
    )
    return msgspec.to_builtins(summary)


def _remove_old_scores(history: DatasetHistory) -> None:
    """Trained models are never deleted, so their scores can be recomputed."""
    for name in history.names:
        for run in history.list_trainings(name)[1:]:
            directory = get_series_directory(history.workspace.runs.get_directory(run), name)
            remove_path(directory / SCORES_DIRECTORY)
