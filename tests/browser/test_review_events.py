"""A review of whole events, with real keys and drags."""

import numpy as np
from playwright.sync_api import expect

from ldaad_core.flows.review.registry import ReviewRegistry
from ldaad_core.workspace.workspace import Workspace
from tests.browser.test_accessibility import find_serious_violations
from tests.support.event_session import TABLE, WRONG_ROWS, create_event_session
from tests.support.review_page import open_review, press_keys, read_saved_entries, switch_view


def read_changed_rows(page, session):
    read_saved_entries(page, session)
    return np.flatnonzero(session.state.final != session.state.given).tolist()


def drag_bound(page, name, row_count, selected_count):
    """Drags by `row_count` rows; `selected_count` rows are between the start and the end."""
    start, end, box = (
        page.get_by_role("slider", name=bound).bounding_box() for bound in ("Start", "End", name)
    )
    x, y = box["x"] + box["width"] / 2, box["y"] + box["height"] / 2
    page.mouse.move(x, y)
    page.mouse.down()
    page.mouse.move(x + row_count * (end["x"] - start["x"]) / selected_count, y, steps=3)
    page.mouse.up()


def test_events_are_dragged_split_decided_and_undone(page, server):
    session = create_event_session(ReviewRegistry(Workspace(server.directory)))
    omitted, spurious = WRONG_ROWS["pump-1"], WRONG_ROWS["pump-2"]
    header = open_review(page, server, session).locator(".top")
    expect(header).to_contain_text(
        f"pump-1 · {TABLE.time[omitted[0]]} to {TABLE.time[omitted[-1]]} · 40 rows"
    )
    assert find_serious_violations(page) == []
    drag_bound(page, "End", 2, 40)
    expect(header).to_contain_text("42 rows")
    press_keys(page, "a")
    assert read_changed_rows(page, session) == [*omitted, omitted[-1] + 8, omitted[-1] + 16]

    page.reload()
    page.get_by_role("button", name="Undo: event of 42 rows set to leak").click()
    assert read_changed_rows(page, session) == []
    drag_bound(page, "End", -2, 42)
    press_keys(page, "a")
    assert read_changed_rows(page, session) == omitted

    expect(header).to_contain_text("pump-2")
    press_keys(page, "s", "ArrowLeft", "a", "k")
    assert read_changed_rows(page, session) == sorted(omitted + spurious[:14])
    assert np.flatnonzero(session.state.status).tolist() == sorted(omitted + spurious)
    press_keys(page, "z", "a")
    assert read_changed_rows(page, session) == sorted(omitted + spurious)

    switch_view(page, "Row cards")
    expect(page.locator(".clue").first).to_be_visible()
    row = press_keys(page, "a")
    assert read_changed_rows(page, session) == sorted([*omitted, *spurious, row])
    switch_view(page, "Team")
    page.get_by_text("Latest decisions").click()
    expect(page.get_by_text("Event: pump-1")).to_contain_text("(40 rows) · accepted, now “leak”")
    expect(page.get_by_text("Event: pump-1")).not_to_contain_text("42 rows")
