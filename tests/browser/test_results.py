import io
import re

import pandas as pd
from playwright.sync_api import expect

from harness.app import download_file, locate_metric
from harness.tables import add_table, create_review_session, simulate_noisy_table
from ldaad_core.demo.links import simulate_links
from ldaad_core.workspace.records import Decision
from ldaad_core.workspace.workspace import Workspace
from tests.support.review_page import open_row_cards


def test_the_links_demo_ends_in_a_true_score_card_and_resets_after_confirmation(page, server):
    workspace = Workspace(server.directory)
    user_dataset = add_table(workspace, simulate_noisy_table(100)[0])
    page.goto(server.url)
    page.get_by_role("button", name="Start with the microwave links").click()
    page.get_by_role("button", name="Review the suspects").click()
    open_row_cards(page)
    (table, truth), corrected_count = simulate_links(), 0
    for _ in range(5):
        alternative = page.locator(".label.side-0 b").inner_text()
        corrected_count += (
            alternative == truth[int(page.locator(".card").get_attribute("data-row"))]
        )
        page.keyboard.press("a")
    expect(page.locator(".saving")).to_have_text("All saved")
    page.get_by_role("button", name="See the score card").click()
    expect(locate_metric(page, "Wrong labels that you fixed")).to_have_text(str(corrected_count))
    expect(locate_metric(page, "Top suspects")).to_contain_text(
        f"of {(table.status != truth).sum()}"
    )
    page.get_by_role("button", name="Reset the demo").click()
    page.get_by_role("button", name="Reset for good").click()
    expect(page.get_by_role("button", name="Start with the pump sensor")).to_be_visible()
    assert [dataset.id for dataset in workspace.datasets.list_datasets()] == [user_dataset.id]


def test_results_compare_test_predict_and_make_a_report_that_needs_no_network(page, server):
    workspace = Workspace(server.directory)
    dataset = add_table(workspace, simulate_noisy_table(500)[0], name="<b>plant</b>.csv")
    create_review_session(workspace, dataset).record_decisions(
        [Decision(0, "exclude", "one", "<i>first</i>")]
    )
    page.goto(f"{server.url}/results?dataset={dataset.id}")
    expect(locate_metric(page, "Excluded")).to_have_text("1")
    expect(page.get_by_text("scored on 499 rows")).to_be_visible()
    page.get_by_role("button", name="Run the test").click()
    expect(page.get_by_role("heading", name="With errors injected")).to_be_visible()

    new_table, truth = simulate_noisy_table(80, seed=5)
    for dropped_columns, expected_text in (
        (["flow"], "The new table lacks 'flow'"),
        (["label"], "new.csv: ok"),
    ):
        content = new_table.drop(columns=dropped_columns).iloc[:, ::-1].to_csv(index=False).encode()
        file = {"name": "new.csv", "mimeType": "text/csv", "buffer": content}
        page.locator("input[type=file]").set_input_files(file)
        expect(page.get_by_text(expected_text)).to_be_visible()
    predicted = pd.read_csv(io.BytesIO(download_file(page, "Download the predictions")), dtype=str)
    assert predicted.id.tolist() == new_table.id.tolist()
    assert (predicted.ldaad_predicted == truth).mean() > 0.9

    report = download_file(page, "Download the report").decode()
    page.goto("about:blank")
    page.context.set_offline(True)
    page.set_content(report)
    expect(page.get_by_role("heading", name="<b>plant</b>.csv")).to_be_visible()
    expect(page.get_by_role("cell", name="<i>first</i>")).to_be_visible()
    expect(page.locator(".js-plotly-plot")).to_have_count(2)
    assert re.search(r"Given labels\s+0\.\d+", page.locator("main").inner_text())
