import io

import numpy as np
import pandas as pd
import pytest

from harness.tables import add_table, create_review_session, simulate_noisy_table
from ldaad_core.errors import InputError
from ldaad_core.flows import datasets
from ldaad_core.flows.review import exports, row_search
from ldaad_core.flows.review.decision_state import RowStatus
from ldaad_core.flows.review.run_records import SpotCheckOptions
from ldaad_core.flows.review.second_opinions import compute_agreement
from ldaad_core.flows.review.undo import build_undo_stacks
from ldaad_core.tables.roles.labelled import Roles
from ldaad_core.workspace.records import Decision, generate_id

TABLE, TRUTH = simulate_noisy_table()
SPOT_CHECK_OPTIONS = SpotCheckOptions(min_confidence=0.6, includes_normal=True)


@pytest.fixture
def dataset(workspace):
    return add_table(workspace, TABLE)


@pytest.fixture
def session(workspace, dataset):
    return create_review_session(workspace, dataset)


def make_decision(card, verdict, label=None, author="first", **fields):
    label = card.alternative if verdict == "accept" else label
    fields = {"seen": card.seen, "confidence": card.confidence, "desk": author} | fields
    return Decision(card.row, verdict, generate_id(), author, label, **fields)


def answer_truthfully(session, queue_name, author="first", truth=TRUTH):
    while cards := session.lease_cards(author, author, queue_name)[0]:
        session.record_decisions(
            make_decision(card, "relabel", truth[card.row], author, source=queue_name)
            for card in cards
        )


def read_export(session, part="table", automatic=False):
    content = exports.export_review(session.context, part, "csv", automatic)
    return pd.read_csv(io.BytesIO(content), dtype=str, keep_default_na=False)


def test_the_first_cards_are_wrong_labels_with_their_evidence(session):
    for card in session.lease_cards("first", "first", "queue")[0][:20]:
        assert card.given == TABLE.label[card.row] != card.alternative == TRUTH[card.row]
        assert card.headline.startswith("Probably mislabelled")
        assert card.features[0].name in ("flow", "torque") and card.features[0].side == 0
        for neighbour in card.neighbours:
            assert TRUTH[neighbour.file_row - 2] == card.class_pair[neighbour.side]


def test_a_card_whose_given_label_is_likeliest_says_so_and_shows_the_runner_up(session):
    row = int(np.flatnonzero(session.result.is_high_risk & (session.result.p_wrong < 0.05))[0])
    assert row in list(session.ranker.iterate_open_rows())
    card = session.card_builder.build_cards([row], session.ranker.ranking.p_wrong)[0]
    assert card.headline.startswith("The given label is the most likely")
    assert card.alternative_title.startswith("Runner-up") and card.alternative != card.given


def test_the_export_holds_exactly_the_decisions_made(session):
    cards = session.lease_cards("first", "first", "queue")[0]
    undone_decision = make_decision(cards[4], "accept")
    decisions = [
        make_decision(card, verdict)
        for card, verdict in zip(cards, ["accept", "reject", "exclude", "unsure"], strict=False)
    ]
    decisions += [undone_decision, make_decision(cards[4], "undo", undoes=undone_decision.action)]
    decisions += [make_decision(cards[0], "comment", comment="=1+1")]
    session.record_decisions(decisions)
    session.record_decisions(decisions)  # A browser resends until it is acknowledged.

    rows, table = [card.row for card in cards[:4]], read_export(session)
    expected = TABLE.label.copy()
    expected[rows[0]], expected[rows[2]] = cards[0].alternative, ""
    assert table[list(TABLE)].equals(TABLE.astype(str))
    assert table.ldaad_label.tolist() == expected.tolist()
    assert table.ldaad_decision[rows].tolist() == ["accepted", "rejected", "excluded", "unsure"]
    assert (table.ldaad_decision != "").sum() == (table.ldaad_reviewer == "first").sum() == 4
    assert table.ldaad_comment[rows[0]] == "'=1+1"
    assert set(read_export(session, "changes").id) == set(TABLE.id[[rows[0], rows[2]]])
    assert read_export(session, "log").verdict.tolist() == [
        decision.verdict for decision in decisions
    ]


