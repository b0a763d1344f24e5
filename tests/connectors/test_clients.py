"""The clients' handling of answers that a real server cannot be made to give."""

import json
import socket
from contextlib import closing

import pytest

from harness.feeds import WebhookReceiver
from ldaad_core.connectors.http import ConnectorError, HttpClient
from ldaad_core.connectors.prometheus import query_range

TOKEN = "s3cret"


def run_query(url, **options):
    with closing(HttpClient("prometheus", f"{url}/private", lambda: TOKEN, **options)) as client:
        return query_range(client, "up", 0, 60_000, 60_000)


@pytest.mark.parametrize(
    ("status", "body", "message", "request_count"),
    [
        (200, {"status": "success", "data": {}, "warnings": ["a store is down"]}, "partial", 1),
        (200, {"status": "success", "data": {"result": [{"histograms": [[]]}]}}, "histograms", 1),
        (200, "<html>", "not that of Prometheus' API", 1),
        (401, {"status": "error", "error": f"{TOKEN} expired"}, "expired. Check its token", 1),
        (503, "", "status 503", 3),
    ],
)
def test_an_unusable_answer_is_an_error_without_secrets(status, body, message, request_count):
    with WebhookReceiver() as server:
        server.status, server.body = status, json.dumps(body).encode()
        with pytest.raises(ConnectorError, match=message) as error:
            run_query(server.url, retry_delays=(0, 0))
    authorizations = [headers["Authorization"] for _, headers, _ in server.requests]
    assert authorizations == [f"Bearer {TOKEN}"] * request_count
    assert TOKEN not in str(error.value) and "private" not in str(error.value)


def test_neither_a_redirect_nor_a_proxy_is_followed(monkeypatch):
    with WebhookReceiver() as server, WebhookReceiver() as other:
        monkeypatch.setenv("http_proxy", other.url)
        server.status, server.headers = 307, {"Location": other.url}
        with pytest.raises(ConnectorError, match="Redirects are not followed"):
            run_query(server.url, username="ann")
    assert other.requests == []
    assert server.requests[0][1]["Authorization"] == "Basic YW5uOnMzY3JldA=="


def test_a_server_that_does_not_answer_times_out():
    with (
        socket.create_server(("127.0.0.1", 0)) as listener,
        pytest.raises(ConnectorError, match=r"did not answer within 0\.1 s"),
    ):
        run_query(f"http://127.0.0.1:{listener.getsockname()[1]}", timeout_seconds=0.1)
