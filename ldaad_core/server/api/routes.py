"""Authenticates, limits and answers requests to the API. Every error is `{"error": message}`."""

import asyncio
import hmac
import math

from starlette.applications import Starlette
from starlette.concurrency import run_in_threadpool
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect, Request
from starlette.responses import JSONResponse, Response
from starlette.routing import Route

from ldaad_core.errors import InputError, LdaadError
from ldaad_core.flows.monitoring.config import ApiConfig
from ldaad_core.flows.monitoring.health import read_health
from ldaad_core.flows.monitoring.posts import ingest_post
from ldaad_core.flows.monitoring.watcher import Watcher
from ldaad_core.server.api.metrics import CONTENT_TYPE, format_metrics
from ldaad_core.server.api.rate_limit import RateLimiter
from ldaad_core.server.auth import SessionManager
from ldaad_core.workspace.workspace import Workspace

BODY_TIMEOUT_SECONDS = 30
# Bounds the memory of request bodies. A feed's lock serializes its posts, so few threads suffice.
MAX_PENDING_POSTS, MAX_POST_THREADS = 64, 4


def build_api(
    workspace: Workspace, watcher: Watcher | None, sessions: SessionManager | None
) -> Starlette:
    """`watcher` is None if the app has no config file; there is no token then."""
    handlers = _Handlers(workspace, watcher, sessions)
    routes = [
        Route("/metrics", handlers.get_metrics),
        Route("/api/v1/feeds/{feed}/rows", handlers.post_rows, methods=["POST"]),
    ]
    error_types = (HTTPException, LdaadError, ClientDisconnect)
    return Starlette(routes=routes, exception_handlers=dict.fromkeys(error_types, _render_error))


class _Handlers:
    def __init__(
        self, workspace: Workspace, watcher: Watcher | None, sessions: SessionManager | None
    ) -> None:
        self._workspace, self._watcher, self._sessions = workspace, watcher, sessions
        self._config = watcher.config.api if watcher else ApiConfig()
        self._rate_limiter = RateLimiter(self._config.max_posts_per_minute)
        self._post_threads = asyncio.Semaphore(MAX_POST_THREADS)
        self._pending_post_count = 0

    def get_metrics(self, request: Request) -> Response:
        """With neither sign-in nor a token, this machine may read them, like every page."""
        if not (self._sessions and self._sessions.get_session(request)):
            token = self._read_token()
            if token or self._sessions:
                _require_token(request, token)
        content = format_metrics(read_health(self._workspace))
        return Response(content, headers={"Cache-Control": "no-store"}, media_type=CONTENT_TYPE)

    async def post_rows(self, request: Request) -> Response:
        token = self._read_token()
        if self._watcher is None or token is None:
            raise HTTPException(
                404,
                "Posting rows is off. Start the app with --watch FILE, and set token_env or "
                "token_file under [api] in that file.",
            )
        _require_token(request, token)  # first, so that a stranger cannot use up the rate limit
        self._check_rate()
        self._pending_post_count += 1
        try:
            body, feed_name = await self._read_body(request), request.path_params["feed"]
            async with self._post_threads:
                reply = await run_in_threadpool(ingest_post, self._watcher, feed_name, body)
        finally:
            self._pending_post_count -= 1
        return Response(reply, media_type="application/json")

    def _read_token(self) -> str | None:
        try:
            return self._config.read_token()
        except InputError as error:  # The file has changed since the start; the client may retry.
            raise HTTPException(503, f"The server's api.{error}") from None

    def _check_rate(self) -> None:
        if self._pending_post_count >= MAX_PENDING_POSTS:
            message, delay = f"{MAX_PENDING_POSTS} posts are waiting already.", 1.0
        else:
            message = f"The rate exceeds max_posts_per_minute={self._config.max_posts_per_minute}."
            delay = self._rate_limiter.acquire_request()
        if seconds := math.ceil(delay):
            headers = {"Retry-After": str(seconds)}
            raise HTTPException(429, f"{message} Repeat this post in {seconds} s.", headers)

    async def _read_body(self, request: Request) -> bytes:
        limit, body = self._config.max_post_bytes, bytearray()
        size_error = HTTPException(413, f"The body exceeds max_post_bytes={limit}. Split the rows.")
        if int(request.headers.get("content-length", 0)) > limit:
            raise size_error
        try:
            async with asyncio.timeout(BODY_TIMEOUT_SECONDS):
                async for chunk in request.stream():
                    body += chunk
                    if len(body) > limit:
                        raise size_error
        except TimeoutError:
            raise HTTPException(408, f"The body took over {BODY_TIMEOUT_SECONDS} s.") from None
        return bytes(body)


def _require_token(request: Request, token: str | None) -> None:
    scheme, _, presented = request.headers.get("authorization", "").partition(" ")
    is_match = token and hmac.compare_digest(presented.strip().encode(), token.encode())
    if not (is_match and scheme.lower() == "bearer"):
        message = "Send the token that [api] names, in the header 'Authorization: Bearer TOKEN'."
        raise HTTPException(401, message, {"WWW-Authenticate": "Bearer"})


def _render_error(_request: Request, error: Exception) -> Response:
    if isinstance(error, HTTPException):
        return JSONResponse({"error": error.detail}, error.status_code, error.headers)
    return JSONResponse({"error": str(error)}, 400 if isinstance(error, InputError) else 503)
