"""The review card's outbox across a server restart, a full localStorage and an upgrade."""

import json

import pytest
from playwright.sync_api import expect

from harness.tables import add_table, create_review_session, simulate_noisy_table
from ldaad_core.workspace.records import Decision, generate_id
from ldaad_core.workspace.workspace import Workspace
from tests.support.review_page import (
    get_displayed_row,
    open_review,
    press_keys,
    read_saved_entries,
    switch_view,
)

FILL_STORAGE = """() => {
  for (let size = 2 ** 22; size >= 1; size /= 2) {
    try { localStorage.setItem(`fill ${size}`, "x".repeat(size)); } catch {}
  }
}"""
STORE_ITEM = "([key, value]) => localStorage.setItem(key, value)"


@pytest.fixture
def session(server):
    workspace = Workspace(server.directory)
    return create_review_session(workspace, add_table(workspace, simulate_noisy_table()[0]))


def store_commands(page, server, session, commands):
    """Writes the keys and fields of release 0.1.0's outbox."""
    page.goto(f"{server.url}/_stcore/health")
    reading = '[{"encoding": "utf-8", "header_row": "1", "separator": ","}, "label"]'
    for order, command in enumerate(commands):
        common = {"reading": reading, "author": "root", "source": "queue", "desk": "0f" * 16}
        key = f"ldaad:{session.dataset.id}::{command['action']}"
        page.evaluate(STORE_ITEM, [key, json.dumps(common | command | {"order": order})])


def test_a_decision_is_saved_after_a_restart_that_follows_a_full_run(page, server, session):
    switch_view(open_review(page, server, session), "Table")
    switch_view(page, "Cards")
    get_displayed_row(page)
    server.kill()
    row = press_keys(page, "a")
    expect(page.locator(".problem")).to_contain_text("This browser keeps your decisions")
    server.start()
    assert read_saved_entries(page, session) == [(row, "accept")]


def test_decisions_are_saved_when_local_storage_is_full(page, server, session):
    open_review(page, server, session).evaluate(FILL_STORAGE)
    server.kill()
    rows = [press_keys(page, "a"), press_keys(page, "a")]
    expect(page.locator(".problem")).to_contain_text("keep this tab open")
    server.start()
    assert read_saved_entries(page, session) == [(row, "accept") for row in rows]


def test_the_outbox_of_release_0_1_0_is_saved(page, server, session):
    session.record_decisions([Decision(4, "exclude", "stored", "root", desk="0f" * 16)])
    commands = [
        {"action": "a", "verdict": "undo", "row": 4, "undoes": "stored"},
        {"action": "b", "verdict": "comment", "row": 5, "comment": "odd"},
        {"action": "c", "verdict": "accept", "row": 5, "label": "jam", "seen": 1, "confidence": 1},
    ]
    store_commands(page, server, session, commands)
    entries = read_saved_entries(open_review(page, server, session), session)
    assert entries[1:] == [(4, "undo"), (5, "comment"), (5, "accept")]
    assert {entry.author for entry in session.state.entries} == {"root"}


def test_a_refused_command_is_reported_until_the_next_one(page, server, session):
    session.record_decisions([Decision(4, "exclude", "stored", "colleague")])
    undo = {"action": generate_id(), "verdict": "undo", "row": 4, "undoes": "stored"}
    store_commands(page, server, session, [undo])
    open_review(page, server, session)
    expect(page.locator(".saving")).to_have_text("Not saved")
    switch_view(page, "Team")
    switch_view(page, "Cards")
    expect(page.locator(".problem")).to_contain_text("Only the reviewer who made a decision")
    row = press_keys(page, "a")
    assert read_saved_entries(page, session) == [(4, "exclude"), (row, "accept")]
