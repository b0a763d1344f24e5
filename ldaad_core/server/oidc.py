"""Sign-in through OpenID Connect: the authorization code flow with state, nonce and PKCE."""

import logging
from collections.abc import Mapping
from urllib.parse import urlencode

import httpx2
from authlib.integrations.starlette_client import OAuth, OAuthError
from starlette.requests import Request
from starlette.responses import RedirectResponse, Response

from ldaad_core.server.access import OidcConfig
from ldaad_core.server.auth import CALLBACK_PATH, SIGN_IN_PATH, AuthResult
from ldaad_core.server.responses import get_relative_url, render_link, render_sign_in_page
from ldaad_core.workspace.sessions import Account

PROVIDER_TIMEOUT_SECONDS = 15
# Authlib raises ValueError for malformed JSON, and RuntimeError for incomplete metadata.
PROVIDER_ERRORS = (httpx2.HTTPError, ValueError, RuntimeError)

logger = logging.getLogger(__name__)


class OidcBackend:
    def __init__(self, config: OidcConfig, public_url: str) -> None:
        # A `sub` is unique only for one issuer and client, so a change invalidates every session.
        self.realm = f"oidc:{config.issuer} {config.client_id}".encode()
        self._allowlist, self._public_url = config.allowlist, public_url
        self._callback_url = public_url + CALLBACK_PATH
        self._client = OAuth().register(
            "provider",
            client_id=config.client_id,
            client_secret=config.client_secret,
            server_metadata_url=f"{config.issuer}/.well-known/openid-configuration",
            client_kwargs={
                "scope": "openid email profile",
                "code_challenge_method": "S256",
                "timeout": PROVIDER_TIMEOUT_SECONDS,
            },
        )

    async def authenticate_request(self, request: Request) -> AuthResult | Response:
        try:
            if request.url.path == SIGN_IN_PATH:
                request.session["next"] = request.query_params.get("next", "/")
                return await self._client.authorize_redirect(
                    request, self._callback_url, prompt="select_account"
                )
            if request.url.path == CALLBACK_PATH:
                return await self._handle_callback(request)
        except OAuthError as error:
            logger.warning("OIDC sign-in was rejected: %r", str(error))
            message = "The sign-in was cancelled, has expired or could not be verified. Try again."
            return render_sign_in_page(message, self._render_sign_in_link())
        except PROVIDER_ERRORS as error:
            logger.warning("The OIDC provider gave no valid response: %r", error)
            message = "The sign-in provider gave no valid response. The server's log has the cause."
            return render_sign_in_page(message, self._render_sign_in_link(), 502)
        link = self._render_sign_in_link(get_relative_url(request))
        return render_sign_in_page("Sign in with your organisation's account.", link)

    def is_authorized(self, account: Account) -> bool:
        entries = {f"sub:{account.id}"}
        # An address that begins with "sub:" must not match another account's `sub` entry.
        is_address = "@" in account.email and not account.email.startswith("sub:")
        if is_address and account.is_email_verified:
            entries |= {account.email, "@" + account.email.rpartition("@")[2]}
        return not entries.isdisjoint(self._allowlist)

    async def get_sign_out_url(self, account: Account) -> str:
        """The provider's `end_session_endpoint`, or "/" if it has none or is unreachable."""
        try:
            if "end_session_endpoint" not in await self._client.load_server_metadata():
                return "/"
        except PROVIDER_ERRORS as error:
            logger.warning("The OIDC provider's session was not ended: %r", error)
            return "/"
        logout = await self._client.create_logout_url(
            self._callback_url, account.id_token, client_id=self._client.client_id
        )
        return logout["url"]

    async def _handle_callback(self, request: Request) -> AuthResult | Response:
        if request.query_params.keys().isdisjoint({"code", "error"}):
            return RedirectResponse("/", 303)  # the provider's redirect after a sign-out
        account = await self._fetch_account(request)
        if not self.is_authorized(account):
            return render_sign_in_page(
                f"{account.email or account.id} is not on the list of who may use this server, "
                "or the address is not verified. Ask whoever runs it.",
                render_link("Use another account", await self.get_sign_out_url(account)),
                403,
            )
        next_path = request.session.pop("next", "/").lstrip("/")
        return AuthResult(account, f"{self._public_url}/{next_path}")

    async def _fetch_account(self, request: Request) -> Account:
        """Authlib validates the state, the ID token and its nonce, and UserInfo's `sub`."""
        token = await self._client.authorize_access_token(request)
        if "id_token" not in token:
            raise OAuthError(description="The token response has no id_token.")
        userinfo: Mapping[str, object] = {}
        if "userinfo_endpoint" in await self._client.load_server_metadata():
            userinfo = await self._client.userinfo(token=token)
        return _build_account(token["userinfo"], userinfo, token["id_token"])

    def _render_sign_in_link(self, next_url: str = "/") -> str:
        # The state cookie must be set on the host that the provider redirects to.
        query = urlencode({"next": next_url})
        return render_link("Sign in", f"{self._public_url}{SIGN_IN_PATH}?{query}")


def _build_account(
    id_token_claims: Mapping[str, object], userinfo: Mapping[str, object], id_token: str
) -> Account:
    """The address is unverified if either source has an `email_verified` claim that is not true."""

    def get_claim(name: str) -> str:
        return str(id_token_claims.get(name) or userinfo.get(name) or "")

    subject, email = get_claim("sub"), get_claim("email").lower()
    is_email_verified = all(
        str(claims.get("email_verified", True)).lower() == "true"
        for claims in (id_token_claims, userinfo)
    )
    return Account(
        subject, get_claim("name") or email or subject, email, is_email_verified, id_token
    )
