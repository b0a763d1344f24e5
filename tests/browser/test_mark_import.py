"""The import dialog asks about a name that matches no series."""

import json
from contextlib import closing

from playwright.sync_api import expect

from harness.alarm_page import open_alarms_page
from harness.alarms import SPIKES, SimulatedOperator, add_series, encode_csv, simulate_readings
from harness.app import wait_until
from ldaad_core.workspace.workspace import Workspace


def test_the_marks_of_a_similar_file_name_are_imported_only_when_chosen(page, server):
    series = simulate_readings()[:800]
    windows = {
        name: [[str(series["time"][row - 5]), str(series["time"][row + 5])]]
        for name, row in zip(("10.0.0.2.csv", "gateway.csv"), SPIKES, strict=False)
    }
    file = {"name": "nab.json", "mimeType": "text/json", "buffer": json.dumps(windows).encode()}
    with closing(Workspace(server.directory)) as workspace:
        operator = SimulatedOperator(
            workspace, add_series(workspace, encode_csv(series), "10.0.0.1.csv")
        )
        operator.update_scores()
        open_alarms_page(page, server, operator.dataset)
        page.get_by_role("button", name="Import marks").click()
        page.locator('input[type="file"]').set_input_files(file)
        dialog = page.get_by_role("dialog")
        import_button = dialog.get_by_role("button", name="Import", exact=True)
        import_button.click()
        expect(dialog).to_contain_text("Choose the name that means '10.0.0.1.csv'")
        assert operator.series.log == []
        dialog.get_by_role("combobox").click()
        page.get_by_role("option", name="gateway.csv").click()
        import_button.click()
        wait_until(lambda: operator.series.log)
        assert [mark.start for mark in operator.series.log] == [series["time"][SPIKES[1] - 5].value]
