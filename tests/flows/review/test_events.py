"""Event cards and decisions on whole events."""

import io
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from harness.tables import create_review_session
from ldaad_core.flows.review import exports
from ldaad_core.flows.review.bulk import prepare_bulk_decision
from ldaad_core.flows.review.card_sync import CardClient, sync_card
from ldaad_core.flows.review.conflicts import create_resolution, list_conflicts
from ldaad_core.flows.review.decision_state import RowStatus
from ldaad_core.flows.review.events import EventDecision
from ldaad_core.flows.review.protocol import CardRequest
from ldaad_core.flows.review.registry import ReviewRegistry
from ldaad_core.flows.review.row_ranges import decode_rows, encode_rows
from ldaad_core.flows.review.run_records import SpotCheckOptions
from ldaad_core.flows.review.second_opinions import compute_agreement
from ldaad_core.flows.review.undo import build_undo_stacks
from ldaad_core.flows.table_updates import appends
from ldaad_core.flows.uploads import SourceFile
from ldaad_core.workspace.records import Decision, generate_id
from tests.support.event_session import TABLE, TRUTH, WRONG_ROWS, create_event_session

CLIENT = CardClient("first", "", "browser", "client", "queue", True, groups_events=True)


@pytest.fixture
def registry(workspace):
    return ReviewRegistry(workspace)


@pytest.fixture
def session(registry):
    return create_event_session(registry)


def lease_events(session, author="first", queue_name="queue"):
    cards = session.lease_cards(author, author, queue_name, groups_events=True)[0]
    return [card for card in cards if card.event]


def list_rows(card, start=None, end=None):
    event = card.event
    buckets = event.row_ranges[event.start if start is None else start : end or event.end]
    return decode_rows([part for bucket in buckets for part in bucket], len(TABLE)).tolist()


def make_decision(card, verdict, author="first", rows=None, **fields):
    label = card.alternative if verdict == "accept" else None
    fields = {"seen": card.seen, "desk": f"{author}/tab"} | fields
    rows = rows or list_rows(card)
    row = card.row if card.row in rows else rows[0]
    decision = Decision(row, verdict, generate_id(), author, label, **fields)
    return EventDecision(decision, np.array(rows))


def list_decided_rows(session):
    return np.flatnonzero(session.state.status).tolist()


@settings(derandomize=True, deadline=None)
@given(st.sets(st.integers(0, 60), min_size=1))
def test_row_ranges_decode_to_the_encoded_rows(rows):
    assert decode_rows(encode_rows(list(rows)), 61).tolist() == sorted(rows)


def test_each_wrong_ticket_is_one_card_with_its_evidence(session):
    cards = lease_events(session)
    assert [(card.caption, list_rows(card)) for card in cards] == list(WRONG_ROWS.items())
    assert [(card.given, card.alternative) for card in cards] == [
        ("ok", "leak"),
        ("leak", "ok"),
        ("ok", "leak"),
    ]
    assert cards[1].reason.startswith("A whole period labelled “leak”")
    for card in cards:
        event, rows = card.event, list_rows(card)
        assert event.first_times[event.start] == str(TABLE.time[rows[0]])
        assert event.last_times[event.end - 1] == str(TABLE.time[rows[-1]])
        assert 0 < event.start < event.end < len(event.row_ranges)
        assert {channel.name for channel in event.plot.channels[:2]} == {"flow", "pressure"}
        example = event.example
        [band] = (band for band in example.plot.bands if band.start <= example.start < band.end)
        assert band.text == card.alternative and example.caption.startswith(card.caption)
        selectable = TABLE.iloc[list_rows(card, 0, len(event.row_ranges))]
        assert set(zip(selectable.device, selectable.label, strict=True)) == {
            (card.caption, card.given)
        }


def test_a_period_that_a_reviewer_overruled_is_no_example(session):
    card = lease_events(session)[2]
    rows = np.flatnonzero((TABLE.device == card.caption) & (TABLE.label == "leak"))
    session.record_bulk_decision(rows, Decision(0, "relabel", "bulk", "first", "ok", source="bulk"))
    assert not lease_events(session)[2].event.example.caption.startswith(card.caption)


def test_an_event_is_one_undo_step_and_its_undecided_rest_is_a_card(session):
    card = lease_events(session)[0]
    rows = list_rows(card)
    session.record_decisions([make_decision(card, "accept", rows=rows[:30])])
    changes = pd.read_csv(io.BytesIO(exports.export_review(session.context, "changes", "csv")))
    assert changes.time.tolist() == TABLE.time[rows[:30]].astype(str).tolist()
    assert set(changes.ldaad_label + changes.ldaad_decision) == {"leakaccepted"}
    [rest] = (other for other in lease_events(session) if other.caption == card.caption)
    assert list_rows(rest) == rows[30:] and not {*list_rows(rest, 0)} & {*rows[:30]}
    assert session.count_progress().recent_hits == [True]

    [step] = session.build_history("first", "queue", "first").undoable
    assert list_rows(step.card) == rows[:30]
    session.undo_action([step.entry], "first", "first")
    assert list_decided_rows(session) == []
    session.redo_action(build_undo_stacks(session.state, "first", "first").redoable[-1])
    assert list_decided_rows(session) == rows[:30]


