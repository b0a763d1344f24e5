"""The Data page stores the state column, counters and sentinel values that the form shows."""

import numpy as np
from playwright.sync_api import expect

from harness.alarms import encode_csv, simulate_readings
from harness.app import upload_file, wait_for_rerun, wait_until
from ldaad_core.workspace.workspace import Workspace


def test_the_state_is_preselected_and_overrides_are_stored(page, server):
    frame = simulate_readings().head(600).assign(mode=np.repeat(["on", "off"] * 3, 100))
    upload_file(page, server, "pump.csv", encode_csv(frame))
    expect(page.get_by_text("Column 'mode' is context")).to_be_attached()
    page.get_by_text("Counters and special values").click()
    for label in ("Guess counters", "Guess sentinel values", "Alarm on range marks"):
        page.get_by_text(label, exact=True).click()
        wait_for_rerun(page)
    sentinels = page.get_by_role("textbox", name="Sentinel values")
    sentinels.fill("none")
    sentinels.press("Enter")
    expect(page.get_by_text("are not numbers")).to_be_visible()
    sentinels.fill("-1 0.5")
    sentinels.press("Enter")
    expect(page.get_by_text("are not numbers")).to_have_count(0)
    wait_for_rerun(page)
    page.get_by_role("button", name="Confirm and continue").click()
    datasets = Workspace(server.directory).datasets
    wait_until(lambda: datasets.list_datasets()[0].roles)
    expected = {"state": "mode", "counters": [], "sentinels": [-1, 0.5], "range_marks": False}
    assert datasets.list_datasets()[0].roles.items() >= expected.items()
