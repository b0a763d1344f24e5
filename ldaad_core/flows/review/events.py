"""A cleaning run's suspect events as queue items, and decisions on all rows of an event."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from ldaad_core.flows.review.decision_state import DecisionState, RowStatus
from ldaad_core.labels.events.timeline import NO_EVENT
from ldaad_core.workspace.records import Decision

# Prepended to the stored `source` of an event decision, as in "event_queue".
EVENT_SOURCE_PREFIX = "event_"
# An event with fewer open rows gets a row card.
MIN_EVENT_ROWS = 2


@dataclass(frozen=True)
class EventDecision:
    """`decision` on exactly `rows`, which include `decision.row`. It is stored as one action."""

    decision: Decision
    rows: np.ndarray

    def list_entries(self) -> list[Decision]:
        """One entry for each row; the entry on `decision.row` is first."""
        primary = replace(self.decision, source=EVENT_SOURCE_PREFIX + self.decision.source)
        other_rows = self.rows[self.rows != primary.row].tolist()
        return [primary, *(replace(primary, row=row) for row in other_rows)]


def is_event_entry(entry: Decision) -> bool:
    return entry.source.startswith(EVENT_SOURCE_PREFIX)


def get_origin(entry: Decision) -> str:
    """The queue or view in which `entry` was made."""
    return entry.source.removeprefix(EVENT_SOURCE_PREFIX)


def list_action_rows(state: DecisionState, entry: Decision) -> np.ndarray:
    return np.array([other.row for other in state.entries_by_action[entry.action]])


class EventIndex:
    """Groups the rows by `events`, of shape (n_rows,). An event's card has its open rows."""

    def __init__(self, events: np.ndarray, state: DecisionState) -> None:
        self._events, self._state = events, state
        rows = np.flatnonzero(events != NO_EVENT)
        rows = rows[np.bincount(events[rows])[events[rows]] >= MIN_EVENT_ROWS]
        self._rows = rows[np.argsort(events[rows], kind="stable")]
        self._ids, self._starts, self._sizes = np.unique(
            events[self._rows], return_index=True, return_counts=True
        )

    def __len__(self) -> int:
        return len(self._ids)

    def find_open_rows(self, row: int) -> np.ndarray | None:
        """The open rows of the event of `row`; None if there are fewer than MIN_EVENT_ROWS."""
        index = int(np.searchsorted(self._ids, self._events[row]))
        if index == len(self) or self._ids[index] != self._events[row]:
            return None
        rows = self._list_open_rows(index)
        return rows if len(rows) >= MIN_EVENT_ROWS else None

    def count_pending_events(self) -> int:
        return int(self._get_pending_mask().sum())

    def iterate_anchor_rows(self, p_wrong: np.ndarray) -> Iterator[int]:
        """The middle open row of each pending event, by descending expected error count."""
        expected_errors = np.add.reduceat(self._get_open_mask() * p_wrong[self._rows], self._starts)
        indices = np.flatnonzero(self._get_pending_mask())
        for index in indices[np.argsort(-expected_errors[indices], kind="stable")]:
            rows = self._list_open_rows(index)
            yield int(rows[len(rows) // 2])

    def get_grouped_mask(self) -> np.ndarray:
        """Mask of shape (n_rows,) of the rows of pending events, which get no row card."""
        mask = np.zeros(len(self._events), bool)
        mask[self._rows] = np.repeat(self._get_pending_mask(), self._sizes)
        return mask

    def _list_open_rows(self, index: int) -> np.ndarray:
        rows = self._rows[self._starts[index] :][: self._sizes[index]]
        return rows[self._state.status[rows] == RowStatus.OPEN]

    def _get_open_mask(self) -> np.ndarray:
        return self._state.status[self._rows] == RowStatus.OPEN

    def _get_pending_mask(self) -> np.ndarray:
        return np.add.reduceat(self._get_open_mask(), self._starts, dtype=int) >= MIN_EVENT_ROWS
