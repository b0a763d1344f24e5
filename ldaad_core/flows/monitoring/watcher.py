"""Runs the feeds of a config file: one pass, or until it is stopped."""

import logging
import threading
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial

import pandas as pd

from ldaad_core.errors import Cancelled, InputError, LdaadError, StorageError
from ldaad_core.flows.monitoring.config import WatchConfig
from ldaad_core.flows.monitoring.delivery import AlertSender
from ldaad_core.flows.monitoring.feed_state import Clock, FeedState
from ldaad_core.flows.monitoring.ingestion import IngestResult, ingest_rows
from ldaad_core.flows.monitoring.polling import FeedPoller
from ldaad_core.flows.monitoring.sources import PrometheusSource, SampleSource
from ldaad_core.flows.monitoring.training import train_due_series
from ldaad_core.workspace.workspace import Workspace

TICK_SECONDS = 0.25
MAX_RETRY_SECONDS = 30
STOP_TIMEOUT_SECONDS = 5

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class PassResult:
    """`sent_count` is the alerts that fired or resolved, summed over the destinations."""

    trained_count: int
    sent_count: int
    errors: list[str]


class Watcher:
    """All state is in `workspace`, so any number of watchers may run a feed, and be killed.

    Parameters
    ----------
    clock : returns nanoseconds since 1970.
    sources : by feed name, a source to poll in place of Prometheus, such as a simulation.
    """

    def __init__(
        self,
        workspace: Workspace,
        config: WatchConfig,
        *,
        clock: Clock = time.time_ns,
        sources: Mapping[str, SampleSource] | None = None,
    ) -> None:
        self.config, self._clock = config, clock
        destinations = list(config.alerts.destinations)
        self._senders = [AlertSender(workspace, config, name, clock) for name in destinations]
        self._clients = [sender.client for sender in self._senders]
        self._pollers: dict[str, FeedPoller] = {}
        for feed in config.feeds:
            source = (sources or {}).get(feed.name)
            if source is None and feed.prometheus:
                source = PrometheusSource(feed)
                self._clients.append(source.client)
            state = FeedState(workspace, feed, destinations, clock, is_posted=source is None)
            self._pollers[feed.name] = FeedPoller(state, source)
        self._is_prepared = False
        self._has_polled = threading.Event()

    def close(self) -> None:
        for client in self._clients:
            client.close()

    def prepare(self) -> None:
        """Check the queries, and store the feeds. Raises `InputError` for an invalid feed."""
        if not self._is_prepared:
            for poller in self._pollers.values():
                poller.check_query()
            for poller in self._pollers.values():
                poller.state.apply_config()
            self._is_prepared = True

    def run_once(self) -> PassResult:
        """Catch up with every feed, train the series that are due, and send the alerts."""
        self.prepare()
        errors, trained_count = [], 0
        for name, poller in self._pollers.items():
            while poller.poll():
                pass
            if poller.error:
                errors.append(f"Feed {name} failed: {poller.error}")
        sent_count = sum(sender.send_due_alerts(resend_all=True) for sender in self._senders)
        for name, poller in self._pollers.items():
            try:
                while count := train_due_series(poller.state):
                    trained_count += count
            except StorageError:
                raise
            except LdaadError as error:
                errors.append(f"Feed {name} cannot be trained: {error}")
        for sender in self._senders:
            if trained_count or errors or sender.error:
                sent_count += sender.send_due_alerts()
            if sender.error:
                errors.append(f"Alerts wait in the outbox: {sender.error}")
        return PassResult(trained_count, sent_count, errors)

    def run(self, stop: threading.Event) -> None:
        """Run until `stop` is set. After `prepare`, every failure is logged and retried.

        Each feed, each destination and the training have a thread, so that none delays another.
        """
        self.prepare()
        tasks: list[Callable[[], object]] = [partial(self._train_models, stop)]
        tasks += [partial(self._poll_if_due, poller) for poller in self._pollers.values()]
        tasks += [partial(self._send_if_due, sender) for sender in self._senders]
        threads = [
            threading.Thread(target=_repeat_task, args=(task, stop), daemon=True) for task in tasks
        ]
        for thread in threads:
            thread.start()
        try:
            stop.wait()
        finally:
            stop.set()
            deadline = time.monotonic() + STOP_TIMEOUT_SECONDS
            for thread in threads:
                thread.join(max(0, deadline - time.monotonic()))

    def ingest_rows(
        self, feed_name: str, labels: Mapping[str, str], frame: pd.DataFrame
    ) -> IngestResult:
        """Store and score rows of a posted feed. Safe to call from any thread.

        `frame` has a numeric column for each channel, and times with a zone as its index.
        """
        poller = self._pollers.get(feed_name)
        if poller is None or not poller.state.is_posted:
            raise InputError(
                f"No feed named {feed_name[:64]!r} takes posted rows. Add a [[feed]] table with "
                "that name and without a query."
            )
        return ingest_rows(poller.state, labels, frame)

    def _poll_if_due(self, poller: FeedPoller) -> bool:
        wait = poller.due_at - self._clock()
        if 0 < wait <= 2 * poller.state.config.step:  # longer if the clock has been set back
            return False
        has_more_pages = poller.poll(tolerate_one_failure=True)
        self._has_polled.set()
        return has_more_pages

    def _send_if_due(self, sender: AlertSender) -> None:
        if self._clock() >= sender.due_at:
            sender.send_due_alerts()

    def _train_models(self, stop: threading.Event) -> bool:
        def check_stop(_fraction: float, _step: str) -> None:
            if stop.is_set():
                raise Cancelled

        if not self._has_polled.is_set():
            return False
        self._has_polled.clear()
        states = [poller.state for poller in self._pollers.values()]
        if count := sum(train_due_series(state, check_stop) for state in states):
            self._has_polled.set()
        return count > 0


def _repeat_task(task: Callable[[], object], stop: threading.Event) -> None:
    """`task` returns whether it has more to do at once."""
    delay, retry_delay = 0.0, TICK_SECONDS
    while not stop.wait(delay):
        try:
            delay, retry_delay = 0 if task() else TICK_SECONDS, TICK_SECONDS
        except Cancelled:
            return
        except Exception as error:
            delay = retry_delay = min(2 * retry_delay, MAX_RETRY_SECONDS)
            is_expected = isinstance(error, LdaadError)
            logger.error("%s Retrying in %g s.", error, delay, exc_info=not is_expected)
