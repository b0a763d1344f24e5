"""Labels each reading with the ticket that covers it."""

from dataclasses import dataclass
from difflib import get_close_matches

import numpy as np
import pandas as pd

from ldaad_core.errors import InputError, UnknownDevices
from ldaad_core.tables.joining.concatenation import add_columns
from ldaad_core.tables.messages import format_count, format_names, truncate_text
from ldaad_core.tables.roles.classes import extract_classes, get_class_key
from ldaad_core.tables.table import RESULT_COLUMN_PREFIX, Table
from ldaad_core.tables.tickets.bounds import TicketBounds, parse_bounds
from ldaad_core.tables.tickets.columns import (
    TicketColumns,
    find_device_column,
    find_ticket_columns,
    find_time_column,
    get_cell_text,
)

GIVEN_COLUMN = f"{RESULT_COLUMN_PREFIX}given"
TICKET_COLUMN = f"{RESULT_COLUMN_PREFIX}ticket"
NORMAL_LABEL = "normal"
NO_TICKET = -1


@dataclass(frozen=True, eq=False)
class TicketAssignment:
    """Which readings each of the `tickets` covers.

    Attributes
    ----------
    device_column, time_column : columns of the readings.
    sorted_rows : the indices of the readings that have a time, by device and then by time.
    device_codes : for each of `sorted_rows`, a code that is equal for one device.
    ranges : array of shape (n_tickets, 2); each ticket's half-open range in `sorted_rows`.
    is_trimmed : the tickets whose last instant belongs to the ticket that starts then.
    labels : each ticket's class.
    """

    tickets: Table
    columns: TicketColumns
    bounds: TicketBounds
    device_column: str | None
    time_column: str
    sorted_rows: np.ndarray
    device_codes: np.ndarray
    ranges: np.ndarray
    is_trimmed: np.ndarray
    labels: pd.Series


def label_readings(
    readings: Table,
    tickets: Table,
    device_column: str | None = None,
    time_column: str | None = None,
    skip_unknown_devices: bool = False,
) -> tuple[Table, TicketAssignment]:
    """Return `readings` with `GIVEN_COLUMN` and `TICKET_COLUMN`, the ticket's other cells.

    Both bounds of a ticket are inclusive. A reading in no ticket gets `NORMAL_LABEL`.

    Raises
    ------
    InputError
        If a ticket is invalid, or two tickets give one reading different labels.

    Examples
    --------
    >>> from ldaad_core.tables.reader import read_table
    >>> readings = read_table(b"time,heat\\n1,20\\n2,90\\n3,95\\n4,21\\n")
    >>> table, _ = label_readings(readings, read_table(b"start,end,label\\n2,3,hot\\n"))
    >>> table.frame["ldaad_given"].tolist()
    ['normal', 'hot', 'hot', 'normal']
    """
    readings.require_columns([device_column, time_column])
    columns = find_ticket_columns(tickets, readings, device_column)
    device_column = device_column or find_device_column(readings, tickets, columns.device)
    time_column = time_column or find_time_column(readings)
    labels, notes = extract_classes(tickets, columns.label)
    _require_values(tickets, columns.label, labels)
    bounds = parse_bounds(readings, time_column, tickets, columns)
    reading_devices, ticket_devices = _encode_devices(
        readings, device_column, tickets, columns.device, skip_unknown_devices, notes
    )

    times, starts, ends = map(_to_sortable, (bounds.times, bounds.starts, bounds.ends))
    rows = np.flatnonzero(bounds.times.notna().to_numpy() & (reading_devices >= 0))
    rows = rows[np.lexsort((times[rows], reading_devices[rows]))]
    device_codes, times = reading_devices[rows], times[rows]
    following_starts = set(zip(ticket_devices.tolist(), starts.tolist(), strict=True))
    ranges, is_trimmed = np.zeros((len(labels), 2), int), np.zeros(len(labels), bool)
    for index, device in enumerate(ticket_devices.tolist()):
        first, last = np.searchsorted(device_codes, [device, device + 1])
        start, end = starts[index], ends[index]
        is_trimmed[index] = start < end and (device, end.item()) in following_starts
        ranges[index] = first + np.array(
            [
                times[first:last].searchsorted(start, "left"),
                times[first:last].searchsorted(end, "left" if is_trimmed[index] else "right"),
            ]
        )
    assignment = TicketAssignment(
        tickets,
        columns,
        bounds,
        device_column,
        time_column,
        rows,
        device_codes,
        ranges,
        is_trimmed,
        labels,
    )
    ticket_indices = np.full(len(readings.frame), NO_TICKET)
    ticket_indices[rows] = _assign_tickets(assignment, notes)
    notes += _describe_coverage(assignment, ticket_indices, ticket_devices >= 0)
    given = labels.array.take(ticket_indices, allow_fill=True, fill_value=NORMAL_LABEL)
    has_position = np.zeros(len(ticket_indices), bool)
    has_position[rows] = True
    added_columns = {
        GIVEN_COLUMN: pd.Series(given).where(has_position),
        TICKET_COLUMN: pd.Series(
            _format_ticket_text(tickets, columns).array.take(ticket_indices, allow_fill=True)
        ),
    }
    ticket_notes = [f"Tickets: {note}" for note in tickets.notes]
    return add_columns(readings, added_columns, [*notes, *ticket_notes]), assignment


