"""The app with `--watch` and a password: posted rows, alerts, the Inbox page and the metrics."""

import json
import os
import re
import subprocess
import time
from contextlib import closing

import numpy as np
import pytest
from axe_playwright_python.sync_playwright import Axe
from playwright.sync_api import expect

from harness.app import AppServer, wait_until
from harness.feeds import WebhookReceiver
from harness.prometheus import NO_PROMETHEUS_MESSAGE, ScrapingPrometheusServer, has_prometheus
from ldaad_core.workspace.workspace import Workspace
from tests.support.inbox import StoredFeed
from tests.support.network import build_offline_environment, send_request
from tests.support.sign_in import PASSWORD, submit_password

TOKEN = "a-token-of-the-sensors"
MARKUP = '<img src="http://127.0.0.1:1/a.png"> ![](/b.png) \\ ü\n}'
CONFIG = """
[[feed]]
name = "sensors"
step = "1s"
history = "10m"
stale_after = "1h"
[alerts]
webhook = "{webhook}"
[api]
token_env = "SENSOR_TOKEN"
"""


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    directory = tmp_path_factory.mktemp("inbox")
    environment = build_offline_environment(directory / "contacts")
    environment |= {"SENSOR_TOKEN": TOKEN, "LDAAD_PASSWORD": PASSWORD}
    with WebhookReceiver() as receiver, closing(Workspace(directory / "workspace")) as workspace:
        (config_path := directory / "watch.toml").write_text(CONFIG.format(webhook=receiver.url))
        server = AppServer(workspace.directory, "--watch", str(config_path), env=environment)
        server.receiver, server.workspace = receiver, workspace
        yield server.start()
        server.kill()
    assert (directory / "contacts").read_text() == ""
    paths = [path for path in directory.rglob("*") if path.is_file()]
    assert [path for path in paths if TOKEN.encode() in path.read_bytes()] == []


class Sensor:
    """Posts a row for each second. After its history, it runs ahead of the clock."""

    def __init__(self, server, name):
        self.server, self.labels, self.time = server, {"pump": name}, int(time.time()) - 400
        self._rng = np.random.default_rng(0)

    def post_rows(self, count, offset=0):
        values = self._rng.normal(100 + offset, 1, count).tolist()
        rows = [{"time": self.time + index, "flow": value} for index, value in enumerate(values)]
        self.time += count
        body = json.dumps({"labels": self.labels, "rows": rows})
        path, authorization = "/api/v1/feeds/sensors/rows", f"Bearer {TOKEN}"
        response = send_request(self.server.port, path, "POST", body, Authorization=authorization)
        assert response.status == 200, response.text
        return json.loads(response.text)["rows"]


def get_chart_range(page):
    """The start and the end of the drawn range, in seconds."""
    return [
        float(edge) / 1000 for edge in page.locator(".chart").get_attribute("data-range").split(",")
    ]


def test_keys_apply_to_the_displayed_alarms_through_arrivals_and_a_restart(page, server):
    feed, workspace = StoredFeed(server.workspace), server.workspace
    group = [feed.add_event(name, 120, severity=99) for name in (MARKUP, "b")]
    events = [feed.add_event(f"n{index}", 110 - 5 * index, 50 - 4 * index) for index in range(12)]
    feed.change_state(feed.add_event("quiet", 20), "silenced")
    title, rows = page.locator(".inbox .title"), page.locator(".inbox .alarm")
    page.goto(f"{server.url}/inbox")
    submit_password(page, PASSWORD)
    expect(title).to_have_text("2 alarms, decided together")
    expect(page.locator(".alarm .sketch")).to_have_count(14)
    expect(rows.filter(has_text="![](/b.png)")).to_have_count(1)
    expect(page.locator(".inbox img")).to_have_count(0)
    violations = Axe().run(page, context=".inbox").response["violations"]
    assert [it["id"] for it in violations if it["impact"] in ("serious", "critical")] == []

    page.keyboard.press("a")
    arrival = feed.add_event("arrival", 10, severity=500)
    expect(rows.first).to_contain_text("arrival")
    expect(title).to_contain_text('"n0"')
    page.keyboard.type("fiaffuuia")
    expect(page.locator(".inbox .badge")).to_have_text("Saved")
    server.kill()
    page.keyboard.type("fafui")
    expect(page.locator(".inbox .badge")).to_contain_text("5 changes not saved")
    page.goto("about:blank")
    server.start()
    page.goto(f"{server.url}/inbox")
    expect(page.locator(".inbox .badge")).to_have_text("Saved")
    expect(rows).to_have_count(5)
    page.keyboard.press("u")
    expect(title).to_contain_text('"n7"')
    expect(rows).to_have_count(6)
    log = workspace.marks.read(feed.feed.id)
    verdicts = {mark.id: "a" if mark.removed else mark.kind[0] for mark in log}
    keys = "".join(
        verdicts.get(event.id, "a") if workspace.events.find(event.id).acknowledged_at else "-"
        for event in (arrival, *group, *events)
    )
    assert keys == "-" + "aa" + "fiaiafa-----"

    page.get_by_role("tab", name="Silenced").click()
    expect(rows).to_have_text([re.compile("quiet")])
    page.get_by_role("button", name="Seen all").click()
    expect(page.get_by_text("Since your last visit")).to_be_visible()
    feed.change_state(feed.add_event("later", 5), "silenced")
    expect(rows).to_have_text([re.compile("later")])
    page.goto(f"{server.url}/inbox?event=deleted")
    expect(page.get_by_role("alert").filter(has_text="does not exist")).to_be_visible()
    expect(title).to_have_text("No alarm is selected")


