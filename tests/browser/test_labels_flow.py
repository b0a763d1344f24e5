import io

import pandas as pd
from playwright.sync_api import expect

from harness.app import (
    download_file,
    locate_metric,
    select_option,
    upload_file,
    wait_for_rerun,
    wait_until,
)
from harness.tables import add_table, simulate_noisy_table
from ldaad_core.demo.links import simulate_links
from ldaad_core.workspace.workspace import Workspace
from tests.support.review_page import open_row_cards

MARKUP = "![x](http://localhost:9/x.png) <img src=//localhost:9/y> **b** [l](/z) :red[c] $d$"


def find_wrong_labels(page):
    page.get_by_role("button", name="Find wrong labels").click()
    expect(page.get_by_role("heading", name="Where the suspects lie")).to_be_visible()
    wait_for_rerun(page)


def test_the_demo_goes_from_one_click_to_an_export_across_a_restart(page, server):
    page.goto(f"{server.url}/data")
    page.get_by_role("button", name="Load the demo data").click()
    page.get_by_role("button", name="Confirm and continue").click()
    find_wrong_labels(page)
    relabel_count = locate_metric(page, "Would be relabelled").inner_text()
    page.get_by_role("slider", name="Relabel above").press("End")
    expect(locate_metric(page, "Would be relabelled")).to_have_text("0")
    assert int(relabel_count) > 30

    page.get_by_role("button", name="Review the suspects").click()
    open_row_cards(page)
    expected = simulate_links()[0].status
    for restart in (True, False):
        for button in ("Accept", "Reject", "Accept"):
            alternative = page.locator(".label.side-0 b").inner_text()
            if button == "Accept":
                expected[int(page.locator(".card").get_attribute("data-row"))] = alternative
            page.get_by_role("button", name=button).click()
        expect(page.locator(".saving")).to_have_text("All saved")
        if restart:
            server.restart()
            page.reload()
    expect(page.locator(".facts")).to_contain_text("6 decided")
    page.get_by_text("Export", exact=True).click()
    table = pd.read_csv(io.BytesIO(download_file(page, "Download the table")))
    assert table.ldaad_label.equals(expected) and (table.ldaad_label != table.status).sum() == 4


def test_a_run_survives_a_reload_and_a_page_switch_and_can_be_cancelled(page, server):
    workspace = Workspace(server.directory)
    dataset = add_table(workspace, simulate_noisy_table(6000)[0])
    page.goto(f"{server.url}/clean?dataset={dataset.id}")
    page.get_by_role("button", name="Advanced").click()
    page.get_by_text("As published").click()
    page.get_by_label("Repeats (M)").first.fill("50")
    page.keyboard.press("Enter")
    wait_for_rerun(page)
    page.keyboard.press("Escape")
    page.get_by_role("button", name="Find wrong labels").click()
    wait_until(lambda: workspace.runs.find_latest(dataset.id, "clean", state="running"))
    page.reload()
    for name in ("Review", "Clean"):
        page.get_by_role("link", name=name).click()
        expect(page.get_by_role("heading", name=name)).to_be_visible()
    page.get_by_role("button", name="Cancel").click()
    expect(page.get_by_text("The last run was cancelled.")).to_be_visible()
    assert workspace.runs.find_latest(dataset.id, "clean").options["n_repeats"] == 50


def test_an_ambiguous_file_is_asked_about_and_a_guess_can_be_changed(page, server):
    lines = [
        f"0{1 + index % 7}/0{1 + index % 5}/2024;{index},5;{'ab'[index % 2]}" for index in range(40)
    ]
    upload_file(page, server, "dates.csv", "\n".join(["Export", "day;size;label", *lines]).encode())
    select_option(page, "Date order", "day first")
    expect(page.get_by_role("heading", name="40 rows, 3 columns")).to_be_visible()
    expect(page.get_by_test_id("glide-cell-1-1")).to_contain_text("2024-02-02")
    select_option(page, "Separator", "tab")
    expect(page.get_by_role("heading", name="3 columns")).to_be_hidden()


def test_an_unreadable_file_gets_a_message_and_can_be_renamed_and_deleted(page, server):
    upload_file(page, server, "picture.png", b"\x89PNG\r\n\x1a\n" + bytes(range(256)))
    expect(page.locator(".ldaad-notice.error")).to_be_visible()
    page.get_by_role("button", name="Rename").click()
    page.get_by_role("textbox", name="Name", exact=True).fill("../../renamed")
    page.keyboard.press("Enter")
    store = Workspace(server.directory).datasets
    wait_until(lambda: store.list_datasets()[0].name == "../../renamed")
    file = store.get_upload_path(store.list_uploads(store.list_datasets()[0].id)[0])
    page.get_by_role("button", name="Delete").click()
    page.get_by_role("button", name="Delete for good").click()
    wait_until(lambda: not file.exists())
    assert "../../renamed" not in [dataset.name for dataset in store.list_datasets()]


def test_markup_in_a_file_stays_text_on_every_page(page, server):
    def assert_no_markup():
        wait_for_rerun(page)
        main = page.get_by_test_id("stMain")
        expect(main.locator("img, .katex, a[href*='/z'], strong:text-is('b')")).to_have_count(0)

    requested_urls = []
    page.on("request", lambda request: requested_urls.append(request.url))
    table = simulate_noisy_table(400)[0].replace({"leak": MARKUP, "north": MARKUP})
    table = table.rename(columns={"flow": MARKUP, "id": f"{MARKUP} id"})
    upload_file(page, server, "![x](y) **b**.csv", table.to_csv(index=False).encode())
    assert_no_markup()
    page.get_by_role("button", name="Confirm and continue").click()
    find_wrong_labels(page)
    assert_no_markup()
    page.get_by_role("button", name="Review the suspects").click()
    page.get_by_role("button", name="Comment").click()
    page.keyboard.insert_text(MARKUP)
    page.keyboard.press("Enter")
    expect(page.locator(".comment")).to_contain_text(MARKUP)
    page.keyboard.press("a")
    for name in ("Cards", "Table", "When to stop", "Team", "Export", "Results"):
        page.get_by_text(name, exact=True).first.click()
        assert_no_markup()
    assert not [url for url in requested_urls if "localhost:9/" in url]
