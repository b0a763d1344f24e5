"""The Data page guesses the device and time, and takes a model's probabilities."""

import numpy as np
from playwright.sync_api import expect

from harness.app import locate_metric, select_option, upload_file
from harness.tickets import list_label_runs, simulate_recordings


def test_guessed_columns_and_own_probabilities_find_an_omitted_event(page, server):
    table = simulate_recordings(device_count=3, row_count=600, event_rows=30, size=0)
    noise = np.random.default_rng(0).uniform(-0.1, 0.1, len(table)).round(3)
    table["score"] = np.where(table.label == "fault", 0.85, 0.15) + noise
    table.iloc[list_label_runs(table)[3], table.columns.get_loc("label")] = "normal"
    upload_file(page, server, "pumps.csv", table.to_csv(index=False).encode())
    expect(page.get_by_role("combobox", name="Device")).to_have_value("device")
    expect(page.get_by_role("combobox", name="Time").last).to_have_value("time")

    page.get_by_text("Use your own model's probabilities").click()
    select_option(page, "Probability columns", "score")
    page.keyboard.press("Escape")
    expect(page.get_by_text("Choose the class that each column")).to_be_visible()
    select_option(page, "Class", "fault")
    page.get_by_role("button", name="Confirm and continue").click()
    expect(page.get_by_text("device: device · time: time · your model's")).to_be_visible()
    page.get_by_role("button", name="Find wrong labels").click()
    expect(locate_metric(page, "Suspect events")).to_have_text("1")