def test_a_command_keeps_its_rows_after_an_append_a_rerun_and_a_resend(registry, session):
    card, dataset = lease_events(session)[0], session.dataset
    rows = list_rows(card)
    command = {"row": card.row, "rows": encode_rows(rows), "verdict": "exclude", "action": "valid"}
    command |= {"author": "first", "reading": dataset.reading_key}
    leak_row = int(np.flatnonzero(TABLE.label == "leak")[0])
    invalid_ranges = [[], [(0, 2**31 - 1, 1)], [(card.row, 2, 2 * len(TABLE))], [(0, 1, 1)]]
    invalid_ranges += [[(card.row, 1, 1), (leak_row, 1, 1)], [(card.row, 1, 0)]]
    commands = [command | {"rows": ranges, "action": str(ranges)} for ranges in invalid_ranges]
    workspace, record = registry.workspace, session.context.load_record()
    inserted = TABLE.iloc[rows].assign(time=lambda frame: frame.time + pd.Timedelta("30s"))
    file = SourceFile("more.csv", inserted.to_csv(index=False).encode())
    appends.commit_append(workspace, appends.preview_append(registry, record, [file]))
    assert list_rows(lease_events(registry.open_session(record))[0]) == rows
    session = create_review_session(workspace, record, registry)
    assert session.dataset.row_count == len(TABLE) + len(rows)
    for _ in range(2):
        request = CardRequest(f"{dataset.id}:", [*commands, command])
        view = sync_card(registry, session, CLIENT, request)
        assert set(view.refused_actions) == set(map(str, invalid_ranges))
    assert sorted(entry.row for entry in session.state.entries) == rows


def test_colleagues_get_disjoint_rows_but_an_audit_skips_none(session):
    lease_events(session, "first")
    lease_events(session, "second")
    first, second = (lease_events(session, name) for name in ("first", "second"))
    assert sorted(card.caption for card in first + second) == list(WRONG_ROWS) and second
    row_cards = session.lease_cards("third", "third", "queue")[0]
    assert not {card.row for card in row_cards} & set(np.flatnonzero(TABLE.label != TRUTH))
    session.samples.start_audit(400, "third", seed=0)
    audit_cards = session.lease_cards("third", "third", "audit", groups_events=True)[0]
    sample = session.samples.find_latest("audit").rows
    expected = [row for row in sample[:30] if TABLE.label[row] != TRUTH[row]]
    assert expected and {*expected} <= {card.row for card in audit_cards if not card.event}


def test_a_disagreement_on_an_event_is_one_opinion_and_one_conflict(session):
    card = lease_events(session)[0]
    session.record_decisions([make_decision(card, "accept")])
    [blind_card] = lease_events(session, "second", "second")
    assert list_rows(blind_card) == list_rows(card) and blind_card.event.decided_bands == []
    assert "first" not in blind_card.event.example.title
    session.record_decisions([make_decision(blind_card, "reject", "second", source="second")])
    assert lease_events(session, "second", "second") == []
    assert compute_agreement(session.context)[:2] == (1, 0)

    [conflict] = list_conflicts(session)
    assert conflict.rows.tolist() == list_rows(card)
    resolution = create_resolution(session, conflict, conflict.entries[0], "third", "client")
    session.record_decisions([resolution])
    assert session.state.status_counts[RowStatus.RELABELLED] == len(conflict.rows)


def test_bulk_accept_and_the_audit_account_for_an_event_decision(session):
    session.samples.start_audit(len(TABLE), "first", seed=0)
    rejected, accepted, _ = lease_events(session)
    session.record_decisions([make_decision(rejected, "reject"), make_decision(accepted, "accept")])
    rows = session.samples.find_confident_rows(SpotCheckOptions(0.5, includes_normal=True))
    assert (
        prepare_bulk_decision(session, rows, "accept", "first").rows.tolist()
        == (WRONG_ROWS["pump-3"])
    )
    session.record_decisions(
        Decision(row, "relabel", generate_id(), "first", TRUTH[row], source="audit")
        for row in session.samples.list_pending_rows("audit")
    )
    estimate = session.samples.evaluate_audit()
    assert (estimate.hit_count, estimate.remaining.high) == (
        len(rows) + len(list_rows(accepted)),
        0,
    )


def test_a_comment_and_its_edit_are_on_all_rows_of_the_event(session):
    card = lease_events(session)[0]
    original = make_decision(card, "comment", comment="odd")
    edit = replace(original.decision, action="edit", comment="wet", undoes=original.decision.action)
    session.record_decisions([original, edit])
    assert [view.comment for view in lease_events(session)[0].comments] == ["odd", "wet"]
    for row in list_rows(card):
        assert [entry.comment for entry in session.state.list_comments(row)] == ["wet"]
