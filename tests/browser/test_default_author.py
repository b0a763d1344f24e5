"""Reviewers who have typed no name are still distinct authors."""

import getpass
import re

from playwright.sync_api import expect

from harness.tables import add_table, create_review_session, simulate_noisy_table
from ldaad_core.workspace.workspace import Workspace


def test_only_the_first_browser_gets_the_system_users_name(new_page, server):
    workspace = Workspace(server.directory)
    dataset = add_table(workspace, simulate_noisy_table(300)[0])
    create_review_session(workspace, dataset)
    url = f"{server.url}/review?dataset={dataset.id}"
    first, second = new_page(), new_page()
    first.goto(url)
    first.get_by_role("button", name="Reject").click()
    expect(first.locator(".saving")).to_have_text("All saved")

    second.goto(url)
    expect(second.locator(".card")).to_have_attribute("data-row", re.compile(r"\d+"))
    second.keyboard.press("z")
    second.get_by_role("button", name="Reject").click()
    expect(second.locator(".saving")).to_have_text("All saved")
    decisions = workspace.decisions.read(dataset.id)
    assert [decision.verdict for decision in decisions] == ["reject", "reject"]
    assert decisions[0].author == getpass.getuser()
    assert re.fullmatch(r"reviewer \w{6}", decisions[1].author)

    server.restart()
    for page, decision in ((second, decisions[1]), (first, decisions[0])):
        page.goto(url)
        expect(page.get_by_label("Your name")).to_have_value(decision.author)
