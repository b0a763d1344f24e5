"""Reads a later file on the scale of a first one, and compares its values with the first's."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Unpack

import numpy as np
import pandas as pd

from ldaad_core.errors import AmbiguousInput
from ldaad_core.readings import RANGE_MARK
from ldaad_core.tables.cells import is_text, is_time, match_cells, sample_cells, to_text_array
from ldaad_core.tables.inference.range_marks import parse_marked_text_columns
from ldaad_core.tables.inference.time_zones import infer_time_zone
from ldaad_core.tables.inference.unit_conversion import convert_unit
from ldaad_core.tables.options import ReadConventions, ReadOptions, ReadOptionValues
from ldaad_core.tables.reader import parse_table
from ldaad_core.tables.source import Source
from ldaad_core.tables.table import RESULT_COLUMN_PREFIX, Table

__all__ = [
    "ReadConventions",
    "describe_out_of_range_columns",
    "get_column_ranges",
    "get_conventions",
    "read_table_like",
]

# Half of the smallest ratio between two units, so that a wide range does not hide a change of unit.
MAX_MAGNITUDE_RATIO = 5
_NONZERO_OFFSET = r"(?i).*\d[:.]\d\d.*([+\-][0:]*[1-9][\d:]*( \w+)?|[cemjp][esd]s?t)"


def get_conventions(table: Table) -> ReadConventions:
    """Return the conventions that `table` was read with, whether guessed or given.

    Examples
    --------
    >>> from ldaad_core.tables.reader import read_table
    >>> conventions = get_conventions(read_table(b"id;latency\\na;104 ms\\nb;3,6 s\\n"))
    >>> conventions.decimal, conventions.units
    (',', {'latency': 's'})
    """

    def get_option(name: str) -> str | None:
        value = table.get_option(name)
        return None if value is None or name in table.defaulted_options else str(value)

    columns = {
        name: table.frame[name]
        for name in table.frame
        if table.frame[name].count() and not name.startswith(RESULT_COLUMN_PREFIX)
    }
    numeric_tables = {name: table for name, column in columns.items() if column.dtype.kind in "iuf"}
    numeric_tables |= parse_marked_text_columns(table)
    time_names = [name for name, column in columns.items() if is_time(column)]
    decimal, time_zone = get_option("decimal"), get_option("time_zone")
    return ReadConventions(
        decimal=decimal,
        date_order=get_option("date_order"),
        time_zone=time_zone,
        separator=get_option("separator"),
        decimal_marks={
            name: mark
            for name, mark in table.decimal_marks.items()
            if name in columns and decimal not in (None, mark)
        },
        units={name: source.units.get(name, "") for name, source in numeric_tables.items()},
        scales={
            name: source.scales[name]
            for name, source in numeric_tables.items()
            if name in source.scales
        },
        text_columns=[name for name, column in columns.items() if is_text(column)],
        naive_time_columns=[name for name in time_names if columns[name].dt.tz is None],
        has_utc_offsets=time_zone == "UTC"
        and any(_has_utc_offsets(table.cells[name]) for name in time_names),
        local_time_zone=next(
            filter(None, (infer_time_zone(table, name)[0] for name in time_names)), None
        ),
    )


def read_table_like(
    source: Source, conventions: ReadConventions, **options: Unpack[ReadOptionValues]
) -> Table:
    """Read a later file so that its values are on the scale of the first file's.

    Parameters
    ----------
    source : a path, or the file's bytes.
    conventions : the result of `get_conventions` for the first file.
    **options : fields of `ReadOptions` for this file. They override `conventions`.

    Raises
    ------
    AmbiguousInput
        If neither the file nor `conventions` determine a read option.
    InputError
        If the file cannot be read, or a column cannot be converted to the first file's unit.

    Examples
    --------
    >>> conventions = ReadConventions(units={"latency": "s"})
    >>> read_table_like(b"id,latency\\nc,200 ms\\n", conventions).frame["latency"].tolist()
    [0.2]
    """
    read_options = ReadOptions.from_values(options)
    if read_options.time_zone is None and not conventions.has_utc_offsets:
        read_options = replace(read_options, time_zone=conventions.time_zone)
    table = parse_table(source, read_options, conventions)
    for name, column in list(table.frame.items()):
        if not column.count():
            continue
        if is_time(column) and conventions.time_zone:
            table.frame[name] = _convert_time_zone(table, str(name), conventions)
        elif name in conventions.units and column.dtype.kind in "iuf":
            convert_unit(table, str(name), conventions)
    return table


def get_column_ranges(frame: pd.DataFrame) -> dict[str, tuple[float, float]]:
    """Return the minimum and the maximum of each numeric column, without gaps and range marks."""
    return {
        name: (float(values.min()), float(values.max()))
        for name, values in _get_finite_values(frame).items()
    }


def describe_out_of_range_columns(
    ranges: Mapping[str, Sequence[float]], frame: pd.DataFrame
) -> list[str]:
    """Return a sentence for each column of `frame` whose median is far outside its range.

    Far means by more than the range's width, or `MAX_MAGNITUDE_RATIO` times closer to zero than
    the range. A few extreme values do not move the median, so anomalies are not reported.

    Examples
    --------
    >>> describe_out_of_range_columns({"load": (0.1, 0.9)}, pd.DataFrame({"load": [40, 50, 60]}))
    ["Column 'load' is typically 50, far outside the training range of 0.1 to 0.9."]
    """
    messages = []
    for name, values in _get_finite_values(frame).items():
        if name not in ranges:
            continue
        (minimum, maximum), median = ranges[name], float(np.median(values))
        margin = maximum - minimum or abs(maximum)
        smallest_magnitude = max(minimum, -maximum)  # Negative if the range includes zero.
        is_too_small = abs(median) * MAX_MAGNITUDE_RATIO < smallest_magnitude
        if is_too_small or not minimum - margin <= median <= maximum + margin:
            messages.append(
                f"Column {name!r} is typically {median:,.6g}, far outside the training range of "
                f"{minimum:,.6g} to {maximum:,.6g}."
            )
    return messages


def _get_finite_values(frame: pd.DataFrame) -> dict[str, np.ndarray]:
    columns = {
        str(name): column.to_numpy(float)
        for name, column in frame.items()
        if column.dtype.kind in "iuf"
    }
    finite = {name: values[np.abs(values) < RANGE_MARK] for name, values in columns.items()}
    return {name: values for name, values in finite.items() if len(values)}


def _has_utc_offsets(cells: pd.Series) -> bool:
    if is_time(cells):
        return cells.dt.tz is not None and any(time.utcoffset() for time in cells.dropna()[:1000])
    return bool(match_cells(sample_cells(to_text_array(cells)), _NONZERO_OFFSET).any())


def _convert_time_zone(table: Table, name: str, conventions: ReadConventions) -> pd.Series:
    column = table.frame[name]
    if name in conventions.naive_time_columns:
        return column.dt.tz_localize(None)
    if column.dt.tz is None:
        raise AmbiguousInput(
            f"{table.describe_cell(name, int(column.notna().argmax()))} names no time zone, but "
            "the first file's times have UTC offsets. Say which time zone this file is in.",
            option="time_zone",
            choices=("UTC",),
        )
    return column.dt.tz_convert(conventions.time_zone)
