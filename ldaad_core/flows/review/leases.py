"""Row leases, which give concurrent reviewers disjoint rows."""

import math
import threading
import time
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from itertools import chain

import numpy as np

MAX_LEASED_CARDS = 30
PINNED_CARD_COUNT = 3
LEASE_SECONDS = 30
# These bound the size of a response, and the rows that one reviewer withholds from the others.
MAX_LEASED_EVENTS = 10
MAX_LEASED_EVENT_ROWS = 50_000

# Each card's row, with all rows of its event or None for a row card.
type LeasedCards = dict[int, np.ndarray | None]


@dataclass(frozen=True)
class PendingCards:
    """The undecided cards of one queue. One row identifies a card.

    Attributes
    ----------
    rows : one row of each card, in the queue's order.
    row_count, event_count : the counts of pending rows and of pending event cards.
    find_event_rows : returns all rows of a row's event card, or None for a row card.
    """

    queue_name: str
    rows: Iterable[int]
    row_count: int
    is_pending: Callable[[int], bool]
    event_count: int = 0
    find_event_rows: Callable[[int], np.ndarray | None] = lambda _: None


@dataclass(frozen=True)
class _Lease:
    queue_name: str
    has_events: bool
    cards: LeasedCards
    expiry_time: float


class RowLeases:
    """A lease expires LEASE_SECONDS after its reviewer's last `acquire_cards` call."""

    def __init__(self) -> None:
        self._leases: dict[str, _Lease] = {}
        self._lock = threading.Lock()

    def acquire_cards(
        self, reviewer_id: str, pending: PendingCards, groups: np.ndarray
    ) -> LeasedCards:
        """Lease the first `pending` cards without a leased row, up to an equal share.

        `groups`, of shape (n_rows,), is equal for rows that a row card decides together. The first
        PINNED_CARD_COUNT pending cards of the reviewer's previous lease stay first, because the
        browser may already display them.
        """
        with self._lock:
            now, has_events = time.monotonic(), pending.event_count > 0
            leases = {key: lease for key, lease in self._leases.items() if lease.expiry_time > now}
            previous, pinned_rows = leases.pop(reviewer_id, None), []
            if previous and previous.queue_name == pending.queue_name:
                is_regrouped = has_events and not previous.has_events
                pinned_rows = [] if is_regrouped else [*filter(pending.is_pending, previous.cards)]
            candidates = chain(pinned_rows[:PINNED_CARD_COUNT], pending.rows)
            cards = _select_cards(candidates, pending, groups, list(leases.values()))
            lease = _Lease(pending.queue_name, has_events, cards, now + LEASE_SECONDS)
            self._leases = leases | {reviewer_id: lease}
            return cards


def _select_cards(
    candidates: Iterable[int], pending: PendingCards, groups: np.ndarray, others: list[_Lease]
) -> LeasedCards:
    """An event withholds its rows only within its queue, because an audit cannot skip a row."""
    peers = [lease for lease in others if lease.queue_name == pending.queue_name]
    is_leased = np.zeros(len(groups), bool)
    for row, event_rows in chain.from_iterable(lease.cards.items() for lease in peers):
        is_leased[row if event_rows is None else event_rows] = True
    leased_groups = {
        groups.item(row)
        for lease in others
        for row, event_rows in lease.cards.items()
        if event_rows is None
    }
    max_card_count = min(MAX_LEASED_CARDS, math.ceil(pending.row_count / (len(peers) + 1)))
    max_event_count = min(MAX_LEASED_EVENTS, math.ceil(pending.event_count / (len(peers) + 1)))
    cards: LeasedCards = {}
    event_sizes: list[int] = []
    for row in candidates:
        if len(cards) >= max_card_count:
            break
        if is_leased[row]:
            continue
        event_rows = pending.find_event_rows(row)
        if event_rows is None:
            if groups.item(row) not in leased_groups:
                leased_groups.add(groups.item(row))
                cards[row] = None
        elif len(event_sizes) >= max_event_count or (
            len(event_sizes) >= PINNED_CARD_COUNT and sum(event_sizes) > MAX_LEASED_EVENT_ROWS
        ):
            break
        elif not is_leased[event_rows].any():
            is_leased[event_rows] = True
            cards[row] = event_rows
            event_sizes.append(len(event_rows))
    return cards
