"""HTTP requests to a server under test, and an environment that blocks its external connections."""

import os
from http.client import HTTPConnection
from pathlib import Path

WEBSOCKET_HEADERS = {
    "Connection": "Upgrade",
    "Upgrade": "websocket",
    "Sec-WebSocket-Version": "13",
    "Sec-WebSocket-Key": "A" * 22 + "==",
}


def build_offline_environment(log_path):
    """Variables under which Python connects only to loopback and logs other hosts to `log_path`."""
    log_path.touch()
    # A proxy on loopback would bypass the audit hook.
    proxies = {name: "" for name in os.environ if name.lower().endswith("_proxy")}
    hook_directory = str(Path(__file__).parent / "offline")
    return proxies | {"PYTHONPATH": hook_directory, "BLOCKED_HOSTS_LOG": str(log_path)}


def send_request(port, path="/", method="GET", body=None, **headers):
    """The response, with its body as `text`. Redirects are not followed."""
    connection = HTTPConnection("127.0.0.1", port, timeout=30)
    headers = {name.replace("_", "-"): value for name, value in headers.items()}
    connection.request(method, path, body, headers)
    response = connection.getresponse()
    response.text = response.read().decode(errors="replace")
    connection.close()
    return response


def can_open_websocket(port, **headers):
    return send_request(port, "/_stcore/stream", **WEBSOCKET_HEADERS, **headers).status == 101
