"""Delivers the outbox to one destination. An entry stays until its end has been accepted."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import batched

from ldaad_core.connectors.alerts import send_to_alertmanager, send_to_webhook
from ldaad_core.connectors.http import HttpClient
from ldaad_core.errors import LdaadError, StorageError
from ldaad_core.flows.monitoring.alerts import build_alert
from ldaad_core.flows.monitoring.config import WatchConfig
from ldaad_core.flows.monitoring.durations import MINUTE, SECOND
from ldaad_core.flows.monitoring.event_recorder import is_firing
from ldaad_core.flows.monitoring.feed_state import Clock
from ldaad_core.flows.monitoring.sources import compute_feed_id
from ldaad_core.workspace.live_records import OutboxEntry
from ldaad_core.workspace.workspace import Workspace

RESEND_INTERVAL = MINUTE
# Alertmanager resolves an alert that is not resent for this many intervals or steps.
EXPIRY_FACTOR = 4
MAX_ALERTS_PER_REQUEST = 50
MAX_RETRY_INTERVAL = 30 * SECOND
LOCK_TIMEOUT_SECONDS = 30
ERROR_SETTING_SCOPE = "delivery_errors"

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class _Plan:
    """What to send for an entry, if `ends_at` is set, and the entry's state afterwards."""

    entry: OutboxEntry
    ends_at: int | None = None
    is_firing: bool = False
    due_at: int | None = None
    is_finished: bool = False


class AlertSender:
    """`destination` is "alertmanager" or "webhook". After a failure, `due_at` backs off."""

    def __init__(
        self, workspace: Workspace, config: WatchConfig, destination: str, clock: Clock
    ) -> None:
        self._workspace, self._config, self._clock = workspace, config, clock
        self.destination, self._is_webhook = destination, destination == "webhook"
        url, credentials = config.alerts.destinations[destination]
        self.client = HttpClient(
            f"alerts.{destination}", url, credentials.read_token, credentials.username
        )
        self.error: str | None = None
        self.due_at = 0
        self._retry_interval = SECOND

    def send_due_alerts(self, resend_all: bool = False) -> int:
        """Return the count of alerts that fired or resolved."""
        count, error = 0, ""
        try:
            for feed in self._config.feeds:
                # The second round has the end of an alarm that was over when it first fired.
                for is_first_round in (True, False):
                    sent_count = self._send_feed(
                        feed.name, feed.step, resend_all and is_first_round
                    )
                    count += sent_count
                    if not sent_count:
                        break
            self._retry_interval = SECOND
        except StorageError:
            raise
        except LdaadError as failure:
            error, self.due_at = str(failure), self._clock() + self._retry_interval
            self._retry_interval = min(2 * self._retry_interval, MAX_RETRY_INTERVAL)
        if error != self.error:
            if error:
                logger.warning("Alerts wait in the outbox: %s", error)
            self._workspace.settings.set(ERROR_SETTING_SCOPE, self.destination, error)
            self.error = error
        return count

    def _send_feed(self, name: str, step: int, resend_all: bool) -> int:
        feed_id, workspace, count = compute_feed_id(name), self._workspace, 0
        with workspace.feeds.try_lock(feed_id, self.destination, LOCK_TIMEOUT_SECONDS) as is_held:
            time = self._clock() + RESEND_INTERVAL * resend_all
            entries = workspace.events.list_due_entries(feed_id, self.destination, time)
            for batch in batched(entries if is_held else [], MAX_ALERTS_PER_REQUEST, strict=False):
                now, expiry = self._clock(), EXPIRY_FACTOR * max(RESEND_INTERVAL, step)
                plans = [self._plan_entry(entry, now, expiry) for entry in batch]
                self._execute_plans(name, plans)
                for entry, plan in zip(batch, plans, strict=True):
                    if plan.entry.fired_at != entry.fired_at:
                        count += 1
                        self._log_change(name, plan)
        return count

    def _plan_entry(self, entry: OutboxEntry, now: int, expiry: int) -> _Plan:
        fired_entry = replace(entry, fired_at=entry.fired_at or now)
        if is_firing(entry.event):
            if self._is_webhook:
                return _Plan(fired_entry, None if entry.fired_at else now + expiry, is_firing=True)
            return _Plan(fired_entry, now + expiry, is_firing=True, due_at=now + RESEND_INTERVAL)
        # Alertmanager notifies nobody of an alert that ends within its group_wait.
        is_silenced = entry.event.state == "silenced"
        min_duration = 0 if self._is_webhook or is_silenced else self._config.alerts.min_duration
        min_end = (entry.fired_at or now) + min_duration
        if entry.fired_at is None:
            if is_silenced:
                return _Plan(entry, is_finished=True)
            return _Plan(fired_entry, min_end, is_firing=True, due_at=min_end)
        if now < min_end:
            return _Plan(entry, due_at=min_end)
        return _Plan(replace(entry, fired_at=None), now - SECOND, is_finished=True)

    def _execute_plans(self, feed_name: str, plans: Sequence[_Plan]) -> None:
        alerts = [
            build_alert(plan.entry, feed_name, self._config.alerts, plan.is_firing, plan.ends_at)
            for plan in plans
            if plan.ends_at is not None
        ]
        if alerts:
            (send_to_webhook if self._is_webhook else send_to_alertmanager)(self.client, alerts)
        self._workspace.events.record_delivery(
            [(plan.entry, plan.due_at) for plan in plans if not plan.is_finished],
            [plan.entry for plan in plans if plan.is_finished],
        )

    def _log_change(self, feed_name: str, plan: _Plan) -> None:
        status, event = "firing" if plan.is_firing else "resolved", plan.entry.event
        subject = f"{feed_name} {plan.entry.labels!r}"
        logger.info("Sent to %s: %s %s, %s", self.destination, status, event.kind, subject)
