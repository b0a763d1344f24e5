"""The pending cards of each queue. Callers hold the dataset's lock."""

from collections.abc import Iterator

import numpy as np

from ldaad_core.flows.review.decision_state import DecisionState
from ldaad_core.flows.review.events import EventIndex, is_event_entry
from ldaad_core.flows.review.leases import PendingCards
from ldaad_core.flows.review.ranking import QueueRanker
from ldaad_core.flows.review.second_opinions import (
    list_second_opinion_entries,
    list_second_opinion_rows,
)


def find_queue_cards(
    state: DecisionState, ranker: QueueRanker, events: EventIndex | None
) -> PendingCards:
    """With `events`, their cards precede the row cards of the other rows."""
    row_count = ranker.count_remaining()
    if not events:
        return PendingCards("queue", ranker.iterate_open_rows(), row_count, state.is_open)

    def iterate_rows() -> Iterator[int]:
        yield from events.iterate_anchor_rows(ranker.ranking.p_wrong)
        yield from ranker.iterate_open_rows(is_skipped=events.get_grouped_mask())

    event_count = events.count_pending_events()
    return PendingCards(
        "queue", iterate_rows(), row_count, state.is_open, event_count, events.find_open_rows
    )


def find_second_opinion_cards(state: DecisionState, author: str) -> PendingCards:
    """A colleague's event decision is one event card."""
    entries = {entry.row: entry for entry in list_second_opinion_entries(state, author)}

    def find_event_rows(row: int) -> np.ndarray | None:
        entry = entries[row]
        return list_second_opinion_rows(state, entry, author) if is_event_entry(entry) else None

    event_count = sum(map(is_event_entry, entries.values()))
    return PendingCards(
        "second", entries, len(entries), entries.__contains__, event_count, find_event_rows
    )


def find_sample_cards(queue_name: str, rows: list[int]) -> PendingCards:
    """A sample estimates a count of rows, so it has only row cards."""
    return PendingCards(queue_name, rows, len(rows), set(rows).__contains__)
