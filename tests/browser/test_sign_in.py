"""A server with sign-in serves nothing without a session. All requests use loopback."""

import re
import time
from concurrent.futures import ThreadPoolExecutor
from urllib.parse import urlencode, urlsplit

import psutil
import pytest
from playwright.sync_api import expect

from harness.app import wait_for_rerun
from tests.support.network import can_open_websocket, send_request
from tests.support.provider import run_provider
from tests.support.sign_in import (
    PASSWORD,
    assert_access_denied,
    get_cookie_header,
    run_authenticated_server,
    submit_password,
)

ACCOUNTS = {
    "first": {"name": "First Reviewer", "email": "First@team.example", "email_verified": True},
    "namesake": {"name": "First Reviewer", "email": "namesake@lab.example"},
    "by-id": {"name": "Third Reviewer"},
    "outsider": {"email": "<b>outsider</b>@otherlab.example", "email_verified": True},
    "unverified": {"email": "first@team.example", "email_verified": False},
}


@pytest.fixture(scope="module")
def password_server(tmp_path_factory):
    directory = tmp_path_factory.mktemp("password")
    yield from run_authenticated_server(
        directory, "--host", "0.0.0.0", build_environment=lambda _: {"LDAAD_PASSWORD": PASSWORD}
    )


@pytest.fixture(scope="module")
def oidc_server(tmp_path_factory):
    with run_provider(**ACCOUNTS) as provider:
        yield from run_authenticated_server(
            tmp_path_factory.mktemp("oidc"),
            build_environment=lambda server: {
                "LDAAD_URL": server.url,
                "LDAAD_OIDC_ISSUER": provider.issuer,
                "LDAAD_OIDC_CLIENT_ID": "ldaad",
                "LDAAD_OIDC_CLIENT_SECRET": "client-secret",
                "LDAAD_OIDC_ALLOWED": "first@TEAM.example, @lab.example sub:by-id",
            },
        )


def sign_in_as(page, server, subject):
    page.goto(server.url)
    page.get_by_role("link", name="Sign in").click()
    page.get_by_role("button", name=subject, exact=True).first.click()
    page.wait_for_url(f"{server.url}/**")
    return page


def get_export_path(page):
    page.get_by_text("Export", exact=True).click()
    wait_for_rerun(page)
    with page.expect_download() as download_info:
        page.get_by_role("button", name="Download the table").click()
    return urlsplit(download_info.value.url).path


def test_pages_and_downloads_require_the_password(password_server, page):
    server = password_server
    assert_access_denied(server)  # the first requests after a start
    sockets = psutil.Process(server.process.pid).net_connections()
    assert [connection.laddr.ip for connection in sockets if connection.status == "LISTEN"] == [
        "0.0.0.0"
    ]

    page.goto(server.review_url)
    submit_password(page, "not the password")
    expect(page.get_by_role("status")).to_contain_text("wrong")
    submit_password(page, PASSWORD)
    expect(page.locator(".card")).to_be_visible()
    assert page.url == server.review_url
    expect(page.get_by_label("Your name")).to_have_value(re.compile(r"reviewer \w{6}"))
    download_path, cookie = get_export_path(page), get_cookie_header(page)
    assert "ldaad_label" in send_request(server.port, download_path, Cookie=cookie).text
    assert_access_denied(server, download_path=download_path)
    assert_access_denied(
        server, cookie.replace(f"session_{server.port}=", f"session_{server.port}=A"), download_path
    )
    assert not can_open_websocket(server.port, Cookie=cookie, Origin="http://elsewhere.invalid")

    server.restart()
    assert can_open_websocket(server.port, Cookie=cookie)
    page.get_by_role("link", name="Sign out").click()
    expect(page.get_by_label("Password")).to_be_visible()
    assert_access_denied(server, get_cookie_header(page))

    submit_password(page, PASSWORD)
    expect(page.get_by_role("link", name="Sign out")).to_be_visible()
    cookie = get_cookie_header(page)
    assert can_open_websocket(server.port, Cookie=cookie)
    server._env["LDAAD_PASSWORD"] = "another long password"
    server.restart()
    assert_access_denied(server, cookie)


def test_cookies_are_secure_under_https(password_server):
    body = urlencode({"password": password_server._env["LDAAD_PASSWORD"]})
    response = send_request(
        password_server.port, "//review", "POST", body, X_Forwarded_Proto="https"
    )
    assert response.getheader("Location") == "/review"
    assert {"HttpOnly", "Secure"} <= {*response.getheader("Set-Cookie").split("; ")}


def test_failed_password_attempts_are_rate_limited(password_server):
    def send_wrong_password(index):
        return send_request(password_server.port, "/", "POST", f"password={index}").status

    start = time.monotonic()
    with ThreadPoolExecutor(2) as pool:
        assert list(pool.map(send_wrong_password, range(2))) == [401, 401]
    assert time.monotonic() - start > 1.9


def test_decisions_carry_the_signed_in_name(oidc_server, new_page):
    server, names = oidc_server, ["First Reviewer", "First Reviewer (namesake@lab.example)"]
    assert_access_denied(server)  # the first requests after a start
    for subject, name in zip(("first", "namesake"), names, strict=True):
        page = sign_in_as(new_page(), server, subject)
        page.goto(server.review_url)
        expect(page.get_by_label("Your name")).to_have_value(name)
        expect(page.get_by_label("Your name")).to_be_disabled()
        page.get_by_role("button", name="Reject").click()
        expect(page.locator(".saving")).to_have_text("All saved")
    assert [
        entry.author for entry in server.workspace.decisions.read(server.table_id)[-2:]
    ] == names
    assert_access_denied(server, download_path=get_export_path(page))
    assert (
        send_request(server.port, Host="elsewhere.invalid", Cookie=get_cookie_header(page)).status
        == 400
    )

    cookie = get_cookie_header(page)
    page.get_by_role("link", name="Sign out").click()
    assert_access_denied(server, cookie)  # before the provider has ended its own session
    page.get_by_role("button", name="End session").click()
    expect(page.get_by_role("link", name="Sign in")).to_be_visible()
    assert_access_denied(server, get_cookie_header(page))


def test_only_allowlisted_accounts_can_sign_in(oidc_server, page):
    for subject in ("outsider", "unverified"):
        sign_in_as(page, oidc_server, subject)
        expected_message = f"{ACCOUNTS[subject]['email']} is not on the list"
        expect(page.get_by_role("status")).to_contain_text(expected_message)
        assert_access_denied(oidc_server, get_cookie_header(page))
        page.context.clear_cookies()
    assert can_open_websocket(
        oidc_server.port, Cookie=get_cookie_header(sign_in_as(page, oidc_server, "by-id"))
    )
