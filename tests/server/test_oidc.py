"""Which OIDC responses create a session."""

import httpx2
import pytest

from tests.support.provider import CLIENT_ID, CLIENT_SECRET, run_provider

PUBLIC_URL = "http://127.0.0.1:8501"
EMAIL = {"email": "first@team.example"}
VERIFIED, UNVERIFIED = {"email_verified": True}, {"email_verified": False}


@pytest.fixture
def provider():
    with run_provider(first=EMAIL) as provider:
        yield provider


@pytest.fixture
def client(create_client, provider):
    return create_client(
        LDAAD_URL=PUBLIC_URL,
        LDAAD_OIDC_ISSUER=provider.issuer,
        LDAAD_OIDC_CLIENT_ID=CLIENT_ID,
        LDAAD_OIDC_CLIENT_SECRET=CLIENT_SECRET,
        LDAAD_OIDC_ALLOWED="first@team.example sub:listed sub:id@lab.example",
    )


def get_callback_url(client, button, next_url="/"):
    """Start a sign-in, and click `button` on the provider's page."""
    authorization_url = client.get("/ldaad/sign-in", params={"next": next_url}).headers["location"]
    assert "code_challenge_method=S256" in authorization_url
    response = httpx2.post(authorization_url, data={"button": button}, trust_env=False)
    assert response.headers["location"].startswith(f"{PUBLIC_URL}/oauth2callback?")
    return response.headers["location"]


@pytest.mark.parametrize(
    ("subject", "claims", "expected_name"),
    [
        ("listed", {}, "listed"),
        ("listed", EMAIL | UNVERIFIED | {"name": "By Id"}, "By Id"),
        ("other", EMAIL | VERIFIED, "first@team.example"),
        ("other", {"userinfo": EMAIL | VERIFIED | {"name": "From UserInfo"}}, "From UserInfo"),
    ],
)
def test_a_listed_account_is_admitted(client, provider, subject, claims, expected_name):
    provider.accounts[subject] = claims
    assert client.get(get_callback_url(client, subject)).status_code == 303
    assert client.get("/").json() == expected_name


@pytest.mark.parametrize(
    ("claims", "expected_status"),
    [
        ({}, 403),
        (EMAIL | {"userinfo": UNVERIFIED}, 403),
        (EMAIL | {"userinfo": {"email_verified": "false"}}, 403),
        (EMAIL | {"id_token": VERIFIED, "userinfo": UNVERIFIED}, 403),
        (EMAIL | {"id_token": UNVERIFIED, "userinfo": VERIFIED}, 403),
        ({"email": "sub:id@lab.example"} | VERIFIED, 403),
        (EMAIL | {"userinfo": {"sub": "listed"}}, 401),
        (EMAIL | {"id_token": {"nonce": "another nonce"}}, 401),
        (EMAIL | {"id_token": {"aud": "another client"}}, 401),
        (EMAIL | {"id_token": {"iss": "another issuer"}}, 401),
        (EMAIL | {"id_token": {"exp": 1}}, 401),
    ],
    ids=str,
)
def test_unverified_or_invalid_claims_create_no_session(client, provider, claims, expected_status):
    provider.accounts["other"] = claims
    assert client.get(get_callback_url(client, "other")).status_code == expected_status
    assert client.get("/").status_code == 401


def test_a_callback_is_valid_only_in_the_browser_that_started_the_sign_in(client):
    callback_url = get_callback_url(client, "first")
    client.cookies.clear()
    assert client.get(callback_url).status_code == 401
    assert client.get("/").status_code == 401


def test_a_denied_authorization_links_to_sign_in(client):
    response = client.get(get_callback_url(client, "Deny"))
    assert response.status_code == 401
    assert "cancelled" in response.text and "/ldaad/sign-in" in response.text


@pytest.mark.parametrize("path", ["review?dataset=1", "elsewhere.invalid"])
def test_sign_in_returns_to_the_requested_page_on_this_server(client, path):
    response = client.get(get_callback_url(client, "first", next_url=f"//{path}"))
    assert response.headers["location"] == f"{PUBLIC_URL}/{path}"


def test_the_userinfo_and_end_session_endpoints_are_optional(client, provider):
    del provider.metadata["userinfo_endpoint"], provider.metadata["end_session_endpoint"]
    client.get(get_callback_url(client, "first"))
    assert client.get("/").status_code == 200
    assert client.get("/ldaad/sign-out").headers["location"] == "/"
    assert client.get("/").status_code == 401


def test_a_failed_userinfo_request_creates_no_session(client, provider):
    provider.metadata["userinfo_endpoint"] += "/missing"
    assert client.get(get_callback_url(client, "first")).status_code == 502
    assert client.get("/").status_code == 401


@pytest.mark.parametrize(
    ("allowlist", "expected_status"), [("@team.example", 200), ("sub:listed", 401)]
)
def test_a_restart_applies_the_new_allowlist(client, create_client, allowlist, expected_status):
    client.get(get_callback_url(client, "first"))
    restarted = create_client(LDAAD_OIDC_ALLOWED=allowlist)
    restarted.cookies = client.cookies
    assert restarted.get("/").status_code == expected_status
