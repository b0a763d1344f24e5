"""A page shows the requested dataset or says why it cannot. It never substitutes another."""

import pytest
from playwright.sync_api import expect

from harness.alarms import add_series, encode_csv, simulate_readings
from harness.app import select_option, wait_for_rerun
from harness.tables import add_table, simulate_noisy_table
from ldaad_core.flows import datasets
from ldaad_core.workspace.workspace import Workspace

TABLE = simulate_noisy_table(60)[0]


@pytest.fixture
def workspace(server):
    workspace = Workspace(server.directory)
    for dataset in workspace.datasets.list_datasets():
        workspace.datasets.delete(dataset.id)
    return workspace


def get_picker(page):
    return page.get_by_role("combobox", name="Dataset")


def navigate_to(page, title):
    wait_for_rerun(page)
    page.get_by_test_id("stHeader").get_by_role("link", name=title).click()
    expect(page.get_by_role("heading", name=title, exact=True)).to_be_visible()
    wait_for_rerun(page)


def test_delete_in_a_stale_tab_does_not_select_another_dataset(page, server, workspace):
    deleted, remaining = (add_table(workspace, TABLE) for _ in range(2))  # with equal names
    page.goto(f"{server.url}/data?dataset={deleted.id}")
    expect(page.get_by_role("heading", name="60 rows")).to_be_visible()
    wait_for_rerun(page)
    workspace.datasets.delete(deleted.id)

    page.get_by_role("button", name="Delete").click()
    expect(page.get_by_text("This dataset has been deleted")).to_be_visible()
    expect(page.get_by_role("button", name="Delete")).to_have_count(0)
    expect(get_picker(page)).to_have_value("")
    page.reload()
    expect(page.get_by_text("This dataset has been deleted")).to_be_visible()

    select_option(page, "Dataset", remaining.name)
    expect(page).to_have_url(f"{server.url}/data?dataset={remaining.id}")
    expect(page.get_by_text("This dataset has been deleted")).to_have_count(0)


def test_navigation_reports_that_the_tabs_dataset_was_deleted(page, server, workspace):
    deleted, _ = (add_table(workspace, TABLE, name) for name in ("first.csv", "second.csv"))
    page.goto(f"{server.url}/review?dataset={deleted.id}")
    expect(get_picker(page)).to_have_value("first.csv")
    workspace.datasets.delete(deleted.id)
    navigate_to(page, "Data")
    expect(page.get_by_text("This dataset has been deleted")).to_be_visible()
    expect(page.get_by_role("button", name="Delete")).to_have_count(0)


@pytest.mark.parametrize(
    ("path", "reason", "link_label", "target_path"),
    [
        ("review", "has no confirmed columns yet", "Confirm its columns", "data"),
        ("results", "has no confirmed columns yet", "Confirm its columns", "data"),
        ("alarms", "is a labelled table", "Open it on the Clean page", "clean"),
    ],
)
def test_a_link_to_an_unsuitable_dataset_leads_to_its_page(
    page, server, workspace, path, reason, link_label, target_path
):
    name = "![](a.png) requested.csv"
    if target_path == "data":
        requested = datasets.add_file(workspace, name, encode_csv(TABLE))
    else:
        requested = add_table(workspace, TABLE, name)
    add_table(workspace, TABLE)
    add_series(workspace, encode_csv(simulate_readings()))
    page.goto(f"{server.url}/{path}?dataset={requested.id}")
    expect(page.get_by_text(f"“{name}” {reason}")).to_be_visible()
    expect(get_picker(page)).to_have_value("")
    page.get_by_role("link", name=link_label).click()
    expect(page).to_have_url(f"{server.url}/{target_path}?dataset={requested.id}")
    expect(get_picker(page)).to_have_value(name)


def test_navigation_keeps_the_last_dataset_of_each_kind(page, server, workspace):
    table = add_table(workspace, TABLE, "first.csv")
    add_table(workspace, TABLE, "more recent.csv")
    add_series(workspace, encode_csv(simulate_readings()), "pump.csv")
    page.goto(f"{server.url}/review?dataset={table.id}")
    expect(get_picker(page)).to_have_value("first.csv")
    for title, expected in (("Alarms", "pump.csv"), ("Data", "pump.csv"), ("Review", "first.csv")):
        navigate_to(page, title)
        expect(get_picker(page)).to_have_value(expected)
        expect(page.get_by_text("To work on another dataset")).to_have_count(0)


def test_history_navigation_closes_the_dialog_of_the_previous_dataset(page, server, workspace):
    first, _ = (add_table(workspace, TABLE, name) for name in ("first.csv", "second.csv"))
    page.goto(f"{server.url}/data?dataset={first.id}")
    expect(get_picker(page)).to_have_value("first.csv")
    select_option(page, "Dataset", "second.csv")
    page.get_by_role("button", name="Delete").click()
    expect(page.get_by_role("dialog")).to_contain_text("second.csv")
    page.go_back()
    expect(page.get_by_role("dialog")).to_have_count(0)
    expect(get_picker(page)).to_have_value("first.csv")


def test_the_data_page_shows_a_remaining_dataset_after_ones_own_delete(page, server, workspace):
    deleted, _ = (add_table(workspace, TABLE, name) for name in ("first.csv", "second.csv"))
    page.goto(f"{server.url}/data?dataset={deleted.id}")
    page.get_by_role("button", name="Delete").click()
    page.get_by_role("button", name="Delete for good").click()
    expect(get_picker(page)).to_have_value("second.csv")
    navigate_to(page, "Review")
    expect(get_picker(page)).to_have_value("second.csv")
