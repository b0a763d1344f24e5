"""Marks as Numenta Anomaly Benchmark (NAB) windows."""

from typing import Any

import pandas as pd

from ldaad_core.tables.cells import is_time
from ldaad_core.tables.marks.schema import format_timestamps


def is_nab_document(document: Any) -> bool:
    return isinstance(document, dict) and all(
        isinstance(windows, list) and all(isinstance(window, list) for window in windows)
        for windows in document.values()
    )


def build_nab_windows(marks: pd.DataFrame) -> list[tuple[Any, ...]]:
    """Return the start and end of each incident. NAB has no other kind, scope or note."""
    incidents = marks[marks["kind"] == "incident"]
    bounds = (_format_nab_times(incidents[column]) for column in ("start", "end"))
    return list(zip(*bounds, strict=True))


def _format_nab_times(times: pd.Series) -> list[Any]:
    has_zone = is_time(times) and times.dt.tz is not None
    return format_timestamps(times, " ", "+00:00" if has_zone else "")
