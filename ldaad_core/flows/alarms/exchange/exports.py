"""Exports scores, events, marks and models."""

from dataclasses import replace

import numpy as np
import pandas as pd

from ldaad_core.errors import InputError
from ldaad_core.flows.alarms.archives.archive import build_archive, read_model_files
from ldaad_core.flows.alarms.history import SeriesHistory
from ldaad_core.flows.alarms.marks import build_mark_table
from ldaad_core.flows.alarms.results import build_event_table
from ldaad_core.flows.alarms.runs.score_files import MODEL_DIRECTORY
from ldaad_core.flows.alarms.uploads.concatenation import SeriesPart
from ldaad_core.flows.alarms.uploads.sources import get_roles, read_sources
from ldaad_core.flows.alarms.view import AlarmView
from ldaad_core.flows.datasets import read_dataset
from ldaad_core.tables.export.writer import write_frame, write_table
from ldaad_core.tables.marks.exchange import write_marks
from ldaad_core.tables.marks.label_studio import build_label_studio_config
from ldaad_core.tables.roles.series_data import map_results_to_table_rows
from ldaad_core.tables.table import RESULT_COLUMN_PREFIX, Table
from ldaad_core.workspace.records import Dataset


def export_marks(selection: list[SeriesHistory], file_format: str, title: str) -> bytes:
    """Only CSV holds the marks of several series."""
    tables = [
        build_mark_table(series.marks.values(), series.scored.time_axis) for series in selection
    ]
    scored, frame = selection[0].scored, None
    if file_format == "label_studio":
        frame = pd.DataFrame(scored.values.T, scored.to_frame().index, scored.channels)
    return write_marks(pd.concat(tables), file_format, title, frame)


def export_labelling_config(series: SeriesHistory) -> bytes:
    return build_label_studio_config(
        series.scored.channels, series.scored.time_axis.has_timestamps
    ).encode()


def export_scores(dataset: Dataset, selection: list[SeriesHistory], file_format: str) -> bytes:
    """Return the uploaded rows unchanged, in upload order, with the columns of `ldaad detect`.

    A row that repeats the time and values of an earlier file's row is left out. A row whose values
    the series does not use, because another file's take precedence, has null scores.
    """
    sources = read_sources(selection[0].workspace, dataset)
    if any(series.scoring_run.result.revision != sources.state.revision for series in selection):
        raise InputError("The changed data has not been scored yet. Try again when it is.")
    scores = {series.name: _build_score_table(AlarmView(series)) for series in selection}
    results, is_exported = [], []
    for table, parts in zip(sources.tables, sources.parts, strict=True):
        scored_parts = [part for part in parts if part.data.name in scores]
        results.append(_get_row_scores(table, scored_parts, scores))
        exported_parts = scored_parts if len(selection) == 1 else parts
        is_exported.append(_select_exported_rows(table, parts, exported_parts))
    result_columns = pd.concat(results, ignore_index=True).add_prefix(RESULT_COLUMN_PREFIX)
    rows = np.flatnonzero(np.concatenate(is_exported))
    return write_table(_concatenate_tables(sources.tables), result_columns, file_format, rows)


def export_events(selection: list[SeriesHistory], file_format: str) -> bytes:
    tables = []
    for view in map(AlarmView, selection):
        starts = build_mark_table(view.marks.values(), view.scored.time_axis)["start"].astype("str")
        silenced_by = view.events["mark"].map(starts).where(view.events["status"] == "silenced")
        faults = view.describe_faults(view.events)
        table = build_event_table(view).assign(
            silenced_by=silenced_by,
            series=view.series.name,
            kind=pd.array([fault.kind.name.lower() for fault in faults], "str"),
            description=pd.array([fault.description or None for fault in faults], "str"),
            provisional=view.events["provisional"],
            raised_by=view.events["raised_by"].map(starts),
        )
        tables.append(table)
    return write_frame(pd.concat(tables), file_format)


def export_model(dataset: Dataset, selection: list[SeriesHistory]) -> bytes:
    workspace = selection[0].workspace
    models = {
        series.name: read_model_files(
            workspace.runs.get_directory(series.version) / MODEL_DIRECTORY
            if series.version
            else series.trained_model_directory
        )
        for series in selection
    }
    return build_archive(models, get_roles(dataset), read_dataset(workspace, dataset)).encode_zip()


def _get_row_scores(
    table: Table, parts: list[SeriesPart], scores: dict[str, pd.DataFrame]
) -> pd.DataFrame:
    """The scores of `parts`, with a row for each row of `table`."""
    if not parts:
        return pd.DataFrame(index=table.frame.index)
    series_list = []
    for part in parts:
        frame = part.data.frame.copy()
        frame.loc[part.is_overridden] = np.nan  # map_results_to_table_rows gives a gap no score
        series_list.append(replace(part.data, frame=frame))
    results = [scores[part.data.name].iloc[part.positions] for part in parts]
    return map_results_to_table_rows(table, series_list, results)


def _select_exported_rows(
    table: Table, parts: list[SeriesPart], exported_parts: list[SeriesPart]
) -> np.ndarray:
    """A mask of the rows that are no duplicates in `exported_parts`, or belong to no series."""
    is_exported = np.ones(len(table.frame), bool)
    for part in parts:
        is_exported[part.data.rows] = False
    for part in exported_parts:
        is_exported[part.data.rows] |= ~part.is_duplicate[part.data.positions]
    return is_exported


def _concatenate_tables(tables: list[Table]) -> Table:
    """All rows of `tables`. Columns that the first lacks follow its own."""
    first = tables[0]
    cells = pd.concat([table.cells for table in tables], ignore_index=True)
    frame = pd.concat([table.frame for table in tables], ignore_index=True)
    header = [*first.header, *cells.columns[len(first.header) :]]
    return replace(first, cells=cells, frame=frame, header=header)


def _build_score_table(view: AlarmView) -> pd.DataFrame:
    """An unscored row is null in every column."""
    scores, p = view.scores, np.zeros(len(view.scored.times))
    p[scores.suppression.rows] = scores.suppression.p
    columns = {"score": scores.score, "p_false_alarm": p, "suppressed": scores.suppressed}
    table = pd.DataFrame(columns | {"alarm": scores.suppressed > view.threshold})
    if view.scored.is_scored.all():
        return table
    return table.astype({"alarm": "boolean"})[view.scored.is_scored].reindex(table.index)
