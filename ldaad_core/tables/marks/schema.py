"""Column names, kinds, scopes and timestamp formatting shared by the mark formats."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from ldaad_core.tables.cells import is_time

MARK_COLUMNS = ["start", "end", "kind"]
KINDS_BY_NAME = {"false alarm": "false_alarm", "false positive": "false_alarm"}
KINDS_BY_NAME |= {"incident": "incident", "anomaly": "incident", "new normal": "new_normal"}
KIND_TITLES = {"false_alarm": "False alarm", "incident": "Incident", "new_normal": "New normal"}
DEFAULT_SCOPE = "auto"
SCOPES = (DEFAULT_SCOPE, "once", "schedule", "always")


class MarkRecord(NamedTuple):
    """One mark of a JSON document, before its values are validated."""

    start: Any
    end: Any
    kind: str
    scope: str = DEFAULT_SCOPE
    note: str = ""


# By series name.
type MarkRecords = dict[str, list[MarkRecord]]


def list_mark_records(marks: pd.DataFrame) -> list[MarkRecord]:
    """Return the rows of `marks`, whose `scope` and `note` may be absent or null."""
    columns = marks.reindex(columns=list(MarkRecord._fields))
    return [
        MarkRecord(
            start,
            end,
            kind,
            scope if isinstance(scope, str) and scope else DEFAULT_SCOPE,
            note if isinstance(note, str) else "",
        )
        for start, end, kind, scope, note in columns.itertuples(index=False)
    ]


def format_timestamps(times: pd.Series, separator: str = "T", suffix: str = "Z") -> list[Any]:
    """Format `times` in UTC with microseconds, or with nanoseconds if any time has them."""
    if not is_time(times):
        return times.tolist()
    values = times.to_numpy("datetime64[ns]")
    has_nanoseconds = (values.view(np.int64) % 1000).any()
    timestamps = (
        np.datetime_as_string(values, "ns")
        if has_nanoseconds
        else np.datetime_as_string(values, "us")
    )
    return [timestamp.replace("T", separator) + suffix for timestamp in timestamps]
