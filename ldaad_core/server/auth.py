"""Server-side sessions, and the middleware that requires one for every route."""

import asyncio
import hmac
import secrets
import time
from dataclasses import dataclass
from typing import Protocol

from starlette.middleware.sessions import SessionMiddleware
from starlette.requests import HTTPConnection, Request
from starlette.responses import RedirectResponse, Response
from starlette.routing import request_response
from starlette.status import WS_1008_POLICY_VIOLATION
from starlette.types import ASGIApp, Message, Receive, Scope, Send
from starlette.websockets import WebSocketClose

from ldaad_core.errors import StorageError
from ldaad_core.server.cookies import Connection, get_cookie_name
from ldaad_core.server.responses import get_relative_url, render_link, render_sign_in_page
from ldaad_core.workspace.sessions import Account, Session, SessionStore

SIGN_IN_PATH = "/ldaad/sign-in"
SIGN_OUT_PATH = "/ldaad/sign-out"
SESSION_STATUS_PATH = "/ldaad/session"
CALLBACK_PATH = "/oauth2callback"
HEALTH_PATH = "/_stcore/health"
SESSION_SECONDS = 30 * 24 * 3600
SIGN_IN_TIMEOUT_SECONDS = 3600


@dataclass(frozen=True)
class AuthResult:
    account: Account
    redirect_url: str


class AuthBackend(Protocol):
    """A sign-in method. Sessions are valid only under the `realm` that they were created in."""

    realm: bytes

    async def authenticate_request(self, request: Request) -> AuthResult | Response:
        """Handle a request that has no session: complete the sign-in, or return its next step."""

    def is_authorized(self, account: Account) -> bool: ...

    async def get_sign_out_url(self, account: Account) -> str: ...


class SessionManager:
    """Maps the random token in a cookie to a stored session. Only the token's HMAC is stored."""

    def __init__(self, backend: AuthBackend, store: SessionStore, signing_key: bytes) -> None:
        self.backend, self.store = backend, store
        self._token_key = hmac.digest(signing_key, b"session:" + backend.realm, "sha256")
        self.state_cookie_key = hmac.digest(signing_key, b"sign-in state", "sha256").hex()

    def get_session(self, connection: Connection) -> Session | None:
        token = connection.cookies.get(get_cookie_name("session", connection), "")
        session = self.store.get_session(self._hash_token(token))
        return session if session and self.backend.is_authorized(session.account) else None

    def create_session(self, account: Account) -> str:
        """Returns the token for the session cookie."""
        token = secrets.token_urlsafe(32)
        expires_at = time.time() + SESSION_SECONDS
        self.store.add_session(Session(self._hash_token(token), account, expires_at))
        return token

    def _hash_token(self, token: str) -> str:
        return hmac.digest(self._token_key, token.encode(), "sha256").hex()


class AuthMiddleware:
    """Without a session, only the health check and the sign-in steps are served."""

    def __init__(self, app: ASGIApp, sessions: SessionManager) -> None:
        self._app, self._sessions = app, sessions
        self._session_ids_by_websocket_timeout: dict[asyncio.Timeout, str] = {}

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "websocket":
            await self._serve_websocket(scope, receive, send)
        elif scope["type"] == "http" and scope["path"] != HEALTH_PATH:
            handler = await self._route_request(Request(scope, receive))
            await handler(scope, receive, send)
        else:
            await self._app(scope, receive, send)

    async def _route_request(self, request: Request) -> ASGIApp:
        session, path = self._sessions.get_session(request), request.scope["path"]
        if path == SIGN_OUT_PATH:
            return await self._sign_out(request, session)
        if session is None:
            # Provides `request.session`, in which Authlib keeps the state, nonce and PKCE verifier.
            return SessionMiddleware(
                request_response(self._sign_in),
                self._sessions.state_cookie_key,
                get_cookie_name("oidc", request),
                SIGN_IN_TIMEOUT_SECONDS,
            )
        if path == SESSION_STATUS_PATH:
            return Response(status_code=204, headers={"Cache-Control": "no-store"})
        # A second tab's sign-in reuses the browser's session, so one sign-out ends both tabs.
        if path in (SIGN_IN_PATH, CALLBACK_PATH):
            return RedirectResponse("/", 303)
        if request.method == "POST" and "text/html" in request.headers.get("accept", ""):
            return RedirectResponse(get_relative_url(request), 303)
        return self._app

    async def _sign_in(self, request: Request) -> Response:
        result = await self._sessions.backend.authenticate_request(request)
        if isinstance(result, Response):
            return result
        try:
            token = self._sessions.create_session(result.account)
        except StorageError as error:
            return render_sign_in_page(f"Sign-in failed. {error}", render_link("Retry", "/"), 503)
        response = RedirectResponse(result.redirect_url, 303)
        cookie_name = get_cookie_name("session", request)
        response.set_cookie(cookie_name, token, SESSION_SECONDS, httponly=True)
        return response

    async def _sign_out(self, request: Request, session: Session | None) -> Response:
        """Sends no Clear-Site-Data header: `localStorage` holds the unsent decisions and marks."""
        if session is None:
            return RedirectResponse("/", 303)
        try:
            self._sessions.store.delete_session(session.id)
        except StorageError as error:
            retry_link = render_link("Retry", SIGN_OUT_PATH)
            return render_sign_in_page(f"You are still signed in. {error}", retry_link, 503)
        for timeout, session_id in self._session_ids_by_websocket_timeout.items():
            if session_id == session.id and not timeout.expired():
                timeout.reschedule(0)
        redirect_url = await self._sessions.backend.get_sign_out_url(session.account)
        response = RedirectResponse(redirect_url, 303)
        response.delete_cookie(get_cookie_name("session", request))
        return response

    async def _serve_websocket(self, scope: Scope, receive: Receive, send: Send) -> None:
        """The handler runs under a timeout that fires when the session expires or is deleted."""
        is_closed = False

        async def send_and_track_close(message: Message) -> None:
            nonlocal is_closed
            is_closed |= message["type"] == "websocket.close"
            await send(message)

        if session := self._sessions.get_session(HTTPConnection(scope)):
            timeout = asyncio.timeout(session.expires_at - time.time())
            self._session_ids_by_websocket_timeout[timeout] = session.id
            try:
                async with timeout:
                    await self._app(scope, receive, send_and_track_close)
                return
            except TimeoutError:
                if not timeout.expired():
                    raise
            finally:
                del self._session_ids_by_websocket_timeout[timeout]
        if not is_closed:
            await WebSocketClose(WS_1008_POLICY_VIOLATION)(scope, receive, send)
