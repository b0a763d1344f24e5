"""The worker functions that fine-tune a model. Each returns the run's encoded summary."""

from collections.abc import Iterable
from functools import lru_cache
from pathlib import Path
from typing import NoReturn

import msgspec
import numpy as np

from ldaad_core.errors import Cancelled
from ldaad_core.flows.alarms.history import SeriesHistory, load_series
from ldaad_core.flows.alarms.marks import build_mark_table, get_active_marks
from ldaad_core.flows.alarms.runs.pipeline import encode_explanation
from ldaad_core.flows.alarms.runs.schema import TuneSummary, TuningRun, decode_tuning_run
from ldaad_core.flows.alarms.runs.score_files import MODEL_DIRECTORY, ScoredSeries
from ldaad_core.flows.alarms.runs.version_files import (
    NO_MARK,
    SUPPRESSION_FILE,
    Interpretation,
    Suppression,
    write_explanation,
    write_suppression,
)
from ldaad_core.flows.alarms.view import VersionScores
from ldaad_core.progress import ProgressCallback, scale_progress
from ldaad_core.series.model import UnifiedVAE
from ldaad_core.workspace.files import remove_path
from ldaad_core.workspace.records import Mark, Run
from ldaad_core.workspace.workspace import Workspace

# In a larger viewport, only the rows over the threshold are scored.
MAX_VIEWPORT_ROWS = 100_000
# Above this fraction of the series, a viewport run would only delay the full fine-tune.
MAX_VIEWPORT_FRACTION = 0.7
# The share of a run's progress that `fine_tune` takes. Scoring takes the rest.
TUNING_PROGRESS = 0.3

# A run's directory never changes, and `fine_tune` returns a new model.
_load_trained_model = lru_cache(maxsize=2)(UnifiedVAE.load)


def tune_model(
    workspace: Workspace, run: Run, directory: Path, progress: ProgressCallback
) -> dict[str, object]:
    """Write a version: the fine-tuned model, and its outputs for every row."""
    series, marks, model = _fine_tune_version(workspace, decode_tuning_run(run), progress)
    suppression = Suppression.create_empty()
    if marks:
        scoring_progress = scale_progress(progress, TUNING_PROGRESS, 0.95)
        suppression = compute_suppression(model, series.scored, scoring_progress)
    write_suppression(directory, suppression)
    _explain_new_normals(directory, model, series.scored, marks, scale_progress(progress, 0.95, 1))
    model.save(directory / MODEL_DIRECTORY)
    _remove_old_versions(series, run.kind)
    scores = VersionScores.from_suppression(series.scored, suppression, model.threshold_)
    outcome = scores.count_outcome(series.incident_spans)
    summary = TuneSummary(
        mark_count=len(marks),
        threshold=float(model.threshold_),
        silenced_count=outcome.silenced_count,
        alarm_count=outcome.alarm_count,
        lost_count=outcome.lost_count,
        conflicts=model.conflicts_.to_numpy().tolist(),
        notes=model.notes_,
    )
    return msgspec.to_builtins(summary)


def score_viewport(
    workspace: Workspace, run: Run, directory: Path, progress: ProgressCallback
) -> dict[str, object]:
    """Write the next version's outputs for the option `rows` only."""
    tuning = decode_tuning_run(run)
    series, _, model = _fine_tune_version(workspace, tuning, progress)
    scored, rows = series.scored, np.arange(*tuning.parameters.rows)
    if len(rows) > MAX_VIEWPORT_ROWS:
        rows = rows[scored.score[rows] > model.threshold_]
    input_rows = _add_context_rows(rows, model.context_, len(scored.times))
    if not 0 < len(input_rows) <= MAX_VIEWPORT_FRACTION * len(scored.times):
        _cancel_run(workspace, run)
    scoring_progress = scale_progress(progress, TUNING_PROGRESS, 0.95)
    suppression = compute_suppression(model, scored, scoring_progress, input_rows, rows)
    write_suppression(directory, suppression)
    _remove_old_versions(series, run.kind)
    return {}


