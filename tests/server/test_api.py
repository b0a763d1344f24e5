"""The routes for posted rows and metrics, behind the real middleware."""

import json
import time

import pytest
from click.testing import CliRunner
from starlette.applications import Starlette
from starlette.testclient import TestClient

from harness.app import find_free_port
from ldaad_core.cli import main
from ldaad_core.flows.monitoring.config import parse_config
from ldaad_core.flows.monitoring.views import read_series
from ldaad_core.flows.monitoring.watcher import Watcher
from ldaad_core.server.access import read_access_config
from ldaad_core.server.api.rate_limit import RateLimiter
from ldaad_core.server.api.routes import build_api
from ldaad_core.server.auth import SessionManager
from ldaad_core.server.backends import create_auth_backend
from ldaad_core.server.middleware import build_middleware
from ldaad_core.workspace.sessions import SessionStore

TOKEN, PASSWORD = "a-token-of-the-sensors", "a password of the team"
AUTHORIZATION = {"Authorization": f"Bearer {TOKEN}"}
ROWS_PATH = "/api/v1/feeds/sensors/rows"


@pytest.fixture
def create_api_client(workspace, monkeypatch):
    def create_client(password="", **api_options):
        monkeypatch.setenv("LDAAD_PASSWORD", password)
        monkeypatch.setenv("SENSOR_TOKEN", TOKEN)
        access_config, sessions = read_access_config("127.0.0.1"), None
        if backend := create_auth_backend(access_config):
            store = SessionStore(workspace.directory)
            sessions = SessionManager(backend, store, workspace.get_signing_key())
        config = parse_config({"feed": [{"name": "sensors"}], "api": api_options})
        api = build_api(workspace, Watcher(workspace, config), sessions)
        app = Starlette(middleware=build_middleware(access_config, sessions, api))
        return TestClient(app, "http://127.0.0.1:8501", client=("127.0.0.1", 1))

    return create_client


def post_rows(client, *rows, headers=AUTHORIZATION):
    return client.post(ROWS_PATH, json={"labels": {"pump": "1"}, "rows": rows}, headers=headers)


def test_a_repeated_post_is_stored_once_in_any_notation(workspace, create_api_client):
    client, now = create_api_client(token_env="SENSOR_TOKEN"), int(time.time())
    rows = [{"time": now - 1.5, "flow": 1, "heat": None}, {"time": now, "flow": 2.5, "heat": 3}]
    first = post_rows(client, *rows).json()
    assert (first["stored_count"], first["has_model"], first["rows"][0]["score"]) == (
        2,
        False,
        None,
    )
    local_time = time.strftime("%Y-%m-%dT%H:%M:%S+02:00", time.gmtime(now + 7200))
    rows = [{"heat": 3.0, "flow": 2.5, "time": local_time}, {"time": now - 1.5, "flow": 7}]
    second = post_rows(client, *rows).json()
    assert [row["status"] for row in second["rows"]] == ["duplicate", "conflict"]
    assert second["rows"][0]["time"] == first["rows"][1]["time"]
    assert read_series(workspace, first["series"]).get_samples()["flow"].tolist() == [1, 2.5]


def test_an_invalid_post_names_its_cause_and_stores_nothing(workspace, create_api_client):
    client, now = create_api_client(token_env="SENSOR_TOKEN"), int(time.time())
    for row, cause in [
        ({"value": 1}, "rows[1].time is missing"),
        ({"time": 1000 * now, "value": 1}, "not milliseconds"),
        ({"time": "2027-01-08 12:00", "value": 1}, "with an offset"),
        ({"time": "0001-01-01T00:00:00+05:00", "value": 1}, "rows[1].time"),
        ({"time": now + 3600, "value": 1}, "in the future"),
        ({"time": now, "value": "1,5"}, "rows[1].value is text"),
        ({"time": now, "value": True}, "got `bool`"),
        ({"time": now, "value": 10**400}, "The body is invalid"),
    ]:
        response = post_rows(client, {"time": now - 60, "value": 1}, row)
        assert response.status_code == 400 and cause in response.json()["error"]
    for body in (b"", b"[]", b'{"rows": []}', b'{"rows": [{"\xff": 1}]}', b"time,value\n1,2"):
        assert client.post(ROWS_PATH, content=body, headers=AUTHORIZATION).status_code == 400
    assert workspace.feeds.list_series() == []


@pytest.mark.parametrize(
    ("password", "has_token", "metrics_statuses", "post_statuses"),
    [
        ("", False, [200, 200, 200], [404, 404, 404]),
        ("", True, [401, 401, 200], [401, 401, 200]),
        (PASSWORD, False, [401, 401, 401], [404, 404, 404]),
        (PASSWORD, True, [401, 401, 200], [401, 401, 200]),
    ],
)
def test_who_may_use_each_route(
    create_api_client, password, has_token, metrics_statuses, post_statuses
):
    client = create_api_client(password, **{"token_env": "SENSOR_TOKEN"} if has_token else {})
    attempts = [{}, {"Authorization": f"Bearer {TOKEN[:-1]}"}, AUTHORIZATION]
    row = {"time": time.time(), "value": 1}
    assert [client.get("/metrics", headers=it).status_code for it in attempts] == metrics_statuses
    assert [post_rows(client, row, headers=it).status_code for it in attempts] == post_statuses
    if password:
        assert client.get("/inbox", headers=AUTHORIZATION).status_code == 401
        client.post("/", data={"password": password})
        assert client.get("/metrics").status_code == 200
        assert post_rows(client, row, headers={}).status_code == post_statuses[0]


def test_size_and_rate_are_limited(create_api_client):
    client = create_api_client(token_env="SENSOR_TOKEN", max_post_bytes=200, max_posts_per_minute=3)
    row = {"time": time.time(), "value": 1}
    assert [post_rows(client, row, headers={}).status_code for _ in range(5)] == [401] * 5
    body = json.dumps({"rows": [row] * 9}).encode()
    for content in (body, iter([body])):  # The second has no Content-Length.
        assert client.post(ROWS_PATH, content=content, headers=AUTHORIZATION).status_code == 413
    assert post_rows(client, row).status_code == 200
    response = post_rows(client, row)
    assert response.status_code == 429 and 1 <= int(response.headers["Retry-After"]) <= 20


def test_the_rate_limit_recovers_up_to_one_burst():
    clock = [0]
    limiter = RateLimiter(2, lambda: clock[-1])
    assert [limiter.acquire_request() for _ in range(3)] == [0, 0, 30]
    clock.append(3600)
    assert [limiter.acquire_request() for _ in range(3)] == [0, 0, 30]


@pytest.mark.parametrize(("token", "cause"), [("", "not set"), ("hunter2", "at least 12")])
def test_the_app_refuses_a_missing_or_short_token(tmp_path, monkeypatch, token, cause):
    config_path = tmp_path / "watch.toml"
    config_path.write_text('[[feed]]\nname = "sensors"\n[api]\ntoken_env = "SENSOR_TOKEN"')
    monkeypatch.setenv("SENSOR_TOKEN", token)
    result = CliRunner().invoke(
        main, ["app", "--watch", str(config_path), "--port", str(find_free_port())]
    )
    assert result.exit_code == 2 and "api.token_env" in result.output and cause in result.output
    assert "hunter2" not in result.output
