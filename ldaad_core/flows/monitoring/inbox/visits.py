"""When each user last had the list of silenced alarms on screen."""

from collections.abc import Iterable

import msgspec

from ldaad_core.workspace.live_records import Feed
from ldaad_core.workspace.workspace import Workspace

SETTING_SCOPE = "inbox_visits"


class Visit(msgspec.Struct, frozen=True):
    """The field names are stored keys. The default precedes every event.

    Attributes
    ----------
    cursors : by feed id, its `polled_at` during the visit. A poll stamps its events when it begins
        and commits them later, so the visit's own `time` would skip some that it never listed.
    """

    time: int = 0
    cursors: dict[str, int] = {}


def read_last_visit(workspace: Workspace, user_id: str) -> Visit:
    return msgspec.convert(workspace.settings.get(SETTING_SCOPE, user_id) or {}, Visit)


def record_visit(workspace: Workspace, user_id: str, feeds: Iterable[Feed], now: int) -> None:
    """`feeds` must have been read before the listed events."""
    cursors = {feed.id: feed.polled_at or 0 for feed in feeds}
    if cursors != read_last_visit(workspace, user_id).cursors:
        workspace.settings.set(SETTING_SCOPE, user_id, msgspec.to_builtins(Visit(now, cursors)))
