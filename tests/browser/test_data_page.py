from contextlib import closing

import pytest
from playwright.sync_api import expect

from harness.alarms import add_series, encode_csv, simulate_readings
from harness.app import select_option, wait_for_rerun, wait_until
from ldaad_core.flows import datasets
from ldaad_core.tables.roles.labelled import Roles
from ldaad_core.workspace.workspace import Workspace
from tests.support.workbooks import ROW_COUNT, create_two_sheet_workbook

ROLES = Roles("label", ["size"])


@pytest.fixture(scope="module")
def workspace(server):
    with closing(Workspace(server.directory)) as workspace:
        yield workspace


@pytest.fixture
def dataset(page, server, workspace):
    """A confirmed workbook with a run, open on the Data page."""
    content = create_two_sheet_workbook()
    uploaded = datasets.add_file(workspace, "months.xlsx", content, {"sheet": "January"})
    confirmed = datasets.confirm_table(workspace, uploaded, ROLES)
    workspace.runs.add(confirmed.id, "noise", {}, author="reviewer", summary={})
    page.goto(f"{server.url}/data?dataset={confirmed.id}")
    expect(page.get_by_role("button", name="Confirm and continue")).to_be_visible()
    return confirmed


def test_a_read_option_that_changes_the_table_asks_first(page, workspace, dataset):
    dialog = page.get_by_role("dialog")
    select_option(page, "Sheet", "February")
    expect(dialog).to_contain_text(f"{ROW_COUNT} rows, 3 columns")
    dialog.get_by_role("button", name="Cancel").click()
    expect(dialog).to_have_count(0)
    expect(page.get_by_role("combobox", name="Sheet")).to_have_value("January")
    assert workspace.datasets.has_runs(dataset.id)

    select_option(page, "Sheet", "February")
    dialog.get_by_role("button", name="Read it this way").click()
    expect(page.get_by_role("heading", name=f"{ROW_COUNT} rows, 3 columns")).to_be_visible()
    assert not workspace.datasets.has_runs(dataset.id)
    assert workspace.datasets.get(dataset.id).roles == dataset.roles


def test_choosing_the_guessed_option_keeps_the_run_and_the_roles(page, server, workspace):
    confirmed = add_series(workspace, encode_csv(simulate_readings()[:50]))
    workspace.runs.add(confirmed.id, "train", {}, author="operator", summary={})
    page.goto(f"{server.url}/data?dataset={confirmed.id}")
    select_option(page, "Decimal mark", "point (1.5)")
    select_option(page, "Encoding", "cp1252")
    wait_until(
        lambda: workspace.datasets.list_uploads(confirmed.id)[0].options["encoding"] == "cp1252"
    )
    expect(page.get_by_role("dialog")).to_have_count(0)
    assert workspace.datasets.has_runs(confirmed.id)
    assert workspace.datasets.get(confirmed.id).roles == confirmed.roles


def test_roles_that_would_delete_runs_ask_first(page, workspace, dataset):
    page.get_by_text("Silence false alarms").click()
    expect(page.get_by_text("Channels: size, weight")).to_be_visible()
    dialog = page.get_by_role("dialog")
    page.get_by_role("button", name="Confirm and continue").click()
    dialog.get_by_role("button", name="Cancel").click()
    expect(dialog).to_have_count(0)
    assert workspace.datasets.has_runs(dataset.id)
    page.get_by_role("button", name="Confirm and continue").click()
    dialog.get_by_role("button", name="Delete them and continue").click()
    expect(page.get_by_role("heading", name="Alarms")).to_be_visible()
    assert workspace.datasets.get(dataset.id).job == "alarms"


def test_a_deleted_dataset_leaves_the_url(page, workspace, dataset):
    datasets.add_file(workspace, "other.csv", b"size,label\n1,a\n2,b\n")
    page.get_by_role("button", name="Delete").click()
    page.get_by_role("button", name="Delete for good").click()
    expect(page.get_by_role("combobox", name="Dataset")).to_have_value("other.csv")
    wait_for_rerun(page)
    wait_until(lambda: dataset.id not in page.evaluate("location.href"))
    expect(page.get_by_text("has been deleted")).to_have_count(0)
