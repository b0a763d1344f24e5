"""Drives the Alarms page in a browser, with real mouse and keyboard events."""

from playwright.sync_api import expect


def open_alarms_page(page, server, dataset):
    page.goto(f"{server.url}/alarms?dataset={dataset.id}")
    wait_for_chart(page)


def wait_for_chart(page):
    page.locator(".chart[data-drawn]").wait_for()


def get_chart_range(page):
    return [float(edge) for edge in page.locator(".chart").get_attribute("data-range").split(",")]


def select_range(page, start, end):
    """Drag from `start` to `end`, which are pandas Timestamps."""
    area, (first, last) = page.locator(".area"), get_chart_range(page)
    area.scroll_into_view_if_needed()
    box = area.bounding_box()
    left, right = (
        box["x"] + box["width"] * (time.value / 1e6 - first) / (last - first)
        for time in (start, end)
    )
    y = box["y"] + box["height"] / 3
    page.mouse.move(left, y)
    page.mouse.down()
    page.mouse.move(right, y, steps=3)
    page.mouse.up()
    expect(page.locator(".choice.active")).to_be_visible()


def zoom_to_range(page, start, end):
    previous_stamp = page.locator(".chart").get_attribute("data-detail")
    select_range(page, start, end)
    page.keyboard.press("z")
    expect(page.locator(".chart")).not_to_have_attribute("data-detail", previous_stamp)


def wait_until_applied(page):
    """Wait until every action is saved and the scores reflect it."""
    expect(page.locator(".desk")).to_have_attribute("data-state", "saved")


def get_trace_values(page, name):
    """Return the y values of the trace `name`, with NaN in its gaps."""
    script = "(node, name) => Array.from(node.data.find((trace) => trace.name === name).y)"
    return page.locator(".canvas").evaluate(script, name)


def select_tab(page, name):
    page.get_by_role("tab", name=name).click()
