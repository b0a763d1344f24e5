"""Audits, spot checks and leases while the dataset changes."""

import numpy as np
import pytest

from harness.tables import add_table, create_review_session, simulate_noisy_table
from ldaad_core.flows import datasets
from ldaad_core.flows.review.bulk import prepare_bulk_decision
from ldaad_core.flows.review.registry import ReviewRegistry
from ldaad_core.flows.review.run_records import SpotCheckOptions
from ldaad_core.tables.roles.labelled import Roles
from ldaad_core.workspace.records import Decision, generate_id

TABLE, TRUTH = simulate_noisy_table(noise=0.25)
SPOT_CHECK_OPTIONS = SpotCheckOptions(min_confidence=0.6, includes_normal=True)


@pytest.fixture
def registry(workspace):
    return ReviewRegistry(workspace)


@pytest.fixture
def session(workspace, registry):
    return create_review_session(workspace, add_table(workspace, TABLE), registry)


def answer_cards(session, cards, queue_name):
    session.record_decisions(
        Decision(
            row, "relabel", generate_id(), "first", TRUTH[row], source=queue_name, seen=card.seen
        )
        for card in cards
        for row in [card.row]
    )


def complete_sample(session, queue_name):
    while cards := session.lease_cards("first", "first", queue_name)[0]:
        answer_cards(session, cards, queue_name)


def decide_in_bulk(session, rows, verdict):
    decision = prepare_bulk_decision(session, rows, verdict, "second")
    session.record_bulk_decision(decision.rows, decision.template)


@pytest.mark.parametrize("verdict", ["accept", "reject"])
def test_a_bulk_decision_changes_no_answer_of_an_audit(session, verdict):
    session.samples.start_audit(100, "first", seed=0)
    answer_cards(session, session.lease_cards("first", "first", "audit")[0][:8], "audit")
    decide_in_bulk(session, np.arange(len(TABLE)), verdict)
    assert len(session.samples.list_pending_rows("audit")) == 92
    complete_sample(session, "audit")
    result = session.samples.evaluate_audit()
    assert (result.answered_count, result.hit_count) == (
        100,
        (TABLE.label != TRUTH)[result.sample.rows].sum(),
    )
    error_count = (session.dataset.decode_labels(session.state.final) != TRUTH).sum()
    assert result.remaining.low <= error_count <= result.remaining.high


def test_a_bulk_decision_over_a_finished_audit_keeps_its_answers(session):
    session.samples.start_audit(50, "first", seed=0)
    complete_sample(session, "audit")
    expected_hits = session.samples.evaluate_audit().hit_count
    decide_in_bulk(session, np.arange(len(TABLE)), "reject")
    result = session.samples.evaluate_audit()
    assert (result.answered_count, result.hit_count) == (50, expected_hits)


@pytest.mark.parametrize("verdict", ["accept", "reject"])
def test_a_spot_check_is_completed_after_a_bulk_decision(session, verdict):
    session.samples.start_spot_check(SPOT_CHECK_OPTIONS, "first", seed=0)
    decide_in_bulk(session, session.samples.find_confident_rows(SPOT_CHECK_OPTIONS)[::2], verdict)
    complete_sample(session, "spot_check")
    result = session.samples.evaluate_spot_check(SPOT_CHECK_OPTIONS)
    is_correct = (session.dataset.decode_labels(session.result.alternative) == TRUTH).to_numpy()
    assert (result.answered_count, result.hit_count) == (40, is_correct[result.sample.rows].sum())
    correct_count = is_correct[session.samples.find_confident_rows(SPOT_CHECK_OPTIONS)].sum()
    assert result.remaining.low <= correct_count <= result.remaining.high


@pytest.mark.parametrize("features", [["flow", "torque", "site"], ["flow", "torque"]])
def test_leases_outlive_a_run_and_a_change_of_features(workspace, registry, session, features):
    leased_rows = {card.row for card in session.lease_cards("first", "first", "queue")[0]}
    dataset = session.context.load_record()
    dataset = datasets.confirm_table(workspace, dataset, Roles("label", features))
    next_session = create_review_session(workspace, dataset, registry)
    cards = next_session.lease_cards("second", "second", "queue")[0]
    assert cards and leased_rows.isdisjoint(card.row for card in cards)
