"""By default, the app listens on loopback only and contacts no other host."""

import os
import subprocess
import sys

import psutil
import pytest
from playwright.sync_api import expect

from harness.app import ROOT, AppServer, find_free_port, upload_file, wait_for_rerun, wait_until
from ldaad_core.workspace.workspace import Workspace
from tests.support.network import build_offline_environment, can_open_websocket, send_request

LDAAD_COMMAND = (sys.executable, "-m", "ldaad_core", "app", "--no-browser")
STREAMLIT_COMMAND = (sys.executable, "-m", "streamlit", "run", str(ROOT / "app.py"))
FOREIGN_HOST = "elsewhere.invalid"


@pytest.fixture(scope="module", params=["ldaad app", "streamlit run"])
def default_server(request, tmp_path_factory):
    directory = tmp_path_factory.mktemp("defaults")
    env = build_offline_environment(directory / "contacts") | {
        "LDAAD_WORKSPACE": str(directory / "workspace")
    }
    server = AppServer(directory / "workspace", env=env)
    if request.param == "streamlit run":
        server._command = [*STREAMLIT_COMMAND, f"--server.port={server.port}"]
    server.contact_log = directory / "contacts"
    yield server.start(cwd=ROOT if request.param == "ldaad app" else directory)
    server.kill()


def test_it_listens_on_loopback_only(default_server):
    sockets = psutil.Process(default_server.process.pid).net_connections()
    assert [connection.laddr.ip for connection in sockets if connection.status == "LISTEN"] == [
        "127.0.0.1"
    ]


def test_foreign_hosts_and_origins_are_rejected_without_external_requests(default_server):
    port = default_server.port
    assert send_request(port).status == 200
    assert can_open_websocket(port, Origin=f"http://127.0.0.1:{port}")
    for headers in (
        {"Host": FOREIGN_HOST},
        {"Host": FOREIGN_HOST, "Origin": f"http://{FOREIGN_HOST}"},
        {"Origin": f"http://{FOREIGN_HOST}"},
        {"Origin": f"http://127.0.0.1:{port + 1}"},
        {"Origin": "null"},
        {"X_Forwarded_For": "192.0.2.1"},
    ):
        assert not can_open_websocket(port, **headers)
        for path in ("/", "/media/any.csv", "/ldaad/plotly.min.js", "/_stcore/health"):
            assert send_request(port, path, **headers).status in (400, 403)
    assert default_server.contact_log.read_text() == ""


@pytest.mark.parametrize("default_server", ["ldaad app"], indirect=True)
def test_neither_server_nor_browser_contacts_another_host(default_server, page):
    """The `page` fixture fails a test whose browser sends a request to another host."""
    page.route(f"**://{FOREIGN_HOST}/**", lambda route: route.abort())
    image = f"![](http://{FOREIGN_HOST}/a.png)"
    rows = "".join(f"{row},{row % 7},{image}{row % 2}\n" for row in range(60))
    upload_file(page, default_server, "images.csv", f"{image},level,label\n{rows}".encode())
    page.goto(default_server.url)
    page.get_by_role("button", name="Start with the microwave links").click()
    page.wait_for_url("**/clean*")
    for name in ("Review", "Alarms", "Results"):
        page.get_by_role("link", name=name).first.click()
        wait_for_rerun(page)
    assert default_server.contact_log.read_text() == ""


def test_an_unexpected_error_shows_no_traceback(default_server, page):
    workspace = Workspace(default_server.directory)
    dataset = workspace.datasets.add("broken.csv", b"a,b\n1,2\n", {"no_such_option": 1})
    page.goto(f"{default_server.url}/data?dataset={dataset.id}")
    expect(page.get_by_role("alert")).to_contain_text("Something went wrong")
    assert not any(word in page.content() for word in ("Traceback", "TypeError", "no_such_option"))
    assert "no_such_option" in default_server.log.read_text()
    workspace.datasets.delete(dataset.id)


@pytest.mark.parametrize(
    ("command", "env", "reason"),
    [
        ((*LDAAD_COMMAND, "--host", "0.0.0.0"), {}, "needs sign-in"),
        ((*LDAAD_COMMAND, "--host", ""), {}, "needs sign-in"),
        ((*STREAMLIT_COMMAND, "--server.address=0.0.0.0"), {}, "needs sign-in"),
        (STREAMLIT_COMMAND, {"STREAMLIT_SERVER_ADDRESS": "0.0.0.0"}, "needs sign-in"),
        (LDAAD_COMMAND, {"LDAAD_URL": f"https://{FOREIGN_HOST}"}, "needs sign-in"),
        ((*LDAAD_COMMAND, "--host", "0.0.0.0"), {"LDAAD_PASSWORD": "short"}, "at least 12"),
        (LDAAD_COMMAND, {"LDAAD_OIDC_ISSUER": "http://localhost:1"}, "LDAAD_OIDC_ALLOWED"),
    ],
)
def test_an_unsafe_configuration_exits_with_the_reason(tmp_path, command, env, reason):
    port = f"--port={find_free_port()}" if "app" in command else f"--server.port={find_free_port()}"
    env = (
        os.environ
        | build_offline_environment(tmp_path / "contacts")
        | env
        | {"LDAAD_WORKSPACE": str(tmp_path)}
    )
    result = subprocess.run(
        [*command, port], cwd=ROOT, env=env, capture_output=True, text=True, timeout=60
    )
    assert result.returncode == 2
    assert reason in result.stderr and "Traceback" not in result.stderr
    assert (tmp_path / "contacts").read_text() == ""


def test_ldaad_app_opens_a_browser_when_listening(tmp_path):
    url_path = tmp_path / "opened"
    browser_script = tmp_path / "browser"
    browser_script.write_text(f'#!/bin/sh\necho "$1" > "{url_path}"\n')
    browser_script.chmod(0o700)
    server = AppServer(tmp_path / "workspace", env={"BROWSER": str(browser_script)})
    server._command.remove("--no-browser")
    server.start()
    try:
        assert wait_until(lambda: url_path.exists() and url_path.read_text()).strip() == server.url
    finally:
        server.kill()
