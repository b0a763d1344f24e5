"""Writes the tickets that give the readings their final labels, in the form of the given ones."""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np
import pandas as pd

from ldaad_core.tables.cells import to_series, to_text_array
from ldaad_core.tables.export.writer import write_frame
from ldaad_core.tables.roles.classes import get_class_key
from ldaad_core.tables.table import Table
from ldaad_core.tables.tickets.bounds import format_bounds
from ldaad_core.tables.tickets.labelling import (
    GIVEN_COLUMN,
    NO_TICKET,
    NORMAL_LABEL,
    TicketAssignment,
)


@dataclass
class _Interval:
    """A half-open range of the sorted readings with one `label`, and the ticket that it is from."""

    ticket: int
    start: int
    stop: int
    label: str


def write_corrected_tickets(
    readings: Table, assignment: TicketAssignment, final_labels: pd.Series, file_format: str
) -> bytes:
    """Serialise tickets that label `readings` with `final_labels`, one for each reading.

    A ticket keeps its other cells when it is relabelled, shortened, extended or split, and is left
    out if all of its readings have become normal. New tickets follow the given ones. A reading
    without a final label keeps its given one, because tickets cannot express an exclusion.
    """
    labels = pd.Series(final_labels.to_numpy(), dtype="str").fillna(readings.frame[GIVEN_COLUMN])
    intervals = _find_intervals(assignment, labels.iloc[assignment.sorted_rows])
    tickets, columns = assignment.tickets, assignment.columns
    indices = np.array([interval.ticket for interval in intervals], int)
    is_new = indices == NO_TICKET
    ranges = np.array([(interval.start, interval.stop) for interval in intervals], int)
    ranges = ranges.reshape(-1, 2)
    is_moved = (ranges != assignment.ranges[indices]) | is_new[:, None]
    # The given end is inclusive again once no ticket starts at it.
    kept_starts = set(ranges[~is_moved[:, 0] & (ranges[:, 0] < ranges[:, 1]), 0].tolist())
    is_moved[:, 1] |= (
        assignment.is_trimmed[indices]
        & _has_reading_at_end(assignment)[indices]
        & np.array([stop not in kept_starts for stop in ranges[:, 1].tolist()], bool)
    )
    edge_rows = assignment.sorted_rows.take(ranges - [0, 1], mode="clip")

    output = tickets.cells.astype(dict.fromkeys(_list_integer_columns(tickets), object))
    output = output.reindex(indices).reset_index(drop=True)
    output = output.assign(**_build_bounds(assignment, output, indices, is_moved, edge_rows))
    new_labels = pd.Series([interval.label for interval in intervals], dtype="str")
    given_keys = assignment.labels.map(get_class_key).to_numpy()[indices]
    is_relabelled = is_new | (new_labels.map(get_class_key).to_numpy() != given_keys)
    output[columns.label] = _replace_cells(output[columns.label], is_relabelled, new_labels)
    if columns.device:
        devices = (
            readings.cells[assignment.device_column].iloc[edge_rows[:, 0]]
            if assignment.device_column
            else tickets.cells[columns.device].iloc[np.zeros(len(indices), int)]
        )
        output[columns.device] = _replace_cells(output[columns.device], is_new, devices)
    return write_frame(output.set_axis(tickets.header, axis=1), file_format)


