"""Selects the sign-in method that the configuration names."""

from ldaad_core.errors import InputError
from ldaad_core.server.access import AccessConfig
from ldaad_core.server.auth import AuthBackend
from ldaad_core.server.password import PasswordBackend
lazy from ldaad_core.server.oidc import OidcBackend  # requires the oidc extra


def create_auth_backend(config: AccessConfig) -> AuthBackend | None:
    """None if `config` requires no sign-in."""
    if config.oidc:
        try:
            return OidcBackend(config.oidc, config.public_url)
        except ImportError as error:
            message = "Sign-in through OIDC needs LDAAD's oidc extra: pip install '.[oidc]'"
            raise InputError(message) from error
    return PasswordBackend(config.password) if config.password else None
