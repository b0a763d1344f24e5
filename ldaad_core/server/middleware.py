"""Middleware that applies with and without sign-in."""

from starlette.datastructures import MutableHeaders
from starlette.middleware import Middleware
from starlette.middleware.trustedhost import TrustedHostMiddleware
from starlette.requests import HTTPConnection
from starlette.responses import PlainTextResponse
from starlette.status import WS_1008_POLICY_VIOLATION
from starlette.types import ASGIApp, Message, Receive, Scope, Send
from starlette.websockets import WebSocketClose

from ldaad_core.server.access import AccessConfig, is_loopback
from ldaad_core.server.auth import AuthMiddleware, SessionManager
from ldaad_core.server.cookies import get_browser_id, get_cookie_name
from ldaad_core.workspace.records import generate_id

# The browser fetches from this server only, whatever URL a cell or a library contains.
CONTENT_SECURITY_POLICY = (
    "default-src 'self' 'unsafe-inline' 'unsafe-eval' blob: data:; frame-ancestors 'self'"
)
BROWSER_COOKIE_ATTRIBUTES = "Path=/; Max-Age=31536000; HttpOnly; SameSite=Lax"


def build_middleware(
    config: AccessConfig, sessions: SessionManager | None, api: ASGIApp
) -> list[Middleware]:
    """The middleware stack, outermost first. `api` authenticates its requests itself."""
    return [
        Middleware(TrustedHostMiddleware, allowed_hosts=config.allowed_hosts, www_redirect=False),
        Middleware(SameOriginMiddleware),
        Middleware(ResponseHeadersMiddleware, is_https=config.public_url.startswith("https:")),
        *([] if sessions else [Middleware(LoopbackOnlyMiddleware)]),
        Middleware(ApiMiddleware, api),
        *([Middleware(AuthMiddleware, sessions)] if sessions else []),
    ]


class ApiMiddleware:
    """Routes the API's paths to `api`. None of them reaches `app`, not even an unknown one."""

    def __init__(self, app: ASGIApp, api: ASGIApp) -> None:
        self.app, self.api = app, api

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        path = scope["path"] if scope["type"] == "http" else ""
        is_api_path = path == "/metrics" or path.startswith("/api/")
        await (self.api if is_api_path else self.app)(scope, receive, send)


class _FilterMiddleware:
    rejection_message: str

    def __init__(self, app: ASGIApp) -> None:
        self.app = app

    def is_allowed(self, connection: HTTPConnection) -> bool:
        raise NotImplementedError

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "lifespan" or self.is_allowed(HTTPConnection(scope)):
            await self.app(scope, receive, send)
        elif scope["type"] == "http":
            await PlainTextResponse(self.rejection_message, 403)(scope, receive, send)
        else:
            await WebSocketClose(WS_1008_POLICY_VIOLATION)(scope, receive, send)


class SameOriginMiddleware(_FilterMiddleware):
    """Rejects cross-origin requests, for which Streamlit would query an external IP service."""

    rejection_message = "Requests from other sites are refused."

    def is_allowed(self, connection: HTTPConnection) -> bool:
        host = connection.headers.get("host")
        return connection.headers.get("origin") in (None, f"http://{host}", f"https://{host}")


class LoopbackOnlyMiddleware(_FilterMiddleware):
    """Protects a server without sign-in that a proxy or another launcher has exposed."""

    rejection_message = "This LDAAD has no sign-in, so it serves only the machine that it runs on."

    def is_allowed(self, connection: HTTPConnection) -> bool:
        return connection.client is not None and is_loopback(connection.client.host)


class ResponseHeadersMiddleware:
    """Sets the content security policy, renews the browser id cookie on each page load, and
    marks every cookie as Secure under HTTPS."""

    def __init__(self, app: ASGIApp, is_https: bool) -> None:
        self.app, self.is_https = app, is_https

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                self._add_headers(message, HTTPConnection(scope))
            await send(message)

        await self.app(scope, receive, send_with_headers)

    def _add_headers(self, message: Message, connection: HTTPConnection) -> None:
        headers = MutableHeaders(scope=message)
        headers["Content-Security-Policy"] = CONTENT_SECURITY_POLICY
        # Decided by the request, because a 304 response has no content type.
        if "text/html" in connection.headers.get("accept", ""):
            browser_id = get_browser_id(connection) or generate_id()
            cookie = f"{get_cookie_name('browser', connection)}={browser_id}"
            headers.append("Set-Cookie", f"{cookie}; {BROWSER_COOKIE_ATTRIBUTES}")
        if self.is_https or connection.scope["scheme"] == "https":
            message["headers"] = [
                (name, value + b"; Secure" if name == b"set-cookie" else value)
                for name, value in headers.raw
            ]
