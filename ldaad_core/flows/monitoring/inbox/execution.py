"""Stores a command of the inbox once. A watcher applies its marks at the feed's next step."""

from collections import Counter
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field, replace

from ldaad_core.errors import InputError
from ldaad_core.flows.alarms.marks import (
    get_active_marks,
    has_same_content,
    revise_mark,
    validate_mark_count,
)
from ldaad_core.flows.monitoring.event_recorder import CONDITION_KINDS
from ldaad_core.flows.monitoring.inbox.commands import (
    AddMark,
    Command,
    EventTarget,
    JudgeEvents,
    SetScope,
    Undo,
)
from ldaad_core.flows.monitoring.views import format_series_name, get_series
from ldaad_core.workspace.live_records import LiveEvent
from ldaad_core.workspace.records import Mark, MarkKind, SeriesAction
from ldaad_core.workspace.workspace import Workspace


@dataclass
class _Changes:
    """What a command changes in one feed. An undo clears the acknowledgements of `event_ids`."""

    marks: list[Mark] = field(default_factory=list)
    event_ids: list[str] = field(default_factory=list)


def execute_command(workspace: Workspace, command: Command, author: str, now: int) -> None:
    """Raises `InputError`, and changes nothing, if any part of `command` is refused."""
    log, feed_ids = workspace.series_actions, _list_feed_ids(workspace, command)
    with ExitStack() as locks:
        for feed_id in feed_ids:
            locks.enter_context(log.get_lock(feed_id, ""))
        changes_by_feed = {
            feed_id: _plan_changes(workspace, feed_id, command, author)
            for feed_id in feed_ids
            if not log.contains(feed_id, command.action)
        }
        acknowledgement = (None, None) if isinstance(command, Undo) else (author, now)
        record = SeriesAction(command.action, "", str(command.__struct_config__.tag), author)
        for feed_id, changes in changes_by_feed.items():
            # The record comes last, so a resend after a crash completes the command.
            workspace.events.set_acknowledgement(changes.event_ids, *acknowledgement)
            entries = [replace(mark, action=command.action) for mark in changes.marks]
            log.commit(feed_id, [(record, entries)])


def _list_feed_ids(workspace: Workspace, command: Command) -> list[str]:
    """Sorted, so that all commands take the feeds' locks in one order."""
    if isinstance(command, Undo):
        return _list_feed_ids(workspace, command.original)
    if not isinstance(command, JudgeEvents):
        return [get_series(workspace, command.series_id)[0].id]
    feed_ids = {target.feed_id for target in command.targets}
    if not (stored_ids := sorted(filter(workspace.feeds.find, feed_ids))):
        raise InputError("The feed of this alarm has been deleted.")
    return stored_ids


def _plan_changes(workspace: Workspace, feed_id: str, command: Command, author: str) -> _Changes:
    mark_log = workspace.marks.read(feed_id)
    marks = get_active_marks(mark_log)
    match command:
        case JudgeEvents():
            changes = _plan_judgement(workspace, feed_id, command, marks, author)
        case Undo():
            changes = _plan_undo(workspace, feed_id, command, mark_log, author)
        case AddMark(series_id=series_id, start=start, end=end):
            if start > end:
                raise InputError("A mark must not end before it starts.")
            changes = _Changes([Mark(series_id, start, end, command.kind, author, command.note)])
        case _:
            if not marks.keys() >= set(command.ids):
                raise InputError("That mark has been removed meanwhile.")
            changes = _Changes(
                [
                    revise_mark(marks[mark_id], author, scope=command.scope)
                    if isinstance(command, SetScope)
                    else revise_mark(marks[mark_id], author, removed=True)
                    for mark_id in command.ids
                ]
            )
    _validate_mark_counts(workspace, [*marks.values(), *changes.marks])
    return changes


def _plan_judgement(
    workspace: Workspace, feed_id: str, command: JudgeEvents, marks: dict[str, Mark], author: str
) -> _Changes:
    changes = _Changes()
    for target in command.targets:
        event = workspace.events.find(target.id) if target.feed_id == feed_id else None
        if event is None:
            continue
        if event.acknowledged_at is None and _is_as_displayed(event, target):
            changes.event_ids.append(event.id)
        if command.verdict and event.series_id and event.kind not in CONDITION_KINDS:
            previous = marks.get(event.id)
            changes.marks.append(
                _build_verdict(event.series_id, target, command.verdict, previous, author)
            )
    return changes


def _is_as_displayed(event: LiveEvent, target: EventTarget) -> bool:
    """False for an event that has begun to alarm since it was displayed, or that still can."""
    if target.state == "open" and event.state == "resolved":
        return True
    return target.state in ("open", "resolved") and event.changed_at == target.changed_at


def _build_verdict(
    series_id: str, target: EventTarget, kind: MarkKind, previous: Mark | None, author: str
) -> Mark:
    """It covers only the rows that were displayed, although an open alarm may have grown."""
    if previous and previous.kind == kind:
        start, end = min(previous.start, target.start), max(previous.end, target.end)
        return revise_mark(previous, author, start=start, end=end)
    is_unseen = previous and previous.author != author and previous.kind != target.verdict
    if previous and is_unseen and previous.kind == "incident":
        raise InputError(
            f"Not saved: {previous.author} has called this alarm real meanwhile. Look at it again."
        )
    return Mark(series_id, target.start, max(target.start, target.end), kind, author, id=target.id)


def _plan_undo(
    workspace: Workspace, feed_id: str, command: Undo, mark_log: Sequence[Mark], author: str
) -> _Changes:
    original, changes = command.original, _Changes()
    if not workspace.series_actions.contains(feed_id, original.action):
        return changes  # It was refused.
    if entries := [entry for entry in mark_log if entry.action == original.action]:
        before, current = (get_active_marks(mark_log, at) for at in (entries[0].sequence - 1, None))
        for entry in entries:
            if not has_same_content(entry, current.get(entry.id)):
                raise InputError("Not undone: that mark has been changed since.")
            previous = before.get(entry.id)
            changes.marks.append(previous or revise_mark(entry, author, removed=True))
    if isinstance(original, JudgeEvents):
        changes.event_ids = [
            target.id
            for target in original.targets
            if target.feed_id == feed_id and not target.is_acknowledged
        ]
    return changes


def _validate_mark_counts(workspace: Workspace, mark_log: Sequence[Mark]) -> None:
    counts = Counter(mark.series for mark in get_active_marks(mark_log).values())
    for series_id, count in counts.most_common(1):
        feed, series = get_series(workspace, series_id)
        validate_mark_count(format_series_name(feed.name, series.labels), count)