def _to_sortable(times: pd.Series) -> np.ndarray:
    return times.dt.as_unit("ns").array.asi8 if times.dtype.kind == "M" else times.to_numpy()


def _require_values(tickets: Table, name: str, values: pd.Series) -> None:
    if values.hasnans:
        raise InputError(
            f"The ticket in row {tickets.file_rows[values.isna().argmax()]} has nothing in column "
            f"{name!r}. Fill it in, or remove the ticket."
        )


def _encode_devices(
    readings: Table,
    reading_column: str | None,
    tickets: Table,
    ticket_column: str | None,
    skip_unknown: bool,
    notes: list[str],
) -> tuple[np.ndarray, np.ndarray]:
    """A device code for each reading and each ticket; -1 if it is blank or unknown."""
    names = None if ticket_column is None else get_cell_text(tickets, ticket_column)
    if ticket_column is not None:
        _require_values(tickets, ticket_column, names)
    if reading_column is None or names is None:
        if names is not None and names.nunique() > 1:
            raise InputError(
                f"The tickets name the devices {format_names(names.unique())}, but no column of "
                f"the readings holds any of them. Call that column {ticket_column!r}."
            )
        if reading_column is not None and readings.frame[reading_column].nunique() > 1:
            raise InputError(
                f"The readings have several devices in column {reading_column!r}, but the tickets "
                f"name none. Add the column {reading_column!r} to the tickets."
            )
        if names is not None:
            notes.append(f"The readings name no device, so all are taken to be of {names[0]!r}.")
        return np.zeros(len(readings.frame), int), np.zeros(len(tickets.frame), int)

    reading_codes, devices = pd.factorize(get_cell_text(readings, reading_column))
    keys = pd.Series(range(len(devices)), devices.map(get_class_key))
    codes_by_key = keys[~keys.index.duplicated(keep=False)]
    ticket_codes = devices.get_indexer(names)
    similar_codes = (
        names.map(get_class_key).map(codes_by_key).astype(float).fillna(-1).to_numpy(int)
    )
    ticket_codes = np.where(ticket_codes < 0, similar_codes, ticket_codes)
    if (is_unknown := ticket_codes < 0).any():
        unknown = names[is_unknown].unique()
        description = (
            f"{format_count(int(is_unknown.sum()), 'ticket')} of an unknown device: column "
            f"{reading_column!r} of the readings has no {format_names(unknown)}"
        )
        if not skip_unknown:
            similar = get_close_matches(unknown[0], list(devices[:10_000]), 5, cutoff=0)
            raise UnknownDevices(
                f"Found {description}, first named in row "
                f"{tickets.file_rows[is_unknown.argmax()]}. The closest names there are "
                f"{format_names(similar)}. Correct the tickets, or skip those."
            )
        notes.append(f"Skipped {description}.")
    return reading_codes, ticket_codes


