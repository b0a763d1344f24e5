"""Lists the versions of a series' model and marks, and plans the restore of one."""

from msgspec import structs

from ldaad_core.errors import InputError
from ldaad_core.flows.alarms.actions.changes import ChangeSet
from ldaad_core.flows.alarms.history import DatasetHistory, SeriesHistory, get_threshold_key
from ldaad_core.flows.alarms.marks import plan_revert
from ldaad_core.flows.alarms.runs.schema import TrainingRun, TuneOptions, TuningRun


def list_versions(series: SeriesHistory) -> list[TrainingRun | TuningRun]:
    """Return the runs that trained or fine-tuned the series' model, oldest first."""
    name = series.name
    trainings = DatasetHistory(series.workspace, series.dataset_id, name).list_trainings(name)
    runs: list[TrainingRun | TuningRun] = [
        *(run for run in trainings if run.result.origins[name] == run.id),
        *(run for run in series.tuning_runs if run.state == "done"),
    ]
    return sorted(runs, key=lambda run: run.id)


def plan_restore(series: SeriesHistory, run_id: int, author: str) -> ChangeSet:
    """Return the changes that restore the marks, threshold and trained model of `run_id`."""
    run = next((run for run in list_versions(series) if run.id == run_id), None)
    if run is None:
        raise InputError("That version no longer exists. Choose another.")
    options = run.parameters
    if not isinstance(options, TuneOptions):
        options = TuneOptions(recipe=None, sequence=0, origin=run.id, threshold=None)
    trainings = DatasetHistory(series.workspace, series.dataset_id, series.name).trainings
    for training in trainings:
        if training.result.upgrades.get(series.name) == options.origin:
            # A threshold on the legacy model's scale does not apply to its upgrade.
            options = structs.replace(options, origin=training.id, threshold=None)
    setting = (get_threshold_key(options.origin, series.name), options.threshold)
    return ChangeSet(plan_revert(series.log, options.sequence, author), setting, options.origin)
