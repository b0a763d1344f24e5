"""HTTP requests to one configured address, with timeouts, a size limit and bounded retries.

No redirect is followed and no proxy is used. No message has the URL's path or the token: a
webhook's path is often its secret.
"""

import os
import time
from collections.abc import Callable
from dataclasses import dataclass

import urllib3

from ldaad_core.errors import LdaadError

CONNECT_TIMEOUT_SECONDS = 5
MAX_RESPONSE_BYTES = 2**28
READ_BYTES = 2**20
MAX_MESSAGE_LENGTH = 300
RETRIED_STATUSES = (429, 502, 503, 504)


class ConnectorError(LdaadError):
    """Another system could not be reached, or refused a request."""


@dataclass(frozen=True)
class Response:
    status: int
    body: bytes


class HttpClient:
    """A client for the server at `url`.

    Parameters
    ----------
    name : what messages call the server, such as its key in the config file.
    read_token : called for each request. Its result is sent as a bearer token or, with a
        `username`, as the password of basic authentication.
    timeout_seconds : the limit for one attempt.
    retry_delays : the seconds to wait before each further attempt.
    """

    def __init__(
        self,
        name: str,
        url: str,
        read_token: Callable[[], str | None],
        username: str | None = None,
        timeout_seconds: float = 10,
        retry_delays: tuple[float, ...] = (),
    ) -> None:
        self.name = f"{name} ({urllib3.util.parse_url(url).netloc})"
        self._url, self._read_token, self._username = url, read_token, username
        self._timeout_seconds, self._retry_delays = timeout_seconds, retry_delays
        timeout = urllib3.Timeout(connect=CONNECT_TIMEOUT_SECONDS, read=timeout_seconds)
        self._pool = urllib3.PoolManager(timeout=timeout, retries=False)

    def close(self) -> None:
        self._pool.clear()

    def post(self, path: str, body: bytes, content_type: str) -> Response:
        """The response of the last attempt, whatever its status. `path` is appended to `url`."""
        for delay in self._retry_delays:
            try:
                response = self._send_request(path, body, content_type)
            except ConnectorError:
                time.sleep(delay)
                continue
            if response.status not in RETRIED_STATUSES:
                return response
            time.sleep(delay)
        return self._send_request(path, body, content_type)

    def create_status_error(self, response: Response, detail: str = "") -> ConnectorError:
        advice = ""
        if response.status in (401, 403):
            advice = " Check its token."
        elif 300 <= response.status < 400:
            advice = " Redirects are not followed, so configure the final address."
        detail = f": {self.sanitize_text(detail).rstrip('.')}." if detail else "."
        return ConnectorError(f"{self.name} answered with status {response.status}{detail}{advice}")

    def sanitize_text(self, text: str) -> str:
        """A server's `text` on one line, shortened and without the token."""
        if token := self._read_token():
            text = text.replace(token, "[token]")
        return " ".join(text.split())[:MAX_MESSAGE_LENGTH]

    def _send_request(self, path: str, body: bytes, content_type: str) -> Response:
        headers = {"Content-Type": content_type, "User-Agent": "ldaad", "Accept-Encoding": "gzip"}
        if (token := self._read_token()) and self._username:
            credentials = f"{self._username}:{token}"
            headers |= urllib3.make_headers(basic_auth=credentials, basic_auth_encoding="utf-8")
        elif token:
            headers["Authorization"] = f"Bearer {token}"
        url = self._url.rstrip("/") + path if path else self._url
        deadline = time.monotonic() + self._timeout_seconds
        try:
            with self._pool.request(
                "POST", url, body=body, headers=headers, redirect=False, preload_content=False
            ) as response:
                return Response(response.status, self._read_body(response, deadline))
        except (urllib3.exceptions.HTTPError, OSError) as error:
            raise ConnectorError(f"{self.name} {self._describe_error(error)}.") from None

    def _read_body(self, response: urllib3.BaseHTTPResponse, deadline: float) -> bytes:
        content = bytearray()
        while part := response.read1(READ_BYTES, decode_content=True):
            content += part
            if time.monotonic() > deadline:
                raise TimeoutError
            if len(content) > MAX_RESPONSE_BYTES:
                raise ConnectorError(f"{self.name} sent over {MAX_RESPONSE_BYTES >> 20} MB.")
        return bytes(content)

    def _describe_error(self, error: Exception) -> str:
        match error:
            case urllib3.exceptions.NameResolutionError():
                return "cannot be reached: its host name is unknown"
            case urllib3.exceptions.NewConnectionError(__cause__=OSError(errno=int(number))):
                return f"cannot be reached: {os.strerror(number).lower()}"
            case urllib3.exceptions.ConnectTimeoutError():
                return f"cannot be reached within {CONNECT_TIMEOUT_SECONDS} s"
            case urllib3.exceptions.TimeoutError() | TimeoutError():
                return f"did not answer within {self._timeout_seconds:g} s"
            case urllib3.exceptions.SSLError():
                return f"failed the TLS handshake: {self.sanitize_text(str(error))}"
        return "closed the connection before it had answered"