def test_an_alert_opens_a_live_chart_on_a_phone_and_a_mark_silences_it(new_page, server):
    page, sensor = new_page(viewport={"width": 390, "height": 844}), Sensor(server, "1")
    assert not any(row["alarm"] for row in sensor.post_rows(400) + sensor.post_rows(30))
    assert all(row["alarm"] for row in sensor.post_rows(4, offset=15))
    sensor.post_rows(30)
    alert = wait_until(lambda: server.receiver.alerts)[0]
    page.goto(alert["generatorURL"])
    submit_password(page, PASSWORD)
    expect(page.locator(".inbox .title")).to_have_text('sensors{pump="1"}')
    expect(page.locator(".chart[data-range]")).to_be_visible()
    assert page.locator(".inbox").evaluate("node => node.scrollWidth <= node.clientWidth")

    initial_start, _ = get_chart_range(page)
    page.get_by_role("button", name="Zoom in").click()
    wait_until(lambda: get_chart_range(page)[0] > initial_start)
    start, end = get_chart_range(page)
    box, y = page.locator(".area").bounding_box(), page.locator(".area").bounding_box()["y"] + 90
    edges = [sensor.time - 36.5, sensor.time - 28.5]
    left, right = (box["x"] + box["width"] * (edge - start) / (end - start) for edge in edges)
    page.mouse.move(left, y)
    page.mouse.down()
    page.mouse.move(right, y)
    page.mouse.up()
    page.get_by_label("Note").fill("flush")
    sensor.post_rows(20)
    wait_until(lambda: get_chart_range(page) == pytest.approx([start + 20, end + 20], abs=0.01))

    page.get_by_role("button", name="False alarm").click()
    page.get_by_role("button", name="At any time").click()
    expect(page.locator(".mark-row .meaning")).to_contain_text("looks like this: no repeats")
    [feed] = [feed for feed in server.workspace.feeds.list_feeds() if feed.name == "sensors"]
    mark = server.workspace.marks.read(feed.id)[-1]
    assert [mark.start / 1e9, mark.end / 1e9] == pytest.approx(edges, abs=1)
    assert (mark.note, mark.scope) == ("flush", "always")
    page.get_by_role("button", name="List").click()
    page.get_by_role("tab", name="Silenced").click()
    expect(page.locator(".inbox .alarm").filter(has_text="pump")).to_have_count(1)


def test_prometheus_scrapes_the_metrics_with_the_token(server, tmp_path):
    if not has_prometheus():
        (pytest.fail if os.environ.get("CI") else pytest.skip)(NO_PROMETHEUS_MESSAGE)
    last_row = Sensor(server, MARKUP).post_rows(300)[-1]
    text = send_request(server.port, "/metrics", Authorization=f"Bearer {TOKEN}").text
    check = subprocess.run(
        ["promtool", "check", "metrics"], input=text, text=True, capture_output=True
    )
    assert check.returncode == 0, check.stderr
    with ScrapingPrometheusServer(tmp_path, f"127.0.0.1:{server.port}", TOKEN) as prometheus:
        results = wait_until(lambda: prometheus.query("ldaad_score"))
        [feed_up] = prometheus.query('ldaad_feed_up{ldaad_feed="sensors"}')
    scores = {result["metric"]["pump"]: float(result["value"][1]) for result in results}
    assert scores[MARKUP] == pytest.approx(last_row["score"])
    assert feed_up["value"][1] == "1"
