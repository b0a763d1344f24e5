"""Serves the components' ES modules under a URL prefix that contains the hash of their content."""

import hashlib
from functools import cache
from pathlib import Path

from starlette.requests import Request
from starlette.responses import PlainTextResponse, Response
from starlette.routing import Route

FRONTEND_DIRECTORY = Path(__file__).parent
ROUTE_PREFIX = "ldaad/frontend"
# Private, because the route requires the same sign-in as every page.
CACHE_CONTROL = "private, max-age=31536000, immutable"


def build_frontend_routes() -> list[Route]:
    """Build the route for the URLs that `get_module_urls` returns."""
    return [Route(f"/{ROUTE_PREFIX}/{{version}}/{{module_path:path}}", _serve_module)]


def get_module_urls() -> dict[str, str]:
    """Map each module's path, such as "shared/dom.js", to its URL relative to a page."""
    return {path: f"{ROUTE_PREFIX}/{_compute_version()}/{path}" for path in _read_modules()}


@cache
def _read_modules() -> dict[str, bytes]:
    """Read once per process, so that the content behind a URL never changes."""
    paths = sorted(FRONTEND_DIRECTORY.glob("*/*.js"))
    return {path.relative_to(FRONTEND_DIRECTORY).as_posix(): path.read_bytes() for path in paths}


@cache
def _compute_version() -> str:
    return hashlib.sha256(repr(_read_modules()).encode()).hexdigest()[:16]


async def _serve_module(request: Request) -> Response:
    source = _read_modules().get(request.path_params["module_path"])
    if source is None or request.path_params["version"] != _compute_version():
        return PlainTextResponse("This version of LDAAD has no such module. Reload the page.", 404)
    return Response(source, media_type="text/javascript", headers={"Cache-Control": CACHE_CONTROL})
