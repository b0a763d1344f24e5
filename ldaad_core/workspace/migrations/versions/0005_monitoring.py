"""Adds the tables of live monitoring."""

from typing import Any

import sqlalchemy as sa
from alembic import op

revision = "0005"
down_revision = "0004"


def upgrade() -> None:
    op.create_table(
        "feeds",
        _create_reference("id", "datasets.id", primary_key=True),
        *_create_columns(sa.Text, "name", "query", "time_zone", "error"),
        *_create_columns(sa.BigInteger, "step"),
        *_create_columns(sa.BigInteger, "cursor", "polled_at", nullable=True),
        *_create_columns(sa.Boolean, "is_backfilled"),
        *_create_columns(sa.Float, "poll_seconds"),
    )
    op.create_table(
        "live_series",
        sa.Column("id", sa.Text(), primary_key=True),
        _create_reference("feed_id", "feeds.id", nullable=False),
        *_create_columns(sa.Text, "labels", "channels", "revision"),
        *_create_columns(sa.Text, "model_id", nullable=True),
        *_create_columns(sa.Boolean, "is_retired"),
        *_create_columns(sa.BigInteger, "step", "last_time", "seen_at", "trained_at"),
        *_create_columns(sa.BigInteger, "tuned_until", "provisional_from", "alerts_from"),
        *_create_columns(sa.BigInteger, "new_row_count"),
        *_create_columns(sa.Integer, "window", "trained_row_count", "marks_sequence"),
        *_create_columns(sa.Float, "threshold"),
        *_create_columns(sa.Float, "last_score", "last_suppressed", nullable=True),
        sa.Index("live_series_by_feed", "feed_id", "is_retired"),
    )
    op.create_table(
        "live_chunks",
        _create_reference("series_id", "live_series.id", primary_key=True),
        sa.Column("start", sa.BigInteger(), primary_key=True, autoincrement=False),
        *_create_columns(sa.Integer, "row_count"),
        *_create_columns(sa.LargeBinary, "content"),
    )
    op.create_table(
        "live_model_files",
        _create_reference("series_id", "live_series.id", primary_key=True),
        sa.Column("name", sa.Text(), primary_key=True),
        *_create_columns(sa.LargeBinary, "content"),
    )
    op.create_table(
        "live_events",
        sa.Column("id", sa.Text(), primary_key=True),
        _create_reference("feed_id", "feeds.id", nullable=False),
        _create_reference("series_id", "live_series.id"),
        *_create_columns(sa.Text, "kind", "state", "description"),
        *_create_columns(sa.Text, "mark_id", "alert_kind", "acknowledged_by", nullable=True),
        *_create_columns(sa.BigInteger, "start", "end", "changed_at"),
        *_create_columns(
            sa.BigInteger, "held_until", "alert_start", "acknowledged_at", nullable=True
        ),
        *_create_columns(sa.Float, "severity"),
        *_create_columns(sa.Boolean, "is_historical"),
        sa.Index("live_events_by_state", "feed_id", "state"),
        sa.Index("live_events_by_series", "series_id", "end"),
        sa.Index("live_events_by_change", "changed_at"),
    )
    op.create_table(
        "alert_outbox",
        _create_reference("event_id", "live_events.id", primary_key=True),
        sa.Column("destination", sa.Text(), primary_key=True),
        *_create_columns(sa.Text, "revision"),
        *_create_columns(sa.BigInteger, "due_at", "fired_at", nullable=True),
    )


def _create_columns(column_type: Any, *names: str, nullable: bool = False) -> list[sa.Column[Any]]:
    return [sa.Column(name, column_type(), nullable=nullable) for name in names]


def _create_reference(name: str, target: str, **options: Any) -> sa.Column[str]:
    return sa.Column(name, sa.Text(), sa.ForeignKey(target, ondelete="CASCADE"), **options)
