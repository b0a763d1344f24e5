"""Sign-in with a password that the team shares."""

import asyncio
import hmac
from urllib.parse import parse_qs

from starlette.requests import Request
from starlette.responses import Response

from ldaad_core.server.auth import AuthResult
from ldaad_core.server.responses import get_relative_url, render_sign_in_page
from ldaad_core.workspace.sessions import Account

FAILED_ATTEMPT_DELAY_SECONDS = 1
MAX_FORM_BYTES = 4096
PASSWORD_FORM = """<form method="post">
<label for="password">Password</label>
<input id="password" name="password" type="password" autocomplete="current-password" required
  autofocus>
<button>Sign in</button>
</form>"""


class PasswordBackend:
    def __init__(self, password: str) -> None:
        self._password = password.encode()
        self.realm = b"password:" + self._password  # a new password invalidates every session
        self._attempt_lock = asyncio.Lock()

    async def authenticate_request(self, request: Request) -> AuthResult | Response:
        if request.method != "POST":
            return render_sign_in_page("Enter your team's password.", PASSWORD_FORM)
        submitted_password = await _read_password(request)
        async with self._attempt_lock:  # the rate limit applies across all connections
            if not hmac.compare_digest(submitted_password, self._password):
                await asyncio.sleep(FAILED_ATTEMPT_DELAY_SECONDS)
                return render_sign_in_page("That password is wrong. Try again.", PASSWORD_FORM)
        return AuthResult(Account(), get_relative_url(request))

    def is_authorized(self, account: Account) -> bool:
        return True

    async def get_sign_out_url(self, account: Account) -> str:
        return "/"


async def _read_password(request: Request) -> bytes:
    body = b""
    async for chunk in request.stream():
        body += chunk
        if len(body) > MAX_FORM_BYTES:
            return b""
    return parse_qs(body.decode(errors="replace")).get("password", [""])[0].encode()
