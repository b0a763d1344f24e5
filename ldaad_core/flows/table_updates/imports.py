"""Brings the decisions in one of LDAAD's exports onto the rows of a stored table."""

from collections.abc import Sequence
from dataclasses import dataclass

from ldaad_core.errors import InputError
from ldaad_core.flows.review.context import ReviewContext
from ldaad_core.flows.review.dataset import ReviewDataset
from ldaad_core.flows.table_updates.restoration import (
    Restoration,
    is_review_export,
    plan_export_restoration,
    store_entries,
)
from ldaad_core.flows.uploads import SourceFile, read_later_files
from ldaad_core.tables.joining.row_matching import (
    RowMatch,
    guess_row_match,
    list_shared_columns,
    match_rows,
)
from ldaad_core.tables.messages import format_names
from ldaad_core.tables.table import Table


@dataclass(frozen=True, eq=False)
class ImportPreview:
    """`match` maps the rows of `export` to those of the table."""

    filename: str
    export: Table
    match: RowMatch
    restoration: Restoration


def preview_import(
    context: ReviewContext, file: SourceFile, key_columns: Sequence[str] | None = None
) -> ImportPreview:
    """`key_columns` identify a row; None guesses them, and an empty list compares all values."""
    dataset = context.dataset
    (export,) = read_later_files(dataset.table, [file])
    if not is_review_export(export):
        raise InputError(
            f"{file.name!r} has no columns ldaad_decision, ldaad_label and ldaad_given. Choose a "
            "table or the changes from the Review page's Export."
        )
    match = match_table_rows(export, dataset.table, dataset, key_columns)
    log = context.workspace.decisions.read(dataset.id)
    restoration = plan_export_restoration(export, file.name, match, dataset, log)
    return ImportPreview(file.name, export, match, restoration)


def commit_import(context: ReviewContext, preview: ImportPreview) -> Restoration:
    """Plans again, because the log may have grown since the preview."""
    workspace, dataset = context.workspace, context.dataset
    with context.lock:
        context.load_record()
        log = workspace.decisions.read(dataset.id)
        restoration = plan_export_restoration(
            preview.export, preview.filename, preview.match, dataset, log
        )
        store_entries(workspace, dataset.id, restoration.entries)
        context.refresh_state()
    return restoration


def match_table_rows(
    source: Table, target: Table, dataset: ReviewDataset, key_columns: Sequence[str] | None
) -> RowMatch:
    """Match by `key_columns`, or by a guess that uses the roles of `dataset`."""
    roles = dataset.roles
    if not set(list_shared_columns(source, target)) - {roles.label}:
        raise InputError("The file shares no column with the table, so no row can be matched.")
    if key_columns is not None:
        if roles.label in key_columns:
            raise InputError(f"The label column {roles.label!r} cannot be a key. Choose another.")
        return match_rows(source, target, key_columns, roles.label)
    device_and_time = [name for name in (roles.group, roles.time) if name and roles.time]
    return guess_row_match(source, target, roles.label, device_and_time)


def describe_match(match: RowMatch) -> str:
    keys = format_names(match.key_columns) if match.key_columns else "all of their values"
    return f"Rows are matched by {keys}."


def describe_implausible_match(match: RowMatch) -> str:
    return (
        f"Rows with the same {format_names(match.key_columns)} do not look like the same rows. If "
        "the rows were numbered again, this key would put decisions on the wrong rows."
    )
