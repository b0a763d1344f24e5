"""The scores and the watcher's health, in Prometheus' text format."""

from collections.abc import Iterator
from dataclasses import dataclass

from prometheus_client import generate_latest
from prometheus_client.core import Metric

from ldaad_core.flows.monitoring.alerts import merge_labels
from ldaad_core.flows.monitoring.durations import SECOND
from ldaad_core.flows.monitoring.health import FeedHealth, Health
from ldaad_core.workspace.live_records import LiveSeries

CONTENT_TYPE = "text/plain; version=0.0.4; charset=utf-8"
DESCRIPTIONS = {
    "score": "The anomaly score of the newest row, before false alarms are suppressed.",
    "suppressed_score": "The score of the newest row times (1 - p_false_alarm).",
    "threshold": "The suppressed score above which a row alarms.",
    "last_sample_timestamp_seconds": "The time of the newest row.",
    "feed_up": "1 if the last poll of the feed succeeded.",
    "feed_last_poll_timestamp_seconds": "When a watcher last polled the feed with success.",
    "feed_poll_duration_seconds": "The duration of that poll.",
    "feed_series": "The series of the feed, by state.",
    "feed_alarms": "The alarms of the feed that are open, or held back by a mark.",
    "destination_up": "1 if the last delivery to the destination succeeded.",
    "destination_unsent_alerts": "The alerts that wait in the outbox.",
}

# A key of `DESCRIPTIONS`, the labels, and the value. None omits the sample.
type Sample = tuple[str, dict[str, str], float | None]


def format_metrics(health: Health) -> bytes:
    return generate_latest(_HealthCollector(health))


@dataclass(frozen=True)
class _HealthCollector:
    health: Health

    def collect(self) -> list[Metric]:
        metrics = {key: Metric(f"ldaad_{key}", text, "gauge") for key, text in DESCRIPTIONS.items()}
        for key, labels, value in _list_samples(self.health):
            if value is not None:
                metrics[key].add_sample(metrics[key].name, labels, value)
        return list(metrics.values())


def _list_samples(health: Health) -> Iterator[Sample]:
    for feed_health in health.feeds:
        yield from _list_feed_samples(feed_health)
        for series in feed_health.series:
            yield from _list_series_samples(feed_health.feed.name, series)
    for destination in health.destinations:
        labels = {"destination": destination.name}
        yield "destination_up", labels, not destination.error
        yield "destination_unsent_alerts", labels, destination.unsent_count


def _list_feed_samples(health: FeedHealth) -> Iterator[Sample]:
    feed, labels = health.feed, {"ldaad_feed": health.feed.name}
    yield "feed_up", labels, feed.polled_at is not None and not feed.error
    yield "feed_last_poll_timestamp_seconds", labels, (feed.polled_at or 0) / SECOND
    yield "feed_poll_duration_seconds", labels, feed.poll_seconds
    for key, state, count in (
        ("feed_series", "scored", len(health.series) - health.learning_count),
        ("feed_series", "learning", health.learning_count),
        ("feed_series", "retired", health.retired_count),
        ("feed_alarms", "open", health.open_event_count),
        ("feed_alarms", "held", health.held_event_count),
    ):
        yield key, labels | {"state": state}, count


def _list_series_samples(feed_name: str, series: LiveSeries) -> Iterator[Sample]:
    # `ldaad_series` distinguishes two label sets that `merge_labels` renames to the same one.
    labels = merge_labels({"ldaad_feed": feed_name, "ldaad_series": series.id}, series.labels)
    yield "score", labels, series.last_score
    yield "suppressed_score", labels, series.last_suppressed
    yield "threshold", labels, series.threshold if series.model_id else None
    yield "last_sample_timestamp_seconds", labels, series.last_time / SECOND
