import re
from contextlib import closing

import joblib
import pandas as pd
import pytest
from playwright.sync_api import expect

from harness.alarm_page import open_alarms_page, select_range
from harness.alarms import SimulatedOperator, add_series, encode_csv, simulate_readings
from harness.app import wait_for_rerun
from ldaad_core.workspace.workspace import Workspace
from tests.support.appends import append_file, remove_file

DATA = simulate_readings()[:800]
FIRST, LATER = DATA[:600], DATA[600:]


@pytest.fixture(scope="module")
def workspace(server):
    with closing(Workspace(server.directory)) as workspace:
        yield workspace


@pytest.fixture
def dataset(workspace):
    dataset = add_series(workspace, encode_csv(FIRST))
    SimulatedOperator(workspace, dataset).update_scores()
    return dataset


def select_file(page, button_name, filename, content):
    page.get_by_role("button", name=button_name).click()
    file = {"name": filename, "mimeType": "text/csv", "buffer": content}
    page.locator('input[type="file"]').set_input_files(file)
    return page.get_by_role("dialog")


def expect_row_count(page, row_count):
    expect(page.get_by_text(f"{row_count} rows · ")).to_be_visible()
    expect(page.get_by_role("progressbar")).to_have_count(0)
    wait_for_rerun(page)


def test_a_wrong_append_is_previewed_then_replaced_and_removed(page, server, workspace, dataset):
    open_alarms_page(page, server, dataset)
    wrong = encode_csv(LATER.assign(load=LATER["load"] * 1000))
    dialog = select_file(page, "Append data", "wrong.csv", wrong)
    expect(dialog).to_contain_text(re.compile(r"New rows\s*200.*This file: 23 Oct 2026 09:00"))
    expect(dialog).to_contain_text("far outside")
    assert len(workspace.datasets.list_uploads(dataset.id)) == 1
    dialog.get_by_role("button", name="Append", exact=True).click()
    expect_row_count(page, 800)
    report = page.locator(".ldaad-notice.success")
    expect(report).to_contain_text("Added 200 rows")
    page.get_by_role("button", name="Dismiss").click()
    expect(report).to_have_count(0)

    dialog = select_file(page, "Append data", "right.csv", encode_csv(DATA[590:]))
    expect(dialog).to_contain_text(re.compile(r"Stored with other values\s*200"))
    append_button = dialog.get_by_role("button", name="Append", exact=True)
    expect(append_button).to_be_disabled()
    dialog.get_by_text("Replace them").click()
    append_button.click()
    expect(report).to_contain_text("Replaced the values of 200 rows")

    for filename in ("right.csv", "wrong.csv"):
        page.get_by_role("button", name="Append data").click()
        remove_button = dialog.get_by_role("button", name=re.compile("Remove$")).first
        remove_button.click()
        dialog.get_by_role("button", name="Keep it").click()
        remove_button.click()
        expect(dialog).to_contain_text(f"Remove “{filename}”")
        dialog.get_by_role("button", name="Remove the file").click()
        expect(report).to_contain_text(f"Removed {filename!r}")
        expect(dialog).to_have_count(0)
    expect_row_count(page, 600)


def test_an_open_page_follows_another_users_changes_and_keeps_typed_text(
    page, server, workspace, dataset
):
    open_alarms_page(page, server, dataset)
    select_range(page, DATA["time"][290], DATA["time"][330])
    page.get_by_label("Note").fill("a draft")
    append_file(workspace, dataset, "later.csv", encode_csv(LATER))
    expect_row_count(page, 800)
    expect(page.get_by_label("Note")).to_have_value("a draft")

    page.get_by_role("button", name="Advanced").click()
    text_box = page.get_by_role("textbox", name="Train until")
    text_box.fill("2026-10-22")
    remove_file(workspace, dataset, "later.csv")
    expect_row_count(page, 600)
    expect(text_box).to_have_value("2026-10-22")
    page.keyboard.press("Escape")
    expect(page.get_by_role("dialog")).to_have_count(0)
    append_file(workspace, dataset, "later.csv", encode_csv(LATER))
    expect_row_count(page, 800)
    expect(page.get_by_role("dialog")).to_have_count(0)

    workspace.datasets.delete(dataset.id)
    expect(page.get_by_text("800 rows · ")).to_have_count(0)
    expect(page.locator(".chart")).to_have_count(0)


def test_the_report_of_an_import_stays_through_a_rerun(page, server, workspace, dataset):
    open_alarms_page(page, server, dataset)
    content = f"start,end,kind\n{DATA['time'][305]},{DATA['time'][315]},false_alarm".encode()
    dialog = select_file(page, "Import marks", "marks.csv", content)
    dialog.get_by_role("button", name="Import", exact=True).click()
    expect(dialog).to_have_count(0)
    append_file(workspace, dataset, "later.csv", encode_csv(LATER))
    expect_row_count(page, 800)
    expect(page.locator(".ldaad-notice.success")).to_contain_text("Imported 1 mark.")


def test_series_that_differ_after_a_dot_download_under_their_own_names(page, server, workspace):
    frames = {"10.0.0.1": DATA[:300], "10.0.0.2": DATA[300:600]}
    fleet = add_series(
        workspace, encode_csv(pd.concat(frames, names=["host"]).reset_index(level=0))
    )
    with joblib.parallel_config("sequential"):
        SimulatedOperator(workspace, fleet, "10.0.0.1").update_scores()
    for name in frames:
        page.goto(f"{server.url}/alarms?dataset={fleet.id}&series={name}")
        page.get_by_role("button", name="Export").click()
        wait_for_rerun(page)
        with page.expect_download() as download:
            page.get_by_role("button", name="Marks as CSV").click()
        assert download.value.suggested_filename == f"{name}_marks.csv"
