"""The database's tables. A change here needs a migration in `migrations/versions`."""

import json
import re
from typing import Any

import sqlalchemy as sa

REVISION = "0005"

metadata = sa.MetaData()


class _JsonText(sa.TypeDecorator[Any]):
    """JSON in a text column: PostgreSQL's JSON type rejects NaN, and SQLite's converts numbers."""

    impl = sa.Text
    cache_ok = True

    def process_bind_param(self, value: Any, dialect: sa.Dialect) -> str | None:
        return None if value is None else json.dumps(value)

    def process_result_value(self, value: str | None, dialect: sa.Dialect) -> Any:
        return None if value is None else json.loads(value)


class _SanitizedText(sa.TypeDecorator[str]):
    """User input. NUL and unpaired surrogates, which cannot be stored, become U+FFFD."""

    impl = sa.Text
    cache_ok = True

    def process_bind_param(self, value: str | None, dialect: sa.Dialect) -> str | None:
        return value and re.sub("[\0\ud800-\udfff]", "\ufffd", value)


def _create_required_column(name: str, column_type: Any) -> sa.Column[Any]:
    return sa.Column(name, column_type, nullable=False)


def _create_dataset_id_column(primary_key: bool = False) -> sa.Column[str]:
    foreign_key = sa.ForeignKey("datasets.id", ondelete="CASCADE")
    return sa.Column("dataset_id", sa.Text, foreign_key, nullable=False, primary_key=primary_key)


datasets = sa.Table(
    "datasets",
    metadata,
    sa.Column("id", sa.Text, primary_key=True),
    _create_required_column("name", _SanitizedText),
    sa.Column("job", sa.Text),
    sa.Column("roles", _JsonText),
    sa.Column("demo", sa.Text),
    _create_required_column("created", sa.Text),
    _create_required_column("touched", sa.Text),
)

uploads = sa.Table(
    "uploads",
    metadata,
    sa.Column("id", sa.Text, primary_key=True),
    _create_dataset_id_column(),
    _create_required_column("position", sa.Integer),
    _create_required_column("filename", _SanitizedText),
    _create_required_column("options", _JsonText),
    _create_required_column("created", sa.Text),
    sa.Column("reader_version", sa.Integer, nullable=False, server_default="1"),
)

runs = sa.Table(
    "runs",
    metadata,
    sa.Column("id", sa.Integer, primary_key=True),
    _create_dataset_id_column(),
    _create_required_column("kind", sa.Text),
    _create_required_column("series", sa.Text),
    sa.Column("parent_id", sa.Integer),
    _create_required_column("options", _JsonText),
    _create_required_column("seed", sa.BigInteger),
    _create_required_column("author", _SanitizedText),
    _create_required_column("state", sa.Text),
    _create_required_column("progress", sa.Float),
    _create_required_column("message", _SanitizedText),
    sa.Column("summary", _JsonText),
    _create_required_column("created", sa.Text),
    sa.Index("runs_by_kind", "dataset_id", "kind", "series"),
    # Ids name directories and cache entries, so a deleted run's id must not be reused.
    sqlite_autoincrement=True,
)

decisions = sa.Table(
    "decisions",
    metadata,
    _create_dataset_id_column(primary_key=True),
    sa.Column("sequence", sa.Integer, primary_key=True, autoincrement=False),
    _create_required_column("row", sa.Integer),
    _create_required_column("verdict", sa.Text),
    _create_required_column("action", sa.Text),
    _create_required_column("author", _SanitizedText),
    sa.Column("label", sa.Text),
    _create_required_column("comment", _SanitizedText),
    sa.Column("confidence", sa.Float),
    _create_required_column("source", sa.Text),
    _create_required_column("desk", sa.Text),
    _create_required_column("seen", sa.Integer),
    sa.Column("undoes", sa.Text),
    _create_required_column("created", sa.Text),
    sa.Index("decisions_by_action", "dataset_id", "action"),
)

marks = sa.Table(
    "marks",
    metadata,
    _create_dataset_id_column(primary_key=True),
    sa.Column("sequence", sa.Integer, primary_key=True, autoincrement=False),
    _create_required_column("id", sa.Text),
    _create_required_column("action", sa.Text),
    _create_required_column("series", sa.Text),
    _create_required_column("start", sa.BigInteger),
    _create_required_column("end", sa.BigInteger),
    _create_required_column("kind", sa.Text),
    _create_required_column("author", _SanitizedText),
    _create_required_column("note", _SanitizedText),
    _create_required_column("removed", sa.Boolean),
    _create_required_column("created", sa.Text),
    sa.Column("scope", sa.Text, nullable=False, server_default="auto"),
    sa.Index("marks_by_action", "dataset_id", "action"),
)

