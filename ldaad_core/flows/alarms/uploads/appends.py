"""Previews, stores and removes the files that are appended to a dataset's series."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from ldaad_core.errors import InputError
from ldaad_core.flows.alarms.history import DatasetHistory
from ldaad_core.flows.alarms.marks import get_active_marks
from ldaad_core.flows.alarms.time_axis import TimeAxis
from ldaad_core.flows.alarms.uploads.concatenation import SeriesPart, find_differences
from ldaad_core.flows.alarms.uploads.sources import (
    Sources,
    get_roles,
    join_tables,
    read_sources,
)
from ldaad_core.flows.uploads import (
    REPLACE_ROWS_KEY,
    SourceFile,
    read_later_files,
    require_new_file,
)
from ldaad_core.tables.cells import is_text
from ldaad_core.tables.conventions import (
    describe_out_of_range_columns,
    get_column_ranges,
)
from ldaad_core.tables.inference.column_names import is_series_name
from ldaad_core.tables.messages import format_count, format_names
from ldaad_core.tables.roles.series import SeriesRoles
from ldaad_core.tables.table import Table
from ldaad_core.workspace.datasets import UploadRemoval
from ldaad_core.workspace.records import Dataset, Upload, get_timestamp
from ldaad_core.workspace.workspace import Workspace

MAX_LISTED_DIFFERENCES = 100
MAX_RANGE_WARNINGS = 5
type Period = tuple[pd.Timestamp, pd.Timestamp]


@dataclass(frozen=True, eq=False)
class AppendPreview:
    """What appending a file would do. Rows are counted once for each series that they belong to.

    Attributes
    ----------
    revision : the `UploadState.revision` that the file was compared with.
    options : the read options that were given for this file.
    period, series_period : the first and last time of the file, and of the stored data; None for
        row numbers.
    added_row_count : rows at new times.
    repeated_row_count : rows at stored times that have the stored values, or no value at all.
    conflict_count : rows at stored times that have other values.
    differences : up to `MAX_LISTED_DIFFERENCES` conflicting values, with the columns `series`,
        `time`, `channel`, `stored` and `new`.
    mark_count : marks that cover an added or a conflicting row.
    range_warnings : a sentence for each channel far outside its stored range.
    """

    filename: str
    content: bytes
    revision: int
    options: dict[str, str]
    period: Period | None
    series_period: Period | None
    added_row_count: int
    repeated_row_count: int
    conflict_count: int
    differences: pd.DataFrame
    mark_count: int
    new_series_names: list[str]
    range_warnings: list[str]
    notes: list[str]


@dataclass(frozen=True)
class RemovalPreview:
    """What removing `upload` would do.

    `retrained_names` are the series whose present model was trained with the file, and
    `deleted_names` those that no other file has rows of.
    """

    upload: Upload
    removal: UploadRemoval
    row_count: int
    period: Period | None
    retrained_names: list[str]
    deleted_names: list[str]


def preview_append(
    workspace: Workspace, dataset: Dataset, filename: str, content: bytes, **options: str
) -> AppendPreview:
    """Read `content` with the first upload's conventions, and compare it with the stored series."""
    stored = read_sources(workspace, dataset)
    state = stored.state
    require_new_file(workspace, state.uploads, content)
    (table,) = read_later_files(stored.tables[0], [SourceFile(filename, content, options)])
    _check_same_source(stored.tables[0], table, get_roles(dataset))
    candidate = Upload("", dataset.id, state.revision, filename, {}, get_timestamp())
    extended_state = replace(state, uploads=[*state.uploads, candidate])
    joined = join_tables(extended_state, [*stored.tables, table], get_roles(dataset))
    parts = joined.parts[-1]

    added_row_count = _count_rows(joined) - _count_rows(stored)
    conflict_count = sum(int(_find_conflicts(part).sum()) for part in parts)
    if not (added_row_count or conflict_count):
        raise InputError(
            "The series has the same values at every time in this file. Choose a newer one."
        )
    row_count = sum(len(part.positions) for part in parts)
    return AppendPreview(
        filename=filename,
        content=content,
        revision=state.revision,
        options=options,
        period=_get_period([part.data.frame for part in parts]),
        series_period=_get_period([series.frame for series in stored.series.values()]),
        added_row_count=added_row_count,
        repeated_row_count=row_count - added_row_count - conflict_count,
        conflict_count=conflict_count,
        differences=_list_differences(joined),
        mark_count=_count_affected_marks(workspace, dataset, joined),
        new_series_names=[name for name in joined.series if name not in stored.series],
        range_warnings=_describe_out_of_range_channels(stored, parts),
        notes=table.notes,
    )