def test_choosing_the_given_label_is_a_rejection(session):
    session.record_decisions([Decision(0, "relabel", generate_id(), "first", TABLE.label[0])])
    assert read_export(session).ldaad_decision[0] == "rejected"


def test_unreviewed_proposals_apply_only_on_request_and_never_over_a_decision(session):
    card = session.lease_cards("first", "first", "queue")[0][0]
    session.record_decisions([make_decision(card, "reject")])
    assert read_export(session, "changes").empty
    changes = read_export(session, "changes", automatic=True)
    assert len(changes) > 30 and set(changes.ldaad_decision) == {"automatic"}
    assert TABLE.id[card.row] not in set(changes.id)


def test_two_reviewers_get_different_rows(session):
    first, second = (
        {card.row for card in session.lease_cards(name, name, "queue")[0]} for name in "ab"
    )
    assert first and second and not first & second


def test_identical_rows_are_decided_and_undone_together_but_not_across_labels(workspace):
    row = int(np.flatnonzero(TABLE.label != TRUTH)[0])
    copies = TABLE.iloc[[row] * 3].assign(label=[TABLE.label[row]] * 2 + [TRUTH[row]])
    table = pd.concat([TABLE, copies], ignore_index=True).drop(columns="id")
    session = create_review_session(workspace, add_table(workspace, table))
    session.record_decisions([Decision(row, "exclude", "once", "first")])
    assert np.flatnonzero(session.state.status).tolist() == [row, len(TABLE), len(TABLE) + 1]
    session.record_decisions([Decision(row, "undo", "back", "first", undoes="once")])
    assert not session.state.status.any()


def test_unlabelled_rows_get_a_proposed_label(workspace):
    table = TABLE.assign(label=TABLE.label.mask(TABLE.index < 3))
    session = create_review_session(workspace, add_table(workspace, table))
    assert list(session.ranker.iterate_open_rows())[-3:] == [0, 1, 2]
    cards = session.card_builder.build_cards([0, 1, 2], session.ranker.ranking.p_wrong)
    assert [(card.given, card.alternative) for card in cards] == [
        (None, label) for label in TRUTH[:3]
    ]


def test_a_rerun_does_not_report_excluded_rows_as_unlabelled(workspace):
    dataset = add_table(workspace, TABLE.assign(label=TABLE.label.mask(TABLE.index < 3)))
    decisions = [Decision(row, "exclude", generate_id(), "first") for row in (2, 7)]
    workspace.decisions.append(dataset.id, decisions)
    assert create_review_session(workspace, dataset).result.summary.notes[-2:] == [
        "No label is given for 2 rows. Each is kept, with a proposal.",
        "Excluded in the review, and not learned from: 2 rows.",
    ]


def test_a_bulk_decision_is_undone_as_one(session):
    rows = row_search.find_rows(session, row_search.RowFilters(given="ok", confidence=(0.8, 1)))
    session.record_bulk_decision(rows, Decision(0, "accept", generate_id(), "first", source="bulk"))
    assert len(read_export(session, "changes")) == len(rows) > 10
    assert set(row_search.find_rows(session, row_search.RowFilters(reviewer="first"))) == set(rows)
    session.undo_action(build_undo_stacks(session.state, "first").undoable[-1:], "first")
    assert read_export(session, "changes").empty


def test_any_row_can_be_found(session):
    for search in ("00417", "#419"):
        assert row_search.find_rows(session, row_search.RowFilters(search=search)).tolist() == [417]


def test_a_rerun_keeps_decisions_and_trusts_their_labels(workspace, dataset, session):
    card = session.lease_cards("first", "first", "queue")[0][0]
    session.record_decisions([make_decision(card, "reject")])
    next_session = create_review_session(workspace, dataset)
    assert next_session.result.run.id != session.result.run.id
    assert next_session.state.status[card.row] == RowStatus.CONFIRMED
    assert next_session.context.build_report(next_session.result).loc[
        card.row, ["p_wrong", "action"]
    ].tolist() == [0, "keep"]
    assert card.row not in list(next_session.ranker.iterate_open_rows())


