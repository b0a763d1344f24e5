"""CPU time and memory of the watcher, at a one-minute step with 14 days of history.

Run: python -m benchmarks.monitoring fleet [--series 1000]
     python -m benchmarks.monitoring month

The samples are simulated, and come over HTTP from another process, in Prometheus' format.
"""

import argparse
import multiprocessing
import tempfile
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from functools import cache
from http.server import BaseHTTPRequestHandler, HTTPServer
from multiprocessing.synchronize import Event
from pathlib import Path
from unittest import mock
from urllib.parse import parse_qs

import msgspec
import numpy as np
import psutil

from harness.app import find_free_port
from harness.feeds import START, SimulatedSource, WebhookReceiver
from ldaad_core.flows.monitoring import training
from ldaad_core.flows.monitoring.config import parse_config
from ldaad_core.flows.monitoring.durations import DAY, HOUR, MINUTE, SECOND
from ldaad_core.flows.monitoring.inbox.commands import AddMark
from ldaad_core.flows.monitoring.inbox.execution import execute_command
from ldaad_core.flows.monitoring.models import fit_model_files
from ldaad_core.flows.monitoring.watcher import Watcher
from ldaad_core.workspace.workspace import Workspace

STEP_COUNT = 10
# In the fleet, every MARK_PERIOD-th series has a mark, and every FAULT_PERIOD-th an open alarm.
MARK_PERIOD, FAULT_PERIOD = 10, 50
MARKED_SPIKE_TIME = START - 2 * DAY
MONTH_POLL_INTERVAL = HOUR


def serve_samples(source: SimulatedSource, port: int, ready: Event) -> None:
    class Handler(BaseHTTPRequestHandler):
        def do_POST(self) -> None:
            form = parse_qs(self.rfile.read(int(self.headers["Content-Length"])).decode())
            times = (round(float(form[key][0])) * SECOND for key in ("start", "end", "step"))
            result = [
                {
                    "metric": batch.labels,
                    "values": list(
                        zip(
                            (batch.times // SECOND).tolist(),
                            map(repr, batch.values[:, 0].tolist()),
                            strict=True,
                        )
                    ),
                }
                for batch in source.fetch_samples(*times)
            ]
            self.send_response(200)
            self.end_headers()
            self.wfile.write(msgspec.json.encode({"status": "success", "data": {"result": result}}))

        def log_message(self, *_: object) -> None:
            pass

    server = HTTPServer(("127.0.0.1", port), Handler)
    ready.set()
    server.serve_forever()


@contextmanager
def open_watcher(source: SimulatedSource, **options: str) -> Iterator[tuple[Watcher, Workspace]]:
    port, context = find_free_port(), multiprocessing.get_context("spawn")
    ready = context.Event()
    server = context.Process(target=serve_samples, args=(source, port, ready), daemon=True)
    server.start()
    ready.wait()
    feed = {"name": "api", "prometheus": f"http://127.0.0.1:{port}", "query": "load", "delay": "0s"}
    with (
        tempfile.TemporaryDirectory() as directory,
        WebhookReceiver() as receiver,
        closing(Workspace(directory)) as workspace,
    ):
        document = {"feed": [feed | options], "alerts": {"webhook": receiver.url}}
        yield Watcher(workspace, parse_config(document), clock=source.get_time), workspace
        print(f"Alerts fired or resolved: {len(receiver.alerts)}")
    server.kill()


def measure_step(watcher: Watcher, source: SimulatedSource, duration: int = MINUTE) -> float:
    """Advance the clock, and return the CPU seconds of one pass."""
    source.now += duration
    started = time.process_time()
    assert not watcher.run_once().errors
    return time.process_time() - started


def format_sizes(workspace: Workspace) -> str:
    disk_bytes = sum(path.stat().st_size for path in Path(workspace.directory).glob("records.*"))
    memory_bytes = psutil.Process().memory_info().rss
    return f"memory {memory_bytes / 1e6:,.0f} MB, disk {disk_bytes / 1e6:,.0f} MB"


def measure_fleet(series_count: int, history: str) -> None:
    source = SimulatedSource([f"host-{index}" for index in range(series_count)], amplitude=10)
    for name in source.names[::MARK_PERIOD]:
        source.add_offset(name, MARKED_SPIKE_TIME, 2, 20)
    for name in source.names[1::FAULT_PERIOD]:
        source.add_offset(name, START + MINUTE, 60, 20)
    requests = []
    fit_first_request = cache(lambda: fit_model_files(*requests[0]))

    def fit_once(*arguments: object) -> dict[str, bytes]:
        """The series have one distribution, so each gets its own copy of the first one's model."""
        requests[1:] = [arguments]
        return fit_first_request()

    with open_watcher(source, history=history) as (watcher, workspace):
        with mock.patch.object(training, "fit_model_files", fit_once):
            seconds = measure_step(watcher, source, duration=0)
        print(f"Backfill and first scores, with one training: {seconds:.0f} s of CPU")
        for series in workspace.feeds.list_series():
            if series.labels["instance"] in source.names[::MARK_PERIOD]:
                span = (MARKED_SPIKE_TIME, MARKED_SPIKE_TIME + MINUTE)
                command = AddMark(series.id, series.id, *span, "false_alarm")
                execute_command(workspace, command, "benchmark", now=0)
        print(f"The step that applies the marks: {measure_step(watcher, source):.1f} s of CPU")
        mean = np.mean([measure_step(watcher, source) for _ in range(STEP_COUNT)])
        print(
            f"{series_count:,} series, mean of {STEP_COUNT} steps: {mean:.2f} s of CPU, which is "
            f"{1000 * mean / series_count:.1f} ms a series and {mean / 60:.1%} of a core; "
            + format_sizes(workspace)
        )


def measure_month() -> None:
    """Two series with a daily fault and daily training. One more is replaced every five days."""
    source = SimulatedSource(["a", "b", *(f"pod-{index}" for index in range(6))], amplitude=10)
    for day in range(30):
        source.add_offset("ab"[day % 2], START + day * DAY + 5 * HOUR, 10, 20)
    for index, name in enumerate(source.names[2:]):
        source.offsets.append((name, 0, START + 5 * index * DAY, np.nan))
        source.offsets.append((name, START + 5 * (index + 1) * DAY, START + 99 * DAY, np.nan))
    with open_watcher(source, retention="21d") as (watcher, workspace):
        watcher.run_once()
        for day in range(1, 31):
            while source.now < START + day * DAY - HOUR // 2:
                measure_step(watcher, source, MONTH_POLL_INTERVAL - source.now % HOUR)
            if day % 5 == 4:
                median = np.median([measure_step(watcher, source) for _ in range(STEP_COUNT)])
                print(f"Day {day}: a step takes {1000 * median:.0f} ms; {format_sizes(workspace)}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("case", choices=["fleet", "month"])
    parser.add_argument("--series", type=int, default=1000)
    parser.add_argument("--history", default="14d")
    arguments = parser.parse_args()
    if arguments.case == "fleet":
        measure_fleet(arguments.series, arguments.history)
    else:
        measure_month()


if __name__ == "__main__":
    main()
