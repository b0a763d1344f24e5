"""The steps of `ldaad detect`, which scores a file without a workspace."""

import shlex
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from ldaad_core.errors import InputError
from ldaad_core.flows.alarms.archives.archive import ModelArchive, ModelFiles, build_archive
from ldaad_core.flows.alarms.archives.plain_files import match_plain_file
from ldaad_core.flows.alarms.exchange import mark_matching
from ldaad_core.flows.alarms.exchange.mark_matching import (
    MarkMatch,
    MarkTargets,
    sort_by_similarity,
)
from ldaad_core.flows.alarms.marks import validate_mark_count
from ldaad_core.flows.alarms.outcomes import Outcome, count_outcome, extract_events, merge_spans
from ldaad_core.flows.alarms.role_selection import RoleOverrides, select_roles
from ldaad_core.flows.alarms.runs.inputs import build_model_input
from ldaad_core.flows.alarms.time_axis import TimeAxis, find_row_spans
from ldaad_core.progress import ProgressCallback
from ldaad_core.series.events.extraction import SamplingInterval
from ldaad_core.series.metadata import is_legacy_model
from ldaad_core.tables.conventions import describe_out_of_range_columns, read_table_like
from ldaad_core.tables.messages import format_names
from ldaad_core.tables.options import ReadConventions
from ldaad_core.tables.roles.series import SeriesRoles
from ldaad_core.tables.roles.series_data import (
    SeriesData,
    extract_series,
    map_results_to_table_rows,
)
from ldaad_core.tables.source import Source
from ldaad_core.tables.table import RESULT_COLUMN_PREFIX, Table

# Imports torch, so invalid input is rejected before that.
lazy from ldaad_core.flows.alarms.runs import pipeline

type ReadOptionMap = Mapping[str, str | None]


class SeriesFile(NamedTuple):
    """A file with its series. For a plain file, `archive` has only the model that applies."""

    table: Table
    roles: SeriesRoles
    all_series: list[SeriesData]
    archive: ModelArchive | None


@dataclass(frozen=True)
class Detection:
    """`result_columns` has a row per table row. `outcome` is the sum over the scored series."""

    result_columns: pd.DataFrame
    outcome: Outcome
    models: dict[str, ModelFiles]
    notes: list[str]


def merge_read_options(archive: ModelArchive | None, overrides: ReadOptionMap) -> ReadOptionMap:
    """The read options stored in `archive`, updated with the `overrides` that are not None."""
    stored = {str(name): value for name, value in archive.reading.items()} if archive else {}
    return {**stored, **{name: value for name, value in overrides.items() if value is not None}}


def read_series_file(
    file: Source,
    archive: ModelArchive | None,
    options: ReadOptionMap,
    overrides: RoleOverrides,
    names: Sequence[str],
) -> SeriesFile:
    """Read `file` with the units, decimal mark and time zone of the training file of `archive`."""
    conventions = (archive and archive.conventions) or ReadConventions()
    table = channel_table = read_table_like(file, conventions, **options)
    match = archive and match_plain_file(archive, table, overrides.time, overrides.ignore, names)
    if match and match.alias:
        table = read_table_like(file, match.alias.extend_conventions(conventions), **options)
        channel_table = match.alias.rename_column(table)
    archive = match.archive if match else archive
    roles = select_roles(channel_table, overrides, archive)
    all_series = extract_series(channel_table, roles)
    if match:
        table.notes.append(f"The file was scored as the series {match.name!r}.")
        all_series = [replace(all_series[0], name=match.name)]
    return SeriesFile(table, roles, all_series, archive)


def select_series(all_series: list[SeriesData], names: Sequence[str]) -> list[SeriesData]:
    series_by_name = {series.name: series for series in all_series}
    if unknown := [name for name in names if name not in series_by_name]:
        raise InputError(
            f"There is no series {format_names(unknown)}. "
            f"Choose from {format_names(series_by_name, 30)}."
        )
    return [series_by_name[name] for name in dict.fromkeys(names or series_by_name)]


def read_series_marks(
    file: Path, index: pd.Index, roles: SeriesRoles, targets: MarkTargets, options: ReadOptionMap
) -> MarkMatch:
    """Return the marks of `file` by series. The error for an unknown name gives the CLI flags."""
    # The separator, sheet and header row of the series' file do not describe the marks' file.
    options = {name: options.get(name) for name in ("time_zone", "date_order", "decimal")}
    match = mark_matching.match_marks_file(file, index, roles, targets, options)
    if match.unknown_names == [""]:
        raise InputError(
            f"{file} has marks that do not say which series they are for. Give each its series in "
            "a column named series, or give all to one with --map-marks '' SERIES."
        )
    if names := match.unknown_names:
        example = shlex.join([names[0], sort_by_similarity(targets.known, names[0])[0]])
        raise InputError(
            f"{file} has marks for {format_names(names)}, but the series are "
            f"{format_names(targets.known)}. Say which series is meant, as in --map-marks "
            f"{example}, or leave those marks out with --skip-unknown-marks."
        )
    for name, marks in match.marks.items():
        validate_mark_count(name, len(marks))
    return match


