"""The sign-in method and the allowed host names, read from environment variables."""

import os
from dataclasses import dataclass, field
from ipaddress import ip_address
from urllib.parse import urlsplit

from ldaad_core.errors import InputError

MIN_PASSWORD_LENGTH = 12
LOOPBACK_NAMES = ["localhost", "127.0.0.1", "[::1]"]
OIDC_VARIABLES = (
    "LDAAD_OIDC_ISSUER",
    "LDAAD_OIDC_CLIENT_ID",
    "LDAAD_OIDC_CLIENT_SECRET",
    "LDAAD_OIDC_ALLOWED",
)


@dataclass(frozen=True)
class OidcConfig:
    issuer: str
    client_id: str
    client_secret: str = field(repr=False)
    allowlist: frozenset[str]


@dataclass(frozen=True)
class AccessConfig:
    """`address` is where the server listens; `public_url` is `LDAAD_URL`, or empty."""

    address: str
    public_url: str
    password: str = field(repr=False)
    oidc: OidcConfig | None

    @property
    def requires_sign_in(self) -> bool:
        return bool(self.password or self.oidc)

    @property
    def allowed_hosts(self) -> list[str]:
        if self.public_url:
            return [*LOOPBACK_NAMES, format_url_host(urlsplit(self.public_url).hostname or "")]
        # A shared server's names are unknown, and a foreign name carries no sign-in cookie.
        return (
            [*LOOPBACK_NAMES, format_url_host(self.address)] if is_loopback(self.address) else ["*"]
        )


def read_access_config(address: str) -> AccessConfig:
    """Raises InputError if another machine could reach `address` without signing in."""
    config = AccessConfig(
        address, _read_public_url(), os.environ.get("LDAAD_PASSWORD", ""), _read_oidc_config()
    )
    if config.password and config.oidc:
        raise InputError("Both LDAAD_PASSWORD and OIDC are set. Choose one way to sign in.")
    if 0 < len(config.password) < MIN_PASSWORD_LENGTH:
        raise InputError(f"LDAAD_PASSWORD needs at least {MIN_PASSWORD_LENGTH} characters.")
    for name in (address, urlsplit(config.public_url).hostname or address):
        if not (is_loopback(name) or config.requires_sign_in):
            raise InputError(
                f"At {name}, other machines could read and change your data, so LDAAD needs "
                "sign-in there. Set LDAAD_PASSWORD to a shared password, or set up OIDC with "
                f"{', '.join(OIDC_VARIABLES)} and LDAAD_URL."
            )
    return config


def is_loopback(host: str) -> bool:
    try:
        return ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


def format_url_host(host: str) -> str:
    return f"[{host}]" if ":" in host else host


def _read_public_url() -> str:
    url = os.environ.get("LDAAD_URL", "").rstrip("/").lower()
    invalid_url_error = InputError(
        "LDAAD_URL must be like https://ldaad.example.org, without a path."
    )
    try:
        parts = urlsplit(url)
    except ValueError:
        raise invalid_url_error from None
    if url and not (
        parts.hostname and url in (f"http://{parts.netloc}", f"https://{parts.netloc}")
    ):
        raise invalid_url_error
    return url


def _read_oidc_config() -> OidcConfig | None:
    issuer, client_id, secret, allowlist = (os.environ.get(name, "") for name in OIDC_VARIABLES)
    if not (issuer or client_id or secret or allowlist):
        return None
    required = (*OIDC_VARIABLES, "LDAAD_URL")
    if missing := [name for name in required if not os.environ.get(name, "").strip(", ")]:
        raise InputError(f"Sign-in through OIDC also needs {' and '.join(missing)}.")
    entries = allowlist.replace(",", " ").split()
    # Addresses ignore case; a provider's ids do not.
    entries = [entry if entry.startswith("sub:") else entry.lower() for entry in entries]
    return OidcConfig(issuer.rstrip("/"), client_id, secret, frozenset(entries))
