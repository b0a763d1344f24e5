"""An operator's path through scopes, a new normal, a planned window and a fleet-wide mark."""

from playwright.sync_api import expect

from harness.alarm_page import select_range, select_tab, wait_for_chart, wait_until_applied
from harness.app import wait_for_rerun
from ldaad_core.flows.alarms.history import DatasetHistory
from ldaad_core.workspace.workspace import Workspace
from tests.support.nightly_fleet import JOB_ROWS, SHIFT_ROW, TIMES, add_trained_fleet


def test_a_mark_is_explained_changed_copied_and_undone(page, server):
    workspace = Workspace(server.directory)
    dataset = add_trained_fleet(workspace)

    def list_scopes():
        all_series = DatasetHistory(workspace, dataset.id).list_series()
        return [[mark.scope for mark in series.marks.values()] for series in all_series]

    def click_button(name, parent=page):
        parent.get_by_role("button", name=name).click()

    page.goto(f"{server.url}/alarms?dataset={dataset.id}&series=north")
    wait_for_chart(page)
    bar, dialog = page.locator(".choice"), page.get_by_role("dialog")
    select_range(page, TIMES[JOB_ROWS[0] - 8], TIMES[JOB_ROWS[0] + 8])
    page.keyboard.press("f")
    expect(bar).to_contain_text("4 repeats silenced")
    expect(bar.get_by_role("button", pressed=True)).to_have_text("On this schedule")
    click_button("At any time", bar)
    expect(bar).to_contain_text("5 repeats silenced")

    click_button("Apply to other series", bar)
    click_button("Preview", dialog)
    expect(dialog).to_contain_text("1 known incident would no longer alarm, in 'south'")
    assert list_scopes() == [["always"], [], []]
    click_button("Apply to 2 series", dialog)
    expect(dialog).to_have_count(0)
    assert list_scopes() == [["always"]] * 3
    click_button("All series")
    expect(page.locator("tr.series", has_text="south")).to_contain_text("1 known incident lost")
    click_button("Undo mark on 2 series")
    wait_until_applied(page)
    assert list_scopes() == [["always"], [], []]

    click_button("Planned windows")
    dialog.get_by_label("From").fill("16 Mar 2026 06:00")
    dialog.get_by_label("Until").fill("soon")
    click_button("Add the window", dialog)
    expect(dialog).to_contain_text("'soon' cannot be used")
    dialog.get_by_label("Until").fill("16 Mar 2026 08:00")
    click_button("Add the window", dialog)
    expect(dialog).to_have_count(0)
    assert list_scopes() == [["always", "once"], ["once"], ["once"]]

    wait_for_rerun(page)
    page.locator("tr.series", has_text="west").click()
    wait_for_chart(page)
    select_range(page, TIMES[SHIFT_ROW - 4], TIMES[SHIFT_ROW + 90])
    click_button("This is the new normal")
    expect(page.locator(".headline")).to_have_text("1 alarm silenced, none remain")
    select_tab(page, "Marks")
    expect(page.locator(".listed-mark").last).to_contain_text("Planned window")

    click_button("Advanced")
    dialog.get_by_role("textbox", name="Train until").fill("1 Mar 2026")
    click_button("Train again", dialog)
    expect(dialog).to_contain_text("No rows lie from the start until 1 Mar 2026")
