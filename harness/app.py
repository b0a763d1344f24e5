"""A real server and a real Chromium, for tests and benchmarks."""

import os
import shutil
import socket
import subprocess
import sys
import time
from pathlib import Path
from urllib.request import ProxyHandler, build_opener

ROOT = Path(__file__).parents[1]
NO_BROWSER_MESSAGE = (
    "The browser tests need Chromium or Chrome. Install it (Debian: apt-get install chromium; "
    "elsewhere: python -m playwright install chromium), or set LDAAD_CHROMIUM to its path."
)
# In order of preference. The headless shell renders no browser UI, so it needs less CPU time.
CHROMIUM_NAMES = ("chromium-headless-shell", "chromium", "chromium-browser", "google-chrome")
CHROMIUM_FLAGS = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-gpu",
    "--disable-quic",
]


def find_free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def launch_chromium(playwright):
    """The browser, or None if the machine has none."""
    names = (os.environ.get("LDAAD_CHROMIUM", ""), *CHROMIUM_NAMES)
    path = next(
        filter(None, map(shutil.which, (*names, playwright.chromium.executable_path))), None
    )
    return path and playwright.chromium.launch(executable_path=path, args=CHROMIUM_FLAGS)


class AppServer:
    """`ldaad app` in a subprocess. A restart keeps the port."""

    def __init__(
        self, directory, *arguments, env=None, command=(sys.executable, "-m", "ldaad_core")
    ):
        self.directory, self.port = Path(directory), find_free_port()
        self.url = f"http://localhost:{self.port}"
        self.log = self.directory.with_suffix(".log")
        self._env = os.environ | (env or {})
        self._command = [*command, "app", "--no-browser", "--workspace", str(directory)]
        self._command += ["--port", str(self.port), *arguments]

    def start(self, cwd=ROOT):
        with self.log.open("ab") as log:
            self.process = subprocess.Popen(
                self._command, cwd=cwd, env=self._env, stdout=log, stderr=log
            )
        deadline = time.monotonic() + 90
        while time.monotonic() < deadline and self.process.poll() is None:
            try:
                build_opener(ProxyHandler({})).open(f"{self.url}/_stcore/health", timeout=5).close()
                return self
            except OSError:
                time.sleep(0.1)
        self.kill()
        raise RuntimeError(f"The server did not start:\n{self.log.read_text()}")

    def kill(self):
        self.process.kill()
        self.process.wait()

    def restart(self):
        self.kill()
        self.start()


def wait_until(condition, timeout_seconds=60):
    """Poll `condition`, and return its first truthy value."""
    deadline = time.monotonic() + timeout_seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, f"condition still false after {timeout_seconds} s"
        time.sleep(0.05)
    return value


def wait_for_rerun(page):
    """Wait until Streamlit has finished running the page."""
    page.wait_for_timeout(150)
    page.locator('[data-testid="stApp"][data-test-script-state="notRunning"]').wait_for()


def select_option(page, label, option):
    """Select `option` in the select box named `label`."""
    wait_for_rerun(page)
    box = page.get_by_role("combobox", name=label).first
    box.click()
    page.get_by_role("option", name=option, exact=True).click()
    wait_for_rerun(page)


def upload_file(page, server, name, content):
    """Upload a file on the Data page."""
    page.goto(f"{server.url}/data")
    file = {"name": name, "mimeType": "application/octet-stream", "buffer": content}
    page.locator('input[type="file"]').set_input_files(file)
    page.wait_for_function(
        "name => document.querySelector('input[aria-label*=Dataset]')?.value.startsWith(name)",
        arg=name,
    )
    wait_for_rerun(page)


def download_file(page, button):
    """Click the button named `button`, and return the downloaded bytes."""
    wait_for_rerun(page)
    with page.expect_download() as download_info:
        page.get_by_role("button", name=button).click()
    return Path(download_info.value.path()).read_bytes()


def locate_metric(page, title):
    return page.get_by_test_id("stMetric").filter(has_text=title).get_by_test_id("stMetricValue")
