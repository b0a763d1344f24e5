"""Previews, stores and removes the files that are appended to a table: rows, or tickets."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ldaad_core.errors import InputError
from ldaad_core.flows import datasets
from ldaad_core.flows.review.dataset import ReviewDataset
from ldaad_core.flows.review.registry import ReviewRegistry
from ldaad_core.flows.serialization import decode_record
from ldaad_core.flows.table_updates import assembly, restoration
from ldaad_core.flows.table_updates.assembly import AssembledTable
from ldaad_core.flows.uploads import SourceFile, get_source_file, load_content, require_new_file
from ldaad_core.tables.conventions import describe_out_of_range_columns, get_column_ranges
from ldaad_core.tables.joining.concatenation import (
    get_column_kind,
    list_source_columns,
    require_same_columns,
)
from ldaad_core.tables.joining.row_matching import NO_ROW, find_equal_rows
from ldaad_core.tables.messages import format_count, format_names
from ldaad_core.tables.roles.labelled import Roles
from ldaad_core.tables.roles.screening import is_id
from ldaad_core.tables.table import Table
from ldaad_core.workspace.datasets import UploadRemoval
from ldaad_core.workspace.records import Dataset, Decision, Run
from ldaad_core.workspace.workspace import Workspace


@dataclass(frozen=True, eq=False)
class AppendPreview:
    """What appending `files` to a table at `revision` would do.

    Attributes
    ----------
    dataset : the table afterwards. Its rows start with the stored ones, in the same order.
    previous : the table now; None if the files are its first tickets, which define its labels.
    repeated_row_count : rows that equal a stored row in every column.
    skips_repeats : whether those are left out.
    """

    files: list[SourceFile]
    revision: int
    dataset: ReviewDataset
    previous: ReviewDataset | None
    added_row_count: int
    added_ticket_count: int
    repeated_row_count: int
    skips_repeats: bool
    warnings: list[str]
    notes: list[str]


def preview_append(
    registry: ReviewRegistry,
    record: Dataset,
    new_files: Sequence[SourceFile],
    skip_repeats: bool | None = None,
) -> AppendPreview:
    """By default, repeats are skipped unless the stored table has identical rows of its own."""
    workspace = registry.workspace
    state = workspace.datasets.get_upload_state(record.id)
    for file in new_files:
        require_new_file(workspace, state.uploads, load_content(file))
    stored_files = [get_source_file(workspace, upload) for upload in state.uploads]
    has_tickets = any(map(assembly.is_ticket_file, stored_files))
    if has_tickets or not any(map(assembly.is_ticket_file, new_files)):
        previous = registry.open_context(record).dataset
    elif workspace.datasets.has_work(record.id):
        raise InputError(
            "This dataset has decisions or marks, which rest on its present roles. Upload the "
            "readings again, together with the tickets."
        )
    else:
        previous = None

    files = [*stored_files, *sorted(new_files, key=assembly.is_ticket_file)]
    tables, stored_count = assembly.read_files(files), len(stored_files)
    repeated_row_count = 0
    warnings: list[str] = []
    for indices in assembly.split_indices(files):
        stored_indices = [index for index in indices if index < stored_count]
        if len(stored_indices) in (0, len(indices)):
            continue
        stored = assembly.concatenate_files(files, tables, stored_indices)
        names, is_ticket = list_source_columns(stored), assembly.is_ticket_file(files[indices[0]])
        for index in indices[len(stored_indices) :]:
            file, table = files[index], tables[index]
            require_same_columns(stored, table, file.name)
            is_repeat = find_equal_rows(table, stored, names) != NO_ROW
            if not is_ticket:
                warnings += _check_new_rows(previous, stored, table, file.name, is_repeat)
                repeated_row_count += int(is_repeat.sum())
                if skip_repeats is None and is_repeat.any():
                    skip_repeats = not stored.frame.duplicated(names).any()
            if is_ticket or skip_repeats:
                files[index] = assembly.set_join_options(file, skipped_rows=_find_ranges(is_repeat))
    class_order = previous.classes if previous else []
    files[stored_count:] = [
        assembly.set_join_options(file, classes=class_order) for file in files[stored_count:]
    ]
    assembled = assembly.join_files(files, tables)
    roles = previous.roles if previous else datasets.guess_ticket_roles(assembled)
    dataset = ReviewDataset(record.id, assembled, roles)
    before = datasets.read_assembled_table(workspace, state.uploads)
    added_row_count = dataset.row_count - len(before.table.frame)
    added_ticket_count = _count_tickets(assembled) - _count_tickets(before)
    if previous and dataset.classes[: len(class_order)] != class_order:
        lost = format_names(name for name in class_order if name not in dataset.classes)
        raise InputError(f"With these tickets no reading is labelled {lost}. Check their times.")
    if new_classes := previous and dataset.classes[len(class_order) :]:
        warnings.append(f"New classes: {format_names(new_classes)}. Check their spelling.")
    if added_row_count and has_tickets and not added_ticket_count:
        warnings.append("No new tickets: new readings are normal unless a stored one covers them.")
    return AppendPreview(
        files=datasets.pin_file_options(files, tables, assembled)[stored_count:],
        revision=state.revision,
        dataset=dataset,
        previous=previous,
        added_row_count=added_row_count,
        added_ticket_count=added_ticket_count,
        repeated_row_count=repeated_row_count,
        skips_repeats=bool(skip_repeats),
        warnings=warnings,
        notes=[note for note in assembled.table.notes if note not in before.table.notes],
    )


def commit_append(workspace: Workspace, preview: AppendPreview) -> list[str]:
    """Store the previewed files and return a report. Rejected if the uploads have changed."""
    dataset = preview.dataset
    if not (preview.added_row_count or preview.added_ticket_count):
        raise InputError("The table has all of these rows already. Choose a newer file.")
    for revision, file in enumerate(preview.files, preview.revision):
        workspace.datasets.append(dataset.id, file.name, load_content(file), file.options, revision)
    counts = {"row": preview.added_row_count, "ticket": preview.added_ticket_count}
    added = " and ".join(format_count(count, noun) for noun, count in counts.items() if count)
    report = [f"Added {added} from {format_names(file.name for file in preview.files)}."]
    if preview.skips_repeats and preview.repeated_row_count:
        rows = format_count(preview.repeated_row_count, "row")
        report.append(f"Skipped {rows} that the table has already.")
    if preview.previous is None:
        datasets.store_ticket_roles(workspace, dataset.id, dataset.roles)
    elif objections := _plan_objections(workspace, preview, preview.previous):
        restoration.store_entries(workspace, dataset.id, objections)
        report.append(restoration.describe_conflicts(len(objections)))
    restored = datasets.restore_own_decisions(workspace, dataset, preview.files[0].name)
    if restored and restored.entries:
        report.append(restored.describe()[0])
    return report


def remove_last_file(registry: ReviewRegistry, record: Dataset, upload_id: str) -> Run | None:
    """Delete the last appended file and the dataset's runs, unless a decision depends on it.

    Returns a queued cleaning run like the last deleted one, which the caller submits.
    """
    workspace = registry.workspace
    state = workspace.datasets.get_upload_state(record.id)
    *remaining, upload = state.uploads
    if upload.id != upload_id or not remaining:
        raise InputError("Only the last appended file can be removed, and that is another one now.")
    log = workspace.decisions.read(record.id)
    assembled = datasets.read_assembled_table(workspace, remaining)
    roles = decode_record(record.roles, Roles) if record.roles else None
    keeps_roles = roles is not None and roles.label in assembled.table.frame
    if log:
        dataset = ReviewDataset(record.id, assembled, roles) if roles and keeps_roles else None
        is_ticket = assembly.is_ticket_file(get_source_file(workspace, upload))
        if not dataset or any(
            entry.row >= dataset.row_count
            or entry.label not in (None, *dataset.classes)
            or (is_ticket and entry.created >= upload.created)
            for entry in log
        ):
            raise InputError(
                f"Decisions rest on {upload.filename!r}, so it cannot be removed. Upload a "
                "corrected version of the table instead."
            )
    last_run = workspace.runs.find_latest(record.id, "clean")
    removal = UploadRemoval(upload.position, state.revision, [], {})
    workspace.datasets.remove_upload(upload, removal, expected_decision_count=len(log))
    if not keeps_roles:
        workspace.datasets.redefine(record.id, remaining[0].options)
        return None
    return last_run and _repeat_run(workspace, last_run, record.id, last_run.author)


def add_follow_up_run(
    workspace: Workspace, previous_id: str, dataset_id: str, author: str
) -> Run | None:
    """Queue a cleaning run like the last one of dataset `previous_id`. The caller submits it."""
    previous = workspace.runs.find_latest(previous_id, "clean")
    return previous and _repeat_run(workspace, previous, dataset_id, author)


def _repeat_run(workspace: Workspace, run: Run, dataset_id: str, author: str) -> Run:
    return workspace.runs.add(dataset_id, run.kind, run.options, seed=run.seed, author=author)


def _count_tickets(assembled: AssembledTable) -> int:
    return len(assembled.tickets.labels) if assembled.tickets else 0


def _find_ranges(mask: np.ndarray) -> list[list[int]]:
    """The half-open ranges where `mask` is true."""
    edges = np.flatnonzero(np.diff(mask, prepend=False, append=False))
    return list(edges.reshape(-1, 2).tolist())


def _check_new_rows(
    previous: ReviewDataset | None,
    stored: Table,
    table: Table,
    filename: str,
    is_repeat: np.ndarray,
) -> list[str]:
    """Return warnings. Raises `InputError` if a feature or the time would become text."""
    if previous is None:
        return []
    roles = previous.roles
    features = [name for name in roles.features if name in table.frame]
    for name in [*features, *filter(None, [roles.time])]:
        expected, actual = get_column_kind(stored, name), get_column_kind(table, name)
        if expected not in (None, "text", "true or false") and actual not in (None, expected):
            raise InputError(
                f"Column {name!r} holds {actual} in {filename!r}, but {expected} in the table. "
                "Export the new rows as the first ones were."
            )
    ranges = get_column_ranges(stored.frame[features])
    warnings = describe_out_of_range_columns(ranges, table.frame)[:5]
    keys = [[name] for name in list_source_columns(stored) if is_id(name, stored.frame[name])]
    keys += (
        [[name for name in (roles.group, roles.time) if name is not None and name in table.frame]]
        if roles.time
        else []
    )
    for key in keys:
        if key and not stored.frame.duplicated(key).any():
            if count := int(((find_equal_rows(table, stored, key) != NO_ROW) & ~is_repeat).sum()):
                warnings.append(
                    f"{format_count(count, 'row')} of {filename!r} with the {format_names(key)} of "
                    "a stored row but other values will be added as new. To correct stored rows, "
                    "upload a corrected version instead."
                )
            break
    return warnings


def _plan_objections(
    workspace: Workspace, preview: AppendPreview, previous: ReviewDataset
) -> list[Decision]:
    """New tickets can change the given label of a stored row that has a decision."""
    dataset = preview.dataset
    changed_rows = np.flatnonzero(dataset.given[: previous.row_count] != previous.given)
    labels = previous.decode_labels(previous.given[changed_rows]).fillna("")
    previous_labels = dict(zip(changed_rows.tolist(), labels, strict=True))
    log = workspace.decisions.read(dataset.id) if previous_labels else []
    filename = preview.files[-1].name
    return restoration.plan_objections(dataset, log, [], previous_labels, filename)[0]
