"""Adds samples to one series, applies its marks, and scores the rows that are not final."""

import logging
from collections.abc import Collection, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from ldaad_core.errors import LdaadError, StorageError
from ldaad_core.flows.alarms.marks import get_active_marks
from ldaad_core.flows.monitoring.alarm_tracking import AlarmTracker
from ldaad_core.flows.monitoring.config import FeedConfig
from ldaad_core.flows.monitoring.event_recorder import CONDITION_KINDS, EventRecorder
from ldaad_core.flows.monitoring.holds import HoldRule
from ldaad_core.flows.monitoring.row_buffer import RowBuffer
from ldaad_core.flows.monitoring.rows import (
    build_model_input,
    build_scored_series,
    compute_suppressed,
    get_sampling,
)
from ldaad_core.flows.monitoring.sources import SampleBatch
from ldaad_core.workspace.live_records import MAX_TIME, Feed, LiveSeries, SeriesUpdate
from ldaad_core.workspace.records import Mark, generate_id
from ldaad_core.workspace.workspace import Workspace
lazy from ldaad_core.flows.monitoring.models import SeriesModels  # imports torch

# Without a model, this many rows stay in memory, so that a repeated sample needs no query.
MIN_BUFFERED_ROWS = 16

logger = logging.getLogger(__name__)


