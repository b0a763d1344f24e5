"""axe-core on both components, in the light and dark colour schemes."""

import pytest
from axe_playwright_python.sync_playwright import Axe
from playwright.sync_api import expect

from tests.support.review_page import open_row_cards

COMPONENT_SELECTOR = "[data-testid^=stBidiComponent]"


def find_serious_violations(page):
    violations = Axe().run(page, context=COMPONENT_SELECTOR).response["violations"]
    return [
        (violation["id"], node["html"], node["failureSummary"])
        for violation in violations
        if violation["impact"] in ("serious", "critical")
        for node in violation["nodes"]
    ]


@pytest.mark.parametrize("scheme", ["light", "dark"])
def test_the_card_and_the_chart_have_no_serious_violation(new_page, server, scheme):
    page = new_page(color_scheme=scheme)
    page.goto(server.url)
    page.get_by_role("button", name="Start with the microwave links").press("Enter")
    page.get_by_role("button", name="Review the suspects").press("Enter")
    open_row_cards(page)
    for key in "lmo":
        page.keyboard.press(key)
        assert find_serious_violations(page) == []
        page.keyboard.press("Escape")

    page.get_by_role("link", name="Start").press("Enter")
    page.get_by_role("button", name="Start with the pump sensor").press("Enter")
    expect(page.locator(f"{COMPONENT_SELECTOR} .scatterlayer .trace").first).to_be_attached()
    assert find_serious_violations(page) == []
