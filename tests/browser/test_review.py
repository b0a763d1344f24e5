import io

import pandas as pd
import pytest
from playwright.sync_api import expect

from harness.app import download_file, select_option, wait_until
from harness.tables import add_table, create_review_session, simulate_noisy_table
from ldaad_core.workspace.workspace import Workspace
from tests.support.review_page import (
    get_displayed_row,
    open_review,
    press_keys,
    read_saved_entries,
    switch_view,
)

TABLE, TRUTH = simulate_noisy_table(2500, noise=0.2)
# Records the displayed row at each keydown, before the card's own listener runs.
RECORD_DISPLAYED_ROWS = """() => {
  window.displayedRows = [];
  const nodes = [...document.querySelectorAll("*")];
  const host = nodes.find((node) => node.shadowRoot?.querySelector(".card"));
  const getRow = () => Number(host.shadowRoot.querySelector(".card").dataset.row || NaN);
  window.addEventListener("keydown", () => displayedRows.push(getRow()), true);
}"""


@pytest.fixture
def session(server):
    """A new table in the server's workspace, opened in this process's own registry."""
    workspace = Workspace(server.directory)
    return create_review_session(workspace, add_table(workspace, TABLE))


def test_200_fast_decisions_are_each_stored_on_the_displayed_row(page, server, session):
    open_review(page, server, session).evaluate(RECORD_DISPLAYED_ROWS)
    verdicts = {"a": "accept", "k": "reject", "x": "exclude", "u": "unsure"}
    keys = "aakaaxau" * 25
    for key in keys:
        page.keyboard.press(key)
        page.wait_for_timeout(90)
    displayed_rows = page.evaluate("displayedRows")
    assert len(set(displayed_rows)) == 200
    assert read_saved_entries(page, session) == [
        (row, verdicts[key]) for row, key in zip(displayed_rows, keys, strict=True)
    ]


def test_a_held_key_and_a_double_click_decide_once(page, server, session):
    first = get_displayed_row(open_review(page, server, session))
    for _ in range(15):
        page.keyboard.down("a")
    page.keyboard.up("a")
    second = get_displayed_row(page)
    page.get_by_role("button", name="Reject").dblclick()
    assert read_saved_entries(page, session) == [(first, "accept"), (second, "reject")]


def test_other_label_comment_cells_back_and_undo(page, server, session):
    open_review(page, server, session, "first reviewer")
    row = press_keys(page, "o")
    expect(page.locator(".cells")).to_contain_text(TABLE.id[row])
    page.keyboard.press("m")
    page.keyboard.type("a crack, or a leak")
    press_keys(page, "Enter", "l", "1")
    next_row = get_displayed_row(page)
    page.keyboard.press("b")
    expect(page.locator(".top")).to_contain_text("You relabelled it as jam")
    assert press_keys(page, "x") == row and get_displayed_row(page) == next_row
    assert read_saved_entries(page, session) == [
        (row, "comment"),
        (row, "relabel"),
        (row, "exclude"),
    ]
    assert session.state.entries[0].comment == "a crack, or a leak"
    assert {entry.author for entry in session.state.entries} == {"first reviewer"}

    page.reload()
    assert press_keys(page, "z") == next_row and get_displayed_row(page) == row
    read_saved_entries(page, session)
    assert session.dataset.decode_labels(session.state.final)[row] == "jam"


def test_decisions_survive_a_killed_server_and_a_reload(page, server, session):
    open_review(page, server, session)
    rows = [press_keys(page, "a")]
    read_saved_entries(page, session)
    server.kill()
    rows += [press_keys(page, "a") for _ in range(3)]
    expect(page.locator(".saving")).to_have_text("3 not saved yet")
    server.start()
    assert read_saved_entries(page, session) == [(row, "accept") for row in rows]

    server.kill()
    rows += [press_keys(page, "a") for _ in range(2)]
    url = page.url
    page.goto("about:blank")
    server.start()
    page.goto(url)
    assert get_displayed_row(page) not in rows
    assert read_saved_entries(page, session) == [(row, "accept") for row in rows]


