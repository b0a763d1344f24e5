"""Rows in conflict, grouped so that a disagreement about an event is settled once."""

from collections import defaultdict
from dataclasses import dataclass, replace

import numpy as np

from ldaad_core.flows.review.bulk import create_page_decision
from ldaad_core.flows.review.decision_state import RowStatus
from ldaad_core.flows.review.events import EventDecision, is_event_entry
from ldaad_core.flows.review.session import ReviewSession
from ldaad_core.workspace.records import Decision


@dataclass(frozen=True)
class Conflict:
    """The `entries` that disagree on `rows`. Without `is_event`, `rows` are duplicates."""

    rows: np.ndarray
    entries: list[Decision]
    is_event: bool


def list_conflicts(session: ReviewSession) -> list[Conflict]:
    """One item for each set of disagreeing actions on an event, and each group of duplicates."""
    state = session.state
    rows_by_key: dict[object, list[int]] = defaultdict(list)
    with session.lock:
        for row in np.flatnonzero(state.status == RowStatus.CONFLICT).tolist():
            entries = state.list_effective_decisions(row)
            if any(map(is_event_entry, entries)):
                rows_by_key[tuple((entry.action, entry.label) for entry in entries)].append(row)
            else:
                rows_by_key[session.duplicates.groups.item(row)].append(row)
        return [
            Conflict(
                np.array(rows), state.list_effective_decisions(rows[0]), isinstance(key, tuple)
            )
            for key, rows in rows_by_key.items()
        ]


def create_resolution(
    session: ReviewSession, conflict: Conflict, entry: Decision, author: str, client_id: str
) -> Decision | EventDecision:
    """Return the decision that settles `conflict` with the answer of `entry`."""
    decision = create_page_decision(session, entry.row, entry.verdict, author, client_id)
    decision = replace(decision, label=entry.label, source="settled")
    return EventDecision(decision, conflict.rows) if conflict.is_event else decision