def _find_intervals(assignment: TicketAssignment, labels: pd.Series) -> list[_Interval]:
    codes, names = pd.factorize(labels)
    is_normal = np.array([get_class_key(name) == NORMAL_LABEL for name in names])
    devices = assignment.device_codes
    times = assignment.bounds.times.iloc[assignment.sorted_rows].array
    # Tickets cannot tell apart a device's readings at one instant, so an anomaly applies to all.
    is_new_instant = np.r_[True, (devices[1:] != devices[:-1]) | (times[1:] != times[:-1])]
    priorities = np.where(is_normal[codes], codes, codes + len(names))
    codes = np.maximum.reduceat(priorities, np.flatnonzero(is_new_instant)) % len(names)
    codes = codes[np.cumsum(is_new_instant) - 1]

    intervals, is_covered = [], np.zeros(len(codes), bool)
    for index, (start, stop) in enumerate(assignment.ranges.tolist()):
        given = assignment.labels[index]
        if start == stop:
            intervals.append(_Interval(index, start, stop, given))
        is_covered[start:stop] = True
        intervals += [
            _Interval(index, start + first, start + last, names[codes[start + first]])
            for first, last in _find_runs(codes[start:stop])
            if not is_normal[codes[start + first]] or get_class_key(given) == NORMAL_LABEL
        ]

    nonempty = [interval for interval in intervals if interval.start < interval.stop]
    by_start = {interval.start: interval for interval in nonempty}
    by_stop = {interval.stop: interval for interval in nonempty}
    uncovered_codes = np.where(is_covered | is_normal[codes], -1, devices * len(names) + codes)
    for start, stop in _find_runs(uncovered_codes):
        if uncovered_codes[start] < 0:
            continue
        label, before, after = names[codes[start]], by_stop.get(start), by_start.get(stop)
        if before and before.label == label and devices[start - 1] == devices[start]:
            before.stop = stop
        elif after and after.label == label and devices[stop] == devices[start]:
            after.start = start
        else:
            intervals.append(_Interval(NO_TICKET, start, stop, label))
    return intervals


def _find_runs(codes: np.ndarray) -> list[tuple[int, int]]:
    """The half-open ranges of equal consecutive `codes`."""
    changes = np.flatnonzero(np.diff(codes)) + 1
    return list(pairwise([0, *changes.tolist(), len(codes)])) if len(codes) else []


def _has_reading_at_end(assignment: TicketAssignment) -> np.ndarray:
    """Mask of the tickets whose end is the time of the reading that follows their range."""
    rows = assignment.sorted_rows.take(assignment.ranges[:, 1], mode="clip")
    return np.asarray(assignment.bounds.times.iloc[rows].array == assignment.bounds.ends.array)


def _build_bounds(
    assignment: TicketAssignment,
    output: pd.DataFrame,
    indices: np.ndarray,
    is_moved: np.ndarray,
    edge_rows: np.ndarray,
) -> dict[str, pd.Series]:
    """The start and end cells: in the given notation if it can express them, else all in ISO."""
    bounds, columns = assignment.bounds, assignment.columns
    cells, iso_cells = {}, {}
    is_empty = (indices != NO_TICKET) & (np.diff(assignment.ranges)[indices, 0] == 0)
    for edge, (name, given) in enumerate(
        {columns.start: bounds.starts, columns.end: bounds.ends}.items()
    ):
        mask = is_moved[:, edge]
        times = bounds.times.iloc[edge_rows[:, edge]].reset_index(drop=True)
        # A ticket that covers no reading can only shrink to its start.
        times = times.mask(is_empty, bounds.starts.iloc[indices].reset_index(drop=True))
        iso_cells[name] = times.where(mask, given.iloc[indices].reset_index(drop=True)).astype(
            "str"
        )
        if not mask.any():
            cells[name] = output[name]
        elif (formatted := format_bounds(assignment.tickets, name, times[mask])) is not None:
            formatted = formatted.set_axis(np.flatnonzero(mask)).reindex(output.index)
            cells[name] = _replace_cells(output[name], mask, formatted)
    # A date as an end would include the whole day.
    has_moved_date = bounds.is_whole_day.any() and is_moved[:, 1].any()
    return cells if len(cells) == len(iso_cells) and not has_moved_date else iso_cells


def _replace_cells(cells: pd.Series, mask: np.ndarray, values: pd.Series) -> pd.Series:
    if not mask.any():
        return cells
    if cells.dtype != values.dtype:
        cells, values = (to_series(to_text_array(column)) for column in (cells, values))
    return cells.mask(mask, values.reset_index(drop=True))


def _list_integer_columns(table: Table) -> list[str]:
    """A gap would turn these into floats."""
    return [name for name, column in table.cells.items() if column.dtype.kind in "iub"]