def _assign_tickets(assignment: TicketAssignment, notes: list[str]) -> np.ndarray:
    """The ticket of each sorted reading. Of overlapping tickets, the later one applies."""
    ranges, labels = assignment.ranges, assignment.labels.tolist()
    indices = np.full(len(assignment.sorted_rows), NO_TICKET)
    overlaps: dict[bool, list[tuple[int, int]]] = {True: [], False: []}
    # In order of start, a ticket overlaps an earlier one only if it overlaps the last to end.
    last_ending = None
    for index in np.argsort(ranges[:, 0], kind="stable").tolist():
        start, stop = ranges[index]
        if start == stop:
            continue
        if last_ending is not None and start < ranges[last_ending, 1]:
            overlaps[labels[last_ending] == labels[index]].append((last_ending, index))
        if last_ending is None or stop > ranges[last_ending, 1]:
            last_ending = index
        indices[start:stop] = index
    if contradictions := overlaps[False]:
        raise InputError(
            f"Tickets overlap and contradict each other: "
            f"{_describe_overlaps(assignment, contradictions)}. A reading can have one label: "
            "correct the times or the labels."
        )
    if overlaps[True]:
        description = _describe_overlaps(assignment, overlaps[True])
        notes.append(f"Tickets with the same label overlap, and both apply: {description}.")
    return indices


def _describe_overlaps(assignment: TicketAssignment, pairs: list[tuple[int, int]]) -> str:
    tickets, columns = assignment.tickets, assignment.columns

    def get_cell(name: str, index: int) -> str:
        return truncate_text(str(tickets.cells[name].iloc[index]).strip())

    def describe_ticket(index: int) -> str:
        return (
            f"row {tickets.file_rows[index]} ({get_cell(columns.label, index)!r}, "
            f"{get_cell(columns.start, index)} to {get_cell(columns.end, index)})"
        )

    descriptions = [
        f"{describe_ticket(first)} and {describe_ticket(second)}"
        + (f" of device {get_cell(columns.device, first)!r}" if columns.device else "")
        for first, second in pairs[:3]
    ]
    if len(pairs) > 3:
        descriptions.append(format_count(len(pairs) - 3, "more pair"))
    return "; ".join(descriptions)


def _describe_coverage(
    assignment: TicketAssignment, ticket_indices: np.ndarray, has_known_device: np.ndarray
) -> list[str]:
    tickets, bounds, ranges = assignment.tickets, assignment.bounds, assignment.ranges
    is_empty = ranges[:, 0] == ranges[:, 1]
    if is_empty.all():
        raise InputError(
            f"No ticket covers a reading. The tickets run from {bounds.starts.min()} to "
            f"{bounds.ends.max()}, and the readings from {bounds.times.min()} to "
            f"{bounds.times.max()}. Check the devices, the date order and the time zone."
        )
    covered_count = int((ticket_indices != NO_TICKET).sum())
    notes = [
        f"{format_count(int((~is_empty).sum()), 'ticket')} labelled "
        f"{format_count(covered_count, 'reading')}. Readings in no ticket are {NORMAL_LABEL!r}."
    ]
    remarks = {
        "Tickets that cover no reading": is_empty & has_known_device,
        "Tickets that end on a date, and so include that whole day": bounds.is_whole_day,
        "Tickets that end as the next one starts, which gets that instant": assignment.is_trimmed,
    }
    for remark, mask in remarks.items():
        if mask.any():
            rows = format_names(tickets.file_rows[mask], 10).replace("'", "")
            notes.append(f"{remark}: {'row' if mask.sum() == 1 else 'rows'} {rows}.")
    if unlabelled_count := len(ticket_indices) - len(assignment.sorted_rows):
        readings = format_count(unlabelled_count, "reading")
        notes.append(f"{readings} without a time or a device got no label.")
    return notes


def _format_ticket_text(tickets: Table, columns: TicketColumns) -> pd.Series:
    role_names = (columns.device, columns.start, columns.end, columns.label)
    texts = [
        get_cell_text(tickets, name).fillna("") for name in tickets.frame if name not in role_names
    ]
    joined = [" · ".join(filter(None, cells)) or None for cells in zip(*texts, strict=True)]
    return pd.Series(joined or None, tickets.frame.index, dtype="str")
