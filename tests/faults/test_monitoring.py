"""The watcher with real Prometheus, Alertmanager and PostgreSQL servers, each of them killed."""

import os
import subprocess
import sys
import threading
import time
from contextlib import closing

import numpy as np
import pytest
from click.testing import CliRunner

from harness.app import ROOT, wait_until
from harness.feeds import WebhookReceiver
from harness.prometheus import (
    NO_PROMETHEUS_MESSAGE,
    AlertmanagerServer,
    PrometheusServer,
    has_prometheus,
)
from ldaad_core.cli import main
from ldaad_core.flows.monitoring.config import FeedConfig, load_config
from ldaad_core.flows.monitoring.durations import MINUTE, SECOND
from ldaad_core.flows.monitoring.sources import PrometheusSource
from ldaad_core.flows.monitoring.views import read_series
from ldaad_core.flows.monitoring.watcher import Watcher
from ldaad_core.workspace.workspace import Workspace
from tests.support.monitoring import Simulation
from tests.support.network import build_offline_environment

INSTANCE = '<b>é</b> "{{ .x }}"'
# Seconds from the fixture's start. Prometheus also holds the samples of the next 15 minutes.
OFFSETS = np.arange(-12_000, 900)
VALUES = np.random.default_rng(0).normal(100, 1, len(OFFSETS)).round(3)
VALUES[np.isin(OFFSETS, [-3000, -200])] += 20
VALUES[OFFSETS >= -60] += 50


