"""Applies marks to other series of a fleet. Only what a finished preview lists can be stored."""

from collections.abc import Collection, Sequence

from msgspec import to_builtins

from ldaad_core.errors import InputError
from ldaad_core.flows.alarms.actions.execution import execute_group_action
from ldaad_core.flows.alarms.actions.planning import plan_exact_marks, select_applicable_marks
from ldaad_core.flows.alarms.history import SeriesHistory
from ldaad_core.flows.alarms.marks import MarkContent
from ldaad_core.flows.alarms.runs.scheduling import SubmitRun, schedule_tunings
from ldaad_core.flows.alarms.runs.schema import PREVIEW_KIND, PreviewOptions, PreviewRun
from ldaad_core.workspace.records import Mark, Run
from ldaad_core.workspace.workspace import Workspace


def start_preview(
    workspace: Workspace,
    dataset_id: str,
    marks: Sequence[MarkContent],
    names: Sequence[str],
    author: str,
    submit: SubmitRun,
) -> Run:
    options = to_builtins(PreviewOptions(list(marks), list(names)))
    run = workspace.runs.add(dataset_id, PREVIEW_KIND, options, author=author)
    submit(run)
    return run


def plan_copies(series: SeriesHistory, marks: Sequence[MarkContent], author: str) -> list[Mark]:
    return plan_exact_marks(series, select_applicable_marks(series.scored, marks), author)


def copy_marks(
    workspace: Workspace,
    preview: PreviewRun,
    names: Collection[str],
    author: str,
    submit: SubmitRun,
) -> list[str]:
    """Store the marks of `preview` on `names` as one action. Return the series that changed."""
    if not set(names) <= {series.name for series in preview.result.series if series.is_applicable}:
        raise InputError("Nothing was applied: preview the mark on every chosen series first.")
    entries = execute_group_action(
        workspace,
        preview.dataset_id,
        names,
        "copy",
        author,
        lambda series: plan_copies(series, preview.parameters.marks, author),
    )
    changed_names = [name for name in names if entries[name]]
    schedule_tunings(workspace, preview.dataset_id, changed_names, author, submit)
    return changed_names
