"""Derives each author's undo and redo stacks by replaying a series' action log.

An action writes resources: marks, a setting and the trained model. Undo and redo apply only to
resources that no other action has written since, so they never overwrite another author's changes.
"""

from collections import defaultdict
from dataclasses import replace
from functools import cache, partial
from typing import Literal

from ldaad_core.errors import InputError
from ldaad_core.flows.alarms.actions.changes import ChangeSet, get_requested_origin, get_setting
from ldaad_core.flows.alarms.history import SeriesHistory, get_threshold_key
from ldaad_core.flows.alarms.marks import has_same_content, revise_mark
from ldaad_core.workspace.records import Mark, SeriesAction

type Direction = Literal["undo", "redo"]
type Resource = tuple[Literal["mark", "setting", "origin"], str]
ORIGIN: Resource = ("origin", "")


class UndoHistory:
    """A snapshot of one series' stacks. They hold action ids, oldest first."""

    def __init__(self, series: SeriesHistory) -> None:
        self._series = series
        self._get_setting = cache(partial(get_setting, series))
        self._origin = get_requested_origin(series)
        self._latest_entries: dict[str, Mark] = {}
        # For each action, its log entries, each with the entry that it replaced.
        self._revisions: dict[str, list[tuple[Mark | None, Mark]]] = defaultdict(list)
        for entry in series.log:
            self._revisions[entry.action].append((self._latest_entries.get(entry.id), entry))
            self._latest_entries[entry.id] = entry

        self._records: dict[str, SeriesAction] = {}
        self._stacks: dict[tuple[Direction, str], list[str]] = defaultdict(list)
        self._writers: dict[Resource, str | None] = {}
        self._previous_writers: dict[str, dict[Resource, str | None]] = {}
        for record in series.workspace.series_actions.read(series.dataset_id, series.name):
            self._records[record.action] = record
            if resources := self._list_resources(record):
                self._replay_action(record, resources)

    def find_next_action(self, direction: Direction, author: str) -> SeriesAction | None:
        """Return the newest action on the stack that has not been entirely overwritten."""
        records = (self._records[action] for action in reversed(self._stacks[direction, author]))
        return next(
            (record for record in records if self._plan_action(direction, record, author)), None
        )

    def is_applicable(self, direction: Direction, record: SeriesAction) -> bool:
        """Whether an undo or a redo of `record` by its author would change anything."""
        is_applied = record.action in self._stacks["undo", record.author]
        return is_applied == (direction == "undo") and bool(
            self._plan_action(direction, record, record.author)
        )

    def get_entries(self, record: SeriesAction) -> list[Mark]:
        return [entry for _, entry in self._revisions[record.action]]

    def plan_changes(self, direction: Direction, target: str, author: str) -> ChangeSet:
        """Empty if `target` changed nothing, or is already in the state that is asked for."""
        if target not in self._previous_writers:
            return ChangeSet()
        record = self._records[target]
        # The author of an inferred record may be a default name that the browser no longer has.
        if record.author != author and not record.inferred:
            raise InputError(f"Only {record.author} can {direction} that action.")
        is_applied = target in self._stacks["undo", record.author]
        if is_applied == (direction == "redo"):
            return ChangeSet()
        if changes := self._plan_action(direction, record, author):
            return changes
        raise InputError(f"Cannot {direction} that action: a later change has replaced it.")

    def _list_resources(self, record: SeriesAction) -> list[Resource]:
        resources: list[Resource] = [("mark", entry.id) for entry in self.get_entries(record)]
        if record.setting_key:
            resources.append(("setting", record.setting_key))
        if record.origin_after:
            resources.append(ORIGIN)
        return resources

    def _replay_action(self, record: SeriesAction, resources: list[Resource]) -> None:
        subject = self._records[record.target] if record.target else record
        undo_stack = self._stacks["undo", subject.author]
        redo_stack = self._stacks["redo", subject.author]
        if record.type == "undo":
            previous_writers = self._previous_writers[subject.action]
            self._writers |= {resource: previous_writers[resource] for resource in resources}
            undo_stack.remove(subject.action)
            redo_stack.append(subject.action)
            return
        if record.type == "redo":
            redo_stack[:] = [action for action in redo_stack if action != subject.action]
        else:
            self._previous_writers[record.action] = {
                resource: self._writers.get(resource) for resource in resources
            }
            redo_stack.clear()
        self._writers |= dict.fromkeys(resources, subject.action)
        undo_stack.append(subject.action)

    def _plan_action(self, direction: Direction, record: SeriesAction, author: str) -> ChangeSet:
        is_undo = direction == "undo"

        def is_current(resource: Resource) -> bool:
            previous_writer = self._previous_writers[record.action][resource]
            return self._writers[resource] == (record.action if is_undo else previous_writer)

        def order_values[Value](before: Value, after: Value) -> tuple[Value, Value]:
            """Return the expected current value and the value to write."""
            return (after, before) if is_undo else (before, after)

        entries = []
        for before, after in self._revisions[record.action]:
            expected, entry = order_values(before, after)
            latest = self._latest_entries[after.id]
            if is_current(("mark", after.id)) and has_same_content(latest, expected):
                entries.append(entry or revise_mark(latest, author, removed=True))
        changes = ChangeSet(entries)

        if (key := record.setting_key) and is_current(("setting", key)):
            expected_value, value = order_values(record.setting_before, record.setting_after)
            active_key = get_threshold_key(self._origin, self._series.name)
            is_obsolete = record.type == "threshold" and key != active_key
            if not is_obsolete and self._get_setting(key) == expected_value:
                changes = replace(changes, setting=(key, value))

        if record.origin_after and is_current(ORIGIN):
            expected_origin, origin = order_values(record.origin_before, record.origin_after)
            training = self._series.workspace.runs.get(origin) if origin else None
            if self._origin == expected_origin and training and training.state == "done":
                changes = replace(changes, origin=origin)
        return changes
