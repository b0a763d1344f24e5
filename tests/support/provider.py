"""A mock OpenID Connect provider on loopback: code flow, UserInfo and RP-initiated logout."""

import hashlib
import secrets
import socket
import threading
import time
from base64 import b64encode, urlsafe_b64encode
from contextlib import contextmanager
from html import escape
from urllib.parse import urlencode

import uvicorn
from joserfc import jwt
from joserfc.jwk import KeySet, RSAKey
from starlette.applications import Starlette
from starlette.responses import HTMLResponse, JSONResponse, RedirectResponse
from starlette.routing import Route

CLIENT_ID, CLIENT_SECRET = "ldaad", "client-secret"


class MockProvider:
    """`accounts` maps each `sub` to its claims.

    An account's `id_token` and `userinfo` entries hold claims for that response only.
    """

    def __init__(self, issuer, accounts):
        self.issuer, self.accounts = issuer, accounts
        self.signing_key = RSAKey.generate_key(2048, auto_kid=True)
        self.grants_by_code, self.subjects_by_access_token = {}, {}
        self.metadata = {
            "issuer": issuer,
            "authorization_endpoint": f"{issuer}/authorize",
            "token_endpoint": f"{issuer}/token",
            "userinfo_endpoint": f"{issuer}/userinfo",
            "end_session_endpoint": f"{issuer}/end-session",
            "jwks_uri": f"{issuer}/jwks",
            "response_types_supported": ["code"],
            "subject_types_supported": ["public"],
            "id_token_signing_alg_values_supported": ["RS256"],
        }

    def create_app(self):
        public_keys = KeySet([self.signing_key]).as_dict(private=False)
        routes = [
            Route("/.well-known/openid-configuration", lambda _: JSONResponse(self.metadata)),
            Route("/jwks", lambda _: JSONResponse(public_keys)),
            Route("/authorize", self.authorize_client, methods=["GET", "POST"]),
            Route("/token", self.issue_tokens, methods=["POST"]),
            Route("/userinfo", self.get_userinfo),
            Route("/end-session", self.end_session, methods=["GET", "POST"]),
        ]
        return Starlette(routes=routes)

    async def authorize_client(self, request):
        if request.method == "GET":
            return render_buttons([*self.accounts, "Deny"])
        subject, query = (await request.form())["button"], request.query_params
        result = {"error": "access_denied"}
        if subject in self.accounts:
            result = {"code": secrets.token_urlsafe()}
            self.grants_by_code[result["code"]] = subject, query
        callback_query = urlencode(result | {"state": query["state"]})
        return RedirectResponse(f"{query['redirect_uri']}?{callback_query}", 303)

    async def issue_tokens(self, request):
        form = await request.form()
        subject, query = self.grants_by_code.pop(form["code"], (None, {}))
        credentials = b64encode(f"{CLIENT_ID}:{CLIENT_SECRET}".encode()).decode()
        if request.headers.get("authorization") != f"Basic {credentials}":
            return JSONResponse({"error": "invalid_client"}, 401)
        expected = query.get("redirect_uri"), query.get("code_challenge")
        if (form["redirect_uri"], compute_code_challenge(form.get("code_verifier"))) != expected:
            return JSONResponse({"error": "invalid_grant"}, 400)
        issued_at, access_token = int(time.time()), secrets.token_urlsafe()
        claims = {"iss": self.issuer, "aud": CLIENT_ID, "iat": issued_at, "exp": issued_at + 3600}
        claims |= {"nonce": query["nonce"]} | self.get_claims(subject, "id_token")
        header = {"alg": "RS256", "kid": self.signing_key.kid}
        self.subjects_by_access_token[access_token] = subject
        tokens = {"token_type": "Bearer", "access_token": access_token, "expires_in": 3600}
        return JSONResponse(tokens | {"id_token": jwt.encode(header, claims, self.signing_key)})

    def get_userinfo(self, request):
        access_token = request.headers["authorization"].removeprefix("Bearer ")
        subject = self.subjects_by_access_token[access_token]
        return JSONResponse(self.get_claims(subject, "userinfo"))

    def end_session(self, request):
        query = request.query_params
        jwt.decode(query["id_token_hint"], self.signing_key)
        if request.method == "GET":
            return render_buttons(["End session"])
        return RedirectResponse(query["post_logout_redirect_uri"], 303)

    def get_claims(self, subject, response_name):
        claims = {"sub": subject} | self.accounts[subject]
        overrides = {name: claims.pop(name, {}) for name in ("id_token", "userinfo")}
        return claims | overrides[response_name]


def compute_code_challenge(code_verifier):
    """The S256 transformation of RFC 7636, section 4.2."""
    if code_verifier is None:
        return None
    return urlsafe_b64encode(hashlib.sha256(code_verifier.encode()).digest()).decode().rstrip("=")


def render_buttons(labels):
    buttons = (
        f'<button name="button" value="{label}">{label}</button>' for label in map(escape, labels)
    )
    return HTMLResponse(f'<form method="post">{"".join(buttons)}</form>')


@contextmanager
def run_provider(**accounts):
    """Yield a running `MockProvider`."""
    with socket.create_server(("127.0.0.1", 0)) as listener:
        provider = MockProvider(f"http://127.0.0.1:{listener.getsockname()[1]}", accounts)
        server = uvicorn.Server(uvicorn.Config(provider.create_app(), log_config=None, ws="none"))
        thread = threading.Thread(target=server.run, args=([listener],), daemon=True)
        thread.start()
        try:
            yield provider
        finally:
            server.should_exit = True
            thread.join()
