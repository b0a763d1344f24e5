"""Servers that require sign-in, and assertions on what they serve."""

from harness.app import AppServer
from ldaad_core.workspace.backup import restore_backup
from tests.support.network import build_offline_environment, can_open_websocket, send_request
from tests.support.releases import MINIMAL_BACKUP

PASSWORD = "a long pässword & more"


def run_authenticated_server(directory, *arguments, build_environment):
    server = AppServer(directory / "workspace", *arguments)
    server._env |= build_offline_environment(directory / "contacts") | build_environment(server)
    server.workspace = restore_backup(MINIMAL_BACKUP, server.directory)
    server.table_id = server.workspace.datasets.list_datasets("labels")[0].id
    server.review_url = f"{server.url}/review?dataset={server.table_id}"
    yield server.start()
    server.kill()
    assert (directory / "contacts").read_text() == ""
    assert not any(secret in server.log.read_text() for secret in (PASSWORD, "client-secret"))


def assert_access_denied(server, cookie="", download_path="/media/any.csv"):
    assert not can_open_websocket(server.port, Cookie=cookie)
    for method, path in [
        ("GET", server.review_url.removeprefix(server.url)),
        ("GET", "/"),
        ("GET", download_path),
        ("GET", f"/_stcore/health/../..{download_path}"),
        ("GET", "/_stcore/metrics"),
        ("GET", "/ldaad/plotly.min.js"),
        ("GET", "/ldaad/frontend/version/shared/dom.js"),
        ("PUT", "/_stcore/upload_file/session/file"),
    ]:
        response = send_request(server.port, path, method, Cookie=cookie)
        assert response.status in (401, 403) and "Sign in to LDAAD" in response.text, path


def get_cookie_header(page):
    return "; ".join(f"{cookie['name']}={cookie['value']}" for cookie in page.context.cookies())


def submit_password(page, password):
    page.get_by_label("Password").fill(password)
    page.get_by_role("button", name="Sign in").click()
