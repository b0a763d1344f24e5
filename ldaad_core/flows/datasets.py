"""Adds files to a workspace, reads them, and stores their confirmed column roles."""

import json
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import asdict, dataclass, replace
from threading import Lock

import numpy as np
from cachetools import LRUCache, cached

from ldaad_core.errors import InputError
from ldaad_core.flows.alarms.uploads.sources import read_sources
from ldaad_core.flows.review.dataset import ReviewDataset
from ldaad_core.flows.table_updates import assembly, restoration
from ldaad_core.flows.table_updates.assembly import AssembledTable, TicketOptions
from ldaad_core.flows.table_updates.restoration import Restoration
from ldaad_core.flows.uploads import (
    REPLACE_ROWS_KEY,
    SourceFile,
    get_source_file,
    load_content,
    read_upload,
)
from ldaad_core.tables.joining.row_matching import RowMatch
from ldaad_core.tables.messages import format_count
from ldaad_core.tables.options import ReadOptionValues
from ldaad_core.tables.roles.labelled import Roles, extract_labelled_data, guess_roles
from ldaad_core.tables.roles.series import SeriesRoles
from ldaad_core.tables.table import RESULT_COLUMN_PREFIX, Table
from ldaad_core.tables.tickets.columns import get_cell_text
from ldaad_core.tables.tickets.labelling import GIVEN_COLUMN
from ldaad_core.workspace.records import Dataset, Decision, JsonObject, Upload
from ldaad_core.workspace.workspace import Workspace

ROW_LAYOUT_OPTIONS = ("encoding", "separator", "sheet", "header_row", "date_order")


def add_file(
    workspace: Workspace,
    filename: str,
    content: bytes,
    options: ReadOptionValues | None = None,
    demo: str | None = None,
) -> Dataset:
    """Store `content` even if it cannot be parsed: other read options may succeed later."""
    explicit_options = {name: value for name, value in (options or {}).items() if value is not None}
    return workspace.datasets.add(filename, content, explicit_options, demo)


@dataclass(frozen=True, eq=False)
class DatasetPlan:
    """`files` with the options to store, and their `table`. `roles` are set if it has tickets."""

    files: list[SourceFile]
    table: Table
    roles: Roles | None


def plan_dataset(files: Sequence[SourceFile]) -> DatasetPlan:
    """Read `files` as one table. Nothing is stored."""
    tables = assembly.read_files(files)
    assembled = assembly.join_files(files, tables)
    roles = guess_ticket_roles(assembled) if assembled.tickets else None
    # The first file's guesses stay open to correction on the Data page.
    later_files = pin_file_options(files, tables, assembled)[1:]
    return DatasetPlan([files[0], *later_files], assembled.table, roles)


def add_planned_dataset(
    workspace: Workspace, plan: DatasetPlan, demo: str | None = None
) -> Dataset:
    with create_dataset(workspace, plan.files, demo) as dataset:
        if plan.roles:
            store_ticket_roles(workspace, dataset.id, plan.roles)
    return workspace.datasets.get(dataset.id)


@contextmanager
def create_dataset(
    workspace: Workspace, files: Sequence[SourceFile], demo: str | None = None
) -> Iterator[Dataset]:
    """Store `files` as a new dataset, which is deleted unless the block succeeds."""
    first = files[0]
    dataset = workspace.datasets.add(
        first.name, load_content(first), first.read_options, demo, first.reader_version
    )
    try:
        for file in files[1:]:
            workspace.datasets.append(dataset.id, file.name, load_content(file), file.options)
        yield dataset
    except BaseException:
        workspace.datasets.delete(dataset.id)
        raise


def read_dataset(workspace: Workspace, dataset: Dataset) -> Table:
    """All files as one table; but only the first of a series, whose files are joined by time."""
    uploads = workspace.datasets.list_uploads(dataset.id)
    return read_assembled_table(
        workspace, uploads[:1] if dataset.job == "alarms" else uploads
    ).table


def read_assembled_table(workspace: Workspace, uploads: Sequence[Upload]) -> AssembledTable:
    if len(uploads) == 1:
        return AssembledTable(read_upload(workspace, uploads[0]))
    return _assemble_table_cached([get_source_file(workspace, upload) for upload in uploads])


def guess_ticket_roles(assembled: AssembledTable) -> Roles:
    """The roles of readings whose labels come from tickets. Raises `InputError` if unusable."""
    table, tickets = assembled.table, assembled.tickets
    device, time = (tickets.device_column, tickets.time_column) if tickets else (None, None)
    roles = guess_roles(table, GIVEN_COLUMN, (), device, time)
    extract_labelled_data(table, roles)
    return roles


def store_ticket_roles(workspace: Workspace, dataset_id: str, roles: Roles) -> None:
    upload = workspace.datasets.list_uploads(dataset_id)[0]
    options = pin_guessed_options(upload, read_upload(workspace, upload))
    workspace.datasets.redefine(dataset_id, options, "labels", asdict(roles))


def requires_redefinition(dataset: Dataset, roles: Roles | SeriesRoles) -> bool:
    """Whether confirming `roles` deletes the dataset's runs.

    Decisions depend only on the label column. Models and marks depend on all series roles.
    """
    if isinstance(roles, Roles):
        return dataset.job != "labels" or (dataset.roles or {})["label"] != roles.label
    if dataset.job != "alarms":
        return True
    return _serialize_roles(SeriesRoles(**dataset.roles or {})) != _serialize_roles(roles)