@pytest.fixture(scope="module")
def prometheus(tmp_path_factory):
    if not has_prometheus():
        (pytest.fail if os.environ.get("CI") else pytest.skip)(NO_PROMETHEUS_MESSAGE)
    now = int(time.time())
    instance = INSTANCE.replace('"', '\\"')
    samples = {
        f'load{{instance="{instance}",alertname="x"}}': list(
            zip(now + OFFSETS, VALUES, strict=True)
        ),
        "ratio": [(now // 60 * 60 - 600 + 60 * i, it) for i, it in enumerate(["1", "NaN", "+Inf"])],
    }
    with PrometheusServer(tmp_path_factory.mktemp("prometheus"), samples) as server:
        server.now = now
        yield server


def write_config(path, prometheus, query="load", history="3h10m", **alerts):
    feed = {"name": "api", "prometheus": prometheus.url, "query": query, "history": history}
    tables = {"[[feed]]": feed | {"step": "1s"}, "[alerts]": alerts}
    path.write_text(
        "".join(
            f"{header}\n" + "".join(f"{key} = '{value}'\n" for key, value in table.items())
            for header, table in tables.items()
        )
    )
    return path


def test_no_sample_or_alert_is_lost_or_doubled_by_kills(prometheus, workspace, tmp_path):
    with (
        WebhookReceiver() as pager,
        AlertmanagerServer(tmp_path / "alertmanager", pager.url) as alertmanager,
    ):
        alerts = {"alertmanager": alertmanager.url, "min_duration": "2s"}
        path = write_config(tmp_path / "watch.toml", prometheus, **alerts)
        # 11,400 steps take two queries. The spike among them pages nobody.
        earlier = (prometheus.now - 400) * SECOND
        with closing(Watcher(workspace, load_config(path), clock=lambda: earlier)) as watcher:
            result = watcher.run_once()
        assert (result.trained_count, result.sent_count, result.errors) == (1, 0, [])

        alertmanager.kill()
        arguments = ["watch", str(path), "--workspace", str(workspace.directory)]
        command = [sys.executable, "-m", "ldaad_core", *arguments]
        environment = os.environ | build_offline_environment(tmp_path / "contacts")
        with subprocess.Popen(command, cwd=ROOT, env=environment) as process:
            try:
                wait_until(lambda: workspace.events.count_unsent_entries() == {"alertmanager": 2})
                prometheus.kill()
                wait_until(lambda: workspace.events.list_events(kind="feed_failed"))
            finally:
                process.kill()
                prometheus.start()
        alertmanager.start()
        result = CliRunner().invoke(main, [*arguments, "--once"])
        assert result.exit_code == 0 and "sent 3 alerts" in result.output, result.output

        # The spike and the outage were over before they were sent, and still notify.
        wait_until(lambda: len(pager.alerts) == 5)
        assert sorted((status, kind) for status, kind, _ in pager.list_changes()) == [
            ("firing", "feed_failed"),
            ("firing", "level"),
            ("firing", "spike"),
            ("resolved", "feed_failed"),
            ("resolved", "spike"),
        ]
        [alert] = alertmanager.list_active_alerts()
        assert alert["labels"] | {"ldaad_event": ""} == {
            "alertname": "LdaadAnomaly",
            "exported_alertname": "x",
            "instance": INSTANCE,
            "ldaad_event": "",
            "ldaad_feed": "api",
            "ldaad_kind": "level",
            "ldaad_metric": "load",
        }
        alertmanager.kill()  # it keeps alerts in memory only
        alertmanager.start()
        assert CliRunner().invoke(main, [*arguments, "--once"]).exit_code == 0
        [resent_alert] = alertmanager.list_active_alerts()
        assert [resent_alert[key] for key in ("fingerprint", "startsAt")] == [
            alert[key] for key in ("fingerprint", "startsAt")
        ]

    [series] = workspace.feeds.list_series()
    rows = read_series(workspace, series.id).rows
    offsets = rows["time"] // SECOND - prometheus.now
    np.testing.assert_array_equal(offsets, np.arange(-11_801, offsets[-1] + 1))
    np.testing.assert_array_equal(rows["values"][:, 0], VALUES[offsets - OFFSETS[0]])
    assert offsets[-1] > 0 and not (tmp_path / "contacts").read_text()


@pytest.mark.parametrize("query", ["ratio", '{__name__=~"ra{1}tio"}'])
def test_a_plain_selector_leaves_a_gap_after_the_last_sample(prometheus, query):
    source = PrometheusSource(FeedConfig(name="api", prometheus=prometheus.url, query=query))
    end = prometheus.now // 60 * MINUTE
    [batch] = source.fetch_samples(end - 20 * MINUTE, end, MINUTE)
    source.client.close()
    assert batch.labels == {"__name__": "ratio"}
    np.testing.assert_array_equal(batch.values[:, 0], [1, np.nan, np.inf])


@pytest.mark.parametrize(
    ("query", "status", "message"),
    [
        ("rate(load[2m]", 2, "The query of the feed 'api' is invalid."),
        ("load[2m]", 2, "range vector"),
        ("laod", 1, "query returns no series within history (2m)"),
    ],
)
def test_a_bad_query_is_reported(prometheus, tmp_path, query, status, message):
    path = write_config(tmp_path / "watch.toml", prometheus, query, history="2m")
    result = CliRunner().invoke(main, ["watch", str(path), "--once", "--workspace", tmp_path / "w"])
    assert result.exit_code == status and message in result.output, result.output


def test_a_running_watcher_outlasts_a_database_crash(
    postgres, receiver, training_frames, tmp_path, caplog
):
    with closing(Workspace(tmp_path, database_url=postgres.create_database())) as workspace:
        simulation, stop = Simulation(workspace, receiver, training_frames), threading.Event()
        simulation.advance()
        thread = threading.Thread(target=simulation.watcher.run, args=(stop,))
        thread.start()
        try:
            postgres.crash()
            simulation.add_fault(2)
            simulation.source.now += 60 * MINUTE
            wait_until(lambda: "could not be read" in caplog.text)
            postgres.start()
            wait_until(lambda: len(receiver.alerts) == 2)
        finally:
            postgres.start()
            stop.set()
            thread.join()
        assert receiver.list_changes() == [("firing", "spike", "a"), ("resolved", "spike", "a")]
        assert len(simulation.read_series().rows) == 1441 + 60
