"""An open Review page while a colleague changes the dataset."""

import numpy as np
import pytest
from playwright.sync_api import expect

from harness.app import select_option, wait_for_rerun, wait_until
from harness.tables import add_table, create_review_session, simulate_noisy_table
from ldaad_core.flows import datasets
from ldaad_core.flows.review import row_search
from ldaad_core.tables.roles.labelled import Roles
from ldaad_core.workspace.records import Decision, generate_id
from ldaad_core.workspace.workspace import Workspace
from tests.support.review_page import open_review, press_keys, read_saved_entries, switch_view

GRID_ROW_PIXELS = 35


@pytest.fixture
def session(server):
    workspace = Workspace(server.directory)
    return create_review_session(
        workspace, add_table(workspace, simulate_noisy_table(noise=0.2)[0])
    )


def check_row(page, index):
    wait_for_rerun(page)
    position = {"x": 16, "y": GRID_ROW_PIXELS * (index + 1.5)}
    page.get_by_test_id("stDataFrame").click(position=position, delay=50)


def test_checked_boxes_stay_on_their_rows_when_a_colleague_decides_one(page, server, session):
    switch_view(open_review(page, server, session), "Table")
    select_option(page, "Status", "open")
    exclude = page.get_by_role("button", name="Exclude…")
    expect(exclude).to_be_disabled()
    rows = row_search.find_rows(session, row_search.RowFilters()).tolist()
    for count, index in enumerate((2, 4), 1):
        session.record_decisions([Decision(rows[count - 1], "reject", generate_id(), "colleague")])
        check_row(page, index)
        expect(page.get_by_text(f"{count} row{'s' * (count > 1)} selected")).to_be_visible()
    exclude.click()
    expect(page.get_by_text(f"2 rows (#{rows[2] + 2}, #{rows[4] + 2})")).to_be_visible()
    page.get_by_role("button", name="Apply to 2 rows").click()
    expect(page.get_by_role("button", name="Undo: 2 rows excluded")).to_be_visible()
    expect(exclude).to_be_disabled()
    session.context.refresh_state()
    assert [entry.row for entry in session.state.entries[2:]] == [rows[2], rows[4]]


def test_checked_boxes_stay_on_their_rows_when_the_filter_changes(page, server, session):
    switch_view(open_review(page, server, session), "Table")
    row = row_search.find_rows(session, row_search.RowFilters())[5]
    check_row(page, 5)
    select_option(page, "Given", session.dataset.classes[session.dataset.given[row]])
    page.get_by_role("button", name="Exclude…").click()
    expect(page.get_by_text(f"1 row (#{row + 2})")).to_be_visible()


def test_an_open_tab_moves_to_a_new_run_and_keeps_its_typed_comment(page, server, session):
    row = press_keys(open_review(page, server, session), "m", *"odd")
    create_review_session(session.context.workspace, session.context.load_record(), method="paper")
    expect(page.locator(".panel input")).to_have_value("odd")
    statistics = page.locator(".facts").inner_text()
    expect(page.locator(".facts")).not_to_have_text(statistics, use_inner_text=True)
    page.keyboard.type(" row")
    press_keys(page, "Enter", "x")
    expect(page.locator(".label.side-0")).to_contain_text("of the votes")
    assert read_saved_entries(page, session) == [(row, "comment"), (row, "exclude")]
    assert session.state.entries[0].comment == "odd row"


def test_an_open_tab_reports_changed_roles_and_a_deleted_dataset(page, server, session):
    workspace, dataset = session.context.workspace, session.context.load_record()
    open_review(page, server, session)
    datasets.confirm_table(workspace, dataset, Roles("label", ["flow"]))
    expect(page.get_by_text("The features have changed")).to_be_visible()
    datasets.confirm_table(workspace, dataset, Roles("site", ["flow"]))
    expect(page.locator(".problem")).to_contain_text("label column or read options have changed")
    workspace.datasets.delete(dataset.id)
    expect(page.locator(".problem")).to_contain_text("has been deleted")
    expect(page.locator(".card")).to_be_hidden()
    expect(page.locator(".saving")).to_have_text("")


def test_an_audit_is_replaced_only_on_confirmation_and_outlasts_a_bulk_accept(
    page, server, session
):
    session.samples.start_audit(50, "colleague", seed=0)
    sample = session.samples.find_latest("audit")
    session.record_bulk_decision(
        np.array(sample.rows), Decision(0, "accept", generate_id(), "x", source="bulk")
    )
    switch_view(open_review(page, server, session), "When to stop")
    page.get_by_role("button", name="Start an audit").click()
    page.get_by_role("button", name="Keep it").click()
    page.get_by_role("button", name="Continue (50 to go)").click()
    expect(page.locator(".top")).to_contain_text("your answer replaces a bulk decision")
    assert press_keys(page, "k") == sample.rows[0]
    switch_view(page, "When to stop")
    expect(page.get_by_text("0 of 1 random rows were wrong")).to_be_visible()
    page.get_by_role("button", name="Start an audit").click()
    page.get_by_role("button", name="Replace it").click()
    wait_until(lambda: session.samples.find_latest("audit") != sample)
    expect(page.locator(".facts")).to_contain_text("50 to go")