class SeriesScorer:
    """Caches a series' models and newest rows, so that a step's cost is independent of its age.

    Each update is a call of `begin`, then any changes, and then `finish`.
    """

    def __init__(self, workspace: Workspace, config: FeedConfig, series: LiveSeries) -> None:
        self._workspace, self._config = workspace, config
        self.series = series
        self._models: SeriesModels | None = None
        self._cached_revision: str | None = None

    def begin(self, feed: Feed, series: LiveSeries) -> None:
        """`series` is the stored record. The cache is dropped if that is not the last result."""
        if series.revision != self._cached_revision:
            self._buffer = RowBuffer(self._workspace.feeds, feed, series)
        if series.model_id != self.series.model_id:
            self._models = None
        self._feed, self._stored_series, self.series = feed, series, series
        self._cached_revision = None
        self._first_new_time = MAX_TIME
        self._is_retrained = False

    def add_samples(self, batch: SampleBatch, seen_at: int) -> np.ndarray:
        """Return the times that are new. A backfill replaces the samples of an earlier query."""
        new_times = self._buffer.add_samples(batch, overwrite=not self._feed.is_backfilled)
        if len(new_times):
            self._first_new_time = min(self._first_new_time, int(new_times[0]))
            self.series = replace(
                self.series,
                is_retired=False,
                last_time=max(self.series.last_time, int(new_times[-1])),
                seen_at=max(self.series.seen_at, seen_at),
                new_row_count=self.series.new_row_count + len(new_times),
            )
        return new_times

    def set_base_model(self, files: dict[str, bytes]) -> None:
        self._set_models(SeriesModels.load(files))
        self.series = replace(self.series, window=self._get_models().base.window_)
        self._is_retrained = True

    def update_scores(self, mark_log: Sequence[Mark], recorder: EventRecorder) -> None:
        """A failure opens an event, and leaves the other series unaffected."""
        if self.series.model_id is None:
            return
        marks = get_active_marks(mark_log).values()
        settings = (mark_log[-1].sequence if mark_log else 0, self._config.threshold)
        are_marks_changed = settings != (self.series.marks_sequence, self.series.threshold)
        needs_tuning = are_marks_changed or self._is_retrained or self._has_completed_mark(marks)
        if not (needs_tuning or self._first_new_time < MAX_TIME):
            return
        errors = []
        if needs_tuning:
            try:
                self._tune_model(marks, *settings, recorder.now)
            except Exception as error:  # the previous model must go on scoring
                errors.append(self._describe_error(error, "Its marks cannot be applied"))
                self.series = replace(self.series, marks_sequence=-1)  # retried at the next step
        try:
            self._score_rows(marks, recorder, rescore_history=are_marks_changed and not errors)
        except Exception as error:
            errors.append(self._describe_error(error, "It cannot be scored"))
        if errors:
            recorder.open_condition(self.series.id, "scoring_failed", errors[-1], recorder.now)
        else:
            recorder.resolve_condition(self.series.id, "scoring_failed")

    def finish(self) -> SeriesUpdate | None:
        """What to store; None if nothing has changed."""
        buffer, series = self._buffer, self.series
        kept_index = len(buffer.rows) - MIN_BUFFERED_ROWS
        if self._models:
            first_provisional = min(buffer.find_index(series.provisional_from), kept_index)
            kept_index = first_provisional - self._models.current.context_
        chunks = buffer.flush(kept_index)
        update = None
        if chunks or series != self._stored_series:
            self.series = replace(series, revision=generate_id())
            has_new_models = series.model_id != self._stored_series.model_id
            files = self._get_models().serialize() if has_new_models else None
            update = SeriesUpdate(self.series, chunks, files)
        self._cached_revision = self.series.revision
        return update

    def _get_models(self) -> SeriesModels:
        if self._models is None:
            files = self._workspace.feeds.read_model_files(self.series.id)
            self._models = SeriesModels.load(files)
        return self._models

    def _set_models(self, models: SeriesModels) -> None:
        self._models, self.series = models, replace(self.series, model_id=generate_id())

    def _has_completed_mark(self, marks: Collection[Mark]) -> bool:
        """Whether a mark's rows, and any alarm in them, became final after the last fine-tune."""
        series = self.series
        is_quiet = (series.last_score or 0) <= series.threshold
        return is_quiet and any(
            series.tuned_until <= mark.end < series.provisional_from for mark in marks
        )

    def _tune_model(
        self, marks: Collection[Mark], sequence: int, threshold: float, now: int
    ) -> None:
        stored_series = self._stored_series
        if marks or self._get_models().tuned:
            self._buffer.load(0)
            frame = build_model_input(self._feed, self.series, self._buffer.rows)
            self._set_models(self._get_models().apply_marks(frame, marks, threshold))
        # Another model can find alarms in old rows, which must not page anybody.
        scored_until = stored_series.last_time
        if stored_series.model_id is None:
            scored_until = now - self._config.effective_delay
        join_duration = get_sampling(self.series).join * self.series.step
        self.series = replace(
            self.series,
            marks_sequence=sequence,
            threshold=threshold,
            tuned_until=self.series.provisional_from,
            alerts_from=max(self.series.alerts_from, scored_until - join_duration),
        )

    def _score_rows(
        self, marks: Collection[Mark], recorder: EventRecorder, rescore_history: bool
    ) -> None:
        models, buffer, series = self._get_models(), self._buffer, self.series
        lookahead, context = models.current.lookahead_, models.current.context_
        first_new_time = min(self._first_new_time, series.last_time)
        buffer.load(first_new_time, lookahead)
        affected_from = buffer.get_chunk_start(buffer.find_index(first_new_time) - lookahead)
        if self._stored_series.model_id is None:
            affected_from = series.provisional_from
        start_time = min(series.provisional_from, affected_from)
        buffer.load(0 if rescore_history else start_time, context)
        rows, first_index = buffer.rows, buffer.find_index(start_time)
        frame = build_model_input(self._feed, series, rows)
        first_tuned_index = 0 if rescore_history else first_index
        written_rows = rows[first_tuned_index:]
        was_alarming = written_rows["score"] > series.threshold
        models.write_base_scores(frame, rows[first_index:])
        row_marks = models.write_tuned_scores(frame, rows, first_tuned_index)

        # Rows become final by whole chunks. A quiet provisional chunk is not written at each step.
        provisional_from = max(start_time, buffer.get_chunk_start(len(rows) - 1 - lookahead))
        is_alarming = was_alarming | (written_rows["score"] > series.threshold)
        is_changed = is_alarming | (written_rows["time"] < provisional_from)
        is_changed |= series.model_id != self._stored_series.model_id
        buffer.mark_changed(written_rows["time"][is_changed])
        self._record_progress(provisional_from)
        if rescore_history or is_alarming.any() or recorder.list_active_alarms(series.id):
            self._track_alarms(frame, row_marks, marks, recorder, written_rows["time"][0])

    def _record_progress(self, provisional_from: int) -> None:
        last_row = self._buffer.rows[-1]
        score, suppressed = float(last_row["score"]), float(compute_suppressed(last_row))
        self.series = replace(
            self.series,
            provisional_from=provisional_from,
            last_score=None if np.isnan(score) else score,
            last_suppressed=None if np.isnan(score) else suppressed,
        )

    def _track_alarms(
        self,
        frame: pd.DataFrame,
        row_marks: pd.Series | None,
        marks: Collection[Mark],
        recorder: EventRecorder,
        first_changed_time: int,
    ) -> None:
        series, rows, tuned = self.series, self._buffer.rows, self._get_models().tuned
        hold_rule = HoldRule(series, tuned, frame, marks) if tuned else None
        min_end = int(first_changed_time) - 2 * get_sampling(series).join * series.step
        recent_events = self._workspace.events.list_events(series_id=series.id, min_end=min_end)
        stored_events = {
            event.id: event
            for event in (*recent_events, *recorder.list_active_alarms(series.id))
            if event.kind not in CONDITION_KINDS
        }
        scored = build_scored_series(self._feed, series, rows)
        suppressed = np.nan_to_num(compute_suppressed(rows))
        tracker = AlarmTracker(series, scored, suppressed, row_marks, marks, hold_rule, recorder)
        tracker.update_events(list(stored_events.values()), min_end)

    def _describe_error(self, error: Exception, problem: str) -> str:
        if isinstance(error, StorageError):
            raise error
        if not isinstance(error, LdaadError):
            logger.error("Series %r: %s.", self.series.labels, problem, exc_info=error)
        return f"{problem}: {error}"
