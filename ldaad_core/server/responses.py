"""The responses that an unauthenticated client can receive."""

from html import escape
from pathlib import Path
from string import Template

from starlette.requests import Request
from starlette.responses import HTMLResponse, Response

STATIC_DIRECTORY = Path(__file__).parent / "static"
ICON_PATH = STATIC_DIRECTORY / "icon.svg"


def render_sign_in_page(message: str, control_html: str, status_code: int = 401) -> Response:
    """`message` is escaped; `control_html` is not."""
    template = Template((STATIC_DIRECTORY / "sign_in.html").read_text(encoding="utf-8"))
    icon = ICON_PATH.read_text(encoding="utf-8")
    content = template.substitute(icon=icon, message=escape(message), control=control_html)
    return HTMLResponse(content, status_code, {"Cache-Control": "no-store"})


def render_link(label: str, url: str) -> str:
    return f'<a href="{escape(url)}">{escape(label)}</a>'


def get_relative_url(request: Request) -> str:
    """The path and query of `request`, safe as a redirect target."""
    # A path that begins with two slashes would name another host.
    path = "/" + request.url.path.lstrip("/\\")
    return f"{path}?{request.url.query}".removesuffix("?")