def prepare_archive(
    table: Table, roles: SeriesRoles, selection: list[SeriesData], archive: ModelArchive | None
) -> ModelArchive:
    """Return this run's archive with empty model files, for validation before training."""
    models: dict[str, ModelFiles] = {series.name: {} for series in selection}
    if archive is None:
        return build_archive(models, roles, table)
    ranges = {name: archive.get_ranges(name) for name in models}
    return replace(
        archive, models=models, is_single_series=not roles.split, roles=roles, ranges=ranges
    )


def detect_table(
    table: Table,
    roles: SeriesRoles,
    selection: list[SeriesData],
    marks: dict[str, pd.DataFrame],
    archive: ModelArchive | None,
    threshold: float | None,
    seed: int,
    progress: ProgressCallback,
) -> Detection:
    """Score `selection`. A series that fails gets a note; InputError is raised if all fail."""
    series_by_name = {series.name: series for series in selection}
    requests, errors = {}, {}
    for name, series in series_by_name.items():
        model = archive.get_model(name) if archive else None
        if archive and model is None:
            errors[name] = (
                f"The saved models are for {format_names(archive.models)}, not for {name!r}."
            )
            continue
        if model and threshold and name in marks and is_legacy_model(model["model.json"]):
            raise InputError(
                "The model was saved by LDAAD 0.1.0, so --marks trains it again with the current "
                f"detector, whose scores are on another scale than --threshold {threshold:g}. "
                "Run without --threshold and with --save, then choose one for the new scores."
            )
        frame, input_options = build_model_input(series, roles)
        requests[name] = pipeline.TrainingRequest(
            frame,
            model,
            seed=seed,
            marks=marks.get(name),
            threshold=threshold,
            input_options=input_options,
        )
    results: dict[str, pipeline.DetectionResult] = {}
    for name, result in pipeline.map_series(pipeline.detect_alarms, requests, progress):
        if isinstance(result, InputError):
            errors[name] = str(result)
        else:
            results[name] = result
    if not results:
        raise InputError(next(iter(errors.values())))
    notes = [f"{name!r} was not scored. {message}" for name, message in errors.items()]
    outcome = Outcome()
    for name, result in results.items():
        series, prefix = series_by_name[name], f"{name}: " if len(selection) > 1 else ""
        ranges = archive.get_ranges(name) if archive else {}
        range_notes = describe_out_of_range_columns(ranges, series.frame)
        notes += [prefix + note for note in (*series.notes, *range_notes, *result.notes)]
        outcome += _count_outcome(result, series.incidents, marks.get(name))
    scored_series = [series_by_name[name] for name in results]
    scores = [_mask_unscored_alarms(result.scores) for result in results.values()]
    columns = map_results_to_table_rows(table, scored_series, scores)
    models = {name: result.model for name, result in results.items()}
    return Detection(columns.add_prefix(RESULT_COLUMN_PREFIX), outcome, models, notes)


def _mask_unscored_alarms(scores: pd.DataFrame) -> pd.DataFrame:
    """`alarm` is null in a row without a score: False would claim that the row is normal."""
    is_unscored = scores["score"].isna().to_numpy()
    if not is_unscored.any():
        return scores
    return scores.assign(alarm=pd.arrays.BooleanArray(scores["alarm"].to_numpy(), is_unscored))


def _count_outcome(
    result: pipeline.DetectionResult, incidents: pd.DataFrame, marks: pd.DataFrame | None
) -> Outcome:
    """The known incidents are the file's `incidents` and the incident `marks`."""
    time_axis = TimeAxis.from_index(result.scores.index)
    times = time_axis.to_integers(result.scores.index)
    tables = [incidents] if marks is None else [incidents, marks[marks["kind"] == "incident"]]
    spans = [
        np.c_[time_axis.to_integers(table["start"]), time_axis.to_integers(table["end"])]
        for table in tables
    ]
    incident_spans = merge_spans(find_row_spans(times, np.concatenate(spans)))
    columns = (result.baseline, result.scores["score"], result.scores["suppressed"])
    baseline, score, suppressed = map(np.nan_to_num, columns)
    sampling = SamplingInterval.from_times(times, result.window)
    events = extract_events(times, baseline, score, suppressed, result.threshold, sampling)
    return count_outcome(events, baseline, suppressed, incident_spans, result.threshold)
