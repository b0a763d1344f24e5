"""Undo, redo and bulk decisions with two reviewers."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from harness.tables import add_table, create_review_session, simulate_noisy_table
from ldaad_core.errors import InputError
from ldaad_core.flows import datasets
from ldaad_core.flows.review import row_search
from ldaad_core.flows.review.bulk import prepare_bulk_decision
from ldaad_core.flows.review.decision_state import RowStatus
from ldaad_core.flows.review.protocol import UndoHistory
from ldaad_core.flows.review.undo import build_undo_stacks
from ldaad_core.tables.roles.labelled import Roles
from ldaad_core.workspace.records import Decision, generate_id

TABLE, _ = simulate_noisy_table()


@pytest.fixture
def session(workspace):
    return create_review_session(workspace, add_table(workspace, TABLE))


def exclude_rows(session, rows, author="first", client_id="browser 1"):
    decision = prepare_bulk_decision(session, np.array(rows), "exclude", author, client_id)
    session.record_bulk_decision(decision.rows, decision.template)
    return session.state.entries_by_action[decision.template.action]


def get_stacks(session, author="first", client_id="browser 1"):
    return build_undo_stacks(session.state, author, client_id)


def list_decided_rows(session):
    return np.flatnonzero(session.state.status).tolist()


@pytest.mark.parametrize("colleague", [("second", "browser 1"), ("first", "browser 2")])
def test_a_colleague_cannot_undo_a_decision(session, colleague):
    entries = exclude_rows(session, [3, 4])
    assert get_stacks(session, *colleague).undoable == []
    assert session.build_history(colleague[0], "bulk", colleague[1]) == UndoHistory([], [])
    with pytest.raises(InputError, match="Only the reviewer"):
        session.undo_action(entries, *colleague)
    assert list_decided_rows(session) == [3, 4]


def test_an_entry_without_a_client_id_belongs_to_its_author(session):
    session.record_decisions([Decision(3, "exclude", "old", "first", desk=generate_id())])
    session.undo_action(get_stacks(session).undoable, "first", "browser 1")
    assert list_decided_rows(session) == []


def test_redo_reverses_undo_in_order_until_a_new_action(session):
    for rows in ([1], [2, 3], [4]):
        exclude_rows(session, rows)
    for expected_rows in ([1, 2, 3], [1], []):
        session.undo_action(get_stacks(session).undoable[-1:], "first", "browser 1")
        assert list_decided_rows(session) == expected_rows
    for expected_rows in ([1], [1, 2, 3]):
        session.redo_action(get_stacks(session).redoable[-1])
        assert list_decided_rows(session) == expected_rows
    exclude_rows(session, [9])
    assert get_stacks(session).redoable == []
    assert [entry.row for entry in get_stacks(session).undoable] == [1, 2, 9]


def test_redo_does_not_replace_a_later_decision_of_a_colleague(session):
    session.undo_action(exclude_rows(session, [1]), "first", "browser 1")
    session.record_decisions([Decision(1, "reject", generate_id(), "second", seen=2)])
    session.redo_action(get_stacks(session).redoable[-1])
    assert session.state.status[1] == RowStatus.CONFLICT


def test_a_comment_is_undone_and_redone(session):
    session.record_decisions([Decision(1, "comment", generate_id(), "first", comment="odd")])
    session.undo_action(get_stacks(session).undoable, "first", "browser 1")
    assert session.state.list_comments(1) == []
    session.redo_action(get_stacks(session).redoable[-1])
    assert [entry.comment for entry in session.state.list_comments(1)] == ["odd"]


def test_a_comment_is_edited_removed_and_found_through_undo_and_redo(session):
    def find_texts():
        return [entry.comment for entry in session.state.list_comments(1)]

    def find_rows(query):
        return row_search.find_rows(session, row_search.RowFilters(search=query)).tolist()

    original = Decision(1, "comment", "original", "first", comment="Odd")
    edit = replace(original, action="edit", comment="Cracked", undoes="original")
    with pytest.raises(InputError, match="Only the author"):
        session.record_decisions([original, replace(edit, author="second")])
    session.record_decisions([original, edit])
    assert (find_texts(), find_rows("crack"), find_rows("odd")) == (["Cracked"], [1], [])
    session.record_decisions([replace(edit, action="removal", comment="")])
    assert find_texts() == find_rows("crack") == []
    for expected in (["Cracked"], ["Odd"], []):
        session.undo_action(get_stacks(session).undoable[-1:], "first", "browser 1")
        assert find_texts() == expected
    for expected in (["Odd"], ["Cracked"], []):
        session.redo_action(get_stacks(session).redoable[-1])
        assert find_texts() == expected


def test_a_new_answer_from_the_history_does_not_replace_an_unseen_decision(session):
    exclude_rows(session, [1], "second")
    stale = Decision(1, "relabel", generate_id(), "first", "jam", desk="browser 1/tab", seen=0)
    session.record_decisions([stale])
    card = session.build_history("first", "queue", "browser 1").undoable[-1].card
    session.record_decisions(
        [replace(stale, action="new", label="ok", seen=card.seen, desk=card.tab_id)]
    )
    assert [entry.label for entry in session.state.list_effective_decisions(1)] == [None, "ok"]


def test_a_bulk_decision_applies_to_the_rows_that_it_was_prepared_with(workspace):
    table = pd.concat([TABLE, TABLE.iloc[[1]]], ignore_index=True).drop(columns="id")
    session, duplicate_row = (
        create_review_session(workspace, add_table(workspace, table)),
        len(TABLE),
    )
    session.record_bulk_decision(
        np.array([duplicate_row]), Decision(0, "reject", "earlier", "second")
    )
    decision = prepare_bulk_decision(session, np.array([1, 2]), "exclude", "first")
    session.undo_action(session.state.entries_by_action["earlier"], "second")
    session.record_decisions([Decision(2, "reject", generate_id(), "second")])
    session.record_bulk_decision(decision.rows, decision.template)
    statuses = session.state.status[[1, 2, duplicate_row]].tolist()
    assert statuses == [RowStatus.EXCLUDED, RowStatus.CONFLICT, RowStatus.OPEN]


def test_a_decision_prepared_before_the_label_column_changed_is_refused(workspace, session):
    dataset = session.context.load_record()
    datasets.confirm_table(workspace, dataset, Roles("site", ["flow"]))
    with pytest.raises(InputError, match="label column"):
        exclude_rows(session, [1])
    assert workspace.decisions.read(dataset.id) == []
