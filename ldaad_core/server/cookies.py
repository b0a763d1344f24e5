"""Cookie names. Browsers scope a cookie by host but not by port, so each name includes the port."""

import re
from collections.abc import Mapping
from typing import Literal, Protocol

BROWSER_COOKIE_PREFIX = "ldaad_browser"


class Connection(Protocol):
    """A Starlette `HTTPConnection`, or `st.context`."""

    @property
    def headers(self) -> Mapping[str, str]: ...

    @property
    def cookies(self) -> Mapping[str, str]: ...


def get_cookie_name(purpose: Literal["browser", "session", "oidc"], connection: Connection) -> str:
    """Uses the port in the Host header, which behind a proxy is not the listening port."""
    port = re.search(r":([0-9]+)$", connection.headers.get("host", ""))
    return f"ldaad_{purpose}_{port[1] if port else 'default'}"


def get_browser_id(connection: Connection) -> str | None:
    """The random id under which a browser's author name is stored. It grants no access.

    A browser with no cookie for this port keeps the id of another port's cookie, or of release
    0.1.0's, so that its author name survives a change of `--port`.
    """
    cookies = connection.cookies
    other_names = sorted(name for name in cookies if name.startswith(BROWSER_COOKIE_PREFIX))
    values = (
        cookies.get(name, "") for name in (get_cookie_name("browser", connection), *other_names)
    )
    return next((value for value in values if re.fullmatch("[0-9a-f]{32}", value)), None)
