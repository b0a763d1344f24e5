"""The name, label and comment inputs, and the filters, in one review."""

from playwright.sync_api import expect

from harness.tables import add_table, create_review_session, simulate_noisy_table
from ldaad_core.workspace.workspace import Workspace
from tests.support.review_page import open_review, press_keys, read_saved_entries, switch_view


def test_a_reviewer_names_themselves_relabels_comments_and_searches(page, server):
    table = simulate_noisy_table(300, noise=0.2)[0]
    table["label"] = (table.label != "ok").astype(int)
    table["ticket"] = [f"The operator saw smoke at unit {row}" for row in table.index]
    workspace = Workspace(server.directory)
    session = create_review_session(workspace, add_table(workspace, table))
    open_review(page, server, session).get_by_label("Your name").fill("second reviewer")
    rows = [press_keys(page, "Enter", "l", "1"), press_keys(page, "l", "0")]
    expected = [
        (row, "reject" if table.label[row] == label else "relabel")
        for row, label in zip(rows, (1, 0), strict=True)
    ]
    assert read_saved_entries(page, session) == expected
    assert [(entry.author, entry.label) for entry in session.state.entries] == [
        ("second reviewer", "1"),
        ("second reviewer", "0"),
    ]
    expect(page.get_by_role("button", name=f"Undo: row {rows[1] + 2}")).to_be_visible()
    expect(page.get_by_label("Your name")).to_have_value("second reviewer")

    row = press_keys(page, "m", *"odd", "Enter", "m", *"wrong", "Enter")
    expect(page.locator(".identifiers")).to_contain_text(table.ticket[row])
    page.get_by_role("button", name="Remove", exact=True).last.click()
    page.get_by_role("button", name="Edit", exact=True).click()
    press_keys(page, *"ity", "Enter")
    expect(page.locator(".comment")).to_have_text(["second reviewer: oddity"])
    read_saved_entries(page, session)
    page.reload()
    page.get_by_role("button", name="Undo: comment").click()
    expect(page.locator(".comment")).to_have_text(["second reviewer: odd"])
    press_keys(page, "y")
    read_saved_entries(page, session)

    switch_view(page, "Table")
    page.get_by_label("Search").first.fill("oddity")
    page.keyboard.press("Enter")
    expect(page.get_by_text("Select all: 1 row found")).to_be_visible()
    for view in ("Cards", "Table"):
        switch_view(page, view)
    expect(page.get_by_label("Search").first).to_have_value("oddity")
    expect(page.get_by_text("Select all: 1 row found")).to_be_visible()
    page.get_by_test_id("stDataFrame").hover()
    page.get_by_role("button", name="Undo: row").click(trial=True)  # Fails if it is covered.


def test_a_label_is_typed_if_one_digit_would_be_ambiguous(page, server):
    table = simulate_noisy_table(200, noise=0.2)[0]
    table["label"] = table.label.map({"ok": 2, "leak": 1, "jam": 12})
    workspace = Workspace(server.directory)
    session = create_review_session(workspace, add_table(workspace, table))
    press_keys(open_review(page, server, session), "l", "1", "2", "Enter", "l", "1", "Enter")
    read_saved_entries(page, session)
    assert [entry.label for entry in session.state.entries] == ["12", "1"]
