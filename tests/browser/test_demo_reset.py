"""A demo reset requires confirmation and deletes only the chosen demo."""

from playwright.sync_api import expect

from ldaad_core.flows.demos import load_demo
from ldaad_core.workspace.records import Decision, Mark
from ldaad_core.workspace.workspace import Workspace


def test_reset_lists_the_work_and_deletes_only_the_chosen_demo(page, server):
    workspace, dialog = Workspace(server.directory), page.get_by_role("dialog")
    reset_button = page.get_by_role("button", name="Reset the demo")
    page.goto(server.url)
    reset_button.click()
    expect(dialog).to_contain_text("nothing to reset")

    links, sensor = (load_demo(workspace, demo) for demo in ("links", "sensor"))
    decisions = [Decision(row, "reject", f"action-{row}", "reviewer") for row in range(2)]
    workspace.decisions.append(links.id, decisions)
    workspace.marks.append(sensor.id, [Mark("vibration", 0, 1, "incident", "operator")])
    page.reload()
    reset_button.click()
    for expected in (links.name, "2 decisions", sensor.name, "1 mark"):
        expect(dialog).to_contain_text(expected)
    dialog.get_by_role("button", name="Cancel").click()
    expect(dialog).to_have_count(0)
    assert len(workspace.datasets.list_datasets()) == 2

    page.goto(f"{server.url}/results?dataset={links.id}")
    reset_button.click()
    expect(dialog).to_contain_text("2 decisions")
    dialog.get_by_role("button", name="Reset for good").click()
    expect(page.get_by_text(f"“{links.name}” has been reset.")).to_be_visible()
    assert [dataset.id for dataset in workspace.datasets.list_datasets()] == [sensor.id]
    assert len(workspace.marks.read(sensor.id)) == 1
    page.get_by_role("link", name="Data").click()
    expect(page.get_by_role("combobox", name="Dataset")).to_have_value(sensor.name)

    page.goto(server.url)
    reset_button.click()
    dialog.get_by_role("button", name="Reset for good").click()
    expect(page.get_by_text(f"“{sensor.name}” has been reset.")).to_be_visible()
    expect(dialog).to_have_count(0)
    assert workspace.datasets.list_datasets() == []
