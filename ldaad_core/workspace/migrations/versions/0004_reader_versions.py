"""Adds `uploads.reader_version`, so that stored files keep the rows that they were read into."""

import sqlalchemy as sa
from alembic import op

revision = "0004"
down_revision = "0003"


def upgrade() -> None:
    op.add_column(
        "uploads", sa.Column("reader_version", sa.Integer(), nullable=False, server_default="1")
    )
    # Nothing refers to the rows of a dataset that is unconfirmed and that no run has labelled.
    op.execute(
        "UPDATE uploads SET reader_version = 2 WHERE dataset_id IN ("
        "SELECT id FROM datasets WHERE job IS NULL AND NOT EXISTS ("
        "SELECT 1 FROM runs WHERE runs.options LIKE '%' || datasets.id || '%'))"
    )
