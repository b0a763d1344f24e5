"""Reads the samples, scores and marks of live series. It needs no watcher and no torch."""

import json
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import pandas as pd

from ldaad_core.errors import InputError
from ldaad_core.flows.alarms.marks import get_active_marks
from ldaad_core.flows.alarms.runs.score_files import ScoredSeries
from ldaad_core.flows.monitoring.rows import (
    build_model_input,
    build_scored_series,
    compute_suppressed,
    get_time_axis,
    read_rows,
)
from ldaad_core.workspace.live_records import MAX_TIME, Feed, LiveSeries
from ldaad_core.workspace.records import Mark
from ldaad_core.workspace.workspace import Workspace


@dataclass(frozen=True)
class LiveSeriesView:
    """An interval of a series. `rows` has the dtype of `get_row_dtype`."""

    feed: Feed
    series: LiveSeries
    rows: np.ndarray

    @property
    def name(self) -> str:
        return format_series_name(self.feed.name, self.series.labels)

    @property
    def scored(self) -> ScoredSeries:
        return build_scored_series(self.feed, self.series, self.rows)

    @property
    def suppressed(self) -> np.ndarray:
        """0 for a row without a score, as in `scored.score`."""
        return np.nan_to_num(compute_suppressed(self.rows))

    def get_samples(self) -> pd.DataFrame:
        return build_model_input(self.feed, self.series, self.rows)

    def get_scores(self) -> pd.DataFrame:
        return build_score_table(self.feed, self.series, self.rows)


def get_series(workspace: Workspace, series_id: str) -> tuple[Feed, LiveSeries]:
    series = workspace.feeds.find_series([series_id]).get(series_id)
    feed = workspace.feeds.find(series.feed_id) if series else None
    if series is None or feed is None:
        raise InputError("This series does not exist, or has been deleted after its retention.")
    return feed, series


def read_series(
    workspace: Workspace, series_id: str, start: int = 0, end: int = MAX_TIME - 1
) -> LiveSeriesView:
    """`start` and `end` are inclusive nanoseconds since 1970."""
    feed, series = get_series(workspace, series_id)
    return LiveSeriesView(feed, series, read_rows(workspace.feeds, feed, series, start, end))


def list_marks(workspace: Workspace, series: LiveSeries) -> list[Mark]:
    """The active marks, least recently changed first."""
    return list(get_active_marks(workspace.marks.read(series.feed_id, series=series.id)).values())


def build_score_table(feed: Feed, series: LiveSeries, rows: np.ndarray) -> pd.DataFrame:
    """The columns of `UnifiedVAE.detect`, and `provisional`. A row without a score has NaN."""
    suppressed = compute_suppressed(rows)
    columns = {
        "score": rows["score"].astype(float),
        "p_false_alarm": rows["p_false_alarm"].astype(float),
        "suppressed": suppressed.astype(float),
        "alarm": suppressed > series.threshold,
        "provisional": rows["time"] >= series.provisional_from,
    }
    return pd.DataFrame(columns, get_time_axis(feed).to_index(np.ascontiguousarray(rows["time"])))


def format_series_name(feed_name: str, labels: Mapping[str, str]) -> str:
    """Prometheus' notation, with `feed_name` for a series that has no metric name.

    Examples
    --------
    >>> print(format_series_name("api", {"job": "web", "code": "500"}))
    api{code="500", job="web"}
    """
    pairs = ", ".join(
        f"{name}={json.dumps(value, ensure_ascii=False)}"
        for name, value in sorted(labels.items())
        if name != "__name__"
    )
    return labels.get("__name__", feed_name) + (f"{{{pairs}}}" if pairs else "")
