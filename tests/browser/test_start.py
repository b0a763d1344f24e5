"""The event story, from a run in progress to its results, continued through the Start page."""

import re

from playwright.sync_api import expect

from ldaad_core.demo.chillers import simulate_chillers
from ldaad_core.flows.demos import load_demo
from ldaad_core.flows.review.registry import ReviewRegistry
from ldaad_core.flows.review.run_records import CleaningOptions
from ldaad_core.jobs.worker import execute_run
from ldaad_core.workspace.workspace import Workspace
from tests.support.review_page import press_keys, read_saved_entries


def test_the_event_story_shows_progress_and_is_continued_from_the_start_page(page, server):
    workspace = Workspace(server.directory)
    registry, dataset = ReviewRegistry(workspace), load_demo(workspace, "chillers")
    # Not submitted, so it stays queued until the test executes it.
    run = registry.open_context(dataset).add_cleaning_run(CleaningOptions(), 0, "tester")
    page.goto(server.url)
    open_work = page.locator(".st-key-open_work")
    expect(open_work).to_contain_text("Looking for wrong labels")
    page.get_by_role("button", name="Start with the chiller tickets").click()
    page.get_by_role("button", name="Next: review").click()
    expect(page.get_by_role("heading", name="Review")).to_be_visible()
    expect(page.get_by_text("This page continues by itself")).to_be_visible()
    expect(page.get_by_role("progressbar")).to_be_visible()
    expect(page.get_by_text("Nothing has been proposed")).to_have_count(0)

    execute_run(workspace, run)
    session = registry.open_session(dataset)
    expect(page.locator(".top")).to_contain_text(re.compile(r"chiller-\d"))
    press_keys(page, "a")
    rows = [row for row, _ in read_saved_entries(page, session)]
    page.get_by_role("link", name="Start").click()
    expect(open_work).to_contain_text(f"{len(session.events) - 1} suspect events")
    open_work.get_by_role("button", name="Continue the review").click()
    expect(page.get_by_role("button", name=f"Undo: event of {len(rows)} rows")).to_be_visible()

    page.get_by_role("button", name="See the score card").click()
    data = simulate_chillers()
    is_wrong = data.given_labels != data.true_labels
    assert is_wrong[rows].sum() > 20
    expect(page.locator(".st-key-summary")).to_contain_text(
        f"1 decision fixed {is_wrong[rows].sum()} of the {is_wrong.sum()} wrong labels"
    )