def commit_append(
    workspace: Workspace, dataset: Dataset, preview: AppendPreview, replace_rows: bool = False
) -> list[str]:
    """Store the previewed file and return a report. Rejected if the uploads have changed."""
    if not (preview.added_row_count or replace_rows):
        raise InputError(
            "The series has a row for every time in this file. Replace its rows, or choose a "
            "newer file."
        )
    options = preview.options | {REPLACE_ROWS_KEY: replace_rows}
    workspace.datasets.append(
        dataset.id, preview.filename, preview.content, options, preview.revision
    )
    report = [f"Appended {preview.filename!r}."]
    if preview.added_row_count:
        report.append(f"Added {format_count(preview.added_row_count, 'row')}.")
    if preview.conflict_count and replace_rows:
        report.append(f"Replaced the values of {format_count(preview.conflict_count, 'row')}.")
    elif preview.conflict_count:
        rows = format_count(preview.conflict_count, "row")
        report.append(f"Kept the stored values where the file differs from them: {rows}.")
    if preview.repeated_row_count:
        rows = format_count(preview.repeated_row_count, "row")
        report.append(f"Skipped {rows} that the series has already.")
    if preview.new_series_names:
        report.append(
            f"New series, which will be trained: {format_names(preview.new_series_names)}."
        )
    return [" ".join(report), *preview.notes]


def preview_removal(workspace: Workspace, dataset: Dataset, upload_id: str) -> RemovalPreview:
    sources = read_sources(workspace, dataset)
    uploads = sources.state.uploads
    index = next((i for i, upload in enumerate(uploads) if i and upload.id == upload_id), None)
    if index is None:
        raise InputError("That file is no longer among the appended files.")
    parts = sources.parts[index]
    names = [part.data.name for part in parts]
    other_parts = (*sources.parts[:index], *sources.parts[index + 1 :])
    remaining_names = {part.data.name for file_parts in other_parts for part in file_parts}
    reserved_row_counts = {
        part.data.name: int(part.data.frame.index[-1]) + 1
        for part in parts
        if not TimeAxis.from_index(part.data.frame.index).has_timestamps
    }
    removal = UploadRemoval(
        uploads[index].position, sources.state.revision, names, reserved_row_counts
    )
    history = DatasetHistory(workspace, dataset.id)
    return RemovalPreview(
        upload=uploads[index],
        removal=removal,
        row_count=len(sources.tables[index].frame),
        period=_get_period([part.data.frame for part in parts]),
        retrained_names=[
            name
            for name in names
            if name in remaining_names and history.is_refit_required(name, [removal])
        ],
        deleted_names=[name for name in names if name not in remaining_names],
    )


