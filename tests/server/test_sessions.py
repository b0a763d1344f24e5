"""Session storage and expiry, and the browser id cookie."""

import zipfile

import pytest
from starlette.websockets import WebSocketDisconnect

from ldaad_core.server import auth
from ldaad_core.workspace.backup import create_backup
from ldaad_core.workspace.records import generate_id
from tests.support.sign_in import PASSWORD


@pytest.fixture
def client(create_client):
    return create_client(LDAAD_PASSWORD=PASSWORD)


def sign_in(client):
    """Returns the session token."""
    return client.post("/", data={"password": PASSWORD}).cookies["ldaad_session_8501"]


def test_the_token_is_not_stored_and_a_backup_has_no_session(client, workspace, tmp_path):
    token = sign_in(client)
    (session_path,) = (workspace.directory / "sessions").iterdir()
    assert token not in session_path.name + session_path.read_text()
    assert session_path.stat().st_mode & 0o777 == 0o600
    create_backup(workspace, tmp_path / "backup.zip")
    with zipfile.ZipFile(tmp_path / "backup.zip") as archive:
        content = b"".join(name.encode() + archive.read(name) for name in archive.namelist())
    assert session_path.stem.encode() not in content


def test_expiry_closes_the_websocket_and_the_next_sign_in_deletes_the_file(
    client, workspace, monkeypatch
):
    monkeypatch.setattr(auth, "SESSION_SECONDS", 5)
    headers = {"Cookie": f"ldaad_session_8501={sign_in(client)}"}
    with (
        client.websocket_connect("ws://127.0.0.1:8501/stream", headers=headers) as websocket,
        pytest.raises(WebSocketDisconnect),
    ):
        websocket.receive_text()
    assert client.get("/", headers=headers).status_code == 401
    sign_in(client)
    assert len(list((workspace.directory / "sessions").iterdir())) == 1


def test_a_corrupt_session_file_requires_a_new_sign_in(client, workspace):
    sign_in(client)
    next((workspace.directory / "sessions").iterdir()).write_text("{}")
    assert client.get("/").status_code == 401


@pytest.mark.parametrize("cookie_name", ["ldaad_browser", "ldaad_browser_8502"])
def test_the_browser_id_survives_an_upgrade_or_a_port_change(client, cookie_name):
    browser_id = generate_id()
    headers = {"Accept": "text/html", "Cookie": f"{cookie_name}={browser_id}"}
    assert dict(client.get("/", headers=headers).cookies) == {"ldaad_browser_8501": browser_id}
