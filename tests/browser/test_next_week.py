import io
import zipfile

import pandas as pd
from playwright.sync_api import expect

from harness.app import download_file, locate_metric, wait_for_rerun
from ldaad_core.flows.review.registry import ReviewRegistry
from ldaad_core.workspace.records import Decision
from ldaad_core.workspace.workspace import Workspace
from tests.support.tickets import simulate_ticketed_readings


def upload_frames(scope, **frames):
    files = [
        {
            "name": f"{name}.csv",
            "mimeType": "text/csv",
            "buffer": frame.to_csv(index=False).encode(),
        }
        for name, frame in frames.items()
    ]
    scope.locator("input[type=file]").set_input_files(files)


def click_button(page, name):
    wait_for_rerun(page)
    page.get_by_role("button", name=name).last.click()


def test_a_review_of_tickets_carries_over_an_append_and_a_corrected_version(page, server):
    readings, tickets, _ = simulate_ticketed_readings()
    dialog = page.get_by_role("dialog")
    page.goto(f"{server.url}/data")
    upload_frames(page, tickets=tickets, readings=readings[:480])
    expect(dialog.get_by_role("alert")).to_contain_text("'pump-4'")
    dialog.get_by_text("Skip the tickets of unknown devices").click()
    expect(dialog).to_contain_text("6 tickets labelled 120 readings")
    click_button(page, "Add as one dataset")
    expect(page.get_by_text("Classes: normal (360)")).to_be_visible()
    click_button(page, "Confirm and continue")
    click_button(page, "Find wrong labels")
    expect(page.get_by_role("button", name="Review the suspects")).to_be_visible()

    workspace = Workspace(server.directory)
    (record,) = workspace.datasets.list_datasets()
    entries = [Decision(row, "relabel", "fix", "ana", "bearing") for row in range(181, 201)]
    ReviewRegistry(workspace).open_context(record).save_entries(entries)
    page.goto(f"{server.url}/data?dataset={record.id}")
    click_button(page, "Append rows")
    upload_frames(dialog, week2=readings[470:])
    expect(locate_metric(page, "New rows")).to_have_text("160")
    expect(locate_metric(page, "Already stored")).to_have_text("10")
    dialog.get_by_role("button", name="Append").click()
    expect(page.get_by_role("heading", name="640 rows")).to_be_visible()
    expect(page.get_by_role("button", name="Review the suspects")).to_be_visible()

    click_button(page, "Corrected version")
    upload_frames(dialog, corrected=readings.drop(index=190)[::-1])
    expect(locate_metric(page, "Decisions that come back")).to_have_text("19")
    click_button(page, "Add the new version")
    expect(page.get_by_role("heading", name="639 rows")).to_be_visible()
    unmatched = pd.read_csv(io.BytesIO(download_file(page, "Download the unmatched decisions")))
    assert unmatched[["row", "device"]].to_numpy().tolist() == [[192, "pump-2"]]

    click_button(page, "Review the suspects")
    page.get_by_text("Export", exact=True).click()
    corrected = pd.read_csv(io.BytesIO(download_file(page, "Download the tickets")), dtype=str)
    assert corrected.equals(tickets.assign(label=["bearing", "overheating"] * 4).astype(str))
    page.get_by_role("link", name="Results").click()
    archive = zipfile.ZipFile(io.BytesIO(download_file(page, "Download the classifier")))
    assert archive.namelist() == ["classifier.json", "forest.safetensors"]


def test_tickets_are_added_later_and_decisions_are_imported(page, server):
    readings, tickets, _ = simulate_ticketed_readings()
    export = readings[:2].assign(time=readings["time"][:2].dt.tz_localize("UTC"))
    export = export.assign(ldaad_given="normal", ldaad_label=None, ldaad_decision="excluded")
    dialog = page.get_by_role("dialog")
    page.goto(f"{server.url}/data")
    upload_frames(page, utc=readings[1:].assign(time=readings["time"].dt.tz_localize("UTC")))
    expect(page.get_by_role("heading", name="639 rows, 4 columns")).to_be_visible()
    click_button(page, "Add tickets")
    upload_frames(dialog, tickets=tickets)
    expect(dialog).to_contain_text("Say which time zone")
    dialog.get_by_role("combobox").click()
    page.get_by_role("option", name="UTC", exact=True).click()
    click_button(page, "Use these tickets")
    expect(page.get_by_text("Classes: normal (479)")).to_be_visible()

    click_button(page, "Import decisions")
    upload_frames(dialog, export=export)
    expect(locate_metric(page, "Match no row")).to_have_text("1")
    dialog.get_by_role("button", name="Import", exact=True).click()
    expect(page.get_by_text("Restored the review of 1 row.")).to_be_visible()

    click_button(page, "Append rows")
    click_button(page, "Remove the last file")
    click_button(page, "Remove it")
    expect(dialog.get_by_role("alert")).to_contain_text("cannot be removed")
