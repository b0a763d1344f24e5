"""Extracts time series from a table, and maps per-row results back to the table's rows."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from ldaad_core.errors import InputError
from ldaad_core.tables import limits
from ldaad_core.tables.cells import is_number, is_time, normalize_text, to_bool_mask, to_text_array
from ldaad_core.tables.inference.time_zones import infer_time_zone
from ldaad_core.tables.inference.times import DateParseResult, apply_time_zone, parse_numeric_times
from ldaad_core.tables.messages import describe_excluded_columns, format_count
from ldaad_core.tables.roles.range_marks import convert_range_marks
from ldaad_core.tables.roles.series import (
    SeriesRoles,
    is_time_of_day_column,
    parse_incident_flags,
    parse_time_of_day_column,
)
from ldaad_core.tables.roles.series_names import make_storable_name
from ldaad_core.tables.roles.states import extract_states
from ldaad_core.tables.table import Table


@dataclass(frozen=True, eq=False)
class SeriesData:
    """One series as model input.

    Attributes
    ----------
    name : unique within its table.
    frame : float channels in order of time, indexed by time or by row number from 0. A range
        mark is ±`RANGE_MARK`.
    incidents : the known incidents, as marks with `start`, `end` and `kind`.
    notes : sentences on sorting, repeated times and gaps.
    rows, positions : table row `rows[i]` is at position `positions[i]` of `frame`.
    states : each row's state in lower case, indexed as `frame`; None without a state column.

    Examples
    --------
    >>> from ldaad_core.tables.reader import read_table
    >>> from ldaad_core.tables.roles.series import guess_series_roles
    >>> table = read_table(b"time,load\\n2024-01-02,5\\n2024-01-01,4\\n")
    >>> extract_series(table, guess_series_roles(table))[0].frame["load"].tolist()
    [4.0, 5.0]
    """

    name: str
    frame: pd.DataFrame
    incidents: pd.DataFrame
    notes: list[str]
    rows: np.ndarray
    positions: np.ndarray
    states: pd.Series | None = None


def extract_series(table: Table, roles: SeriesRoles) -> list[SeriesData]:
    """Return the series that `roles` select from `table`, each sorted by time."""
    table.require_columns(
        [roles.time, roles.clock, roles.incidents, roles.state, *roles.channels, *roles.names]
    )
    series_list = _extract_stateless_series(table, roles)
    if not table.options.is_legacy:
        series_list = [replace(data, name=make_storable_name(data.name)) for data in series_list]
    if roles.state is None:
        return series_list
    states = extract_states(table, roles.state)
    reason = roles.reasons.get(roles.state)
    note = f"Column {roles.state!r} is context, not a channel{f': {reason}' if reason else ''}."
    return [_attach_states(series, states, note) for series in series_list]


def _extract_stateless_series(table: Table, roles: SeriesRoles) -> list[SeriesData]:
    values, value_notes = _extract_channel_values(table, roles)
    is_incident = _extract_incident_mask(table, roles.incidents)
    times, notes = _extract_times(table, roles)
    rows = _sort_rows_by_time(table, times, notes)
    notes += value_notes
    notes += describe_excluded_columns(roles.reasons, (*roles.channels, roles.state or ""))
    if not roles.names:
        combined = _build_series(
            _format_series_name(roles.channels), values, times, is_incident, rows, notes
        )
        if not roles.split or len(roles.channels) == 1:
            return [combined]
        return [
            replace(combined, name=name, frame=combined.frame[[name]]) for name in roles.channels
        ]
    parts = [
        _build_series(name, values, times, is_incident, part, notes)
        for name, part in _group_rows_by_name(table, roles.names, rows).items()
    ]
    return parts if roles.split else [_join_series(parts, is_incident, notes)]


def _attach_states(series: SeriesData, states: pd.Series, note: str) -> SeriesData:
    """Align the table's `states` with `series`. Of joined rows, the first with a state decides."""
    present = states.iloc[series.rows].set_axis(series.positions).dropna()
    aligned = present[~present.index.duplicated()].reindex(range(len(series.frame)))
    notes = [*series.notes, note]
    if (present != aligned[present.index]).any():
        notes.append("Where the names differ in their state, the first name's is used.")
    return replace(series, states=aligned.set_axis(series.frame.index), notes=notes)


def map_results_to_table_rows(
    table: Table, series_list: Sequence[SeriesData], results_list: Sequence[pd.DataFrame]
) -> pd.DataFrame:
    """Return per-series results reindexed to the rows of `table`.

    A table row that was not scored is null in every column: it has no time, belongs to no series in
    `series_list`, or its series has no value in any channel at that row.
    Where several series come from the same rows, each column's name ends in its series' name.
    """
    scored_results = [
        _select_scored_rows(series, results)
        for series, results in zip(series_list, results_list, strict=True)
    ]
    if pd.Index(np.concatenate([series.rows for series in series_list])).has_duplicates:
        pairs = zip(series_list, scored_results, strict=True)
        suffixed = [part.add_suffix(f"_{series.name}") for series, part in pairs]
        return pd.concat([_pad_with_nulls(part, table) for part in suffixed], axis=1)
    return _pad_with_nulls(pd.concat(scored_results), table)


