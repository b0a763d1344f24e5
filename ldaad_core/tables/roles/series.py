"""Column roles of a time series table."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Literal

import numpy as np
import pandas as pd
import pyarrow.compute as pc

from ldaad_core.errors import InputError
from ldaad_core.tables.cells import (
    is_number,
    is_text,
    is_time,
    match_cells,
    normalize_text,
    sample_cells,
    to_text_array,
)
from ldaad_core.tables.inference.column_names import (
    is_id_name,
    is_time_name,
    normalize_name,
    score_label_name,
)
from ldaad_core.tables.inference.range_marks import parse_marked_text_columns
from ldaad_core.tables.inference.times import (
    has_regular_steps,
    is_time_of_day_sample,
    parse_numeric_times,
    parse_times_of_day,
)
from ldaad_core.tables.roles.range_marks import guess_detection_limits
from ldaad_core.tables.roles.series_names import guess_name_columns
from ldaad_core.tables.roles.states import MAX_GUESSED_STATES, guess_state_column
from ldaad_core.tables.table import RESULT_COLUMN_PREFIX, Table

_INFLUX_METADATA_COLUMNS = ("result", "table", "_start", "_stop", "column 1")
_CALENDAR_NAMES = ("year", "month", "week", "day", "weekday", "hour", "minute")
_CLOCK_NAMES = ("time", "hour", "hhmm", "hhmmss", "zeit", "uhrzeit")
_INCIDENT_WORDS = {"label", "labels", "anomaly", "anomalous", "incident", "outlier", "class"}
_INCIDENT_WORDS |= {"target", "truth", "fault", "failure", "attack", "y"}
_LABEL_NAME = re.compile(r"\b(labels?|anomal(y|ies|ous)|truth|change ?points?|annotation)\b")
_FLAG_NAME = re.compile(r"\b(cp|gt|drift|event|flag|abnormal|incident|outlier|fault|attack)$")
_RECORD_NAME = re.compile(
    r"(rec|record|scan|sample|seq|sequence|obs|line|reading|frame|row|point|sweep)"
    r"( ?(no|nr|num|number|index|counter|count))?|rn|number|"
)


@dataclass(frozen=True)
class SeriesRoles:
    """The role of each column of a time series table.

    Parameters
    ----------
    time : the time column, or None for row numbers.
    channels : the columns of values.
    incidents : a column that is 1 during known incidents and 0 elsewhere.
    names : in long form, the columns that say which series a row belongs to.
    split : True for a series for each name (or each channel, without names); False for one
        series with a channel for each.
    reasons : why each other column is left out.
    clock : the time of day, where `time` holds only the date.
    state : a column of operating states, which is context and not a channel. It becomes None if
        that column has another role.
    range_marks : whether cells such as OVERLOAD or >100 are alarms; otherwise they are gaps.
    detection_limits : "<", ">" or "<>" by channel. With `range_marks`, a cell such as <0.5 with
        that sign is a reading at its bound, and not an alarm.
    counters, sentinels : passed to `UnifiedVAE`; None lets it guess.

    Examples
    --------
    >>> SeriesRoles("date", ["load"], clock="time").channels
    ('load',)
    """

    time: str | None
    channels: tuple[str, ...]
    incidents: str | None = None
    names: tuple[str, ...] = ()
    split: bool = False
    reasons: dict[str, str] = field(default_factory=dict)
    clock: str | None = None
    state: str | None = None
    range_marks: bool = False
    detection_limits: dict[str, str] = field(default_factory=dict)
    counters: list[str] | None = None
    sentinels: list[float] | None = None

    def __post_init__(self) -> None:
        object.__setattr__(self, "channels", tuple(self.channels))
        object.__setattr__(self, "names", tuple(self.names or ()))
        if self.state in (self.time, self.clock, self.incidents, *self.channels, *self.names):
            object.__setattr__(self, "state", None)


def guess_series_roles(
    table: Table,
    time: str | None = None,
    ignore: Iterable[str] = (),
    split: bool | None = None,
    state: str | Literal[False] | None = None,
    range_marks: bool = True,
) -> SeriesRoles:
    """Infer the roles that are not given. With `split=None`, long-form data is split.

    `state` is a column's name, None to guess it, or False for no state column.
    """
    reasons = dict.fromkeys(ignore, "you chose to ignore it")
    table.require_columns([time, state or None, *reasons])
    if state:
        if state == time or state in reasons:
            raise InputError(
                f"Column {state!r} cannot be the state, because it is "
                f"{'the time' if state == time else 'ignored'}. Give it one role."
            )
        reasons[state] = "you chose it as the state"
    frame = table.frame.copy(deep=False)
    for name, readings in (parse_marked_text_columns(table) if range_marks else {}).items():
        frame[name] = readings.frame[name]
    reasons |= {
        name: "it was added by an earlier export"
        for name in frame
        if name.startswith(RESULT_COLUMN_PREFIX)
    }
    if "_time" in frame:
        reasons |= {
            name: "it describes the query"
            for name in _INFLUX_METADATA_COLUMNS
            if name in frame and (name != "result" or name not in table.name_columns)
        }
    time, clock = _guess_time_columns(frame, [name for name in frame if name not in reasons], time)
    unassigned = [name for name in frame if name not in (*reasons, time, clock)]
    incidents = _guess_incident_column(frame, unassigned)
    unassigned = [name for name in unassigned if name != incidents]
    time_columns = [name for name in (time, clock) if name]
    names = guess_name_columns(frame, unassigned, time_columns, table.name_columns)
    candidates = [name for name in unassigned if name not in names]
    for name in candidates:
        if reason := _get_channel_exclusion_reason(name, frame[name], len(unassigned)):
            reasons[name] = reason
    candidates = [name for name in candidates if name not in reasons]
    other_reasons = {
        name: reason
        for name in candidates
        if (reason := _describe_bookkeeping(name, frame[name], bool(incidents)))
    }
    if len(other_reasons) < len(candidates):
        reasons |= other_reasons
    channels = tuple(name for name in unassigned if name not in (*reasons, *names))
    if state is None:
        candidates = [name for name in unassigned if name not in names and (name,) != channels]
        if state := guess_state_column(table, candidates, time_columns, names):
            reasons[state] = "it holds a few lasting states, such as on and off"
            channels = tuple(name for name in channels if name != state)
    reasons = {name: reason for name, reason in reasons.items() if name != time}
    split = bool(names) if split is None else split
    return SeriesRoles(
        time,
        channels,
        incidents,
        names,
        split,
        reasons,
        clock,
        state=state or None,
        range_marks=range_marks,
        detection_limits=guess_detection_limits(table, channels, names) if range_marks else {},
    )


def is_series_table(table: Table) -> bool:
    """Return whether `table` is more likely a time series than a labelled table."""
    roles = guess_series_roles(table)
    if roles.state and roles.time is None:  # Without times, a category is as likely a feature.
        roles = guess_series_roles(table, state=False)
    frame = table.frame
    other_columns = [name for name in frame if name not in (roles.incidents, *roles.names)]
    if roles.time and roles.incidents:
        other_columns = [
            name for name in other_columns if parse_incident_flags(frame[name]) is None
        ]
    has_label_column = any(
        score_label_name(name) and 2 <= frame[name].nunique() <= 50
        for name in other_columns
        if not name.startswith(RESULT_COLUMN_PREFIX)
    )
    has_text_column = any(
        is_text(frame[name]) and frame[name].nunique() > 1
        for name in roles.reasons
        if name != roles.state
    )
    if not roles.channels or has_label_column:
        return False
    if roles.time is None:
        return not has_text_column and len(roles.channels) <= (1 if roles.incidents else 3)
    if len(roles.channels) == 1 or not (has_text_column or roles.incidents):
        return True
    times = frame[roles.time]
    is_regular = is_time(times) and has_regular_steps(times.to_numpy("datetime64[ns]"))
    return not has_text_column and (is_regular or roles.clock is not None)


def is_time_of_day_column(column: pd.Series) -> bool:
    return is_text(column) and is_time_of_day_sample(sample_cells(to_text_array(column)))


def parse_time_of_day_column(column: pd.Series) -> np.ndarray:
    """Return the time since midnight, also for 23, 2359 or 235900; NaT where invalid."""
    text = normalize_text(to_text_array(column))
    if match_cells(text.drop_null(), r"\d{1,6}").all():
        width = pc.max(pc.utf8_length(text)).as_py() or 0
        text = pc.utf8_rpad(pc.utf8_lpad(text, width + width % 2, "0"), 6, "0")
        text = pc.replace_substring_regex(text, r"(\d\d)(\d\d)(\d\d)", r"\1:\2:\3")
    return parse_times_of_day(text)


def _guess_time_columns(
    frame: pd.DataFrame, unassigned: list[str], time: str | None
) -> tuple[str | None, str | None]:
    time_of_day_columns = [name for name in unassigned if is_time_of_day_column(frame[name])]
    date_columns = [name for name in unassigned if is_time(frame[name])]
    date_columns.sort(
        key=lambda name: (frame[name].min() == frame[name].max(), not is_time_name(name))
    )
    if time in time_of_day_columns and date_columns:
        time_of_day_columns, time = [time], None
    time_named_columns = [
        name
        for name in unassigned
        if is_time_name(name)
        and (name in time_of_day_columns or _is_ordering_column(name, frame[name]))
    ]
    unnamed_time_columns = [
        name for name in unassigned[:1] if len(unassigned) > 1 and _is_unnamed_time(frame[name])
    ]
    time = time or next(iter(date_columns + time_named_columns + unnamed_time_columns), None)
    if time is None or not is_time(frame[time]):
        return time, None
    digit_columns = (
        name
        for name in unassigned
        if normalize_name(name) in _CLOCK_NAMES and not is_time(frame[name])
    )
    time_of_day_columns += [
        name
        for name in digit_columns
        if not np.isnat(parse_time_of_day_column(frame[name].dropna())).any()
    ]
    days = frame[time].dropna()
    return time, time_of_day_columns[0] if time_of_day_columns and (
        days == days.dt.normalize()
    ).all() else None


def _is_ordering_column(name: str, column: pd.Series) -> bool:
    """Return whether a time-named column orders the rows; "t" can also be a temperature."""
    if column.isna().all():
        return False
    return normalize_name(name) not in ("t", "dt", "ds", "day") or (
        is_number(column) and (column.diff() >= 0).mean() > 0.9
    )


def _is_unnamed_time(column: pd.Series) -> bool:
    parsed = parse_numeric_times(column, allow_integer_serials=False)
    return parsed is not None and has_regular_steps(parsed[0].times)


def _guess_incident_column(frame: pd.DataFrame, unassigned: list[str]) -> str | None:
    candidates = [
        name for name in unassigned if _INCIDENT_WORDS & set(normalize_name(name).split())
    ]
    binary_columns = [name for name in candidates if parse_incident_flags(frame[name]) is not None]
    numeric_columns = [
        name for name in unassigned if name not in binary_columns and is_number(frame[name])
    ]
    return max(binary_columns, key=score_label_name) if binary_columns and numeric_columns else None


def parse_incident_flags(column: pd.Series) -> np.ndarray | None:
    """Return a boolean mask for a 0/1, no/yes or false/true column; otherwise None."""
    true_values, false_values = (
        ([1], [0]) if is_number(column) else (["true", "yes", "1"], ["false", "no", "0"])
    )
    values = column.astype(float) if is_number(column) else column.astype("str").str.lower()
    return (
        values.isin(true_values).to_numpy()
        if values.dropna().isin(true_values + false_values).all()
        else None
    )


def _get_channel_exclusion_reason(name: str, column: pd.Series, candidate_count: int) -> str | None:
    if column.isna().all():
        return "it is empty"
    if is_time(column) or (candidate_count > 1 and normalize_name(name) in _CALENDAR_NAMES):
        return "it holds times"
    if not is_number(column):
        return "it does not hold numbers"
    is_row_counter = len(column) > 2 and column.iloc[0] in (0, 1) and (column.diff()[1:] == 1).all()
    if candidate_count > 1 and (
        is_id_name(name) or (is_row_counter and normalize_name(name) != "value")
    ):
        return "it numbers the rows"
    return None


def _describe_bookkeeping(name: str, column: pd.Series, has_incidents: bool) -> str | None:
    """Return why a numeric column is a further label or a record counter; None if it is neither."""
    words = normalize_name(name)
    if _LABEL_NAME.search(words) or (has_incidents and _FLAG_NAME.search(words)):
        codes = column.dropna().astype(float).unique()
        is_code = len(codes) <= MAX_GUESSED_STATES and not (codes % 1).any()
        if set(codes) <= {0, 1} or (is_code and _LABEL_NAME.search(words)):
            return "it holds labels"
    steps = np.diff(column.dropna().to_numpy(float))
    if len(steps) < 2 or "total" in words or words == "value":
        return None
    # A logger's counter skips lost records and restarts; without its name, it must not stall.
    unit_step_share = max(np.mean(steps == 1), np.mean(steps == -1))
    if _RECORD_NAME.fullmatch(words):
        return "it numbers the rows" if unit_step_share >= 0.5 else None
    is_counter = len(steps) >= 10 and unit_step_share >= 0.95 and steps.all()
    return "it numbers the rows" if is_counter else None
