"""Adds the training runs and fine-tunes that are due.

The workspace owns the locks that make a check and the resulting insert atomic: one for each
series, and one under `DATASET_LOCK_NAME` for a dataset's training runs.
"""

import time
from collections.abc import Callable, Iterable
from dataclasses import replace

from msgspec import structs, to_builtins

from ldaad_core.errors import InputError
from ldaad_core.flows.alarms.history import (
    DatasetHistory,
    SeriesHistory,
    list_tuning_runs,
    load_selection,
    load_series,
)
from ldaad_core.flows.alarms.runs.schema import (
    TRAIN_KIND,
    TUNE_KIND,
    VIEWPORT_KIND,
    TrainingRun,
    TrainOptions,
    TuneOptions,
    decode_training_run,
)
from ldaad_core.flows.alarms.time_axis import TimeSpan
from ldaad_core.workspace.records import Run
from ldaad_core.workspace.workspace import Workspace

type SubmitRun = Callable[[Run], None]

DATASET_LOCK_NAME = ""
# In a longer series, the viewport is scored by a run of its own before the whole series.
MAX_SINGLE_RUN_ROWS = 100_000
TUNING_TIMEOUT_SECONDS = 120
POLL_INTERVAL_SECONDS = 0.2
SCORE_POLL_INTERVAL_SECONDS = 0.01


def start_training(
    workspace: Workspace,
    dataset_id: str,
    author: str,
    submit: SubmitRun,
    options: TrainOptions | None = None,
    seed: int = 0,
) -> Run:
    """Submit a run that scores changed data, and trains the series that `options` names."""
    revision = workspace.datasets.get_upload_state(dataset_id).revision
    document = to_builtins(structs.replace(options or TrainOptions(), revision=revision))
    run = workspace.runs.add(dataset_id, TRAIN_KIND, document, author=author, seed=seed)
    submit(run)
    return run


def ensure_trained(
    workspace: Workspace, dataset_id: str, author: str, submit: SubmitRun
) -> TrainingRun:
    """Return the newest training run. One starts if the uploads changed, but not after a cancel."""
    with workspace.series_actions.get_lock(dataset_id, DATASET_LOCK_NAME):
        run = workspace.runs.find_latest(dataset_id, TRAIN_KIND)
        if run and _has_current_revision(workspace, training := decode_training_run(run)):
            return training
        return decode_training_run(start_training(workspace, dataset_id, author, submit))


def is_training_current(workspace: Workspace, training: Run) -> bool:
    """Whether `training`, as `ensure_trained` returned it, still describes the dataset.

    False after an append, a removal, a newer training, other roles or the dataset's deletion.
    """
    latest = workspace.runs.find_latest(training.dataset_id, TRAIN_KIND)
    return (
        latest is not None
        and (latest.id, latest.is_unfinished) == (training.id, training.is_unfinished)
        and _has_current_revision(workspace, decode_training_run(latest))
    )


def schedule_tuning(
    series: SeriesHistory, author: str, submit: SubmitRun, viewport: TimeSpan | None = None
) -> SeriesHistory:
    """Start the fine-tune that is due, if any, and return the series' resulting state."""
    if not series.is_tuning_due:
        return series
    workspace, dataset_id, name = series.workspace, series.dataset_id, series.name
    with workspace.series_actions.get_lock(dataset_id, name):
        series = load_series(workspace, dataset_id, name)  # another thread may have started it
        if not series.is_tuning_due:
            return series
        start_tuning(series, author, submit, viewport)
        return replace(series, tuning_runs=list_tuning_runs(workspace, dataset_id, name))


def schedule_tunings(
    workspace: Workspace, dataset_id: str, names: Iterable[str], author: str, submit: SubmitRun
) -> None:
    """Start the fine-tunes that are due for the scored series in `names`, in that order."""
    history = DatasetHistory(workspace, dataset_id)
    scored_names = set(history.get_scored_names())
    for name in names:
        if name in scored_names:
            schedule_tuning(history.get_series(name), author, submit)


def start_tuning(
    series: SeriesHistory, author: str, submit: SubmitRun, viewport: TimeSpan | None = None
) -> None:
    """Cancel the unfinished fine-tunes and submit a new one. The caller holds the series' lock.

    For a legacy model, submit its upgrade instead; the fine-tune is due again after that.
    """
    if series.is_legacy:
        start_upgrade(series, author, submit)
        return
    runs, dataset_id = series.workspace.runs, series.dataset_id
    viewport_run = runs.find_latest(dataset_id, VIEWPORT_KIND, series=series.name)
    for run in (*series.tuning_runs, viewport_run):
        if run and run.is_unfinished:
            runs.stop(run.id, "cancelled")

    def submit_run(kind: str, options: TuneOptions) -> None:
        document, name, parent_id = to_builtins(options), series.name, series.scoring_run.id
        submit(
            runs.add(dataset_id, kind, document, author=author, series=name, parent_id=parent_id)
        )

    options = TuneOptions(series.recipe, series.sequence, series.origin.id, series.threshold)
    if viewport and len(series.scored.times) > MAX_SINGLE_RUN_ROWS:
        first_row, stop_row = series.scored.get_row_spans(viewport)[0].tolist()
        submit_run(VIEWPORT_KIND, structs.replace(options, rows=(first_row, stop_row)))
    submit_run(TUNE_KIND, options)


def start_upgrade(series: SeriesHistory, author: str, submit: SubmitRun) -> None:
    """Submit the run that replaces a legacy model, unless a training run is unfinished."""
    if not any(run.is_unfinished for run in series.later_trainings):
        options = TrainOptions(restore={series.name: series.origin.id})
        start_training(series.workspace, series.dataset_id, author, submit, options)


def wait_for_next_scores(series: SeriesHistory, timeout_seconds: float) -> None:
    """Return when an unfinished fine-tune of `series` ends, or after `timeout_seconds`."""
    runs, deadline = series.workspace.runs, time.monotonic() + timeout_seconds
    viewport_run = runs.find_latest(series.dataset_id, VIEWPORT_KIND, series=series.name)
    watched = [run for run in (viewport_run, *series.tuning_runs[:1]) if run and run.is_unfinished]
    while time.monotonic() < deadline:
        if not all((latest := runs.get(run.id)) and latest.is_unfinished for run in watched):
            return
        time.sleep(SCORE_POLL_INTERVAL_SECONDS)


def wait_for_tuning(
    workspace: Workspace, dataset_id: str, name: str | None, author: str, submit: SubmitRun
) -> list[SeriesHistory]:
    """Return the series `name`, or all series, once their scores reflect every mark."""
    deadline = time.monotonic() + TUNING_TIMEOUT_SECONDS
    while time.monotonic() < deadline:
        selection = [
            schedule_tuning(series, author, submit)
            for series in load_selection(workspace, dataset_id, name)
        ]
        if failure := next(filter(None, (series.failure for series in selection)), ""):
            raise InputError(f"The newest marks could not be applied. {failure}")
        if all(series.is_up_to_date for series in selection):
            return selection
        time.sleep(POLL_INTERVAL_SECONDS)
    raise InputError("The newest marks are still being applied. Try again in a moment.")


def _has_current_revision(workspace: Workspace, training: TrainingRun) -> bool:
    state = workspace.datasets.get_upload_state(training.dataset_id)
    return training.parameters.revision == state.revision
