"""Sign-out ends one browser's session on the server, and no other session."""

import re

import pytest
from playwright.sync_api import expect
from websockets.exceptions import ConnectionClosed
from websockets.sync.client import connect

from tests.support.network import can_open_websocket, send_request
from tests.support.sign_in import (
    PASSWORD,
    assert_access_denied,
    get_cookie_header,
    run_authenticated_server,
    submit_password,
)


def run_password_server(directory):
    yield from run_authenticated_server(
        directory, build_environment=lambda _: {"LDAAD_PASSWORD": PASSWORD}
    )


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    yield from run_password_server(tmp_path_factory.mktemp("sign-out"))


@pytest.fixture
def second_server(tmp_path):
    yield from run_password_server(tmp_path)


def get_sign_out_link(page):
    return page.get_by_role("link", name="Sign out")


def sign_in(page, url):
    page.goto(url)
    submit_password(page, PASSWORD)
    expect(get_sign_out_link(page)).to_be_visible()
    return page


def sign_out(page):
    get_sign_out_link(page).click()
    expect(page.get_by_label("Password")).to_be_visible()


def open_tab(page, url):
    tab = page.context.new_page()
    tab.goto(url)
    return tab


def connect_websocket(server, cookie):
    url = f"ws://127.0.0.1:{server.port}/_stcore/stream"
    return connect(url, additional_headers={"Cookie": cookie}, proxy=None)


def test_sign_out_revokes_the_cookie_and_closes_its_websockets_only(server, new_page):
    page, other_page = (sign_in(new_page(), server.url) for _ in range(2))
    cookie, other_cookie = get_cookie_header(page), get_cookie_header(other_page)
    other_tab = open_tab(page, server.review_url)
    expect(other_tab.locator(".card")).to_be_visible()

    with (
        connect_websocket(server, cookie) as websocket,
        connect_websocket(server, other_cookie) as other_websocket,
    ):
        sign_out(page)
        with pytest.raises(ConnectionClosed, match="1008"):
            websocket.recv(timeout=30)
        assert other_websocket.ping().wait(30)
    expect(other_tab.get_by_label("Password")).to_be_visible()
    assert_access_denied(server, cookie)
    assert "Traceback" not in server.log.read_text()

    server.restart()
    assert_access_denied(server, cookie)
    assert can_open_websocket(server.port, Cookie=other_cookie)


def test_a_decision_after_sign_out_is_saved_only_after_the_next_sign_in(server, page):
    sign_in(page, server.review_url)
    expect(page.locator(".card")).to_have_attribute("data-row", re.compile(r"\d+"))
    row = int(page.locator(".card").get_attribute("data-row"))
    decision_count = len(server.workspace.decisions.read(server.table_id))
    page.route("**/ldaad/session", lambda route: route.abort())  # the tab does not reload
    sign_out(open_tab(page, server.url))

    page.keyboard.press("k")
    expect(page.locator(".card")).not_to_have_attribute("data-row", str(row))
    page.unroute("**/ldaad/session")
    expect(page.get_by_label("Password")).to_be_visible()
    assert server.workspace.decisions.read(server.table_id, decision_count) == []

    submit_password(page, PASSWORD)
    expect(page.locator(".saving")).to_have_text("All saved")
    saved = server.workspace.decisions.read(server.table_id, decision_count)
    assert [(decision.row, decision.verdict) for decision in saved] == [(row, "reject")]


def test_every_page_has_the_link_even_after_an_error(server, page):
    sign_in(page, server.url)
    for title in ("Data", "Clean", "Review", "Alarms", "Results"):
        page.get_by_test_id("stHeader").get_by_role("link", name=title).click()
        expect(page.get_by_role("heading", name=title, exact=True)).to_be_visible()
        expect(get_sign_out_link(page)).to_be_in_viewport()
    broken = server.workspace.datasets.add("broken.csv", b"a,b\n1,2\n", {"no_such_option": 1})
    page.goto(f"{server.url}/data?dataset={broken.id}")
    expect(page.get_by_role("alert")).to_contain_text("Something went wrong")
    sign_out(page)


def test_two_servers_on_one_host_keep_separate_sessions(server, second_server, page):
    sign_in(page, server.url)
    sign_in(page, second_server.url)
    cookie = get_cookie_header(page)
    assert all(
        send_request(target.port, Cookie=cookie).status == 200 for target in (server, second_server)
    )

    sign_out(page)
    assert_access_denied(second_server, cookie)
    assert can_open_websocket(server.port, Cookie=get_cookie_header(page))
    first_token = re.search(f"ldaad_session_{server.port}=([^;]+)", cookie)[1]
    assert_access_denied(second_server, f"ldaad_session_{second_server.port}={first_token}")
