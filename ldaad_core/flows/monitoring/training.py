"""Trains the series of a feed whose model is missing or old."""

import logging
import os
from collections.abc import Collection, Sequence
from dataclasses import replace

import numpy as np
lazy from joblib import effective_n_jobs

from ldaad_core.errors import Cancelled, InputError, LdaadError, StorageError
from ldaad_core.flows.alarms.marks import get_active_marks
from ldaad_core.flows.cluster import on_cluster
from ldaad_core.flows.monitoring.config import FeedConfig
from ldaad_core.flows.monitoring.feed_state import FeedState
from ldaad_core.flows.monitoring.rows import build_model_input, get_sampling, read_rows
from ldaad_core.progress import ProgressCallback, ignore_progress
from ldaad_core.series.events.extraction import SamplingInterval
from ldaad_core.workspace.feeds import FeedStore
from ldaad_core.workspace.live_records import Feed, LiveEvent, LiveSeries
from ldaad_core.workspace.records import Mark
lazy from ldaad_core.flows.alarms.runs.pipeline import TrainingRequest, map_series
lazy from ldaad_core.flows.monitoring.models import fit_model_files

SEED = 0
SERIES_PER_CLUSTER_THREAD = 4

logger = logging.getLogger(__name__)


def is_training_due(series: LiveSeries, config: FeedConfig, now: int) -> bool:
    """A young series is also trained again each time that its row count has doubled."""
    if series.is_retired or not series.new_row_count:
        return False
    if series.model_id is None:
        return series.new_row_count >= config.min_training_row_count
    is_young = 2 * series.trained_row_count < config.history // series.step
    has_doubled = series.new_row_count >= series.trained_row_count
    return (is_young and has_doubled) or now - series.trained_at >= config.retrain


def train_due_series(state: FeedState, progress: ProgressCallback = ignore_progress) -> int:
    """Train one series or, on a cluster, one batch. Returns how many were due among them.

    A failure of the cluster opens an event of the feed, and is raised.
    """
    store, now = state.workspace.feeds, state.clock()
    with store.try_lock(state.feed_id, "training") as is_held:
        feed = store.find(state.feed_id)
        if not (is_held and feed and feed.is_backfilled):
            return 0
        all_series = store.list_series(feed_id=feed.id, is_retired=False)
        due_series = [series for series in all_series if is_training_due(series, state.config, now)]
        if not due_series:
            return 0
        due_series.sort(key=lambda series: (series.model_id is not None, series.trained_at))
        try:
            with on_cluster():
                has_cluster = bool(os.environ.get("LDAAD_DASK_SCHEDULER"))
                count = SERIES_PER_CLUSTER_THREAD * effective_n_jobs(-1) if has_cluster else 1
                train_series(state, due_series[:count], progress)
        except Cancelled, StorageError:
            raise
        except LdaadError as error:
            with state.open_session() as session:
                description = f"Its series cannot be trained: {error}"
                session.recorder.open_condition(None, "scoring_failed", description, session.now)
            raise
        if len(due_series) <= count:
            logger.info("Feed %s: no more series wait for training.", feed.name)
        return len(due_series[:count])


def train_series(
    state: FeedState, all_series: Sequence[LiveSeries], progress: ProgressCallback = ignore_progress
) -> None:
    """The feed is not locked while the models are fitted, so that its steps go on."""
    store, requests, fields = state.workspace.feeds, {}, {}
    with state.open_session() as session:
        for series in all_series:
            alarms = session.recorder.list_active_alarms(series.id)
            marks = get_active_marks(session.mark_logs[series.id]).values()
            rows = _read_training_rows(store, session.feed, series, state.config, alarms, marks)
            if rows is not None:
                frame = build_model_input(session.feed, series, rows)
                requests[series.id] = TrainingRequest(frame, model=None, seed=SEED)
                step = SamplingInterval.from_times(rows["time"], window=1).step
                fields[series.id] = (round(step), len(rows))
    results = dict(map_series(fit_model_files, requests, progress))
    with state.open_session() as session:
        session.recorder.resolve_condition(None, "scoring_failed")
        current_series = store.find_series([series.id for series in all_series])
        for series in all_series:
            current = current_series.get(series.id)
            if current is None or current.trained_at != series.trained_at:
                continue  # deleted, or trained by another process meanwhile
            with session.update_series(current) as scorer:
                scorer.series = replace(current, trained_at=session.now, new_row_count=0)
                if isinstance(result := results.get(series.id), InputError):
                    logger.warning("Series %r cannot be trained yet: %s", series.labels, result)
                elif result:
                    step, row_count = fields[series.id]
                    scorer.series = replace(scorer.series, step=step, trained_row_count=row_count)
                    scorer.set_base_model(result)


def _read_training_rows(
    store: FeedStore,
    feed: Feed,
    series: LiveSeries,
    config: FeedConfig,
    active_alarms: Collection[LiveEvent],
    marks: Collection[Mark],
) -> np.ndarray | None:
    """The `history` before any active alarm, without the marked incidents.

    None if that leaves too few rows to replace the current model.
    """
    margin = get_sampling(series).join * series.step
    end = min([series.last_time, *(alarm.start - margin for alarm in active_alarms)])
    rows = read_rows(store, feed, series, max(0, end - config.history), end)
    for mark in marks:
        if mark.kind == "incident":
            rows = rows[(rows["time"] < mark.start) | (rows["time"] > mark.end)]
    min_row_count = config.min_training_row_count
    if active_alarms:
        min_row_count = max(min_row_count, series.trained_row_count // 2)
    return rows if len(rows) >= min_row_count else None
