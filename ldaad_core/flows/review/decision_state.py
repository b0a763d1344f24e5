"""Each row's status and final label, derived from the decision log."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from enum import IntEnum

import numpy as np

from ldaad_core.labels.selection import UNLABELLED
from ldaad_core.workspace.records import Decision


class RowStatus(IntEnum):
    OPEN = 0
    CONFIRMED = 1
    RELABELLED = 2
    EXCLUDED = 3
    UNSURE = 4
    CONFLICT = 5


STATUS_NAMES = np.array([status.name.lower() for status in RowStatus])
VERIFIED_STATUSES = (RowStatus.CONFIRMED, RowStatus.RELABELLED)


class DecisionState:
    """`given` and `final` hold class codes. A row in conflict keeps its given label."""

    def __init__(self, classes: Sequence[str], given: np.ndarray) -> None:
        self.given = given
        self.final = given.copy()
        self.status = np.zeros(len(given), np.int8)
        self.status_counts = Counter({RowStatus.OPEN: len(given)})
        self.entries: list[Decision] = []
        self.entries_by_row: dict[int, list[Decision]] = defaultdict(list)
        self.entries_by_action: dict[str, list[Decision]] = defaultdict(list)
        self.commented_rows: set[int] = set()
        self._codes = {name: code for code, name in enumerate(classes)}

    def add_entries(self, entries: Iterable[Decision]) -> None:
        changed_rows = set()
        for entry in entries:
            self.entries.append(entry)
            self.entries_by_row[entry.row].append(entry)
            self.entries_by_action[entry.action].append(entry)
            changed_rows.add(entry.row)
            if entry.comment:
                self.commented_rows.add(entry.row)
        for row in changed_rows:
            status, self.final[row] = self._compute_outcome(row, self.list_active_decisions(row))
            self.status_counts[RowStatus(int(self.status[row]))] -= 1
            self.status_counts[status] += 1
            self.status[row] = status

    def is_open(self, row: int) -> bool:
        return bool(self.status[row] == RowStatus.OPEN)

    def get_verified_mask(self) -> np.ndarray:
        """Mask of the rows whose label a reviewer has confirmed or changed."""
        return np.isin(self.status, VERIFIED_STATUSES)

    def list_active_decisions(self, row: int, max_sequence: float = math.inf) -> list[Decision]:
        """Decisions on `row` that are not undone as of entry `max_sequence`, oldest first."""
        entries = [
            entry for entry in self.entries_by_row.get(row, []) if entry.sequence <= max_sequence
        ]
        undone_actions = _find_undone_actions(entries)
        return [
            entry
            for entry in entries
            if entry.verdict not in ("undo", "comment") and entry.action not in undone_actions
        ]

    def list_effective_decisions(self, row: int) -> list[Decision]:
        """Active decisions that none supersedes. "unsure" counts only if there is no other."""
        return _select_effective(self.list_active_decisions(row))

    def list_undone_entries(self, undo_entry: Decision) -> list[Decision]:
        return self.entries_by_action.get(undo_entry.undoes or "", [])

    def list_comments(self, row: int) -> list[Decision]:
        """The latest revision of each comment on `row`. An empty revision removes its comment."""
        latest = {self.get_comment_id(entry): entry for entry in self.list_comment_revisions(row)}
        return [entry for entry in latest.values() if entry.comment]

    def list_comment_revisions(self, row: int) -> list[Decision]:
        """A comment that is part of a decision outlives the decision's undo."""
        entries = self.entries_by_row[row] if row in self.commented_rows else []
        undone_actions = _find_undone_actions(entries)
        return [
            entry
            for entry in entries
            if (entry.action not in undone_actions if entry.verdict == "comment" else entry.comment)
        ]

    def get_comment_id(self, entry: Decision) -> str:
        """The action id of the comment's first revision, to which edits and redos lead back."""
        while (earlier := self.list_undone_entries(entry)) and earlier[0].sequence < entry.sequence:
            entry = earlier[0]
        return entry.action

    def get_individual_outcome(self, row: int) -> tuple[RowStatus, int]:
        """The status and final class code of `row` without bulk decisions."""
        decisions = [entry for entry in self.list_active_decisions(row) if entry.source != "bulk"]
        return self._compute_outcome(row, decisions)

    def format_reviewers(self, row: int) -> str:
        authors = (entry.author for entry in self.list_effective_decisions(row))
        return ", ".join(dict.fromkeys(authors))

    def iterate_primary_entries(self) -> Iterator[Decision]:
        """The first entry of each active action, which is on the displayed row; newest first."""
        primary_entries = (entries[0] for entries in reversed(self.entries_by_action.values()))
        return (
            entry for entry in primary_entries if entry in self.list_active_decisions(entry.row)
        )

    def get_label_code(self, entry: Decision) -> int:
        return self._codes[entry.label] if entry.label is not None else UNLABELLED

    def _compute_outcome(self, row: int, active: list[Decision]) -> tuple[RowStatus, int]:
        effective, given = _select_effective(active), int(self.given[row])
        if not effective:
            return RowStatus.OPEN, given
        if effective[0].verdict == "unsure":
            return RowStatus.UNSURE, given
        if len({(entry.verdict == "exclude", entry.label) for entry in effective}) > 1:
            return RowStatus.CONFLICT, given
        if effective[0].verdict == "exclude":
            return RowStatus.EXCLUDED, UNLABELLED
        final = self.get_label_code(effective[0])
        return (RowStatus.CONFIRMED if final == given else RowStatus.RELABELLED), final


def get_client_id(entry: Decision) -> str:
    """The browser or account in an `entry.desk` of the form `CLIENT/TAB`; else empty."""
    return entry.desk.rpartition("/")[0]


def _find_undone_actions(entries: list[Decision]) -> set[str | None]:
    return {entry.undoes for entry in entries if entry.verdict == "undo"}


def _select_effective(active: list[Decision]) -> list[Decision]:
    effective = [
        entry
        for next_index, entry in enumerate(active, 1)
        if not any(_is_superseded(entry, later) for later in active[next_index:])
    ]
    return [entry for entry in effective if entry.verdict != "unsure"] or effective


def _is_superseded(earlier: Decision, later: Decision) -> bool:
    is_same_tab = bool(later.desk) and later.desk == earlier.desk
    # Release 0.1.0 stored no client id, and gave all browsers the same default author.
    is_same_reviewer = later.author == earlier.author and bool(get_client_id(later))
    return earlier.sequence <= later.seen or is_same_tab or is_same_reviewer
