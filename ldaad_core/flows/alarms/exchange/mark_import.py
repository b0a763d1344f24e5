"""Adds the marks of an uploaded file to one series of a workspace, or to a whole fleet."""

from dataclasses import replace

import pandas as pd

from ldaad_core.errors import AmbiguousInput
from ldaad_core.flows.alarms.actions.execution import execute_group_action
from ldaad_core.flows.alarms.actions.planning import plan_missing_marks, select_applicable_marks
from ldaad_core.flows.alarms.exchange.mark_matching import (
    NO_MATCH_CHOICE,
    UNNAMED_CHOICE,
    MarkMatch,
    MarkTargets,
    match_marks,
    match_marks_file,
)
from ldaad_core.flows.alarms.history import DatasetHistory
from ldaad_core.flows.alarms.marks import MarkContent
from ldaad_core.flows.alarms.time_axis import TimeAxis
from ldaad_core.flows.alarms.uploads.sources import get_roles
from ldaad_core.tables.marks.exchange import read_marks
from ldaad_core.tables.messages import format_count, format_names
from ldaad_core.workspace.records import Dataset
from ldaad_core.workspace.workspace import Workspace

EVERY_SERIES_CHOICE = "Every series"
SKIP_CHOICE = "Skip those marks"


def import_marks(
    workspace: Workspace,
    dataset: Dataset,
    series_name: str | None,
    content: bytes,
    author: str,
    **answers: str,
) -> list[str]:
    """Add the marks in `content` as one action, and return a report.

    Parameters
    ----------
    series_name : the series that receives marks; None for every series that the file names.
    **answers : options of `read_table`, and those of the `AmbiguousInput` errors about names.
    """
    history, roles = DatasetHistory(workspace, dataset.id, series_name), get_roles(dataset)
    names = [series_name] if series_name else history.get_scored_names()
    time_axis = history.get_series(names[0]).scored.time_axis
    index = time_axis.to_index([0])
    targets = MarkTargets(names, history.names, None if roles.split else dataset.name)
    name_choice, unnamed_choice = answers.pop("name", None), answers.pop("series", None)
    if series_name:
        match = match_marks_file(content, index, roles, targets, answers, name_choice)
        _require_known_names(match, targets)
    else:
        groups = read_marks(content, index, roles.names, **answers)
        match = _match_fleet_marks(groups, targets, name_choice, unnamed_choice)
    candidates = {
        name: select_applicable_marks(
            history.get_series(name).scored, _list_contents(table, time_axis)
        )
        for name, table in match.marks.items()
    }
    entries = execute_group_action(
        workspace,
        dataset.id,
        list(candidates),
        "import",
        author,
        lambda series: plan_missing_marks(series, candidates[series.name], author),
    )
    listed_count, candidate_count, entry_count = (
        sum(map(len, marks.values())) for marks in (match.marks, candidates, entries)
    )
    notes = list(match.notes)
    if empty_count := listed_count - candidate_count:
        owner = "this" if series_name else "their"
        notes.append(
            f"Skipped {format_count(empty_count, 'mark')} where {owner} series has no data."
        )
    if repeat_count := candidate_count - entry_count:
        notes.append(f"Skipped {format_count(repeat_count, 'mark')} that the series has already.")
    suffix = "" if series_name else f" on {sum(map(bool, entries.values())):,} series"
    return [f"Imported {format_count(entry_count, 'mark')}{suffix}.", *notes]


def _require_known_names(match: MarkMatch, targets: MarkTargets) -> None:
    if names := match.unknown_names:
        raise AmbiguousInput(
            f"The file has marks for {format_names(names)}, but no series here has such a name. "
            f"Choose the name that means {targets.title!r}, if any.",
            option="name",
            choices=[*(name or UNNAMED_CHOICE for name in names), NO_MATCH_CHOICE],
        )


def _match_fleet_marks(
    groups: dict[str, pd.DataFrame],
    targets: MarkTargets,
    name_choice: str | None,
    unnamed_choice: str | None,
) -> MarkMatch:
    """`unnamed_choice` names the series of the marks that name none, or is a `_CHOICE` constant."""
    unnamed = groups.get("", pd.DataFrame())
    match = match_marks({name: group for name, group in groups.items() if name}, targets)
    if match.unknown_names and name_choice != SKIP_CHOICE:
        raise AmbiguousInput(
            f"The file has marks for {format_names(match.unknown_names)}, but no series here has "
            "such a name. Skip them, or open the series that they are for and import them there.",
            option="name",
            choices=[SKIP_CHOICE],
        )
    if unnamed.empty:
        return match
    description = f"{format_count(len(unnamed), 'mark')} without a series name"
    choices = [EVERY_SERIES_CHOICE, *targets.selected, SKIP_CHOICE]
    if unnamed_choice not in choices:
        raise AmbiguousInput(
            f"The file has {description}. Choose the series that they are for.",
            option="series",
            choices=choices,
        )
    if unnamed_choice == SKIP_CHOICE:
        return replace(match, notes=[*match.notes, f"Skipped {description}."])
    names = targets.selected if unnamed_choice == EVERY_SERIES_CHOICE else [unnamed_choice]
    marks = {name: pd.concat([match.marks.get(name), unnamed]) for name in names}
    return replace(match, marks=match.marks | marks)


def _list_contents(table: pd.DataFrame, time_axis: TimeAxis) -> list[MarkContent]:
    starts, ends = (time_axis.to_integers(table[edge]).tolist() for edge in ("start", "end"))
    columns = (table[name] for name in ("kind", "note", "scope"))
    return list(map(MarkContent, starts, ends, *columns, strict=True))
