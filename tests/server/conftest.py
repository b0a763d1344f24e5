import pytest
from starlette.applications import Starlette
from starlette.responses import JSONResponse
from starlette.routing import Route, WebSocketRoute
from starlette.testclient import TestClient

from ldaad_core.server.access import read_access_config
from ldaad_core.server.auth import SessionManager
from ldaad_core.server.backends import create_auth_backend
from ldaad_core.server.middleware import build_middleware
from ldaad_core.workspace.sessions import SessionStore


@pytest.fixture
def create_client(workspace, monkeypatch):
    """Creates a client of the middleware stack, around an app that returns the account's name."""

    def create_test_client(**environment):
        for name, value in environment.items():
            monkeypatch.setenv(name, value)
        config = read_access_config("127.0.0.1")
        store = SessionStore(workspace.directory)
        sessions = SessionManager(create_auth_backend(config), store, workspace.get_signing_key())

        def get_account_name(request):
            return JSONResponse(sessions.get_session(request).account.name)

        async def hold_websocket(websocket):
            await websocket.accept()
            await websocket.receive()

        routes = [WebSocketRoute("/stream", hold_websocket), Route("/{_:path}", get_account_name)]
        app = Starlette(routes=routes, middleware=build_middleware(config, sessions, Starlette()))
        return TestClient(app, "http://127.0.0.1:8501", follow_redirects=False)

    return create_test_client
