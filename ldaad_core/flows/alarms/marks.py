"""Derives a series' active marks from its log, and builds the entries that change them."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import NamedTuple, TypedDict, Unpack

import pandas as pd

from ldaad_core.errors import InputError
from ldaad_core.flows.alarms.time_axis import TimeAxis
from ldaad_core.series.feedback.marks import MAX_MARK_COUNT
from ldaad_core.workspace.records import Mark, MarkKind, MarkScope, get_timestamp


class MarkContent(NamedTuple):
    """The fields of a `Mark` that an operator sets."""

    start: int
    end: int
    kind: MarkKind
    note: str = ""
    scope: MarkScope = "auto"

    @classmethod
    def from_mark(cls, mark: Mark) -> MarkContent:
        return cls(mark.start, mark.end, mark.kind, mark.note, mark.scope)

    def create_mark(self, series: str, author: str) -> Mark:
        return Mark(series, self.start, self.end, self.kind, author, self.note, self.scope)


class MarkChanges(TypedDict, total=False):
    start: int
    end: int
    kind: MarkKind
    note: str
    scope: MarkScope
    removed: bool


def get_active_marks(log: Iterable[Mark], max_sequence: int | None = None) -> dict[str, Mark]:
    """Return the marks by id after the entry `max_sequence`, least recently changed first."""
    marks: dict[str, Mark] = {}
    for entry in log:
        if max_sequence is None or entry.sequence <= max_sequence:
            marks.pop(entry.id, None)
            if not entry.removed:
                marks[entry.id] = entry
    return marks


def revise_mark(mark: Mark, author: str, **changes: Unpack[MarkChanges]) -> Mark:
    return replace(mark, author=author, created=get_timestamp(), **changes)


def plan_revert(log: Sequence[Mark], sequence: int, author: str) -> list[Mark]:
    """Return the entries that reset every mark to its state after the entry `sequence`."""
    previous, current = get_active_marks(log, sequence), get_active_marks(log)
    return [
        previous.get(mark_id) or revise_mark(current[mark_id], author, removed=True)
        for mark_id in previous | current
        if not has_same_content(previous.get(mark_id), current.get(mark_id))
    ]


def has_same_content(first: Mark | None, second: Mark | None) -> bool:
    """Compare span, kind, note and scope. A removed mark equals None."""
    return _get_content(first) == _get_content(second)


def is_planned_window(mark: Mark | MarkContent, last_time: int) -> bool:
    """Whether `mark` silences rows that are yet to follow the row at `last_time`."""
    return mark.kind == "false_alarm" and mark.scope == "once" and mark.end > last_time


def validate_mark_count(name: str, mark_count: int) -> None:
    if mark_count > MAX_MARK_COUNT:
        raise InputError(
            f"No marks were added: {name!r} would have {mark_count:,}, and the limit is "
            f"{MAX_MARK_COUNT:,} a series. Use fewer: one mark also covers its repeats."
        )


def build_mark_table(marks: Iterable[Mark], time_axis: TimeAxis) -> pd.DataFrame:
    """Return `marks` in time order and indexed by id, for `fine_tune` and the exports."""
    ordered = sorted(marks, key=lambda mark: (mark.start, mark.end))
    columns = ["start", "end", "kind", "series", "note", "author", "created", "scope"]
    table = pd.DataFrame(map(vars, ordered), [mark.id for mark in ordered], columns)
    return table.assign(**{edge: time_axis.to_index(table[edge]) for edge in ("start", "end")})


def _get_content(mark: Mark | None) -> MarkContent | None:
    return None if mark is None or mark.removed else MarkContent.from_mark(mark)
