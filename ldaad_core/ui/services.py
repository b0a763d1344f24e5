"""The state that all pages of a server share, and the routes and middleware around the pages."""

import sys
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass
from importlib.resources import files

import streamlit as st
from starlette.middleware import Middleware
from starlette.requests import Request
from starlette.responses import FileResponse
from starlette.routing import Route

from ldaad_core.errors import LdaadError
from ldaad_core.flows.monitoring.background import BackgroundWatcher
from ldaad_core.flows.monitoring.config import WatchConfig
from ldaad_core.flows.monitoring.demo import LiveDemo
from ldaad_core.flows.review.registry import ReviewRegistry
from ldaad_core.jobs.queue import JobQueue
from ldaad_core.server.access import AccessConfig, read_access_config
from ldaad_core.server.api.routes import build_api
from ldaad_core.server.auth import SessionManager
from ldaad_core.server.backends import create_auth_backend
from ldaad_core.server.middleware import build_middleware
from ldaad_core.ui.frontend import build_frontend_routes
from ldaad_core.workspace.sessions import SessionStore
from ldaad_core.workspace.workspace import Workspace

STREAMLIT_DEFAULT_ADDRESS = "0.0.0.0"


@dataclass(frozen=True)
class Services:
    """The owner of a server's state.

    `session_manager` is None if no sign-in is required, and `background_watcher` without `--watch`.
    """

    access_config: AccessConfig
    workspace: Workspace
    session_manager: SessionManager | None
    job_queue: JobQueue
    review_registry: ReviewRegistry
    live_demo: LiveDemo
    background_watcher: BackgroundWatcher | None


# Streamlit passes no arguments to a page script, so pages reach the instance through the getters.
_services: Services | None = None


def start_services(
    access_config: AccessConfig | None = None, watch_config: WatchConfig | None = None
) -> Services:
    """Create this process's `Services` on the first call; exit with status 2 if that fails.

    `access_config` defaults to the configuration for Streamlit's `server.address`.
    """
    global _services
    if _services is None:
        try:
            access_config = access_config or _read_streamlit_access_config()
            _services = _create_services(access_config, watch_config)
        except (LdaadError, OSError) as error:
            print(f"Error: {error}", file=sys.stderr)
            sys.exit(2)
    return _services


def get_workspace() -> Workspace:
    return _get_services().workspace


def get_job_queue() -> JobQueue:
    return _get_services().job_queue


def get_review_registry() -> ReviewRegistry:
    return _get_services().review_registry


def get_live_demo() -> LiveDemo:
    return _get_services().live_demo


def get_session_manager() -> SessionManager | None:
    return _get_services().session_manager


@asynccontextmanager
async def lifespan(_app: object) -> AsyncIterator[None]:
    yield
    get_job_queue().close()
    get_live_demo().stop()
    if background_watcher := _get_services().background_watcher:
        background_watcher.close()


def build_routes() -> list[Route]:
    return [*build_frontend_routes(), Route("/ldaad/plotly.min.js", _serve_plotly_script)]


def build_app_middleware() -> list[Middleware]:
    services = _get_services()
    watcher = services.background_watcher.watcher if services.background_watcher else None
    api = build_api(services.workspace, watcher, services.session_manager)
    return build_middleware(services.access_config, services.session_manager, api)


def _read_streamlit_access_config() -> AccessConfig:
    return read_access_config(st.get_option("server.address") or STREAMLIT_DEFAULT_ADDRESS)


def _create_services(access_config: AccessConfig, watch_config: WatchConfig | None) -> Services:
    auth_backend = create_auth_backend(access_config)
    workspace = Workspace()
    session_manager = None
    if auth_backend:
        session_store = SessionStore(workspace.directory)
        session_manager = SessionManager(auth_backend, session_store, workspace.get_signing_key())
    return Services(
        access_config,
        workspace,
        session_manager,
        JobQueue(workspace),
        ReviewRegistry(workspace),
        LiveDemo(workspace),
        BackgroundWatcher(workspace, watch_config) if watch_config else None,
    )


def _get_services() -> Services:
    if _services is None:
        raise RuntimeError("start_services() has not been called in this process.")
    return _services


def _serve_plotly_script(_request: Request) -> FileResponse:
    script = files("plotly") / "package_data" / "plotly.min.js"
    return FileResponse(str(script), headers={"Cache-Control": "private, max-age=86400"})
