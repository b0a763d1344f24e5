"""Adds `series_actions`, and infers a record for each action in the existing mark logs."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import groupby
from operator import attrgetter
from typing import Any

import sqlalchemy as sa
from alembic import op

revision = "0002"
down_revision = "0001"

MarkRow = sa.Row[Any]


def upgrade() -> None:
    table = op.create_table(
        "series_actions",
        sa.Column("dataset_id", sa.Text(), nullable=False),
        sa.Column("sequence", sa.Integer(), autoincrement=False, nullable=False),
        sa.Column("action", sa.Text(), nullable=False),
        sa.Column("series", sa.Text(), nullable=False),
        sa.Column("type", sa.Text(), nullable=False),
        sa.Column("author", sa.Text(), nullable=False),
        sa.Column("target", sa.Text(), nullable=True),
        sa.Column("restored_run", sa.Integer(), nullable=True),
        sa.Column("setting_key", sa.Text(), nullable=True),
        sa.Column("setting_before", sa.Text(), nullable=True),
        sa.Column("setting_after", sa.Text(), nullable=True),
        sa.Column("origin_before", sa.Integer(), nullable=True),
        sa.Column("origin_after", sa.Integer(), nullable=True),
        sa.Column("inferred", sa.Boolean(), nullable=False),
        sa.Column("created", sa.Text(), nullable=False),
        sa.ForeignKeyConstraint(["dataset_id"], ["datasets.id"], ondelete="CASCADE"),
        sa.PrimaryKeyConstraint("dataset_id", "sequence"),
    )
    op.create_index("series_actions_by_action", table.name, ["dataset_id", "action"], unique=True)
    marks = op.get_bind().execute(sa.text("SELECT * FROM marks ORDER BY dataset_id, sequence"))
    for _, log in groupby(marks.all(), attrgetter("dataset_id")):
        op.bulk_insert(table, list(_infer_actions(list(log))))


def _infer_actions(log: Sequence[MarkRow]) -> Iterator[dict[str, object]]:
    """Revision 0001 stored no action types.

    An undo or a restore that brought a mark back stored a copy of an earlier entry, with that
    entry's `author` and `created`. An undo that removed marks equals a removal, and becomes one.
    """
    entries_by_action: dict[str, list[MarkRow]] = defaultdict(list)
    for entry in log:
        entries_by_action[entry.action].append(entry)
    revisions: dict[str, list[MarkRow]] = defaultdict(list)  # by mark id, less those undone
    seen_contents: set[tuple[object, ...]] = set()
    authors: dict[str, str] = {}
    for sequence, (action, entries) in enumerate(entries_by_action.items(), 1):
        first, target = entries[0], None
        author = first.author
        if any(not entry.removed and _get_content(entry) in seen_contents for entry in entries):
            target = _find_undone_action(entries, revisions, entries_by_action)
            action_type = "undo" if target else "restore"
            # Only a removal names who restored. An empty author is on nobody's undo stack.
            remover = next((entry.author for entry in entries if entry.removed), "")
            author = authors[target] if target else remover
        elif first.removed:
            action_type = "remove"
        else:
            action_type = "edit" if revisions[first.id] else "mark"
        for entry in entries:
            seen_contents.add(_get_content(entry))
            if target:
                revisions[entry.id].pop()
            else:
                revisions[entry.id].append(entry)
        authors[action] = author
        yield {
            "dataset_id": first.dataset_id,
            "sequence": sequence,
            "action": action,
            "series": first.series,
            "type": action_type,
            "author": author,
            "target": target,
            "inferred": True,
            "created": max(entry.created for entry in entries),
        }


def _find_undone_action(
    entries: list[MarkRow],
    revisions: dict[str, list[MarkRow]],
    entries_by_action: dict[str, list[MarkRow]],
) -> str | None:
    """Returns the id of the single-entry action (an edit or a removal) that `entries` invert."""
    stack = revisions[entries[0].id]
    if len(entries) > 1 or len(stack) < 2 or len(entries_by_action[stack[-1].action]) > 1:
        return None
    return stack[-1].action if _get_content(stack[-2]) == _get_content(entries[0]) else None


def _get_content(entry: MarkRow) -> tuple[object, ...]:
    return entry.id, entry.start, entry.end, entry.kind, entry.note, entry.removed, entry.created
