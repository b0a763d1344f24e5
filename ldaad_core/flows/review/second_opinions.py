"""Blind second opinions on decided rows, and the agreement between reviewers."""

from typing import NamedTuple

import numpy as np

from ldaad_core.flows.review.context import ReviewContext
from ldaad_core.flows.review.decision_state import DecisionState
from ldaad_core.flows.review.events import get_origin
from ldaad_core.labels.review.audit import measure_agreement
from ldaad_core.workspace.records import Decision


class Agreement(NamedTuple):
    """Observed agreement and Cohen's kappa on `card_count` rows or events with two opinions."""

    card_count: int
    share: float
    kappa: float


def list_second_opinion_entries(state: DecisionState, author: str) -> list[Decision]:
    """The first entry of each row or event that only one other reviewer decided.

    "unsure" is first, and the rest is ordered by random id.
    """
    entries = [
        entry
        for entry in state.iterate_primary_entries()
        if entry.author != author and entry.source != "bulk" and _is_pending(state, entry, author)
    ]
    return sorted(entries, key=lambda entry: (entry.verdict != "unsure", entry.action))


def list_second_opinion_rows(state: DecisionState, primary: Decision, author: str) -> np.ndarray:
    """The rows of the action of `primary` that await the opinion of `author`."""
    entries = state.entries_by_action[primary.action]
    return np.array([entry.row for entry in entries if _is_pending(state, entry, author)])


def _is_pending(state: DecisionState, entry: Decision, author: str) -> bool:
    return len(state.entries_by_row[entry.row]) == 1 or (
        state.list_effective_decisions(entry.row) == [entry]
        and all(other.author != author for other in state.list_active_decisions(entry.row))
    )


def compute_agreement(context: ReviewContext) -> Agreement | None:
    """Pairs with an "unsure" opinion are ignored. None if no pair remains."""
    state, code_pairs = context.state, []
    with context.lock:
        primary_entries = list(state.iterate_primary_entries())
    for second in primary_entries:
        if get_origin(second) == "second" and second.verdict != "unsure":
            earlier = [
                entry
                for entry in state.list_active_decisions(second.row)
                if entry.sequence < second.sequence and entry.author != second.author
            ]
            if earlier and earlier[-1].verdict != "unsure":
                code_pairs.append((state.get_label_code(earlier[-1]), state.get_label_code(second)))
    if not code_pairs:
        return None
    return Agreement(len(code_pairs), *measure_agreement(*np.array(code_pairs).T))