def test_rejections_lower_p_wrong_of_similar_rows_and_raise_it_nowhere(session):
    cards = session.lease_cards("first", "first", "queue")[0]
    session.record_decisions(make_decision(card, "reject") for card in cards)
    session.ranker.refit()
    given, before, after = (
        session.dataset.given,
        session.result.p_wrong,
        session.ranker.ranking.p_wrong,
    )
    is_open = session.state.status == RowStatus.OPEN
    is_similar = is_open & np.isin(given, given[~is_open])
    assert after[is_similar].sum() < 0.6 * before[is_similar].sum()
    assert (after < before + 0.01).all()


def test_the_audit_bounds_the_remaining_errors_and_follows_later_corrections(session):
    def count_errors():
        return int((session.dataset.decode_labels(session.state.final) != TRUTH).sum())

    session.samples.start_audit(200, "first", seed=0)
    answer_truthfully(session, "audit")
    result = session.samples.evaluate_audit()
    assert (
        result.answered_count == 200
        and result.remaining.low <= count_errors() <= result.remaining.high
    )
    session.record_decisions(
        make_decision(card, "accept")
        for card in session.lease_cards("first", "first", "queue")[0][:5]
    )
    assert session.samples.evaluate_audit().remaining.high == result.remaining.high - 5


def test_a_spot_check_applies_only_to_the_rows_it_was_drawn_from(session):
    rows = session.samples.find_confident_rows(SpotCheckOptions(0.6, includes_normal=False))
    assert "ok" not in set(session.dataset.decode_labels(session.result.alternative[rows]))
    session.samples.start_spot_check(SPOT_CHECK_OPTIONS, "first", seed=0)
    answer_truthfully(session, "spot_check")
    result = session.samples.evaluate_spot_check(SPOT_CHECK_OPTIONS)
    remaining = session.samples.find_confident_rows(SPOT_CHECK_OPTIONS)
    correct_count = (
        session.dataset.decode_labels(session.result.alternative[remaining]) == TRUTH[remaining]
    ).sum()
    assert (
        result.answered_count == 40
        and result.remaining.low <= correct_count <= result.remaining.high
    )
    assert session.samples.evaluate_spot_check(SpotCheckOptions(0.7, True)) is None


def test_second_opinions_report_agreement_and_list_disagreements(session):
    cards = session.lease_cards("first", "first", "queue")[0][:10]
    session.record_decisions(
        [make_decision(cards[0], "reject"), *(make_decision(card, "accept") for card in cards[1:])]
    )
    assert session.lease_cards("first", "first", "second")[0] == []
    answer_truthfully(session, "second", author="second")
    assert compute_agreement(session.context)[:2] == (10, 0.9)
    assert np.flatnonzero(session.state.status == RowStatus.CONFLICT).tolist() == [cards[0].row]
    assert read_export(session).ldaad_decision[cards[0].row] == "conflict"


def test_decisions_pin_the_label_column_and_the_read_options(workspace, dataset, session):
    session.record_decisions([Decision(0, "exclude", generate_id(), "first")])
    read_options = workspace.datasets.list_uploads(dataset.id)[0].options
    assert read_options == {"encoding": "utf-8", "separator": ",", "header_row": "1"}
    with pytest.raises(InputError, match="other rows"):
        datasets.confirm_table(workspace, dataset, Roles("site", ["flow"]))
    with pytest.raises(InputError, match="other rows"):
        workspace.datasets.redefine(dataset.id, {"header_row": 2})
    reduced_dataset = datasets.confirm_table(workspace, dataset, Roles("label", ["flow"]))
    assert create_review_session(workspace, reduced_dataset).state.status[0] == RowStatus.EXCLUDED


@pytest.mark.parametrize("row, label", [(-1, "ok"), (600, "ok"), (0, "no such label")])
def test_an_invalid_decision_is_refused(session, row, label):
    with pytest.raises(InputError):
        session.record_decisions([Decision(row, "relabel", generate_id(), "first", label)])
    assert not session.state.entries
