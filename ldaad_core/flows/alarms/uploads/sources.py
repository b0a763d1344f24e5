"""Reads a dataset's uploads, and joins them into series."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace

from ldaad_core.flows.alarms.uploads.concatenation import FileRows, SeriesPart, concatenate_series
from ldaad_core.flows.uploads import (
    REPLACE_ROWS_KEY,
    get_source_file,
    read_later_files,
    read_upload,
)
from ldaad_core.tables.roles.series import SeriesRoles
from ldaad_core.tables.roles.series_data import SeriesData, extract_series
from ldaad_core.tables.table import Table
from ldaad_core.workspace.datasets import UploadState
from ldaad_core.workspace.records import Dataset, Upload
from ldaad_core.workspace.workspace import Workspace


@dataclass(frozen=True)
class Sources:
    """`series` holds the joined series by name. `parts[i]` maps the rows of `tables[i]` to them."""

    state: UploadState
    tables: list[Table]
    parts: list[list[SeriesPart]]
    series: dict[str, SeriesData]


def get_roles(dataset: Dataset) -> SeriesRoles:
    return SeriesRoles(**dataset.roles or {})


def is_replacement(upload: Upload) -> bool:
    """Whether the rows of `upload` take precedence over earlier rows at the same time."""
    return bool(upload.options.get(REPLACE_ROWS_KEY))


def read_sources(workspace: Workspace, dataset: Dataset) -> Sources:
    state = workspace.datasets.get_upload_state(dataset.id)
    first, *later = state.uploads
    tables = [read_upload(workspace, first)]
    # Release 0.1.0 read each file on its own, and its stored scores are of those values.
    files = [get_source_file(workspace, upload) for upload in later]
    like_first = iter(
        read_later_files(tables[0], [file for file in files if REPLACE_ROWS_KEY in file.options])
    )
    tables += [
        next(like_first) if REPLACE_ROWS_KEY in upload.options else read_upload(workspace, upload)
        for upload in later
    ]
    return join_tables(state, tables, get_roles(dataset))


def join_tables(state: UploadState, tables: Sequence[Table], roles: SeriesRoles) -> Sources:
    """Join `tables`, which has a table for each of `state.uploads`, into series."""
    series_by_table = [extract_series(tables[0], roles)]
    for table in tables[1:]:
        incidents = roles.incidents if roles.incidents in table.frame else None
        table_series = extract_series(table, replace(roles, incidents=incidents))
        first_name = series_by_table[0][0].name
        series_by_table.append(
            table_series if roles.split else [replace(table_series[0], name=first_name)]
        )

    files_by_name: dict[str, dict[int, FileRows]] = defaultdict(dict)
    for index, (upload, table_series) in enumerate(
        zip(state.uploads, series_by_table, strict=True)
    ):
        earlier_removals = [
            removal for removal in state.removals if removal.position < upload.position
        ]
        for data in table_series:
            reserved = (
                removal.reserved_row_counts.get(data.name, 0) for removal in earlier_removals
            )
            file = FileRows(data, is_replacement(upload), max(reserved, default=0))
            files_by_name[data.name][index] = file

    parts: list[list[SeriesPart]] = [[] for _ in tables]
    series = {}
    for name, files in files_by_name.items():
        series[name], series_parts = concatenate_series(list(files.values()))
        for index, part in zip(files, series_parts, strict=True):
            parts[index].append(part)
    return Sources(state, list(tables), parts, series)