def _select_scored_rows(series: SeriesData, results: pd.DataFrame) -> pd.DataFrame:
    """Return the rows of `results` at which `series` has a finite value, indexed by table row."""
    has_value = np.isfinite(series.frame.to_numpy()).any(axis=1)[series.positions]
    return results.iloc[series.positions[has_value]].set_axis(series.rows[has_value])


def _pad_with_nulls(results: pd.DataFrame, table: Table) -> pd.DataFrame:
    """Reindex `results` to all rows of `table`; a bool column becomes nullable, not object."""
    if len(results) < len(table.frame):
        results = results.astype(dict.fromkeys(results.select_dtypes(bool), "boolean"))
    return results.reindex(table.frame.index)


def _format_series_name(channels: Sequence[str]) -> str:
    return channels[0] if len(channels) == 1 else format_count(len(channels), "channel")


def _extract_channel_values(table: Table, roles: SeriesRoles) -> tuple[pd.DataFrame, list[str]]:
    values, notes = table.frame[list(roles.channels)], []
    for name in roles.channels:
        if roles.range_marks:
            limit_signs = roles.detection_limits.get(name, "")
            values[name], mark_notes = convert_range_marks(table, name, limit_signs)
            notes += mark_notes
        if not is_number(values[name]):
            raise InputError(
                f"Column {name!r} does not hold numbers, so it cannot be a channel: see "
                f"{_describe_first_non_number(table, name)}. Leave it out, or correct its cells."
            )
    if not roles.channels:
        text_columns = [
            name for name, reason in roles.reasons.items() if reason == "it does not hold numbers"
        ]
        example = (
            f" See {_describe_first_non_number(table, text_columns[-1])}." if text_columns else ""
        )
        raise InputError(
            f"No column holds numbers to look for anomalies in.{example} "
            "Choose a column of values, or check the separator and the header row."
        )
    return values.astype(float), notes


def _describe_first_non_number(table: Table, name: str) -> str:
    column = table.frame[name]
    is_invalid = column.notna() & pd.to_numeric(column, errors="coerce").isna()
    return table.describe_cell(name, int(is_invalid.argmax()))


def _extract_incident_mask(table: Table, name: str | None) -> np.ndarray:
    mask = parse_incident_flags(table.frame[name]) if name else np.zeros(len(table.frame), bool)
    if mask is None:
        raise InputError(f"Column {name!r} holds more than 0 and 1. Choose another for incidents.")
    return mask


def _extract_times(table: Table, roles: SeriesRoles) -> tuple[pd.Series | None, list[str]]:
    """Return each row's timestamp or numeric sort key (None for file order), and notes."""
    if roles.time is None:
        return None, ["There is no time column, so the rows are numbered from 0."]
    column, notes = table.frame[roles.time], []
    zone = str(table.get_option("time_zone") or "") or None
    if is_time_of_day_column(column):
        return None, [f"Column {roles.time!r} has no dates, so the rows are numbered from 0."]
    if not is_time(column) and not is_number(column):
        raise InputError(
            f"{_describe_first_non_number(table, roles.time)} is not a date or time. Write times "
            "as 2024-01-31 23:59:00, choose another time column, or ignore it to use row numbers."
        )
    if parsed := parse_numeric_times(column, allow_integer_serials=False):
        column = apply_time_zone(parsed[0], zone)
        notes.append(f"Column {roles.time!r} was read as {parsed[1]}.")
    elif not is_time(column):
        notes.append(f"Column {roles.time!r} orders the rows, which are numbered from 0.")
    _check_times_parsed(table, roles.time, column.isna().to_numpy())
    if roles.clock and is_time(column):
        time_of_day = parse_time_of_day_column(table.frame[roles.clock])
        _check_times_parsed(table, roles.clock, np.isnat(time_of_day))
        naive_times = column.dt.tz_localize(None).dt.normalize().to_numpy() + time_of_day
        column = apply_time_zone(
            DateParseResult(naive_times, np.zeros(len(naive_times), bool)), zone
        )
    elif is_time(column):
        local_zone, zone_notes = infer_time_zone(table, roles.time)
        column = column.dt.tz_convert(local_zone) if local_zone else column
        notes += zone_notes
    return column, notes


