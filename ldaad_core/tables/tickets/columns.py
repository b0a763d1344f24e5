"""Identifies the columns of a file of tickets, and the device and time columns of the readings."""

import re
from dataclasses import dataclass

import pandas as pd

from ldaad_core.errors import InputError
from ldaad_core.tables.cells import is_number, is_time, normalize_text, to_series, to_text_array
from ldaad_core.tables.inference.column_names import (
    is_series_name,
    is_time_name,
    normalize_name,
    score_label_name,
)
from ldaad_core.tables.joining.concatenation import FILE_COLUMN, list_source_columns
from ldaad_core.tables.messages import format_names
from ldaad_core.tables.roles.classes import get_class_key
from ldaad_core.tables.table import Table

_TIME_SUFFIX = r"( (time|date|timestamp|datetime|ts|at|utc|local))*"
_START_NAME = re.compile(rf"(time )?(start(ed|s)?|begin|beginn|from|von|opened){_TIME_SUFFIX}")
_END_NAME = re.compile(rf"(time )?(end(ed|s)?|ende|stop|to|until|bis|closed){_TIME_SUFFIX}")
_DEVICE_NAME = re.compile(r"(device|machine|asset|unit|equipment|gerät)( (id|name|no|number))?")


@dataclass(frozen=True)
class TicketColumns:
    """Column names of a file of tickets. Without `device`, a ticket applies to all readings."""

    device: str | None
    start: str
    end: str
    label: str


def is_ticket_table(table: Table) -> bool:
    """Whether `table` has a start, an end and a label column."""
    return None not in (
        _find_name(table, _START_NAME),
        _find_name(table, _END_NAME),
        _find_label_name(table),
    )


def find_ticket_columns(
    tickets: Table, readings: Table, device_column: str | None
) -> TicketColumns:
    """`device_column` is the readings' device column, if the user has named it."""
    start, end = _find_name(tickets, _START_NAME), _find_name(tickets, _END_NAME)
    label = _find_label_name(tickets)
    if start is None or end is None or label is None:
        names = {"start": start, "end": end, "label": label}
        raise InputError(
            f"The tickets have no column {format_names(key for key in names if not names[key])}, "
            f"only {format_names(tickets.frame, 12)}. Give them the columns device, start, end "
            "and label."
        )
    others = [name for name in tickets.frame if name not in (start, end, label)]
    reading_names = {normalize_name(name) for name in readings.frame}
    candidates = [
        *(name for name in others if name == device_column),
        *(name for name in others if _DEVICE_NAME.fullmatch(normalize_name(name))),
        *(
            name
            for name in others
            if normalize_name(name) in reading_names
            and _count_known_devices(readings, _get_namesake(readings, name), tickets, name)
        ),
        *(name for name in others if is_series_name(name) and normalize_name(name) != "name"),
    ]
    return TicketColumns(next(iter(candidates), None), start, end, label)


def find_device_column(readings: Table, tickets: Table, ticket_column: str | None) -> str | None:
    """Return the column of `readings` that names the devices of `tickets[ticket_column]`."""
    if ticket_column and (namesake := _get_namesake(readings, ticket_column)):
        return namesake
    names = list_source_columns(readings)
    named = [
        name
        for name in names
        if _DEVICE_NAME.fullmatch(normalize_name(name)) or is_series_name(name)
    ]
    if ticket_column is None:
        return next(iter(named), None)
    # A measurement can hold the numbers 1 and 2 too, so only text is recognised by its values.
    text_names = [name for name in [*names, FILE_COLUMN] if _is_text_column(readings, name)]
    counts = {
        name: _count_known_devices(readings, name, tickets, ticket_column)
        for name in [*named, *text_names]
    }
    best = max(counts, key=counts.__getitem__, default=None)
    return best if best and counts[best] else next(iter(named), None)


def find_time_column(readings: Table) -> str:
    frame, names = readings.frame, list_source_columns(readings)
    candidates = [
        *(name for name in names if is_time(frame[name]) and is_time_name(name)),
        *(name for name in names if is_time(frame[name])),
        *(name for name in names if is_number(frame[name]) and is_time_name(name)),
    ]
    if not candidates:
        raise InputError(
            "The readings have no column of times, so no ticket can be applied to them. Add one, "
            "or call it 'time'."
        )
    return candidates[0]


def get_cell_text(table: Table, name: str) -> pd.Series:
    """The trimmed cells of a column; missing where blank."""
    return to_series(normalize_text(to_text_array(table.cells[name])))


def _find_name(table: Table, pattern: re.Pattern[str]) -> str | None:
    return next((name for name in table.frame if pattern.fullmatch(normalize_name(name))), None)


def _find_label_name(table: Table) -> str | None:
    def score_name(name: str) -> int:
        # A ticket's status is its workflow state, such as "closed".
        key = normalize_name(name)
        return 0 if "status" in key else score_label_name(name) or int(key in ("type", "kind"))

    best = max(list_source_columns(table), key=score_name, default=None)
    return best if best and score_name(best) else None


def _get_namesake(table: Table, name: str) -> str | None:
    key = normalize_name(name)
    return next((other for other in table.frame if normalize_name(other) == key), None)


def _is_text_column(table: Table, name: str) -> bool:
    return name in table.frame and table.frame[name].dtype.kind == "O"


def _count_known_devices(
    readings: Table, name: str | None, tickets: Table, ticket_column: str
) -> int:
    devices = get_cell_text(tickets, ticket_column).dropna().unique()
    known = get_cell_text(readings, name).dropna().unique()[:100_000] if name else []
    return len(set(map(get_class_key, devices)) & set(map(get_class_key, known)))
