"""Builds an event's alert. Its labels and its start never change, since they are its identity."""

import re
from datetime import UTC, datetime, timedelta

from ldaad_core.connectors.alerts import Alert
from ldaad_core.flows.monitoring.config import AlertsConfig
from ldaad_core.flows.monitoring.views import format_series_name
from ldaad_core.workspace.live_records import OutboxEntry

ALARM_NAME = "LdaadAnomaly"
CONDITION_NAMES = {
    "no_data": "LdaadNoData",
    "scoring_failed": "LdaadScoringFailed",
    "feed_failed": "LdaadFeedFailed",
}
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)


def build_alert(
    entry: OutboxEntry, feed_name: str, config: AlertsConfig, is_firing: bool, ends_at: int
) -> Alert:
    event = entry.event
    assert event.alert_kind and event.alert_start is not None
    own_labels = {
        "alertname": CONDITION_NAMES.get(event.alert_kind, ALARM_NAME),
        "ldaad_feed": feed_name,
        "ldaad_kind": event.alert_kind,
        "ldaad_event": event.id,
    }
    link = config.build_link(event.id)
    annotations = {
        "summary": f"{format_series_name(feed_name, entry.labels)}: {event.description}",
        "kind": event.kind,
        "severity": f"{event.severity:.2f}",
        "link": link,
    }
    return Alert(
        status="firing" if is_firing else "resolved",
        labels=merge_labels(own_labels, entry.labels),
        annotations=annotations,
        starts_at=_to_datetime(event.alert_start),
        ends_at=_to_datetime(max(ends_at, event.alert_start)),
        generator_url=link,
        fingerprint=event.id,
    )


def merge_labels(own_labels: dict[str, str], series_labels: dict[str, str]) -> dict[str, str]:
    """Add `series_labels` under valid names. A name that is taken gets the prefix `exported_`.

    Examples
    --------
    >>> merge_labels({"job": "ldaad"}, {"__name__": "up", "job": "api", "k8s.pod": "a"})
    {'job': 'ldaad', 'ldaad_metric': 'up', 'exported_job': 'api', 'k8s_pod': 'a'}
    """
    labels = dict(own_labels)
    for name, value in sorted(series_labels.items()):
        name = "ldaad_metric" if name == "__name__" else name
        name = re.sub("[^a-zA-Z0-9_]|^(?=[0-9]|$)", "_", name)
        while name in labels:
            name = f"exported_{name}"
        labels[name] = value
    return labels


def _to_datetime(time: int) -> datetime:
    return _EPOCH + timedelta(milliseconds=time // 10**6)
