"""Wrong rows fixed by a simulated reviewer's first decisions: event cards against row cards.

Each table in DATA/events has `device`, `timestamp`, readings, and a correct `label` that is
"normal" outside faults. Faults become one class, and then tickets are omitted, invented or shifted.
The reviewer presses one key a card, for the label that most of its rows have, and drags nothing.
"""

import argparse
import tempfile
from itertools import pairwise
from pathlib import Path

import numpy as np
import pandas as pd

from harness.tables import add_table, create_review_session
from ldaad_core.flows.review.events import EventDecision
from ldaad_core.flows.review.protocol import Card
from ldaad_core.flows.review.row_ranges import decode_rows
from ldaad_core.flows.review.session import ReviewSession
from ldaad_core.workspace.records import Decision, generate_id
from ldaad_core.workspace.workspace import Workspace

DECISION_COUNT = 30
OMISSION_RATE, SHIFT_RATE, INVENTION_RATE = 0.15, 0.15, 0.1


def corrupt_tickets(is_fault: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Return one device's `is_fault`, in order of time, with errors in whole tickets."""
    labels = is_fault.copy()
    for start, stop in pairwise([0, *np.flatnonzero(np.diff(is_fault)) + 1, len(is_fault)]):
        draw, length = rng.random(), int(rng.uniform(0.1, 0.4) * (stop - start))
        if not is_fault[start]:
            offset = rng.integers(start, stop - length)
            labels[offset : offset + length] |= draw < INVENTION_RATE
        elif draw < OMISSION_RATE:
            labels[start:stop] = False
        elif draw < OMISSION_RATE + SHIFT_RATE:
            labels[start : start + length], labels[stop : stop + length] = False, True
    return labels


def list_card_rows(session: ReviewSession, card: Card) -> np.ndarray:
    event = card.event
    buckets = event.row_ranges[event.start : event.end] if event else [[(card.row, 1, 1)]]
    return decode_rows([part for bucket in buckets for part in bucket], session.dataset.row_count)


def decide_card(session: ReviewSession, card: Card, label: str) -> str:
    """Give `label` to the rows of `card`, and return the action id."""
    decision = Decision(card.row, "relabel", generate_id(), "simulated", label)
    rows = list_card_rows(session, card)
    session.record_decisions([EventDecision(decision, rows) if card.event else decision])
    return decision.action


def simulate_review(session: ReviewSession, truth: np.ndarray, groups_events: bool) -> list[int]:
    """Return the counts of fixed and of spoiled rows, and undo the decisions."""
    state, true_codes = session.state, pd.Index(session.dataset.classes).get_indexer(truth)
    actions = []
    for _ in range(DECISION_COUNT):
        session.ranker.refit()
        cards, _ = session.lease_cards("simulated", "simulated", "queue", groups_events)
        if not cards:
            break
        code = np.bincount(true_codes[list_card_rows(session, cards[0])]).argmax()
        actions.append(decide_card(session, cards[0], session.dataset.classes[code]))
    was_right, is_right = state.given == true_codes, state.final == true_codes
    for action in actions:
        session.undo_action(state.entries_by_action[action], "simulated")
    return [int((is_right & ~was_right).sum()), int((was_right & ~is_right).sum())]


def measure_table(path: Path, seed: int, workspace: Workspace) -> dict[str, int]:
    table, rng = pd.read_parquet(path), np.random.default_rng(seed)
    table = table.sort_values(["device", "timestamp"], kind="stable", ignore_index=True)
    is_fault = table["label"] != "normal"
    has_ticket = is_fault.groupby(table["device"]).transform(
        lambda device: corrupt_tickets(device.to_numpy(), rng)
    )
    truth, table["label"] = (np.where(mask, "fault", "normal") for mask in (is_fault, has_ticket))
    session = create_review_session(workspace, add_table(workspace, table))
    fixed_count, spoiled_count = simulate_review(session, truth, groups_events=True)
    return {
        "wrong_rows": int((is_fault != has_ticket).sum()),
        "events": session.events.count_pending_events(),
        "fixed": fixed_count,
        "spoiled": spoiled_count,
        "event_cards": fixed_count - spoiled_count,
        "row_cards": np.subtract(*simulate_review(session, truth, groups_events=False)),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--seeds", type=int, nargs="+", default=[0, 1, 2])
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as directory:
        rows = {
            (path.stem, seed): measure_table(path, seed, Workspace(directory))
            for path in sorted((arguments.data / "events").glob("*.parquet"))
            for seed in arguments.seeds
        }
    table = pd.DataFrame.from_dict(rows, "index")
    totals = table.groupby(level=0).sum()
    for counts in (table, totals):
        print(counts.assign(ratio=counts.event_cards / counts.row_cards).round(1).to_string())
    print(f"event_cards and row_cards: rows fixed less rows spoiled in {DECISION_COUNT} decisions")


if __name__ == "__main__":
    main()
