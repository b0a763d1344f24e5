"""Drives the Review page in Chromium."""

import re

from playwright.sync_api import expect

from harness.app import wait_for_rerun


def open_review(page, server, session, name=None):
    page.goto(f"{server.url}/review?dataset={session.dataset.id}")
    if name:
        page.get_by_label("Your name").fill(name)
        page.keyboard.press("Enter")
        wait_for_rerun(page)
    get_displayed_row(page)
    return page


def get_displayed_row(page):
    card = page.locator(".card")
    expect(card).to_have_attribute("data-row", re.compile(r"\d+"))
    return int(card.get_attribute("data-row"))


def press_keys(page, *keys):
    """Returns the row that was displayed before the first key."""
    row = get_displayed_row(page)
    for key in keys:
        page.keyboard.press(key)
    return row


def read_saved_entries(page, session):
    """Waits for an empty outbox, and returns the log as (row, verdict) pairs."""
    expect(page.locator(".saving")).to_have_text("All saved")
    session.context.refresh_state()
    return [(entry.row, entry.verdict) for entry in session.state.entries]


def switch_view(page, name):
    page.get_by_text(name, exact=True).click()
    wait_for_rerun(page)


def open_row_cards(page):
    """In a table with times, the first card is an event's if the run found one."""
    get_displayed_row(page)
    if page.locator(".event").count():
        switch_view(page, "Row cards")
    expect(page.locator(".context")).to_be_visible()
