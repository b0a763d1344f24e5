"""The browser components: their ES modules, the route that serves them, and their registration."""

from ldaad_core.ui.frontend.modules import build_frontend_routes

__all__ = ["build_frontend_routes"]
