"""The reference model of `tests/flows/test_state_machine.py`. It imports nothing from the app."""

from collections import Counter, defaultdict
from dataclasses import dataclass, replace

import pandas as pd


@dataclass(frozen=True)
class Action:
    """An acknowledged action.

    Attributes
    ----------
    effects : for a decision, the label by row (None excludes the row); else a list of marks.
    displayed_count : the number of actions that existed when the decided row was displayed.
    source : the queue of a card, or "bulk"; for marks, the key that a group's actions share.
    removed_marks : the marks of the same author that the action replaces or removes.
    """

    id: str
    author: str
    effects: dict | list
    displayed_count: int = 0
    source: str = ""
    removed_marks: tuple = ()


class ExpectedHistory:
    """The actions on one table or series, with each author's undo and redo stacks."""

    def __init__(self):
        self.actions, self.undone_ids = [], set()
        self.undo_stacks, self.redo_stacks = defaultdict(list), defaultdict(list)

    def add_action(self, action):
        self._apply_action(action)
        self.redo_stacks[action.author].clear()

    def undo_action(self, author):
        action = self.undo_stacks[author].pop()
        self.undone_ids.add(action.id)
        self.redo_stacks[author].append(action)

    def list_active_actions(self):
        return [action for action in self.actions if action.id not in self.undone_ids]

    def _apply_action(self, action):
        self.actions.append(action)
        self.undo_stacks[action.author].append(action)


class ExpectedTable(ExpectedHistory):
    def __init__(self, given_labels):
        super().__init__()
        self.given_labels, self.audit_rows = given_labels, []

    def redo_action(self, author, new_id):
        """A redo is a new action that supersedes only what the original did."""
        self._apply_action(replace(self.redo_stacks[author].pop(), id=new_id))

    def list_decisions(self, row):
        return [action for action in self.list_active_actions() if row in action.effects]

    def compute_outcome(self, row):
        """Return the final label of `row`, and whether it is in conflict."""
        effective = []
        for action in self.list_decisions(row):
            displayed = self.actions[: action.displayed_count]
            effective = [
                earlier
                for earlier in effective
                if earlier not in displayed and earlier.author != action.author
            ]
            effective.append(action)
        labels = {action.effects[row] for action in effective}
        return labels.pop() if len(labels) == 1 else self.given_labels[row], len(labels) > 1

    def list_pending_audit_rows(self):
        return [
            row
            for row in self.audit_rows
            if all(action.source == "bulk" for action in self.list_decisions(row))
        ]


class ExpectedSeries(ExpectedHistory):
    """A mark is (start, end, kind, scope). `files` has (values by time, replace_rows) by name."""

    def __init__(self):
        super().__init__()
        self.files = {}

    def undo_member(self, action):
        """`action` need not be the newest, if its group is undone from another series."""
        self.undo_stacks[action.author].remove(action)
        self.undone_ids.add(action.id)
        self.redo_stacks[action.author].append(action)

    def redo_member(self, action):
        redo_stack = self.redo_stacks[action.author]
        redo_stack[:] = [other for other in redo_stack if other != action]
        self.undone_ids.remove(action.id)
        self.undo_stacks[action.author].append(action)

    def count_marks(self):
        """Return the count of each active (start, end, kind, scope, author)."""
        counts = Counter()
        for action in self.list_active_actions():
            counts.update((*mark, action.author) for mark in action.effects)
            counts.subtract((*mark, action.author) for mark in action.removed_marks)
        return +counts

    def compute_values(self):
        """Return the series' values, indexed by ascending time."""
        values = {}
        for file_values, replace_rows in self.files.values():
            values = values | file_values if replace_rows else file_values | values
        return pd.Series(values).sort_index()
