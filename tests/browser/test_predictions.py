from playwright.sync_api import expect

from harness.app import download_file, wait_for_rerun
from harness.tables import add_table
from ldaad_core.flows.review.registry import ReviewRegistry
from ldaad_core.workspace.records import Decision
from ldaad_core.workspace.workspace import Workspace
from tests.support.latencies import make_latency_table


def upload_new_table(page, name, content):
    wait_for_rerun(page)
    file = {"name": name, "mimeType": "text/csv", "buffer": content}
    page.locator("input[type=file]").set_input_files(file)


def test_predictions_ask_about_out_of_range_columns_and_report_staleness(page, server):
    workspace = Workspace(server.directory)
    dataset = add_table(workspace, make_latency_table())
    page.goto(f"{server.url}/results?dataset={dataset.id}")
    download_button = page.get_by_role("button", name="Download the predictions")

    upload_new_table(page, "bare.csv", b"latency\n200\n")
    expect(page.get_by_text("Column 'latency' is typically 200")).to_be_visible()
    expect(download_button).to_have_count(0)
    page.get_by_role("button", name="Label it anyway").click()
    expect(page.get_by_text("bare.csv: slow: 1")).to_be_visible()

    upload_new_table(page, "units.csv", b"latency\n200 ms\n")
    expect(page.get_by_text("units.csv: ok: 1")).to_be_visible()
    page.get_by_role("button", name="Run the test").click()
    expect(page.get_by_role("heading", name="With errors injected")).to_be_visible()

    ReviewRegistry(workspace).open_context(dataset).save_entries(
        [Decision(0, "exclude", "first", "colleague")]
    )
    warning = "Out of date: the labels have changed"
    assert download_file(page, "Download the report").decode().count(warning) == 2
    page.reload()
    expect(page.get_by_text(warning)).to_have_count(2)
    page.get_by_role("button", name="Label it again").click()
    expect(page.get_by_text(warning)).to_have_count(1)
    expect(download_button).to_be_visible()
