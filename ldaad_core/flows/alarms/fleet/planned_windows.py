"""Planned windows: false-alarm marks with the scope "once" that end after a series' data."""

from collections import defaultdict
from collections.abc import Collection, Iterable

from ldaad_core.errors import InputError
from ldaad_core.flows.alarms.actions.execution import execute_group_action
from ldaad_core.flows.alarms.actions.planning import plan_exact_marks
from ldaad_core.flows.alarms.formatting import format_time
from ldaad_core.flows.alarms.history import SeriesHistory
from ldaad_core.flows.alarms.marks import MarkContent, is_planned_window, revise_mark
from ldaad_core.flows.alarms.runs.scheduling import SubmitRun, schedule_tunings
from ldaad_core.workspace.records import Mark
from ldaad_core.workspace.workspace import Workspace


def list_planned_windows(selection: Iterable[SeriesHistory]) -> dict[MarkContent, list[str]]:
    """Return the names of the series that have each window, earliest window first."""
    names: dict[MarkContent, dict[str, None]] = defaultdict(dict)
    for series in selection:
        for mark in series.marks.values():
            if mark.scope == "once" and is_planned_window(mark, series.scored.extent[1]):
                names[MarkContent.from_mark(mark)][series.name] = None
    return {window: list(names[window]) for window in sorted(names)}


def add_planned_window(
    workspace: Workspace,
    dataset_id: str,
    names: Collection[str],
    start: str,
    end: str,
    note: str,
    author: str,
    submit: SubmitRun,
) -> None:
    """Store the window on each of `names` as one action. `start` and `end` are typed times."""
    if not names:
        raise InputError("Choose at least one series.")
    if not (start.strip() and end.strip()):
        raise InputError("Give the window's start and its end.")

    def plan_window(series: SeriesHistory) -> list[Mark]:
        scored, parse_time = series.scored, series.scored.time_axis.parse_time
        window = MarkContent(parse_time(start), parse_time(end), "false_alarm", note, "once")
        if window.end <= window.start:
            raise InputError("The window must end after it starts.")
        if not is_planned_window(window, scored.extent[1]):
            raise InputError(
                f"That window is over: the data of {series.name!r} reaches "
                f"{format_time(scored, scored.extent[1])}. Mark a past stretch in the chart."
            )
        return plan_exact_marks(series, [window], author)

    execute_group_action(workspace, dataset_id, names, "plan", author, plan_window)
    schedule_tunings(workspace, dataset_id, names, author, submit)


def remove_planned_window(
    workspace: Workspace,
    dataset_id: str,
    names: Collection[str],
    window: MarkContent,
    author: str,
    submit: SubmitRun,
) -> None:
    """Remove `window` from each of `names` as one action."""

    def plan_removal(series: SeriesHistory) -> list[Mark]:
        return [
            revise_mark(mark, author, removed=True)
            for mark in series.marks.values()
            if MarkContent.from_mark(mark) == window
        ]

    execute_group_action(workspace, dataset_id, names, "unplan", author, plan_removal)
    schedule_tunings(workspace, dataset_id, names, author, submit)
