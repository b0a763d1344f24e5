import os
from contextlib import closing

import pytest
from playwright.sync_api import expect, sync_playwright

from harness.app import NO_BROWSER_MESSAGE, AppServer, launch_chromium
from ldaad_core.demo.links import simulate_links
from ldaad_core.demo.sensor import simulate_sensor
from ldaad_core.workspace.workspace import Workspace

BROWSER_TIMEOUT_MS = 60_000
# The `filterwarnings` of pyproject.toml, for servers, workers and commands that tests start.
os.environ["PYTHONWARNINGS"] = r"error:::/ldaad_core\..*/,error:::__main__"


@pytest.fixture
def workspace(tmp_path):
    with closing(Workspace(tmp_path / "workspace")) as workspace:
        yield workspace


@pytest.fixture
def example_files(tmp_path, monkeypatch):
    """Changes to a directory that holds the input files of the manual's examples."""
    monkeypatch.chdir(tmp_path)
    simulate_links()[0].to_csv("links.csv", index=False)
    readings, events = simulate_sensor()
    readings.to_csv("pump.csv", index=False)
    readings.tail(1000).to_csv("today.csv", index=False)
    events.head(3).to_csv("marks.csv", index=False)


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    """One server per test module. `Workspace(server.directory)` opens its data."""
    app_server = AppServer(tmp_path_factory.mktemp("app") / "workspace").start()
    yield app_server
    app_server.kill()


@pytest.fixture(scope="session")
def chromium():
    with sync_playwright() as playwright:
        browser = launch_chromium(playwright)
        if browser is None:
            (pytest.fail if os.environ.get("CI") else pytest.skip)(NO_BROWSER_MESSAGE)
        expect.set_options(timeout=BROWSER_TIMEOUT_MS)
        yield browser
        browser.close()


@pytest.fixture
def new_page(chromium):
    """Opens a page in a new context. A script error or an external request fails the test."""
    contexts, errors = [], []

    def record_request(request):
        if not request.url.startswith(("http://localhost:", "http://127.0.0.1:", "blob:", "data:")):
            errors.append(f"fetched {request.url}")

    def open_page(**options):
        defaults = {"viewport": {"width": 1366, "height": 768}, "timezone_id": "America/New_York"}
        contexts.append(chromium.new_context(**defaults | options))
        contexts[-1].set_default_timeout(BROWSER_TIMEOUT_MS)
        page = contexts[-1].new_page()
        page.on("request", record_request)
        page.on("pageerror", lambda error: errors.append(f"script error: {error}"))
        return page

    yield open_page
    for context in contexts:
        context.close()
    assert not errors


@pytest.fixture
def page(new_page):
    return new_page()
