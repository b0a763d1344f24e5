"""Read-only snapshots of a dataset's training runs, marks and fine-tunes.

A training run scores a series once. A version is a fine-tune of that, and depends only on the
trained model, the marks and the threshold. Comparing the hash of those inputs with the last
version's shows whether a fine-tune is due, even after a restart or a mark during a fine-tune.

A legacy model is one of release 0.1.0. Its scores and versions stay as they are, but it gets no
new version: an upgrade, which is a training run with the current detector, replaces it first.
"""

import hashlib
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property, lru_cache
from pathlib import Path

import numpy as np

from ldaad_core.errors import InputError
from ldaad_core.flows.alarms.marks import get_active_marks
from ldaad_core.flows.alarms.outcomes import merge_spans
from ldaad_core.flows.alarms.runs.schema import (
    TRAIN_KIND,
    TUNE_KIND,
    TrainingRun,
    TrainSummary,
    TuningRun,
    decode_training_run,
    decode_tuning_run,
)
from ldaad_core.flows.alarms.runs.score_files import (
    MODEL_DIRECTORY,
    SCORES_DIRECTORY,
    ScoredSeries,
    get_series_directory,
    read_scored_series,
)
from ldaad_core.series.metadata import is_legacy_model
from ldaad_core.tables.limits import MAX_SERIES
from ldaad_core.workspace.datasets import UploadRemoval
from ldaad_core.workspace.records import Mark, MarkKind, Run
from ldaad_core.workspace.workspace import Workspace


@dataclass(frozen=True)
class SeriesHistory:
    """The stored state of one series.

    Attributes
    ----------
    scoring_run : the newest training run that scored the series.
    origin : the training run that trained the model which `scoring_run` used.
    log : the mark log, oldest first.
    tuning_runs : the fine-tunes in any state, newest first.
    threshold : the operator's threshold; None for the model's.
    """

    workspace: Workspace
    name: str
    scoring_run: TrainingRun
    origin: TrainingRun
    log: list[Mark]
    tuning_runs: list[TuningRun]
    threshold: float | None

    @property
    def dataset_id(self) -> str:
        return self.scoring_run.dataset_id

    @property
    def scores_directory(self) -> Path:
        return self._get_directory(self.scoring_run) / SCORES_DIRECTORY

    @property
    def trained_model_directory(self) -> Path:
        return self._get_directory(self.origin) / MODEL_DIRECTORY

    @property
    def scored(self) -> ScoredSeries:
        return read_scored_series(self.scores_directory)

    @cached_property
    def is_legacy(self) -> bool:
        return has_legacy_model(self.workspace, self.origin, self.name)

    @cached_property
    def later_trainings(self) -> list[TrainingRun]:
        """The dataset's training runs after `scoring_run`, in any state, newest first."""
        runs = self.workspace.runs.list_runs(self.dataset_id, TRAIN_KIND)
        return [decode_training_run(run) for run in runs if run.id > self.scoring_run.id]

    @property
    def sequence(self) -> int:
        return self.log[-1].sequence if self.log else 0

    @cached_property
    def marks(self) -> dict[str, Mark]:
        """The active marks by id, least recently changed first."""
        return get_active_marks(self.log)

    @cached_property
    def ignored_incidents(self) -> list[list[int]]:
        key = get_ignored_incidents_key(self.name)
        return self.workspace.settings.get(self.dataset_id, key) or []

    @cached_property
    def pending_incidents(self) -> list[list[int]]:
        """The [start, end] of each incident in the files that is neither marked nor ignored."""
        if not self.scored.incidents:
            return []
        resolved = {(mark.start, mark.end) for mark in self.list_marks("incident")}
        resolved |= {(start, end) for start, end in self.ignored_incidents}
        return [span for span in self.scored.incidents if tuple(span) not in resolved]

    @cached_property
    def incident_spans(self) -> np.ndarray:
        """The row spans of the marked and the pending incidents, with overlaps merged."""
        marked = [[mark.start, mark.end] for mark in self.list_marks("incident")]
        return merge_spans(self.scored.get_row_spans(marked + self.pending_incidents))

    @cached_property
    def recipe(self) -> str | None:
        """The stored hash of the required version's inputs; None until a fine-tune is required."""
        marks = sorted((mark.id, mark.start, mark.end, mark.kind) for mark in self.marks.values())
        if not (marks or self.threshold or self.tuning_runs):
            return None
        inputs: tuple[object, ...] = (self.scoring_run.id, self.threshold, marks)
        scopes = [self.marks[mark_id].scope for mark_id, *_ in marks]
        # A legacy model's version keeps its hash. Any other that ignored scopes is tuned again.
        if marks and not (self.is_legacy and set(scopes) == {"auto"}):
            inputs += (scopes,)
        return hashlib.sha256(repr(inputs).encode()).hexdigest()

    @property
    def version(self) -> TuningRun | None:
        """The newest finished fine-tune, if it is based on `scoring_run`."""
        run = next((run for run in self.tuning_runs if run.state == "done"), None)
        return run if run and run.parent_id == self.scoring_run.id else None

    @property
    def is_up_to_date(self) -> bool:
        return self.recipe == (self.version.parameters.recipe if self.version else None)

    @property
    def failure(self) -> str:
        """The error of the fine-tune for `recipe`, or "". An interrupted run is retried once."""
        if not self.is_up_to_date and self.is_legacy:
            return self._get_upgrade_failure()
        attempts = [run for run in self.tuning_runs[:2] if run.parameters.recipe == self.recipe]
        if self.is_up_to_date or not attempts or attempts[0] is not self.tuning_runs[0]:
            return ""
        if [run.state for run in attempts] == ["interrupted"] * 2:
            return "The fine-tune was interrupted twice."
        return attempts[0].message if attempts[0].state == "failed" else ""

    @property
    def is_tuning_pending(self) -> bool:
        """Whether the fine-tune for `recipe` has neither finished nor failed."""
        return not (self.is_up_to_date or self.failure)

    @property
    def is_tuning_due(self) -> bool:
        """Whether a fine-tune for `recipe` has to be started, or the upgrade that precedes it."""
        if self.is_tuning_pending and self.is_legacy:
            return not any(run.is_unfinished for run in self.later_trainings)
        if self.tuning_runs and self.tuning_runs[0].is_unfinished:
            return self.tuning_runs[0].parameters.recipe != self.recipe
        return self.is_tuning_pending

    def list_marks(self, kind: MarkKind) -> list[Mark]:
        return [mark for mark in self.marks.values() if mark.kind == kind]

    def _get_upgrade_failure(self) -> str:
        run = next(
            (run for run in self.later_trainings if self.name in run.parameters.restore), None
        )
        if run is None or run.is_unfinished or self.name in run.result.origins:
            return ""
        if run.state in ("failed", "done"):
            return run.result.untrained.get(self.name) or run.message
        return f"The training with the current detector was {run.state}."

    def _get_directory(self, run: Run) -> Path:
        return get_series_directory(self.workspace.runs.get_directory(run), self.name)