def test_switching_the_dataset_carries_no_decision_over(page, server, session):
    workspace = session.context.workspace
    other_session = create_review_session(workspace, add_table(workspace, TABLE, name="other.csv"))
    row = press_keys(open_review(page, server, session), "x")
    assert read_saved_entries(page, session) == [(row, "exclude")]
    select_option(page, "Dataset", "other.csv")
    expect(page.locator(".facts")).to_contain_text("0 decided")
    next_row = press_keys(page, "a")
    assert (
        read_saved_entries(page, other_session) == [(next_row, "accept")]
        and len(read_saved_entries(page, session)) == 1
    )


def test_two_browsers_at_once_get_different_rows_and_lose_nothing(new_page, server, session):
    pages = {name: open_review(new_page(), server, session, name) for name in ("first", "second")}
    expected_decisions = {
        (press_keys(page, "a"), name) for _ in range(40) for name, page in pages.items()
    }
    for page in pages.values():
        read_saved_entries(page, session)
    assert len({row for row, _ in expected_decisions}) == len(session.state.entries) == 80
    assert {(entry.row, entry.author) for entry in session.state.entries} == expected_decisions


def test_a_stale_card_makes_a_conflict_that_can_be_resolved(new_page, server, session):
    stale, colleague = (
        open_review(new_page(), server, session, name) for name in ("first", "second")
    )
    row = get_displayed_row(stale)
    switch_view(colleague, "Table")
    colleague.get_by_label("Search").first.fill(f"#{row + 2}")
    colleague.keyboard.press("Enter")
    colleague.get_by_text("Select all: 1 row found").click()
    colleague.get_by_role("button", name="Exclude…").click()
    colleague.get_by_role("button", name="Apply to 1 row").click()
    wait_until(lambda: read_saved_entries(stale, session))
    assert press_keys(stale, "a") == row
    assert read_saved_entries(stale, session) == [(row, "exclude"), (row, "accept")]

    switch_view(stale, "Team")
    expect(stale.get_by_role("heading", name="1 conflict")).to_be_visible()
    stale.get_by_role("button", name="Use this").last.click()
    expect(stale.get_by_role("heading", name="0 conflicts")).to_be_visible()
    switch_view(stale, "Export")
    changes = pd.read_csv(io.BytesIO(download_file(stale, "Download the changes")))
    assert changes[["id", "ldaad_label"]].to_numpy().tolist() == [[row, TRUTH[row]]]


def test_a_bulk_decision_shows_its_count_first_and_undoes_as_one(page, server, session):
    switch_view(open_review(page, server, session), "Table")
    select_option(page, "Given", "jam")
    count = int((TABLE.label == "jam").sum())
    page.get_by_text(f"Select all: {count} rows found").click()
    page.get_by_role("button", name="Accept…").click()
    expect(page.get_by_text("whose given label is the likeliest")).to_be_visible()
    page.keyboard.press("Escape")
    page.get_by_role("button", name="Exclude…").click()
    expect(page.get_by_text(f"{count} rows labelled as an anomaly")).to_be_visible()
    assert not session.context.workspace.decisions.read(session.dataset.id)
    page.get_by_role("button", name=f"Apply to {count} rows").click()
    page.get_by_role("button", name=f"Undo: {count} rows excluded").click()
    wait_until(lambda: session.context.refresh_state() or len(session.state.entries) == 2 * count)
    assert not session.state.status.any()


def test_an_audit_ends_in_an_estimate_with_an_interval(page, server, session):
    switch_view(open_review(page, server, session), "When to stop")
    page.get_by_role("button", name="Start an audit").click()
    expect(page.locator(".facts")).to_contain_text("50 to go")
    for _ in range(50):
        digit = session.dataset.classes.index(TRUTH[get_displayed_row(page)]) + 1
        press_keys(page, "l", str(digit))
    hit_count = sum(TABLE.label[row] != TRUTH[row] for row, _ in read_saved_entries(page, session))
    expect(page.get_by_text("The audit is complete")).to_be_visible()
    switch_view(page, "When to stop")
    expect(
        page.get_by_text(f"95% confidence. {hit_count} of 50 random rows were wrong")
    ).to_be_visible()
