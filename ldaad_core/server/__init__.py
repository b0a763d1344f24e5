"""The ASGI layer around the pages: access configuration, middleware and authentication."""
