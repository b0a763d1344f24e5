from dataclasses import replace

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from ldaad_core.flows.review.decision_state import DecisionState, RowStatus
from ldaad_core.labels.selection import UNLABELLED
from ldaad_core.workspace.records import Decision

CLASSES = ["a", "b", "c"]


def build_state(*entries):
    state = DecisionState(CLASSES, np.zeros(3, int))
    state.add_entries(replace(entry, sequence=number) for number, entry in enumerate(entries, 1))
    return state


def make_decision(tab_id, verdict, label=None, action=None, **fields):
    return Decision(
        0, verdict, action or f"{tab_id} {verdict}", tab_id, label, desk=tab_id, **fields
    )


def compute_outcome(*entries):
    state = build_state(*entries)
    return RowStatus(state.status[0]), state.final[0]


def test_each_verdict_gives_its_label():
    assert compute_outcome(make_decision("x", "accept", "b")) == (RowStatus.RELABELLED, 1)
    assert compute_outcome(make_decision("x", "reject", "a")) == (RowStatus.CONFIRMED, 0)
    assert compute_outcome(make_decision("x", "exclude")) == (RowStatus.EXCLUDED, UNLABELLED)
    assert compute_outcome(make_decision("x", "unsure")) == (RowStatus.UNSURE, 0)
    assert compute_outcome(make_decision("x", "comment", comment="odd")) == (RowStatus.OPEN, 0)


def test_a_stale_tab_makes_a_conflict_and_erases_nothing():
    state = build_state(
        make_decision("x", "accept", "b"), make_decision("y", "relabel", "c", seen=0)
    )
    assert (state.status[0], state.final[0]) == (RowStatus.CONFLICT, 0)
    assert [entry.label for entry in state.list_effective_decisions(0)] == ["b", "c"]


def test_a_stale_tab_that_agrees_or_is_unsure_makes_no_conflict():
    first = make_decision("x", "accept", "b")
    assert compute_outcome(first, make_decision("y", "relabel", "b")) == (RowStatus.RELABELLED, 1)
    assert compute_outcome(first, make_decision("y", "unsure")) == (RowStatus.RELABELLED, 1)


def test_a_decision_replaces_what_it_saw_and_what_came_from_its_tab():
    first = make_decision("x", "accept", "b")
    assert compute_outcome(first, make_decision("y", "relabel", "c", seen=1)) == (
        RowStatus.RELABELLED,
        2,
    )
    assert compute_outcome(first, make_decision("x", "reject", "a")) == (RowStatus.CONFIRMED, 0)


def test_undo_restores_the_decision_that_was_replaced():
    entries = (
        make_decision("x", "accept", "b"),
        make_decision("y", "exclude", action="second", seen=1),
    )
    assert compute_outcome(*entries, make_decision("y", "undo", undoes="second")) == (
        RowStatus.RELABELLED,
        1,
    )


ENTRIES = st.lists(
    st.tuples(
        st.integers(0, 2),
        st.sampled_from([("relabel", "b"), ("relabel", "c"), ("reject", "a"), ("exclude", None)]),
        st.sampled_from("xy"),
        st.integers(0, 12),
    ),
    max_size=12,
).map(
    lambda values: [
        Decision(
            row,
            verdict,
            str(index),
            tab_id,
            label,
            desk=tab_id,
            seen=min(seen, index),
            sequence=index + 1,
        )
        for index, (row, (verdict, label), tab_id, seen) in enumerate(values)
    ]
)


@settings(derandomize=True, deadline=None)
@given(ENTRIES, st.integers(0, 12))
def test_undoing_the_later_entries_equals_never_making_them(entries, kept_count):
    undos = [
        Decision(entry.row, "undo", f"un{entry.action}", "x", undoes=entry.action)
        for entry in entries[kept_count:]
    ]
    undone, expected = build_state(*entries, *undos), build_state(*entries[:kept_count])
    assert undone.final.tolist() == expected.final.tolist()
    assert undone.status.tolist() == expected.status.tolist()


@settings(derandomize=True, deadline=None)
@given(ENTRIES)
def test_reading_the_log_entry_by_entry_equals_reading_it_whole(entries):
    incremental = build_state()
    for entry in entries:
        incremental.add_entries([entry])
    assert incremental.final.tolist() == build_state(*entries).final.tolist()
    assert all(
        incremental.status_counts[status] == (incremental.status == status).sum()
        for status in RowStatus
    )


def test_a_reviewer_never_conflicts_with_their_own_decision():
    first = Decision(0, "accept", "first", "x", "b", desk="laptop/tab")
    second = Decision(0, "relabel", "second", "x", "c", desk="desktop/tab")
    assert compute_outcome(first, second) == (RowStatus.RELABELLED, 2)
    # In release 0.1.0, which stored no client id, two people could share the default author.
    released = replace(first, desk="one"), replace(second, desk="two")
    assert compute_outcome(*released) == (RowStatus.CONFLICT, 0)
