"""The worker function of a preview: what marks that are not stored would change in each series."""

from collections.abc import Iterable, Sequence
from pathlib import Path

import msgspec
import numpy as np

from ldaad_core.errors import InputError
from ldaad_core.flows.alarms.actions.planning import select_applicable_marks
from ldaad_core.flows.alarms.fleet.copies import plan_copies
from ldaad_core.flows.alarms.formatting import format_time
from ldaad_core.flows.alarms.history import DatasetHistory, SeriesHistory
from ldaad_core.flows.alarms.marks import MarkContent, get_active_marks
from ldaad_core.flows.alarms.outcomes import count_outcome, extract_events
from ldaad_core.flows.alarms.runs.schema import PreviewSummary, SeriesPreview, decode_preview_run
from ldaad_core.flows.alarms.runs.tuning import compute_suppression, fine_tune_model
from ldaad_core.flows.alarms.view import AlarmView, VersionScores
from ldaad_core.progress import ProgressCallback, ignore_progress
from ldaad_core.workspace.records import Mark, Run
from ldaad_core.workspace.workspace import Workspace

MAX_LISTED_ALARMS = 5


def preview_marks(
    workspace: Workspace, run: Run, directory: Path, progress: ProgressCallback
) -> dict[str, object]:
    options, history = decode_preview_run(run).parameters, DatasetHistory(workspace, run.dataset_id)
    previews = []
    for index, name in enumerate(options.names):
        progress(index / len(options.names), f"{index:,} of {len(options.names):,} series done")
        try:
            previews.append(_preview_series(history.get_series(name), options.marks))
        except InputError as error:
            previews.append(SeriesPreview(name, False, str(error)))
    return msgspec.to_builtins(PreviewSummary(previews))


def _preview_series(series: SeriesHistory, marks: Sequence[MarkContent]) -> SeriesPreview:
    scored = series.scored
    if not select_applicable_marks(scored, marks):
        raise InputError("It has no data in this stretch.")
    if not (entries := plan_copies(series, marks, author="")):
        raise InputError("It has this mark already.")
    if series.is_legacy:
        raise InputError("Its model is from LDAAD 0.1.0. Train it again under Advanced first.")
    if series.is_up_to_date:
        before = AlarmView(series).scores.suppressed
    else:
        before = _compute_scores(series, series.marks.values()).suppressed
    scores = _compute_scores(series, get_active_marks([*series.log, *entries]).values())
    after, threshold = scores.suppressed, scores.threshold
    # Without the events that the series' present marks silence already.
    score = np.minimum(scores.score, np.maximum(before, after))
    events = extract_events(scored.times, before, score, after, threshold, scored.sampling)
    first_rows = events["first"][~events["alarm"]].head(MAX_LISTED_ALARMS)
    interpretations = scores.suppression.interpretations
    descriptions = {
        interpretations[entry.id].description for entry in entries if entry.id in interpretations
    }
    return SeriesPreview(
        series.name,
        True,
        "; ".join(sorted(descriptions)),
        count_outcome(events, before, after, series.incident_spans, threshold),
        [format_time(scored, time) for time in scored.times[first_rows].tolist()],
    )


def _compute_scores(series: SeriesHistory, marks: Iterable[Mark]) -> VersionScores:
    model = fine_tune_model(series, marks, series.threshold, ignore_progress)
    suppression = compute_suppression(model, series.scored, ignore_progress)
    return VersionScores.from_suppression(series.scored, suppression, model.threshold_)