def commit_removal(workspace: Workspace, dataset: Dataset, preview: RemovalPreview) -> list[str]:
    """Delete the previewed file and return a report. Rejected if the uploads have changed."""
    removal = preview.removal
    if workspace.datasets.list_uploads(dataset.id)[-1].id == preview.upload.id:
        # No later rows need their numbers kept, so reserve only those that a mark has referred to.
        counts = dict.fromkeys(removal.reserved_row_counts, 0)
        for mark in workspace.marks.read(dataset.id):
            if mark.series in counts:
                counts[mark.series] = max(counts[mark.series], mark.end + 1)
        removal = replace(removal, reserved_row_counts=counts)
    workspace.datasets.remove_upload(preview.upload, removal)
    rows = format_count(preview.row_count, "row")
    return [f"Removed {preview.upload.filename!r}, which had {rows}. The marks were kept."]


def _check_same_source(first: Table, table: Table, roles: SeriesRoles) -> None:
    """Refuse `table` if a column that has one name throughout `first` names another series."""
    for name in first.frame:
        is_name = name in first.name_columns or (
            is_series_name(name) and is_text(first.frame[name])
        )
        if is_name and name not in roles.names and name in table.frame:
            expected, found = (set(source.frame[name].dropna()) for source in (first, table))
            if len(expected) == 1 and found - expected:
                raise InputError(
                    f"This file has {format_names(sorted(map(str, found - expected)))} in column "
                    f"{name!r}, but the series is {format_names(expected)}. Upload it as a dataset "
                    "of its own."
                )


def _count_rows(sources: Sources) -> int:
    return sum(len(series.frame) for series in sources.series.values())


def _get_period(frames: Sequence[pd.DataFrame]) -> Period | None:
    if not TimeAxis.from_index(frames[0].index).has_timestamps:
        return None
    return min(frame.index[0] for frame in frames), max(frame.index[-1] for frame in frames)


def _find_conflicts(part: SeriesPart) -> np.ndarray:
    """The rows of a part joined without `replace_rows` that `replace_rows` would change."""
    return part.is_overridden & np.isfinite(part.data.frame.to_numpy()).any(axis=1)


def _list_differences(joined: Sources) -> pd.DataFrame:
    differences: list[tuple[str, pd.Timestamp, str, float, float]] = []
    for part in joined.parts[-1]:
        name, frame = part.data.name, part.data.frame
        rows = np.flatnonzero(_find_conflicts(part))[:MAX_LISTED_DIFFERENCES]
        new = frame.iloc[rows].to_numpy()
        stored = joined.series[name].frame.iloc[part.positions[rows]].to_numpy()
        cells = np.argwhere(find_differences(new, stored))
        differences += [
            (name, frame.index[rows[i]], frame.columns[j], stored[i, j], new[i, j])
            for i, j in cells[: MAX_LISTED_DIFFERENCES - len(differences)]
        ]
    return pd.DataFrame(differences, columns=["series", "time", "channel", "stored", "new"])


def _count_affected_marks(workspace: Workspace, dataset: Dataset, joined: Sources) -> int:
    changed_times = {}
    for part in joined.parts[-1]:
        is_changed = _find_conflicts(part) | ~(part.is_duplicate | part.is_overridden)
        index = part.data.frame.index
        changed_times[part.data.name] = TimeAxis.from_index(index).to_integers(index)[is_changed]
    return sum(
        bool(times.searchsorted(mark.start) < times.searchsorted(mark.end, "right"))
        for mark in get_active_marks(workspace.marks.read(dataset.id)).values()
        if (times := changed_times.get(mark.series)) is not None
    )


def _describe_out_of_range_channels(stored: Sources, parts: Sequence[SeriesPart]) -> list[str]:
    warnings = []
    for part in parts:
        if series := stored.series.get(part.data.name):
            prefix = f"{series.name}: " if len(stored.series) > 1 else ""
            ranges = get_column_ranges(series.frame)
            warnings += [
                prefix + warning
                for warning in describe_out_of_range_columns(ranges, part.data.frame)
            ]
    if (omitted_count := len(warnings) - MAX_RANGE_WARNINGS) > 0:
        warnings[MAX_RANGE_WARNINGS:] = [
            f"The same holds for {format_count(omitted_count, 'other')}."
        ]
    return warnings
