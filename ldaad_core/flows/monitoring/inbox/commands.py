"""The commands of the inbox. They wait in a browser, so their fields are a stored format."""

from typing import Annotated, Literal

import msgspec

from ldaad_core.errors import InputError
from ldaad_core.workspace.live_records import MAX_TIME, EventState
from ldaad_core.workspace.records import MarkKind, MarkScope

type Id = Annotated[str, msgspec.Meta(pattern="^[0-9a-zA-Z-]{1,64}$")]
type Time = Annotated[int, msgspec.Meta(ge=0, lt=MAX_TIME // 2)]


class EventTarget(msgspec.Struct, frozen=True):
    """An event as the operator saw it. `verdict` is the kind of its mark, if it had one."""

    id: Id
    feed_id: Id
    state: EventState
    start: Time
    end: Time
    changed_at: Time
    is_acknowledged: bool
    verdict: MarkKind | None = None


class _Command(msgspec.Struct, frozen=True, tag_field="type"):
    """`action` is the idempotency key."""

    action: Id


class JudgeEvents(_Command, frozen=True, tag="judge"):
    """Acknowledges the events. A `verdict` also marks the rows of those that are alarms."""

    targets: list[EventTarget]
    verdict: Literal["false_alarm", "incident"] | None = None


class AddMark(_Command, frozen=True, tag="mark"):
    series_id: Id
    start: Time
    end: Time
    kind: MarkKind
    note: Annotated[str, msgspec.Meta(max_length=2000)] = ""


class SetScope(_Command, frozen=True, tag="scope"):
    series_id: Id
    ids: list[Id]
    scope: MarkScope


class RemoveMarks(_Command, frozen=True, tag="remove"):
    series_id: Id
    ids: list[Id]


class Undo(_Command, frozen=True, tag="undo"):
    original: JudgeEvents | AddMark | SetScope | RemoveMarks


type Command = JudgeEvents | AddMark | SetScope | RemoveMarks | Undo


def decode_command(document: dict[str, object]) -> Command:
    """Times are decimal strings, because a JavaScript number cannot hold nanoseconds."""
    try:
        return msgspec.convert(document, Command, strict=False)
    except msgspec.ValidationError as error:
        raise InputError(f"The action is invalid, and was not saved: {error}.") from None
