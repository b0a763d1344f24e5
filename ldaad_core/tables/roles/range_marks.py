"""Converts a channel's range marks to `RANGE_MARK`, or to their bound at a detection limit."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from ldaad_core.readings import RANGE_MARK
from ldaad_core.tables.cells import is_number
from ldaad_core.tables.inference.range_marks import find_range_marks, parse_bounds, parse_readings
from ldaad_core.tables.messages import format_count
from ldaad_core.tables.table import Table

# A bound that is reached this often is part of normal operation.
MIN_DETECTION_LIMIT_SHARE = 0.05
MIN_DETECTION_LIMIT_COUNT = 10


def guess_detection_limits(
    table: Table, channels: Sequence[str], names: Sequence[str]
) -> dict[str, str]:
    """Return "<", ">" or "<>" for each channel in which such marks are frequent in a series.

    Consecutive ">" marks count once, because one long overload is an incident.
    """
    detection_limits = {}
    for channel in channels:
        marks = find_range_marks(table, channel)
        marks = marks[marks["has_bound"]]
        if len(marks) < MIN_DETECTION_LIMIT_COUNT:
            continue
        keys = [table.frame[name] for name in names] or [np.zeros(len(table.frame))]
        flags = pd.DataFrame({"<": marks["is_below"], ">": ~marks["is_below"]}).reindex(
            table.frame.index, fill_value=False
        )
        groups = flags.groupby(keys, dropna=False)
        is_counted = flags.assign(**{">": flags[">"] & ~groups[">"].shift(fill_value=False)})
        is_frequent = (groups.mean() >= MIN_DETECTION_LIMIT_SHARE) & (
            is_counted.groupby(keys, dropna=False).sum() >= MIN_DETECTION_LIMIT_COUNT
        )
        if signs := "".join(sign for sign in "<>" if is_frequent[sign].any()):
            detection_limits[channel] = signs
    return detection_limits


def convert_range_marks(table: Table, name: str, limit_signs: str) -> tuple[pd.Series, list[str]]:
    """Return the values of the channel `name`, and notes. A column of other text stays text.

    A mark whose comparison sign is in `limit_signs` becomes its bound; any other, ±`RANGE_MARK`.
    """
    marks = find_range_marks(table, name)
    if marks.empty and name not in table.conventions.units:
        return table.frame[name], []
    readings = parse_readings(table, name, marks.index)
    if marks.empty or not is_number(readings.frame[name]):
        return readings.frame[name], []
    values = readings.frame[name].astype(float)
    is_limit = marks["has_bound"] & np.where(
        marks["is_below"], "<" in limit_signs, ">" in limit_signs
    )
    notes = []
    if len(rows := marks.index[is_limit]):
        values[rows] = parse_bounds(readings, name, table.cells[name][rows])
        notes.append(
            f"{format_count(len(rows), 'cell')} at a detection limit: read as that limit, not as "
            f"gaps or alarms. The first is {table.describe_cell(name, rows[0])}."
        )
    if len(rows := marks.index[~is_limit]):
        values[rows] = np.where(marks["is_below"][rows], -RANGE_MARK, RANGE_MARK)
        notes.append(
            f"{format_count(len(rows), 'range mark')}: treated as alarms, not as gaps. "
            f"The first is {table.describe_cell(name, rows[0])}."
        )
    return values, notes
