"""Serves one request of the Alarms page: applies commands, schedules tuning, returns the view."""

from collections.abc import Sequence
from dataclasses import dataclass

from ldaad_core.errors import InputError, LdaadError, StorageError
from ldaad_core.flows.alarms.actions.commands import Command
from ldaad_core.flows.alarms.actions.execution import execute_command
from ldaad_core.flows.alarms.history import DatasetHistory, SeriesHistory, load_series
from ldaad_core.flows.alarms.runs.scheduling import SubmitRun, schedule_tuning
from ldaad_core.flows.alarms.view import AlarmView
from ldaad_core.workspace.workspace import Workspace


@dataclass(frozen=True)
class FleetView:
    """A dataset's history, and the state of each scored series."""

    history: DatasetHistory
    series: list[SeriesHistory]


@dataclass
class AlarmUpdate:
    """The result of `update_alarms`.

    Attributes
    ----------
    acknowledgements : by action id, "" if the command is stored, or why it was rejected. A command
        that a storage error prevented has no entry, and must be sent again.
    view : None if `error` is set.
    is_deleted : whether the dataset no longer exists.
    scheduling_error : why the fine-tune that is due could not be added; `view` is still valid.
    """

    acknowledgements: dict[str, str]
    view: AlarmView | FleetView | None = None
    error: str = ""
    is_deleted: bool = False
    scheduling_error: str = ""


def update_alarms(
    workspace: Workspace,
    dataset_id: str,
    name: str | None,
    commands: Sequence[Command],
    author: str,
    submit: SubmitRun,
    chart_range: tuple[float, float] | None = None,
) -> AlarmUpdate:
    """Apply `commands` in order, start the fine-tunes that are due, and return the new view.

    Parameters
    ----------
    name : the series to view; None for the fleet. A command can be for any series of the dataset.
    chart_range : the visible range in chart units, which a long series scores first.
    """
    update = AlarmUpdate({})
    try:
        for command in commands:
            try:
                execute_command(workspace, dataset_id, command, author, submit)
                update.acknowledgements[command.action] = ""
            except InputError as error:
                update.acknowledgements[command.action] = str(error)
        try:
            workspace.datasets.get(dataset_id)
        except InputError:
            update.is_deleted = True
            raise
        if name:
            series = load_series(workspace, dataset_id, name)
            viewport = series.scored.get_viewport(chart_range)
            try:
                series = schedule_tuning(series, author, submit, viewport)
            except StorageError as error:
                update.scheduling_error = str(error)
            update.view = AlarmView(series)
        else:
            history = DatasetHistory(workspace, dataset_id)
            fleet = [schedule_tuning(series, author, submit) for series in history.list_series()]
            update.view = FleetView(history, fleet)
    except LdaadError as error:
        update.error = str(error)
    return update
