"""The card's request and response, as JSON values."""

import json

import pytest

from harness.tables import add_table, create_review_session, simulate_noisy_table
from ldaad_core.flows.review.card_sync import CardClient, sync_card
from ldaad_core.flows.review.protocol import CardRequest
from ldaad_core.flows.review.registry import ReviewRegistry
from ldaad_core.flows.serialization import decode_record, encode_record

CLIENT = CardClient("first", "", "browser", "client", "queue", is_visible=True)


@pytest.fixture
def registry(workspace):
    return ReviewRegistry(workspace)


@pytest.fixture
def session(workspace, registry):
    dataset = add_table(workspace, simulate_noisy_table(200)[0])
    return create_review_session(workspace, dataset, registry)


def make_command(session, action, **fields):
    defaults = {"row": 1, "verdict": "exclude", "author": "first", "order": 0}
    return defaults | {"action": action, "reading": session.dataset.reading_key} | fields


def send_commands(registry, session, commands):
    message = {"outbox": f"{session.dataset.id}:", "presses": commands, "beat": 7}
    view = sync_card(registry, session, CLIENT, decode_record(message, CardRequest))
    return json.loads(json.dumps(encode_record(view)))


def test_invalid_commands_are_refused_and_the_others_are_stored(registry, session):
    invalid_fields = [
        {"row": "1"},
        {"row": 200},
        {"verdict": "unknown"},
        {"verdict": "\ud800"},
        {"verdict": "relabel", "label": "unknown"},
        {"seen": 2**63},
        {"desk": "\0"},
        {"comment": None},
        {"reading": "other"},
        {"verdict": "undo", "undoes": "first", "author": "second"},
    ]
    invalid = [
        make_command(session, str(index), **fields) for index, fields in enumerate(invalid_fields)
    ]
    invalid.append({"action": "incomplete"})
    last = make_command(session, "last", row=2, verdict="comment", comment="odd \ud800")
    view = send_commands(registry, session, [make_command(session, "first"), *invalid, 5, last])
    invalid_actions = [*(command["action"] for command in invalid), None]
    assert view["answered"] == ["first", *invalid_actions, "last"]
    assert set(view["refused"]) == set(invalid_actions)
    assert view["problem"].startswith("A decision was not saved.") and not view["closed"]
    assert [entry.action for entry in session.state.entries] == ["first", "last"]


def test_the_response_has_the_next_cards_and_the_undo_history(registry, session):
    view = send_commands(registry, session, [make_command(session, "first")])
    assert (view["beat"], view["problem"], view["facts"][0]) == (7, "", ["1", "decided"])
    assert view["cards"] and all(card["seen"] == 1 for card in view["cards"])
    [step] = view["history"]["undoable"]
    assert (step["card"]["fileRow"], step["press"]["action"]) == (3, "first")


def test_a_newer_run_requires_a_redraw_of_the_page(workspace, registry, session):
    create_review_session(workspace, session.context.load_record())
    assert sync_card(registry, session, CLIENT, CardRequest()) is None
