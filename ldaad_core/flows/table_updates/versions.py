"""Stores a corrected version of a table as a new dataset, with the decision log of the old one."""

from bisect import bisect_right
from collections.abc import Sequence
from dataclasses import dataclass, replace

import pandas as pd

from ldaad_core.errors import InputError
from ldaad_core.flows import datasets
from ldaad_core.flows.review.context import ReviewContext
from ldaad_core.flows.review.dataset import ReviewDataset
from ldaad_core.flows.review.exports import build_outcomes
from ldaad_core.flows.serialization import encode_record
from ldaad_core.flows.table_updates import restoration as restoring
from ldaad_core.flows.table_updates.assembly import (
    is_ticket_file,
    join_files,
    read_files,
    set_join_options,
)
from ldaad_core.flows.table_updates.imports import match_table_rows
from ldaad_core.flows.table_updates.restoration import Restoration
from ldaad_core.flows.uploads import SourceFile, get_source_file
from ldaad_core.tables.joining.row_matching import NO_ROW, RowMatch
from ldaad_core.tables.roles.classes import get_class_key
from ldaad_core.tables.roles.labelled import Roles, guess_roles
from ldaad_core.tables.table import Table
from ldaad_core.workspace.records import Dataset, Decision


@dataclass(frozen=True, eq=False)
class VersionPreview:
    """`match` maps the old rows to those of `dataset`, which is not stored yet."""

    name: str
    files: list[SourceFile]
    dataset: ReviewDataset
    match: RowMatch
    restoration: Restoration


def preview_version(
    context: ReviewContext,
    new_files: Sequence[SourceFile],
    key_columns: Sequence[str] | None = None,
) -> VersionPreview:
    """If `new_files` are only readings or only tickets, the stored files supply the other kind.

    `key_columns` identify a row; None guesses them, and an empty list compares all values.
    """
    workspace, old = context.workspace, context.dataset
    stored_files = [
        set_join_options(get_source_file(workspace, upload), classes=[])
        for upload in workspace.datasets.list_uploads(old.id)
    ]
    new_kinds = set(map(is_ticket_file, new_files))
    if True in new_kinds and old.tickets is None:
        raise InputError(
            "This table has its labels in a column, so a new version takes no tickets."
        )
    zone = {"time_zone": old.table.options.time_zone} if old.table.options.time_zone else {}
    files = [
        *(replace(file, options=file.options | zone | file.read_options) for file in new_files),
        *(file for file in stored_files if is_ticket_file(file) not in new_kinds),
    ]
    files.sort(key=is_ticket_file)
    tables = read_files(files)
    assembled = join_files(files, tables)
    dataset = ReviewDataset("", assembled, _adapt_roles(old, assembled.table))
    match = match_table_rows(old.table, dataset.table, old, key_columns)
    name = new_files[0].name
    files = datasets.pin_file_options(files, tables, assembled)
    return VersionPreview(
        name, files, dataset, match, _plan_restoration(context, dataset, match, name)
    )


def commit_version(context: ReviewContext, preview: VersionPreview) -> tuple[Dataset, Restoration]:
    """The old dataset is kept. Decisions that were made since the preview are restored too."""
    workspace, roles = context.workspace, encode_record(preview.dataset.roles)
    name = context.load_record().name
    restoration = _plan_restoration(context, preview.dataset, preview.match, preview.name)
    with datasets.create_dataset(workspace, preview.files) as record:
        first_options = workspace.datasets.list_uploads(record.id)[0].options
        workspace.datasets.redefine(record.id, first_options, "labels", roles)
        workspace.datasets.rename(record.id, f"{name[:180]} (new version)")
        restoring.store_entries(workspace, record.id, restoration.entries)
    return workspace.datasets.get(record.id), restoration


def _adapt_roles(old: ReviewDataset, table: Table) -> Roles:
    """Columns that the old version has keep their roles. Those of new columns are guessed."""
    roles = old.roles
    group, time = (name if name in table.frame else None for name in (roles.group, roles.time))
    guess = guess_roles(table, roles.label, (), group or False, time or False, roles.probabilities)
    features = [
        name
        for name in table.frame
        if name in (roles.features if name in old.table.frame else guess.features)
    ]
    reasons = {
        name: reason
        for name, reason in (guess.reasons | roles.reasons).items()
        if name in table.frame and name not in features
    }
    return replace(roles, features=tuple(features), group=group, time=time, reasons=reasons)


def _plan_restoration(
    context: ReviewContext, dataset: ReviewDataset, match: RowMatch, filename: str
) -> Restoration:
    old, state = context.dataset, context.state
    with context.lock:
        context.refresh_state()
        log, outcomes = list(state.entries), build_outcomes(context, None)
        outcomes = outcomes[outcomes["decision"].notna() | outcomes["comment"].notna()]
        effective = {row: state.list_effective_decisions(row) for row in outcomes.index}
    classes = {get_class_key(name): name for name in dataset.classes}
    new_labels = {name: classes.get(get_class_key(name)) for name in old.classes}
    reasons = {}
    for row, decisions in effective.items():
        if match.target_rows[row] == NO_ROW:
            reasons[row] = restoring.get_unmatched_reason(match, row)
        elif lost := [
            entry.label for entry in decisions if entry.label and not new_labels[entry.label]
        ]:
            reasons[row] = f"{lost[0]!r} is not a class of the new version"
    kept = [
        entry
        for entry in log
        if match.target_rows[entry.row] != NO_ROW
        and entry.row not in reasons
        and (entry.label is None or new_labels[entry.label])
    ]
    entries = _translate_entries(kept, match, dataset, new_labels)
    previous_labels = {
        int(match.target_rows[row]): old.classes[old.given[row]] if old.given[row] >= 0 else None
        for row in effective
        if row not in reasons
    }
    entries += restoring.plan_objections(dataset, [], entries, previous_labels, filename)[0]
    conflict_count = len(entries) - len(kept)
    labels = old.decode_labels(outcomes["label"].to_numpy()).to_numpy()
    unmatched = restoring.list_unmatched(old.table, match, outcomes.assign(label=labels), reasons)
    restored = Restoration(entries, len(previous_labels), 0, conflict_count, unmatched)
    if not restoring.is_review_export(dataset.table):
        return restored
    # The file's own decisions add those that were made elsewhere, or edited in a spreadsheet.
    own = datasets.plan_own_restoration(dataset, filename, restoring.number_entries(entries, 0))
    if own is None:
        return restored
    new_rows = {entry.row for entry in own.entries} - set(previous_labels)
    return Restoration(
        [*entries, *own.entries],
        restored.restored_count + len(new_rows),
        0,
        conflict_count + own.conflict_count,
        pd.concat([unmatched, own.unmatched], ignore_index=True),
    )


def _translate_entries(
    entries: list[Decision], match: RowMatch, dataset: ReviewDataset, labels: dict[str, str | None]
) -> list[Decision]:
    """`seen` is renumbered, so that each entry supersedes the same entries as before."""
    sequences = [entry.sequence for entry in entries]
    translated = (
        replace(
            entry,
            row=int(match.target_rows[entry.row]),
            label=entry.label and labels[entry.label],
            seen=bisect_right(sequences, entry.seen),
        )
        for entry in entries
    )
    return [restoring.align_verdict(entry, dataset) for entry in translated]