def fine_tune_model(
    series: SeriesHistory,
    marks: Iterable[Mark],
    threshold: float | None,
    progress: ProgressCallback,
) -> UnifiedVAE:
    return _load_trained_model(series.trained_model_directory).fine_tune(
        series.scored.to_frame(),
        build_mark_table(marks, series.scored.time_axis),
        threshold=threshold,
        known_score=series.scored.get_model_scores(),
        progress=progress,
    )


def compute_suppression(
    model: UnifiedVAE,
    scored: ScoredSeries,
    progress: ProgressCallback,
    input_rows: slice | np.ndarray = slice(None),
    output_rows: np.ndarray | None = None,
) -> Suppression:
    """Score `input_rows`, and keep `output_rows`; by default, those that the marks affect."""
    trained_score = scored.get_model_scores(input_rows)
    scores = model.detect(
        scored.to_frame(input_rows),
        known_score=trained_score,
        include_marks=True,
        progress=progress,
    )
    p, score = scores["p_false_alarm"].fillna(0).to_numpy(), scores["score"].to_numpy()
    score = np.where(score == trained_score, np.nan, score)
    mark_codes = scores["mark"].cat.codes.to_numpy(np.int32)
    all_rows = np.arange(len(scored.times))[input_rows]
    if output_rows is None:
        indices = np.flatnonzero((p != 0) | ~np.isnan(score) | (mark_codes != NO_MARK))
    else:
        indices = all_rows.searchsorted(output_rows)
    interpretations = model.interpretations_[list(Interpretation._fields)]
    return Suppression(
        all_rows[indices],
        p[indices],
        score[indices],
        mark_codes[indices],
        np.array(scores["mark"].cat.categories, str),
        {mark_id: Interpretation(*values) for mark_id, *values in interpretations.itertuples()},
    )


def _fine_tune_version(
    workspace: Workspace, run: TuningRun, progress: ProgressCallback
) -> tuple[SeriesHistory, list[Mark], UnifiedVAE]:
    """Return the series, the marks of `run` and their model. Cancels `run` if it is obsolete."""
    series = load_series(workspace, run.dataset_id, run.series)
    if series.scoring_run.id != run.parent_id or series.is_legacy:
        _cancel_run(workspace, run)
    marks = list(get_active_marks(series.log, run.parameters.sequence).values())
    progress = scale_progress(progress, 0, TUNING_PROGRESS)
    return series, marks, fine_tune_model(series, marks, run.parameters.threshold, progress)


def _explain_new_normals(
    directory: Path,
    model: UnifiedVAE,
    scored: ScoredSeries,
    marks: list[Mark],
    progress: ProgressCallback,
) -> None:
    """From a new normal on, the trained model's band and kinds of fault no longer apply."""
    starts = [mark.start for mark in marks if mark.kind == "new_normal"]
    if starts and min(starts) <= scored.extent[1]:
        start = scored.time_axis.to_index([min(starts)])[0]
        explanation = model.explain(scored.to_frame(), start, progress=progress)
        write_explanation(directory, encode_explanation(explanation))


def _cancel_run(workspace: Workspace, run: Run) -> NoReturn:
    workspace.runs.stop(run.id, "cancelled")
    raise Cancelled


def _add_context_rows(rows: np.ndarray, context: int, row_count: int) -> np.ndarray:
    """Return the sorted rows that are at most `context` rows from one of `rows`."""
    is_required = np.zeros(row_count, bool)
    groups = np.split(rows, 1 + np.flatnonzero(np.diff(rows) > context)) if len(rows) else []
    for group in groups:
        is_required[max(0, group[0] - context) : group[-1] + context + 1] = True
    return np.flatnonzero(is_required)


def _remove_old_versions(series: SeriesHistory, kind: str) -> None:
    """Keep the files of the two newest runs, which a page may be reading; a restore tunes again."""
    runs = series.workspace.runs
    for run in runs.list_runs(series.dataset_id, kind, series=series.name, state="done")[2:]:
        if not (runs.get_directory(run) / SUPPRESSION_FILE).exists():
            break
        remove_path(runs.get_directory(run))
