"""The live demo: a real watcher on a simulated feed. It has no source or destination to contact."""

import logging
import threading
import time
from dataclasses import dataclass

import numpy as np

from ldaad_core.demo.shop import simulate_latencies
from ldaad_core.errors import LdaadError
from ldaad_core.flows.monitoring.config import FeedConfig, WatchConfig
from ldaad_core.flows.monitoring.durations import HOUR, MINUTE, SECOND, Duration
from ldaad_core.flows.monitoring.feed_state import Clock
from ldaad_core.flows.monitoring.sources import SampleBatch, compute_feed_id
from ldaad_core.flows.monitoring.watcher import Watcher
from ldaad_core.workspace.workspace import Workspace

# No config file can have this name, so a reset never deletes a real feed.
DEMO_FEED = FeedConfig(
    name="Web shop (simulated)",
    step=Duration(SECOND),
    history=Duration(30 * MINUTE),
    retention=Duration(HOUR),
    delay=Duration(0),
)
DEMO_FEED_ID = compute_feed_id(DEMO_FEED.name)
RUN_SECONDS = 30 * 60
# The models learn on data that ends this long ago, so the inbox has new alarms from the start.
LEAD_TIME = 150 * SECOND

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class _ShopSource:
    started_at: int

    def fetch_samples(self, start: int, end: int, step: int) -> list[SampleBatch]:
        times = np.arange(start, end + 1, step)
        latencies = simulate_latencies(times // SECOND - self.started_at // SECOND)
        return [
            SampleBatch({"__name__": "latency_ms", "service": service}, times, values[:, None])
            for service, values in latencies.items()
        ]


def create_demo_watcher(workspace: Workspace, started_at: int, clock: Clock) -> Watcher:
    sources = {DEMO_FEED.name: _ShopSource(started_at)}
    return Watcher(workspace, WatchConfig(feeds=[DEMO_FEED]), clock=clock, sources=sources)


class LiveDemo:
    """Each `start` runs the feed for `RUN_SECONDS` in a thread. Its data and marks stay."""

    def __init__(self, workspace: Workspace) -> None:
        self._workspace = workspace
        self._lock, self._stop = threading.Lock(), threading.Event()
        self._thread: threading.Thread | None = None

    @property
    def is_running(self) -> bool:
        return self._thread is not None and self._thread.is_alive()

    def start(self) -> None:
        with self._lock:
            if self.is_running:
                return
            is_new = self._workspace.feeds.find(DEMO_FEED_ID) is None
            self._clock_lag = LEAD_TIME * is_new
            watcher = create_demo_watcher(
                self._workspace, time.time_ns(), lambda: time.time_ns() - self._clock_lag
            )
            watcher.prepare()
            self._stop.clear()
            self._thread = threading.Thread(target=self._run_watcher, args=(watcher,), daemon=True)
            self._thread.start()

    def stop(self) -> None:
        """Waits for the current step, after which the feed can be deleted."""
        with self._lock:
            self._stop.set()
            if self._thread:
                self._thread.join()

    def _run_watcher(self, watcher: Watcher) -> None:
        deadline = time.monotonic() + RUN_SECONDS
        while time.monotonic() < deadline:
            try:
                watcher.run_once()
                self._clock_lag = 0
            except LdaadError as error:
                logger.error("The live demo's step failed: %s", error)
            if self._stop.wait(DEMO_FEED.step / SECOND):
                return
