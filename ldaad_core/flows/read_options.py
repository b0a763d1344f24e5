"""Changes how a dataset's first upload is read, keeping whatever the change leaves valid."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np

from ldaad_core.errors import InputError
from ldaad_core.flows.datasets import pin_guessed_options
from ldaad_core.flows.uploads import read_upload
from ldaad_core.tables.roles.labelled import Roles, extract_labelled_data
from ldaad_core.tables.roles.series import SeriesRoles
from ldaad_core.tables.roles.series_data import extract_series
from ldaad_core.tables.table import Table
from ldaad_core.workspace.records import Dataset, Upload
from ldaad_core.workspace.workspace import Workspace

# The options that the reader guesses from what another option selects.
_DEPENDENT_OPTIONS = {
    "encoding": ("separator", "header_row", "date_order"),
    "separator": ("header_row", "date_order"),
    "sheet": ("header_row", "date_order", "decimal"),
    "header_row": ("date_order",),
}


@dataclass(frozen=True)
class ReadChange:
    """New read options of a confirmed dataset, with the `table` that they give."""

    options: dict[str, str]
    table: Table
    changes_table: bool
    keeps_roles: bool


def set_unconfirmed_option(
    workspace: Workspace, dataset: Dataset, option: str, value: str | None
) -> None:
    """Store `value` even if the file cannot be read with it: that may take several options."""
    upload = workspace.datasets.list_uploads(dataset.id)[0]
    workspace.datasets.redefine(dataset.id, _merge_options(workspace, upload, {option: value}))


def plan_read_change(
    workspace: Workspace, dataset: Dataset, changes: Mapping[str, str | None]
) -> ReadChange:
    """Read a confirmed dataset with `changes`, where None means guess. Nothing is stored.

    Raises `InputError` if the file cannot be read that way.
    """
    upload = workspace.datasets.list_uploads(dataset.id)[0]
    changed_upload = replace(upload, options=_merge_options(workspace, upload, changes))
    table, old_table = read_upload(workspace, changed_upload), read_upload(workspace, upload)
    is_same_table = (
        np.array_equal(table.file_rows, old_table.file_rows)
        and table.get_option("sheet") == old_table.get_option("sheet")
        and table.cells.equals(old_table.cells)
        and table.frame.equals(old_table.frame)
        and _has_same_series(dataset, table, old_table)
    )
    if is_same_table and all(
        table.get_option(name) == old_table.get_option(name) for name in changes
    ):
        return ReadChange(upload.options, table, changes_table=False, keeps_roles=True)
    keeps_roles = is_same_table or _accepts_roles(dataset, table)
    options = pin_guessed_options(changed_upload, table) if keeps_roles else changed_upload.options
    return ReadChange(options, table, not is_same_table, keeps_roles)


def apply_read_change(workspace: Workspace, dataset: Dataset, change: ReadChange) -> None:
    """Store `change`. If it changes the table, the dataset's runs and models are deleted."""
    if not change.changes_table:
        workspace.datasets.set_read_options(dataset.id, change.options)
    elif change.keeps_roles:
        workspace.datasets.redefine(dataset.id, change.options, dataset.job, dataset.roles)
    else:
        workspace.datasets.redefine(dataset.id, change.options)


def _merge_options(
    workspace: Workspace, upload: Upload, changes: Mapping[str, str | None]
) -> dict[str, str]:
    """The options of `upload` with `changes`, without those that depend on an old value."""
    options = dict(upload.options)
    for option, value in changes.items():
        if value != _read_option(workspace, upload, option):
            for dependent in _DEPENDENT_OPTIONS.get(option, ()):
                # A value chosen for one sheet does not apply to another.
                if dependent in options and (
                    option == "sheet" or _is_guess(workspace, upload, dependent)
                ):
                    del options[dependent]
    return {name: value for name, value in {**options, **changes}.items() if value is not None}


def _read_option(workspace: Workspace, upload: Upload, option: str) -> str | None:
    """The value that `option` takes for `upload`; None if the file cannot be read."""
    try:
        value = read_upload(workspace, upload).get_option(option)
    except InputError:
        return None
    return None if value is None else str(value)


def _is_guess(workspace: Workspace, upload: Upload, option: str) -> bool:
    """Whether the stored value of `option` is the reader's own guess, and no user's correction."""
    other_options = {name: value for name, value in upload.options.items() if name != option}
    guess = _read_option(workspace, replace(upload, options=other_options), option)
    return guess == str(upload.options[option])


def _has_same_series(dataset: Dataset, table: Table, old_table: Table) -> bool:
    """`time_zone` also applies to epoch numbers and to a clock column, after the table is read."""
    if dataset.job != "alarms" or table.get_option("time_zone") == old_table.get_option(
        "time_zone"
    ):
        return True
    if not _accepts_roles(dataset, table):
        return False
    roles = SeriesRoles(**dataset.roles or {})
    pairs = zip(extract_series(table, roles), extract_series(old_table, roles), strict=True)
    return all(new.frame.index.identical(old.frame.index) for new, old in pairs)


def _accepts_roles(dataset: Dataset, table: Table) -> bool:
    try:
        if dataset.job == "labels":
            extract_labelled_data(table, Roles(**dataset.roles or {}))
        else:
            extract_series(table, SeriesRoles(**dataset.roles or {}))
    except InputError:
        return False
    return True