class DatasetHistory:
    """The finished training runs (newest first), marks and fine-tunes of a dataset.

    With `series_name`, only that series' fine-tunes are loaded.
    """

    def __init__(
        self, workspace: Workspace, dataset_id: str, series_name: str | None = None
    ) -> None:
        self.workspace, self.dataset_id = workspace, dataset_id
        finished_runs = workspace.runs.list_runs(dataset_id, TRAIN_KIND, state="done")
        self.trainings = [decode_training_run(run) for run in finished_runs]
        summary = self.trainings[0].result if self.trainings else TrainSummary()
        self.names, self.untrained = summary.names, summary.untrained
        self.data_revision = summary.revision
        self._logs: dict[str, list[Mark]] = defaultdict(list)
        self._tuning_runs: dict[str, list[TuningRun]] = defaultdict(list)
        for entry in workspace.marks.read(dataset_id):
            self._logs[entry.series].append(entry)
        for run in list_tuning_runs(workspace, dataset_id, series_name):
            self._tuning_runs[run.series].append(run)

    def list_trainings(self, name: str) -> list[TrainingRun]:
        """Return the runs that scored the series `name`, newest first."""
        return [run for run in self.trainings if name in run.result.origins]

    def get_series(self, name: str) -> SeriesHistory:
        trainings = self.list_trainings(name)
        if not trainings:
            raise InputError(self.untrained.get(name, f"The series {name!r} has no model yet."))
        origin = {run.id: run for run in trainings}[trainings[0].result.origins[name]]
        threshold = self.workspace.settings.get(self.dataset_id, get_threshold_key(origin.id, name))
        log, tuning_runs = self._logs[name], self._tuning_runs[name]
        return SeriesHistory(
            self.workspace, name, trainings[0], origin, log, tuning_runs, threshold
        )

    def get_scored_names(self) -> list[str]:
        """Return the names of the series that have scores of the data at `data_revision`."""
        return [
            name
            for name in self.names
            if (runs := self.list_trainings(name)) and runs[0].result.revision == self.data_revision
        ]

    def list_series(self) -> list[SeriesHistory]:
        return [self.get_series(name) for name in self.get_scored_names()]

    def is_refit_required(self, name: str, removals: Iterable[UploadRemoval]) -> bool:
        """Whether the series' model was trained with a file removed since it was last scored."""
        if not self.list_trainings(name):
            return False
        series = self.get_series(name)
        return any(
            name in removal.series_names
            and removal.position < series.origin.result.revision
            and series.scoring_run.result.revision <= removal.revision
            for removal in removals
        )


def load_series(workspace: Workspace, dataset_id: str, name: str) -> SeriesHistory:
    return DatasetHistory(workspace, dataset_id, name).get_series(name)


def load_selection(workspace: Workspace, dataset_id: str, name: str | None) -> list[SeriesHistory]:
    """Return the series `name`, or every scored series if `name` is None."""
    history = DatasetHistory(workspace, dataset_id, name)
    return [history.get_series(name)] if name else history.list_series()


def list_tuning_runs(workspace: Workspace, dataset_id: str, name: str | None) -> list[TuningRun]:
    """Return the fine-tunes of the series `name`, or of all series, newest first."""
    runs = workspace.runs.list_runs(dataset_id, TUNE_KIND, **{"series": name} if name else {})
    return [decode_tuning_run(run) for run in runs]


def has_legacy_model(workspace: Workspace, origin: Run, name: str) -> bool:
    """Whether the model that `origin` trained for the series `name` is a legacy model."""
    directory = get_series_directory(workspace.runs.get_directory(origin), name)
    try:
        return _is_legacy_directory(directory / MODEL_DIRECTORY)
    except OSError:  # The run that loads the model reports it.
        return False


@lru_cache(maxsize=MAX_SERIES)
def _is_legacy_directory(model_directory: Path) -> bool:
    return is_legacy_model((model_directory / "model.json").read_bytes())


def get_threshold_key(origin_id: int, name: str) -> str:
    return f"threshold:{origin_id}:{name}"


def get_ignored_incidents_key(name: str) -> str:
    return f"declined:{name}"
