"""Decides which series a training run trains or scores, and with which model or options."""

from dataclasses import replace

from ldaad_core.flows.alarms.archives.archive import read_model_files
from ldaad_core.flows.alarms.history import DatasetHistory, get_threshold_key, has_legacy_model
from ldaad_core.flows.alarms.runs.inputs import build_model_input
from ldaad_core.flows.alarms.runs.pipeline import TrainingRequest
from ldaad_core.flows.alarms.runs.schema import TrainingRun
from ldaad_core.flows.alarms.runs.score_files import MODEL_DIRECTORY, get_series_directory
from ldaad_core.flows.alarms.runs.training_range import select_training_rows
from ldaad_core.flows.alarms.uploads.sources import Sources
from ldaad_core.tables.roles.series import SeriesRoles


def select_origins(
    history: DatasetHistory, run: TrainingRun, sources: Sources
) -> tuple[dict[str, int], dict[str, int]]:
    """Return the `origins` and `upgrades` of `TrainSummary`. An origin of `run.id` means train."""
    origins, upgrades, options, state = {}, {}, run.parameters, sources.state
    for name in sources.series:
        if name in options.restore:
            origin_id = options.restore[name]
        elif name in options.fit or history.is_refit_required(name, state.removals):
            origin_id = run.id
        elif state.revision > history.data_revision:
            trainings = history.list_trainings(name)
            origin_id = trainings[0].result.origins[name] if trainings else run.id
        else:
            continue
        if origin_id != run.id and has_legacy_model(
            history.workspace, _get_training(history, origin_id), name
        ):
            upgrades[name], origin_id = origin_id, run.id
        origins[name] = origin_id
    return origins, upgrades


def build_request(
    history: DatasetHistory,
    run: TrainingRun,
    sources: Sources,
    roles: SeriesRoles,
    name: str,
    origin_id: int,
) -> TrainingRequest:
    """Score with the model of `origin_id`; train if that is `run.id` or has a legacy model."""
    frame, input_options = build_model_input(sources.series[name], roles)
    request = TrainingRequest(frame, None, input_options=input_options)
    origin, row_count = run, len(frame)
    if origin_id != run.id:
        origin = _get_training(history, origin_id)
        if not has_legacy_model(history.workspace, origin, name):
            directory = get_series_directory(history.workspace.runs.get_directory(origin), name)
            return replace(request, model=read_model_files(directory / MODEL_DIRECTORY))
        # As in any append, later rows are scored but not learned.
        row_count = _count_rows_at_revision(sources, name, origin.result.revision) or row_count
    # An upgrade, or a refit after a file's removal, repeats the last explicit options and seed.
    trainings = (
        training for training in (run, *history.list_trainings(name)) if training.id <= origin.id
    )
    source = next((training for training in trainings if name in training.parameters.fit), origin)
    rows = select_training_rows(frame.index[:row_count], source.parameters)
    return replace(request, options=source.parameters.model, seed=source.seed, training_rows=rows)


def describe_upgrade(history: DatasetHistory, name: str, legacy_origin_id: int) -> str:
    note = (
        "The model was from LDAAD 0.1.0, so it was trained again with the current detector, whose "
        "scores are on another scale. The marks were kept."
    )
    key = get_threshold_key(legacy_origin_id, name)
    if threshold := history.workspace.settings.get(history.dataset_id, key):
        note += f" The threshold of {threshold:.3g} was set for the old scores, and is not applied."
    return note


def _get_training(history: DatasetHistory, run_id: int) -> TrainingRun:
    return next(training for training in history.trainings if training.id == run_id)


def _count_rows_at_revision(sources: Sources, name: str, revision: int) -> int:
    """Return the stop row of the series `name` in the files that were uploaded by `revision`."""
    stops = (
        int(part.positions.max()) + 1
        for upload, parts in zip(sources.state.uploads, sources.parts, strict=True)
        for part in parts
        if upload.position < revision and part.data.name == name
    )
    return max(stops, default=0)
