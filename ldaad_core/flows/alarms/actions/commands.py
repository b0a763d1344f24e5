"""The commands that a browser sends. Field names are a stored format: outboxes hold them."""

import math
from collections.abc import Mapping
from typing import Annotated

import msgspec

from ldaad_core.errors import InputError
from ldaad_core.workspace.records import MarkKind, MarkScope

Timestamp = Annotated[int, msgspec.Meta(ge=-(2**63), le=2**63 - 1)]


class BaseCommand(msgspec.Struct, frozen=True):
    """`action` is a random id that a resend repeats. `series` is the name of the series."""

    action: str
    series: str

    @property
    def tag(self) -> str:
        """The encoded `type`, which `SeriesAction.type` stores."""
        return str(self.__struct_config__.tag)


class AddMarks(BaseCommand, frozen=True, tag="mark"):
    kind: MarkKind
    spans: list[tuple[Timestamp, Timestamp]]
    note: str = ""


class EditMark(BaseCommand, frozen=True, tag="edit"):
    """Fields that are None stay unchanged. `previous_note` is the note that the form showed."""

    id: str
    kind: MarkKind | None = None
    start: str | None = None
    end: str | None = None
    note: str | None = None
    previous_note: str | None = None


class SetScope(BaseCommand, frozen=True, tag="scope"):
    """`ids` are those of false-alarm marks."""

    ids: list[str]
    scope: MarkScope


class RemoveMark(BaseCommand, frozen=True, tag="remove"):
    id: str


class AcceptKnownIncidents(BaseCommand, frozen=True, tag="accept_known"):
    pass


class IgnoreKnownIncidents(BaseCommand, frozen=True, tag="decline_known"):
    """`incident_count` is the number that the operator confirmed."""

    incident_count: int | None = None


class SetThreshold(BaseCommand, frozen=True, tag="threshold"):
    """None resets. `origin` is the training run on whose score scale `value` was chosen."""

    value: float | None
    origin: int | None = None


class RestoreVersion(BaseCommand, frozen=True, tag="restore"):
    run: int


class Undo(BaseCommand, frozen=True, tag="undo"):
    target: str


class Redo(BaseCommand, frozen=True, tag="redo"):
    target: str


class RetryTuning(BaseCommand, frozen=True, tag="retry"):
    pass


Command = (
    AddMarks
    | EditMark
    | SetScope
    | RemoveMark
    | AcceptKnownIncidents
    | IgnoreKnownIncidents
    | SetThreshold
    | RestoreVersion
    | Undo
    | Redo
    | RetryTuning
)


def decode_command(request: Mapping[str, object]) -> Command:
    """`strict=False` accepts timestamps as strings: JavaScript numbers cannot hold nanoseconds."""
    try:
        command: Command = msgspec.convert(request, Command, strict=False)
    except msgspec.ValidationError as error:
        raise InputError(f"Not saved: the action is invalid ({error}).") from error
    return command


def validate_threshold(threshold: float | None) -> None:
    if threshold is not None and not 0 < threshold < math.inf:
        raise InputError(f"The threshold must be a number above 0, not {threshold:g}.")
