"""Undo, Redo and typed comments on the Review page."""

import pytest
from playwright.sync_api import expect

from harness.app import wait_for_rerun, wait_until
from harness.tables import add_table, create_review_session, simulate_noisy_table
from ldaad_core.workspace.workspace import Workspace
from tests.support.review_page import (
    get_displayed_row,
    open_review,
    press_keys,
    read_saved_entries,
    switch_view,
)


@pytest.fixture
def session(server):
    workspace = Workspace(server.directory)
    return create_review_session(
        workspace, add_table(workspace, simulate_noisy_table(noise=0.2)[0])
    )


def get_button(page, name):
    return page.get_by_role("button", name=name)


def list_comments(session, row):
    session.context.refresh_state()
    return [entry.comment for entry in session.state.list_comments(row)]


def test_the_same_author_in_another_browser_has_nothing_to_undo(new_page, server, session):
    page = open_review(new_page(), server, session, "reviewer")
    row = press_keys(page, "x")
    read_saved_entries(page, session)
    other_page = open_review(new_page(), server, session, "reviewer")
    press_keys(other_page, "z", "b")
    assert read_saved_entries(other_page, session) == [(row, "exclude")]
    expect(get_button(other_page, "Back")).to_be_disabled()
    switch_view(other_page, "Table")
    expect(get_button(other_page, "Undo")).to_be_disabled()


def test_the_card_names_undoes_and_redoes_each_action_across_a_reload(page, server, session):
    first = press_keys(open_review(page, server, session), "x")
    second = press_keys(page, "m", *"odd", "Enter", "u")
    get_button(page, f"Undo: row {second + 2} marked unsure").dblclick()
    assert get_displayed_row(page) == second
    get_button(page, f"Undo: comment on row {second + 2}").click()
    expect(page.locator(".comment")).to_have_count(0)
    expect(get_button(page, f"Undo: row {first + 2} excluded")).to_be_visible()
    read_saved_entries(page, session)
    assert list_comments(session, second) == []

    page.reload()
    get_button(page, f"Redo: comment on row {second + 2}").dblclick()
    assert read_saved_entries(page, session)[-1] == (second, "comment")
    press_keys(page, "y")
    assert read_saved_entries(page, session)[-1] == (second, "unsure")
    assert list_comments(session, second) == ["odd"] and get_displayed_row(page) != second
    expect(get_button(page, "Redo")).to_be_disabled()


def test_a_slow_double_click_outside_the_cards_undoes_one_action(page, server, session):
    open_review(page, server, session)
    first, second = press_keys(page, "x"), press_keys(page, "x")
    switch_view(page, "Table")
    get_button(page, f"Undo: row {second + 2} excluded").click()
    get_button(page, f"Undo: row {first + 2} excluded").hover()
    wait_for_rerun(page)
    page.mouse.down(click_count=2)
    page.mouse.up(click_count=2)
    wait_for_rerun(page)
    get_button(page, f"Redo: row {second + 2} excluded").click()
    expect(get_button(page, "Redo")).to_be_disabled()
    switch_view(page, "Cards")
    assert read_saved_entries(page, session)[2:] == [(second, "undo"), (second, "exclude")]
    assert press_keys(page, "z") != second and get_displayed_row(page) == second


def test_a_typed_comment_is_saved_on_its_row_by_whatever_is_clicked(page, server, session):
    press_keys(open_review(page, server, session), "x")
    targets = ["Exclude row", "Back", "Next", "All cells", "Other label", "Undo"]
    for index, name in enumerate(targets):
        row = press_keys(page, "m", *f"note{index}")
        get_button(page, name).click()
        read_saved_entries(page, session)
        assert list_comments(session, row)[-1] == f"note{index}"
    row = press_keys(page, "m", *"last")
    switch_view(page, "Team")
    expect(get_button(page, f"Undo: row {row + 2} commented on")).to_be_visible()
    # The row's previous comment gives the button the same name, so it does not show the save.
    wait_until(lambda: list_comments(session, row)[-1] == "last")
    assert sum(entry.verdict == "comment" for entry in session.state.entries) == len(targets) + 1


def test_a_typed_comment_survives_navigation_and_escape_discards_it(page, server, session):
    row = press_keys(open_review(page, server, session), "m", *"no", "Escape", "m", *"yes")
    page.reload()
    assert press_keys(page, "m", *"also") == row
    for name in ("Clean", "Review"):
        page.get_by_role("link", name=name).click()
        expect(page.get_by_role("heading", name=name, exact=True)).to_be_visible()
    assert read_saved_entries(page, session) == [(row, "comment")] * 2
    assert list_comments(session, row) == ["yes", "also"]