def _check_times_parsed(table: Table, name: str, is_missing: np.ndarray) -> None:
    rows = np.flatnonzero(is_missing)
    invalid_rows = rows[
        to_bool_mask(normalize_text(to_text_array(table.cells[name].iloc[rows])).is_valid())
    ]
    if len(invalid_rows):
        raise InputError(
            f"{table.describe_cell(name, int(invalid_rows[0]))} is not a time. Correct or remove "
            "that row, or check the date order."
        )


def _sort_rows_by_time(table: Table, times: pd.Series | None, notes: list[str]) -> np.ndarray:
    if times is None:
        return np.arange(len(table.frame))
    valid_times = times.dropna()
    if valid_times.empty:
        raise InputError("The time column is empty. Choose another, or ignore it.")
    if len(valid_times) < len(times):
        notes.append(
            f"{format_count(len(times) - len(valid_times), 'row')} without a time cannot be "
            f"scored, the first in row {table.file_rows[times.isna().argmax()]}. Exports keep such "
            "rows."
        )
    return valid_times.sort_values(kind="stable").index.to_numpy()


def _group_rows_by_name(
    table: Table, names: Sequence[str], rows: np.ndarray
) -> dict[str, np.ndarray]:
    keys = pd.DataFrame(
        {name: normalize_text(to_text_array(table.cells[name])).to_pandas() for name in names}
    )
    groups = keys.fillna("").iloc[rows].groupby(list(names))
    if groups.ngroups > limits.MAX_SERIES:
        raise InputError(
            f"The file has more than the limit of {limits.MAX_SERIES:,} series. Export fewer."
        )
    parts: dict[str, np.ndarray] = {}
    for key, indices in groups.indices.items():
        name = " ".join(filter(None, key if isinstance(key, tuple) else [key])) or "unnamed"
        parts[f"{name} ({len(parts) + 1})" if name in parts else name] = rows[indices]
    return dict(sorted(parts.items(), key=lambda part: part[1].min()))


def _build_series(
    name: str,
    values: pd.DataFrame,
    times: pd.Series | None,
    is_incident: np.ndarray,
    rows: np.ndarray,
    notes: list[str],
) -> SeriesData:
    index = pd.RangeIndex(len(rows))
    if times is not None and is_time(times):
        index = pd.DatetimeIndex(times.iloc[rows])
    frame = values.iloc[rows].set_axis(index)
    notes = list(notes)
    if (np.diff(rows) < 0).any():
        notes.append("The rows were sorted by time. Exports keep the file's order.")
    if duplicate_count := int(index.duplicated().sum()):
        notes.append(
            f"{format_count(duplicate_count, 'row')} with a time that is repeated: all are kept, "
            "in the file's order. If the clocks went back, set the time zone to tell the two "
            "hours apart."
        )
    if missing_count := int(frame.isna().to_numpy().sum()):
        notes.append(
            f"{format_count(missing_count, 'missing value')}: treated as gaps, never as zero."
        )
    return SeriesData(
        name,
        frame,
        _convert_mask_to_marks(is_incident[rows], index),
        notes,
        rows,
        np.arange(len(rows)),
    )


def _join_series(parts: list[SeriesData], is_incident: np.ndarray, notes: list[str]) -> SeriesData:
    """Join `parts` as channels of one series, with a row for each occurrence of a time."""
    frames = []
    for part in parts:
        occurrence = part.frame.groupby(level=0).cumcount().to_numpy()
        channels = part.frame.set_index(occurrence, append=True)
        is_single_channel = channels.shape[1] == 1
        frames.append(
            channels.set_axis(
                [
                    part.name if is_single_channel else f"{part.name} {channel}"
                    for channel in channels
                ],
                axis=1,
            )
        )
    keys = frames[0].index.append([entry.index for entry in frames[1:]]).unique().sort_values()
    limits.check_shape(len(keys), sum(entry.shape[1] for entry in frames))
    frame = pd.concat([entry.reindex(keys) for entry in frames], axis=1).droplevel(1)
    rows = np.concatenate([part.rows for part in parts])
    positions = np.concatenate([keys.get_indexer(entry.index) for entry in frames])
    is_incident_time = np.isin(np.arange(len(frame)), positions[is_incident[rows]])
    notes = [*notes, "Each name is a channel, with a gap at the times where it has no row."]
    marks = _convert_mask_to_marks(is_incident_time, frame.index)
    return SeriesData(_format_series_name(frame.columns), frame, marks, notes, rows, positions)


def _convert_mask_to_marks(is_incident_time: np.ndarray, index: pd.Index) -> pd.DataFrame:
    transitions = np.flatnonzero(np.diff(is_incident_time, prepend=False, append=False))
    marks = pd.DataFrame({"start": index[transitions[::2]], "end": index[transitions[1::2] - 1]})
    return marks.assign(kind="incident")
