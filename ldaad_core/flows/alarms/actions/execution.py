"""Stores an operator's action. An action id that is stored already has no further effect."""

from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import replace

from msgspec import structs

from ldaad_core.errors import InputError
from ldaad_core.flows.alarms.actions import commands
from ldaad_core.flows.alarms.actions.changes import record_changes
from ldaad_core.flows.alarms.actions.planning import plan_changes
from ldaad_core.flows.alarms.history import DatasetHistory, SeriesHistory
from ldaad_core.flows.alarms.marks import get_active_marks, validate_mark_count
from ldaad_core.flows.alarms.runs.scheduling import (
    SubmitRun,
    schedule_tunings,
    start_training,
    start_tuning,
    start_upgrade,
)
from ldaad_core.flows.alarms.runs.schema import TrainOptions
from ldaad_core.workspace.records import Mark, SeriesAction, generate_id
from ldaad_core.workspace.workspace import Workspace

type PlannedAction = tuple[SeriesAction, Sequence[Mark]]


def execute_command(
    workspace: Workspace, dataset_id: str, command: commands.Command, author: str, submit: SubmitRun
) -> None:
    """Return once `command` is committed. Raises InputError if it is rejected."""
    if isinstance(command, commands.Undo | commands.Redo):
        members = workspace.series_actions.list_group(dataset_id, command.target)
        if members:
            _execute_group_undo(workspace, dataset_id, command, members, author)
            other_names = [member.series for member in members if member.series != command.series]
            if other_names:
                schedule_tunings(
                    workspace, dataset_id, [command.series, *other_names], author, submit
                )
            return
    with _lock_series(workspace, dataset_id, [command.series]) as all_series:
        series = all_series[command.series]
        if workspace.series_actions.contains(dataset_id, command.action):
            return
        record = SeriesAction(command.action, series.name, command.tag, author)
        match command:
            case commands.Undo() | commands.Redo():
                record = replace(record, target=command.target)
            case commands.RestoreVersion():
                record = replace(record, restored_run=command.run)
            case commands.RetryTuning() if series.failure:
                start_tuning(series, author, submit)
            case commands.SetThreshold(value=float() | int()) if series.is_legacy:
                commands.validate_threshold(command.value)
                start_upgrade(series, author, submit)
                raise InputError(
                    "The threshold was not changed: these scores are from LDAAD 0.1.0, and the "
                    "current detector, which is now being trained, has another scale. Set it "
                    "again once the new scores are shown."
                )
            case commands.SetThreshold(origin=None) if series.name in series.origin.result.upgrades:
                # Only an outbox of release 0.1.0 omits `origin`.
                raise InputError(
                    "The threshold was not changed: it was chosen for the scores of LDAAD 0.1.0, "
                    "which are on another scale. Set it again."
                )
        changes = plan_changes(series, command, author)
        record = record_changes(series, record, changes)
        _validate_entries(series, changes.entries)
        # Before the commit: after a crash in between, the resent action starts the run again.
        if record.origin_after:
            options = TrainOptions(restore={series.name: record.origin_after})
            start_training(workspace, dataset_id, author, submit, options)
        _commit_actions(workspace, dataset_id, [(record, changes.entries)])


def execute_group_action(
    workspace: Workspace,
    dataset_id: str,
    names: Collection[str],
    action_type: str,
    author: str,
    plan_entries: Callable[[SeriesHistory], list[Mark]],
) -> dict[str, list[Mark]]:
    """Store the entries of each series in `names`, or none, as one undo step. Return them."""
    with _lock_series(workspace, dataset_id, names) as all_series:
        entries_by_name = {name: plan_entries(series) for name, series in all_series.items()}
        group_id = generate_id()
        actions: list[PlannedAction] = []
        for name, entries in entries_by_name.items():
            if entries:
                _validate_entries(all_series[name], entries)
                record = SeriesAction(generate_id(), name, action_type, author, group_id=group_id)
                actions.append((record, entries))
        _commit_actions(workspace, dataset_id, actions)
    return entries_by_name


def _execute_group_undo(
    workspace: Workspace,
    dataset_id: str,
    command: commands.Undo | commands.Redo,
    members: list[SeriesAction],
    author: str,
) -> None:
    """Apply `command` to each member. It is rejected only if every member rejects it."""
    with _lock_series(workspace, dataset_id, [member.series for member in members]) as all_series:
        if workspace.series_actions.contains(dataset_id, command.action):
            return
        actions: list[PlannedAction] = []
        errors = []
        for member in members:
            series = all_series[member.series]
            try:
                changes = plan_changes(
                    series, structs.replace(command, target=member.action), author
                )
            except InputError as error:
                errors.append(error)
                continue
            _validate_entries(series, changes.entries)
            # The first record has the command's id, which makes a resend have no effect.
            action_id = generate_id() if actions else command.action
            record = SeriesAction(
                action_id, series.name, command.tag, author, member.action, group_id=command.action
            )
            actions.append((record, changes.entries))
        if not actions:
            raise errors[0]
        _commit_actions(workspace, dataset_id, actions)


@contextmanager
def _lock_series(
    workspace: Workspace, dataset_id: str, names: Collection[str]
) -> Iterator[dict[str, SeriesHistory]]:
    """The locks are acquired in sorted order, so that two callers cannot deadlock."""
    with ExitStack() as locks:
        for name in sorted(set(names)):
            locks.enter_context(workspace.series_actions.get_lock(dataset_id, name))
        workspace.datasets.get(dataset_id)  # raises InputError if it has been deleted
        only_name = next(iter(names)) if len(names) == 1 else None
        history = DatasetHistory(workspace, dataset_id, only_name)
        yield {name: history.get_series(name) for name in names}


def _validate_entries(series: SeriesHistory, entries: Sequence[Mark]) -> None:
    """A series that an earlier release left over the limit can still have marks removed."""
    mark_count = len(get_active_marks([*series.marks.values(), *entries]))
    if mark_count > len(series.marks):
        validate_mark_count(series.name, mark_count)


def _commit_actions(workspace: Workspace, dataset_id: str, actions: list[PlannedAction]) -> None:
    """An action that changed nothing is stored too, so that a resend cannot take effect later."""
    tagged_actions = [
        (record, [replace(entry, action=record.action) for entry in entries])
        for record, entries in actions
    ]
    workspace.series_actions.commit(dataset_id, tagged_actions)