series_actions = sa.Table(
    "series_actions",
    metadata,
    _create_dataset_id_column(primary_key=True),
    sa.Column("sequence", sa.Integer, primary_key=True, autoincrement=False),
    _create_required_column("action", sa.Text),
    _create_required_column("series", sa.Text),
    _create_required_column("type", sa.Text),
    _create_required_column("author", _SanitizedText),
    sa.Column("target", sa.Text),
    sa.Column("restored_run", sa.Integer),
    sa.Column("setting_key", sa.Text),
    sa.Column("setting_before", _JsonText),
    sa.Column("setting_after", _JsonText),
    sa.Column("origin_before", sa.Integer),
    sa.Column("origin_after", sa.Integer),
    _create_required_column("inferred", sa.Boolean),
    _create_required_column("created", sa.Text),
    sa.Column("group_id", sa.Text),
    sa.Index("series_actions_by_action", "dataset_id", "action", unique=True),
)

settings = sa.Table(
    "settings",
    metadata,
    sa.Column("scope", sa.Text, primary_key=True),
    sa.Column("key", sa.Text, primary_key=True),
    sa.Column("value", _JsonText),
)


def _create_reference_column(name: str, target: str, **options: Any) -> sa.Column[str]:
    return sa.Column(name, sa.Text, sa.ForeignKey(target, ondelete="CASCADE"), **options)


# A feed is also a row of `datasets`, to which its marks belong. Times are nanoseconds since 1970.
feeds = sa.Table(
    "feeds",
    metadata,
    _create_reference_column("id", "datasets.id", primary_key=True),
    _create_required_column("name", sa.Text),
    _create_required_column("query", _SanitizedText),
    _create_required_column("step", sa.BigInteger),
    _create_required_column("time_zone", sa.Text),
    sa.Column("cursor", sa.BigInteger),
    _create_required_column("is_backfilled", sa.Boolean),
    sa.Column("polled_at", sa.BigInteger),
    _create_required_column("poll_seconds", sa.Float),
    _create_required_column("error", _SanitizedText),
)

live_series = sa.Table(
    "live_series",
    metadata,
    sa.Column("id", sa.Text, primary_key=True),
    _create_reference_column("feed_id", "feeds.id", nullable=False),
    _create_required_column("labels", _JsonText),
    _create_required_column("channels", _JsonText),
    _create_required_column("step", sa.BigInteger),
    _create_required_column("revision", sa.Text),
    _create_required_column("is_retired", sa.Boolean),
    _create_required_column("last_time", sa.BigInteger),
    _create_required_column("seen_at", sa.BigInteger),
    sa.Column("model_id", sa.Text),
    _create_required_column("threshold", sa.Float),
    _create_required_column("window", sa.Integer),
    _create_required_column("trained_at", sa.BigInteger),
    _create_required_column("trained_row_count", sa.Integer),
    _create_required_column("new_row_count", sa.BigInteger),
    _create_required_column("marks_sequence", sa.Integer),
    _create_required_column("tuned_until", sa.BigInteger),
    _create_required_column("provisional_from", sa.BigInteger),
    _create_required_column("alerts_from", sa.BigInteger),
    sa.Column("last_score", sa.Float),
    sa.Column("last_suppressed", sa.Float),
    sa.Index("live_series_by_feed", "feed_id", "is_retired"),
)

live_chunks = sa.Table(
    "live_chunks",
    metadata,
    _create_reference_column("series_id", "live_series.id", primary_key=True),
    sa.Column("start", sa.BigInteger, primary_key=True, autoincrement=False),
    _create_required_column("row_count", sa.Integer),
    _create_required_column("content", sa.LargeBinary),
)

live_model_files = sa.Table(
    "live_model_files",
    metadata,
    _create_reference_column("series_id", "live_series.id", primary_key=True),
    sa.Column("name", sa.Text, primary_key=True),
    _create_required_column("content", sa.LargeBinary),
)

live_events = sa.Table(
    "live_events",
    metadata,
    sa.Column("id", sa.Text, primary_key=True),
    _create_reference_column("feed_id", "feeds.id", nullable=False),
    _create_reference_column("series_id", "live_series.id"),
    _create_required_column("kind", sa.Text),
    _create_required_column("state", sa.Text),
    _create_required_column("start", sa.BigInteger),
    _create_required_column("end", sa.BigInteger),
    _create_required_column("severity", sa.Float),
    _create_required_column("description", _SanitizedText),
    _create_required_column("changed_at", sa.BigInteger),
    _create_required_column("is_historical", sa.Boolean),
    sa.Column("mark_id", sa.Text),
    sa.Column("held_until", sa.BigInteger),
    sa.Column("alert_kind", sa.Text),
    sa.Column("alert_start", sa.BigInteger),
    sa.Column("acknowledged_by", _SanitizedText),
    sa.Column("acknowledged_at", sa.BigInteger),
    sa.Index("live_events_by_state", "feed_id", "state"),
    sa.Index("live_events_by_series", "series_id", "end"),
    sa.Index("live_events_by_change", "changed_at"),
)

alert_outbox = sa.Table(
    "alert_outbox",
    metadata,
    _create_reference_column("event_id", "live_events.id", primary_key=True),
    sa.Column("destination", sa.Text, primary_key=True),
    _create_required_column("revision", sa.Text),
    sa.Column("due_at", sa.BigInteger),
    sa.Column("fired_at", sa.BigInteger),
)

TABLES = metadata.sorted_tables
