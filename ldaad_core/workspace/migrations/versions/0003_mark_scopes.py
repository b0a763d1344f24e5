"""Adds `marks.scope`, which is "auto" in existing rows, and `series_actions.group_id`."""

import sqlalchemy as sa
from alembic import op

revision = "0003"
down_revision = "0002"


def upgrade() -> None:
    op.add_column("marks", sa.Column("scope", sa.Text(), nullable=False, server_default="auto"))
    op.add_column("series_actions", sa.Column("group_id", sa.Text(), nullable=True))