def confirm_table(workspace: Workspace, dataset: Dataset, roles: Roles) -> Dataset:
    """Validate and store `roles`. A dataset with decisions cannot change its label column.

    If the table is an export of a review, its decisions are restored.
    """
    uploads = workspace.datasets.list_uploads(dataset.id)
    assembled = read_assembled_table(workspace, uploads)
    review_dataset = ReviewDataset(dataset.id, assembled, roles)
    if requires_redefinition(dataset, roles):
        options = pin_guessed_options(uploads[0], assembled.table)
        workspace.datasets.redefine(dataset.id, options, "labels", asdict(roles))
    else:
        workspace.datasets.set_roles(dataset.id, asdict(roles))
    restore_own_decisions(workspace, review_dataset, uploads[0].filename)
    return workspace.datasets.get(dataset.id)


def restore_own_decisions(
    workspace: Workspace, dataset: ReviewDataset, filename: str
) -> Restoration | None:
    """Store the decisions in the table's own `ldaad_` columns that its log does not have."""
    if not restoration.is_review_export(dataset.table):
        return None
    if restored := plan_own_restoration(dataset, filename, workspace.decisions.read(dataset.id)):
        restoration.store_entries(workspace, dataset.id, restored.entries)
    return restored


def plan_own_restoration(
    dataset: ReviewDataset, filename: str, log: Sequence[Decision]
) -> Restoration | None:
    """Plan the decisions in an export's own rows; None if they are about another label column."""
    table, label_column = dataset.table, dataset.roles.label
    if label_column not in (GIVEN_COLUMN, f"{RESULT_COLUMN_PREFIX}label"):
        labels, given = (
            restoration.convert_to_keys(get_cell_text(table, name))
            for name in (label_column, GIVEN_COLUMN)
        )
        if (labels == given)[given != ""].mean() < 0.5:
            return None
    match = RowMatch((), np.arange(dataset.row_count), np.zeros(dataset.row_count, bool), False)
    return restoration.plan_export_restoration(table, filename, match, dataset, log)


def confirm_series(workspace: Workspace, dataset: Dataset, roles: SeriesRoles) -> Dataset:
    uploads = workspace.datasets.list_uploads(dataset.id)
    if any(assembly.is_ticket_file(get_source_file(workspace, upload)) for upload in uploads):
        raise InputError("These readings have tickets. Upload them alone to use them as a series.")
    if requires_redefinition(dataset, roles):
        sources = read_sources(workspace, replace(dataset, roles=asdict(roles)))
        for upload, parts in zip(uploads, sources.parts, strict=True):
            if count := sum(int(part.is_overridden.sum()) for part in parts):
                raise InputError(
                    f"{upload.filename!r} has other values than an earlier file at "
                    f"{format_count(count, 'time')}. Name the column that tells their series "
                    "apart, or upload one file and append the others on the Alarms page."
                )
        options = pin_guessed_options(uploads[0], sources.tables[0])
        workspace.datasets.redefine(dataset.id, options, "alarms", asdict(roles))
    return workspace.datasets.get(dataset.id)


def pin_file_options(
    files: Sequence[SourceFile], tables: Sequence[Table], assembled: AssembledTable | None = None
) -> list[SourceFile]:
    """`files` with the guesses that their rows and labels depend on, as options to store."""
    pinned_files = [replace(files[0], options=pin_guessed_options(files[0], tables[0]))]
    for file, table in zip(files[1:], tables[1:], strict=True):
        options = pin_guessed_options(file, table) | {REPLACE_ROWS_KEY: False}
        if "date_order" not in file.read_options:  # It follows the first file's.
            options.pop("date_order", None)
        file, given = replace(file, options=options), assembly.get_join_options(file).tickets
        if given and assembled and (found := assembled.tickets):
            columns = found.device_column, found.time_column
            file = assembly.set_join_options(
                file, tickets=TicketOptions(*columns, given.skip_unknown_devices)
            )
        pinned_files.append(file)
    return pinned_files


def pin_guessed_options(upload: Upload | SourceFile, table: Table) -> JsonObject:
    """`upload.options` plus the inferred `ROW_LAYOUT_OPTIONS`, so that row indices stay stable."""
    guessed = {name: table.get_option(name) for name in ROW_LAYOUT_OPTIONS}
    guessed = {
        name: value for name, value in guessed.items() if name not in table.defaulted_options
    }
    options = {name: value for name, value in upload.options.items() if value is not None}
    return options | {name: str(value) for name, value in guessed.items() if value is not None}


def _serialize_roles(roles: SeriesRoles) -> str:
    """A comparison key for `roles` that ignores the explanatory `reasons`."""
    return json.dumps(asdict(roles) | {"reasons": None}, sort_keys=True)


@cached(LRUCache(maxsize=2), key=repr, lock=Lock())
def _assemble_table_cached(files: list[SourceFile]) -> AssembledTable:
    """Stored files never change, so their paths and options identify the result."""
    return assembly.assemble_table(files)
