"""Validates a table of marks, and finds each mark's rows in a series."""

from collections.abc import Hashable
from dataclasses import dataclass
from typing import Any

import pandas as pd

from ldaad_core.errors import InputError
from ldaad_core.series.preprocessing.timeline import Timeline

KINDS = FALSE_ALARM, INCIDENT, NEW_NORMAL = "false_alarm", "incident", "new_normal"
SCOPES = AUTO, ONCE, SCHEDULE, ALWAYS = "auto", "once", "schedule", "always"
REQUIRED_COLUMNS = ["start", "end", "kind"]
MAX_MARK_COUNT = 2000


@dataclass(frozen=True)
class Mark:
    """A labelled interval of index values, both ends inclusive, and its `ranks` in a timeline."""

    label: Hashable
    start: Any
    end: Any
    kind: str
    scope: str
    ranks: slice

    def overlaps(self, other: Mark) -> bool:
        return bool(self.start <= other.end and other.start <= self.end)

    def __str__(self) -> str:
        return f"The {self.kind.replace('_', '-')} mark from {self.start} to {self.end}"


def parse_marks(marks: Any, timeline: Timeline) -> list[Mark]:
    """Parse the table `marks`, and sort it by time so that its row order has no effect."""
    try:
        table = pd.DataFrame(marks)
    except (TypeError, ValueError) as error:
        raise InputError(
            f"marks is a {type(marks).__name__}. Pass a table with the columns start, end and kind."
        ) from error
    if not len(table):
        return []
    if len(table) > MAX_MARK_COUNT:
        raise InputError(
            f"marks has {len(table):,} rows; the limit for one series is {MAX_MARK_COUNT:,}. "
            "Remove marks that repeat one another, or cover neighbouring alarms with one mark."
        )
    names = list(table.columns)
    if any(names.count(name) != 1 for name in REQUIRED_COLUMNS) or names.count("scope") > 1:
        raise InputError(
            f"marks has the columns {names}. "
            "It requires the columns start, end and kind, once each."
        )
    table = table[REQUIRED_COLUMNS].assign(scope=table.get("scope"))
    parsed = [_parse_mark(timeline, *row) for row in table.itertuples(name=None)]
    return sorted(parsed, key=lambda mark: (mark.start, mark.end, mark.kind, str(mark.label)))


def _parse_mark(
    timeline: Timeline, label: Hashable, start: Any, end: Any, kind: Any, scope: Any
) -> Mark:
    if not isinstance(kind, str) or kind not in KINDS:
        raise InputError(f"A mark's kind is {kind!r}. Use one of {list(KINDS)}.")
    if pd.isna(scope) is True or scope == "":
        scope = AUTO
    if not isinstance(scope, str) or scope not in SCOPES:
        raise InputError(f"A mark's scope is {scope!r}. Use one of {list(SCOPES)}.")
    start, end = timeline.parse_index_value(start), timeline.parse_index_value(end)
    if end < start:
        raise InputError(f"A mark ends (end={end}) before it starts (start={start}). Swap them.")
    return Mark(label, start, end, kind, scope, timeline.find_ranks(start, end))
