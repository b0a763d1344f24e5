"""Stores and scores rows that a sensor posts."""

import re
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import pandas as pd

from ldaad_core.errors import InputError
from ldaad_core.flows.alarms.time_axis import TimeAxis
from ldaad_core.flows.monitoring.durations import MINUTE, format_duration
from ldaad_core.flows.monitoring.feed_state import FeedState
from ldaad_core.flows.monitoring.polling import create_series
from ldaad_core.flows.monitoring.rows import read_rows
from ldaad_core.flows.monitoring.sources import SampleBatch, compute_series_id
from ldaad_core.flows.monitoring.training import is_training_due, train_series
from ldaad_core.flows.monitoring.views import build_score_table

MAX_ROW_COUNT = 100_000
MAX_CHANNEL_COUNT = 64
MAX_LABEL_COUNT, MAX_TEXT_LENGTH = 32, 1024
MAX_CLOCK_SKEW = 5 * MINUTE


@dataclass(frozen=True)
class IngestResult:
    """`scores` has a row for each posted row, in their order.

    Its columns are those of `build_score_table`, and `status`: "stored"; "duplicate" if the row
    was stored before; "conflict" if its time was stored with other values, which are kept.
    """

    series_id: str
    has_model: bool
    scores: pd.DataFrame


def ingest_rows(state: FeedState, labels: Mapping[str, str], frame: pd.DataFrame) -> IngestResult:
    """Store all of `frame`, or raise `InputError` and store nothing."""
    labels = _validate_labels(labels)
    times, values, channels = _validate_frame(frame, state)
    series_id, store = compute_series_id(state.feed_id, labels), state.workspace.feeds
    unique_times, first_indices = np.unique(times, return_index=True)
    with state.open_session(series_id) as session:
        series = store.find_series([series_id]).get(series_id)
        if series is None or series.is_retired:
            series_count = store.count_series(feed_id=state.feed_id, is_retired=False)
            if series_count >= state.config.max_series:
                raise InputError(f"The feed has max_series={series_count:,} series already.")
        if series and set(channels) != set(series.channels):
            raise InputError(f"The rows have {channels}, but the series has {series.channels}.")
        if series:
            values = values[:, [channels.index(name) for name in series.channels]]
        batch = SampleBatch(labels, unique_times, values[first_indices], tuple(channels))
        with session.update_series(series or create_series(session.feed, batch)) as scorer:
            new_times = scorer.add_samples(batch, seen_at=session.now)
            if len(new_times):
                session.recorder.resolve_condition(series_id, "no_data")
        series = scorer.series
    if series.model_id is None and is_training_due(series, state.config, session.now):
        train_series(state, [series])
        series = store.find_series([series_id])[series_id]
    rows = read_rows(store, session.feed, series, int(times.min()), int(times.max()))
    rows = rows[rows["time"].searchsorted(times)]
    is_equal = (rows["values"] == values) | (np.isnan(rows["values"]) & np.isnan(values))
    is_new = np.isin(times, new_times) & np.isin(np.arange(len(times)), first_indices)
    status = np.select([is_new, is_equal.all(1)], ["stored", "duplicate"], "conflict")
    scores = build_score_table(session.feed, series, rows).assign(status=status)
    return IngestResult(series_id, series.model_id is not None, scores)


def _validate_labels(labels: Mapping[str, str]) -> dict[str, str]:
    """As in Prometheus, an empty value is the same as no label."""
    if len(labels) > MAX_LABEL_COUNT:
        raise InputError(f"labels has {len(labels)} entries; the limit is {MAX_LABEL_COUNT}.")
    for name, value in labels.items():
        if not re.fullmatch("[a-zA-Z_][a-zA-Z0-9_]{0,127}", name):
            raise InputError(
                f"The label name {name[:40]!r} is invalid. Use up to 128 letters, digits and '_', "
                "and start with no digit."
            )
        _validate_text(value, f"The label {name!r}")
    return {name: value for name, value in sorted(labels.items()) if value}


def _validate_text(text: object, subject: str) -> None:
    if (
        not isinstance(text, str)
        or len(text) > MAX_TEXT_LENGTH
        or re.search("[\ud800-\udfff]", text)
    ):
        raise InputError(f"{subject} must be text of up to {MAX_TEXT_LENGTH:,} characters.")


def _validate_frame(
    frame: pd.DataFrame, state: FeedState
) -> tuple[np.ndarray, np.ndarray, list[str]]:
    row_count, channels, index = len(frame), list(frame.columns), frame.index
    if not 1 <= row_count <= MAX_ROW_COUNT:
        raise InputError(f"There are {row_count:,} rows. Post 1 to {MAX_ROW_COUNT:,} at once.")
    if not 1 <= len(channels) <= MAX_CHANNEL_COUNT or frame.columns.has_duplicates:
        raise InputError(f"The rows must have 1 to {MAX_CHANNEL_COUNT} distinct channels.")
    for name, dtype in frame.dtypes.items():
        _validate_text(name, "A channel's name")
        if not pd.api.types.is_numeric_dtype(dtype):
            raise InputError(f"The channel {name!r} has values that are not numbers.")
    if not isinstance(index, pd.DatetimeIndex) or index.tz is None or index.hasnans:
        raise InputError("Each row needs a time with an offset, such as 2027-01-31T23:59:00Z.")
    times, now = TimeAxis.from_index(index).to_integers(index), state.clock()
    if times.max() > now + MAX_CLOCK_SKEW:
        raise InputError(f"The time {index.max()} lies in the future. Check the sensor's clock.")
    if times.min() < max(0, now - (retention := state.config.effective_retention)):
        raise InputError(
            f"The time {index.min()} is older than the feed's retention of "
            f"{format_duration(retention)}. Leave out such rows, or raise retention."
        )
    return times, frame.to_numpy(float, na_value=np.nan), channels
