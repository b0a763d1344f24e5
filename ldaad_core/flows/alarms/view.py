"""The scores and alarm events of one series, derived from its stored state."""

from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from pathlib import Path

import numpy as np
import pandas as pd

from ldaad_core.flows.alarms.faults import Fault, describe_faults
from ldaad_core.flows.alarms.history import SeriesHistory
from ldaad_core.flows.alarms.outcomes import Outcome, count_outcome, extract_events
from ldaad_core.flows.alarms.runs.schema import VIEWPORT_KIND, TuningRun, decode_tuning_run
from ldaad_core.flows.alarms.runs.score_files import ScoredSeries, read_scored_series
from ldaad_core.flows.alarms.runs.version_files import (
    Interpretation,
    Suppression,
    apply_explanation,
    read_suppression,
)
from ldaad_core.series.events.clustering import cluster_events
from ldaad_core.series.events.comparison import (
    Comparison,
    compare_suppression,
    compute_raised_threshold,
)
from ldaad_core.series.events.downsampling import TimeBins
from ldaad_core.series.events.extraction import (
    count_alarms,
    find_events,
    find_overlapping_spans,
    select_top_channels,
)
from ldaad_core.workspace.records import MarkKind

MAX_CLUSTERED_EVENTS = 1000
THRESHOLD_STEP_COUNT = 48


@dataclass(frozen=True, eq=False)
class VersionScores:
    """Scores and alarm events of one series at one model version.

    Attributes
    ----------
    baseline : the trained model's score, which is the score without marks.
    score, suppressed : the version's x and (1 - p) x.
    events : the result of `extract_events`.
    """

    suppression: Suppression
    threshold: float
    baseline: np.ndarray
    score: np.ndarray
    suppressed: np.ndarray
    events: pd.DataFrame

    @classmethod
    def from_suppression(
        cls, scored: ScoredSeries, suppression: Suppression, threshold: float
    ) -> VersionScores:
        score = suppression.tune_scores(scored.score)
        suppressed = suppression.suppress_scores(score)
        events = extract_events(
            scored.times, scored.score, score, suppressed, threshold, scored.sampling
        )
        return cls(suppression, threshold, scored.score, score, suppressed, events)

    def count_outcome(self, incident_spans: np.ndarray) -> Outcome:
        return count_outcome(
            self.events, self.baseline, self.suppressed, incident_spans, self.threshold
        )


class AlarmView:
    """A read-only view of a series at its newest finished version.

    Attributes
    ----------
    scored : the series, with the version's band and kinds of fault.
    viewport_run : a finished viewport run of the next version, which takes precedence in its rows.
    threshold : the threshold that `scores` and `events` use.
    scores_key : the run ids that identify `scores`.
    """

    def __init__(self, series: SeriesHistory) -> None:
        self.series, self.marks = series, series.marks
        self.version, self.viewport_run = series.version, _find_viewport_run(series)
        self.scored = series.scored
        if self.version:
            version_directory = series.workspace.runs.get_directory(self.version)
            self.scored = _read_version_series(series.scores_directory, version_directory)
        newest_run = self.viewport_run or self.version
        threshold = newest_run.parameters.threshold if newest_run else None
        self.threshold = threshold or self.scored.threshold
        runs = (series.scoring_run, self.version, self.viewport_run)
        self.scores_key = tuple(run.id if run else None for run in runs)

    @cached_property
    def scores(self) -> VersionScores:
        runs = self.series.workspace.runs
        version, viewport = (
            runs.get_directory(run) if run else None for run in (self.version, self.viewport_run)
        )
        return _read_scores(self.series.scores_directory, version, viewport, self.threshold)

    @cached_property
    def events(self) -> pd.DataFrame:
        """`scores.events` with five more columns.

        `status` is "open", "incident" or "silenced"; `mark` is the id of the mark that silenced or
        overlaps the event, or ""; `raised_by` is the id of the incident mark that raises or keeps
        an open alarm, or ""; `known` is True within a pending incident; `provisional` is True if
        the event reaches into the last `lookahead` rows.
        """
        events = self.scores.events
        incident_ids = self._find_overlapping_marks("incident")
        false_alarm_ids = self._find_overlapping_marks("false_alarm")
        responsible_ids = self.scores.suppression.find_marks(events["peak"].to_numpy())
        is_unexplained = ~events["alarm"].to_numpy() & (responsible_ids == "")
        responsible_ids[is_unexplained] = self._find_new_normals(events["last"][is_unexplained])
        is_by_incident = pd.Index(responsible_ids).isin(
            [mark.id for mark in self.series.list_marks("incident")]
        )
        conditions = [~events["alarm"], incident_ids != ""]
        status = np.select(conditions, ["silenced", "incident"], "open")
        pending_spans = self.scored.get_row_spans(self.series.pending_incidents)
        return events.assign(
            status=status,
            mark=np.select(conditions, [responsible_ids, incident_ids], false_alarm_ids),
            raised_by=np.where((status == "open") & is_by_incident, responsible_ids, ""),
            known=find_overlapping_spans(events, pending_spans) >= 0,
            provisional=events["last"] >= self.first_provisional_row,
        )

    @cached_property
    def outcome(self) -> Outcome:
        return self.scores.count_outcome(self.series.incident_spans)

    @property
    def interpretations(self) -> dict[str, Interpretation]:
        """By mark id; empty until a run has applied the current marks."""
        is_current = self.series.is_up_to_date or self.viewport_run
        return self.scores.suppression.interpretations if is_current else {}

    @property
    def first_provisional_row(self) -> int:
        """The first row whose score appended data can change; the row count if there is none."""
        return max(0, len(self.scored.times) - self.scored.lookahead)

    @cached_property
    def raised_threshold(self) -> float:
        spans = self._get_mark_spans("false_alarm")
        return compute_raised_threshold(self.scored.score, spans, self.threshold)

    def compare_alarms(self, after_last_mark: bool = False) -> Comparison:
        """Count alarms with and without the marks, over all rows or those `after_last_mark`."""
        scored, scores, first_row = self.scored, self.scores, 0
        if after_last_mark:
            ends = [mark.end for mark in self.marks.values() if mark.start <= scored.extent[1]]
            first_row = int(scored.times.searchsorted(max(ends), "right")) if ends else 0
        spans, thresholds = self.series.incident_spans, (self.threshold, self.raised_threshold)
        events = scores.events.assign(score=scores.events["baseline"])
        arguments = (scored.score, scores.suppressed, spans, thresholds, first_row)
        comparison = compare_suppression(events, *arguments)
        if scores.score is scored.score:
            return comparison
        # Marks that change x add and split events, so the rules without marks have their own.
        events = find_events(
            scored.times, scored.score, scored.score, self.threshold, scored.sampling
        )
        untuned = compare_suppression(events, *arguments)
        return replace(comparison, before=untuned.before, raised=untuned.raised)

    def describe_faults(self, events: pd.DataFrame) -> list[Fault]:
        return describe_faults(self.scored, events, self.scores.suppressed, self.threshold)

    def downsample_scores(self, bins: TimeBins) -> tuple[np.ndarray, np.ndarray]:
        """Return the maxima of `baseline` and `suppressed` by bin; NaN where no row is scored."""
        scored, suppressed = self.scored, self.scores.suppressed
        has_score = bins.compute_maxima(scored.is_scored) > 0
        maxima = np.where(has_score, bins.compute_maxima(scored.score), np.nan)
        if suppressed is scored.score:
            return maxima, maxima
        return maxima, np.where(has_score, bins.compute_maxima(suppressed), np.nan)

    def get_top_channels(self, rows: np.ndarray | list[int], max_count: int = 3) -> list[int]:
        """Return the indices of the channels that contribute most to the score at `rows`."""
        weights = np.square(self.scores.suppressed[rows]) + 1e-12
        return select_top_channels(self.scored.shares[:, rows] @ weights, max_count)

    def cluster_open_events(self) -> list[pd.DataFrame]:
        """Group the highest-scoring unmarked alarms by shape."""
        events, scored = self.events, self.scored
        events = events[(events["status"] == "open") & (events["mark"] == "") & ~events["known"]]
        events = events[events["raised_by"] == ""].nlargest(MAX_CLUSTERED_EVENTS, "suppressed")
        radius = scored.window // 4
        rows = events["peak"].to_numpy()[:, None] + np.arange(-radius, radius + 1)
        rows = rows.clip(0, len(scored.times) - 1)
        lower, upper = scored.lower[:, rows].astype(float), scored.upper[:, rows].astype(float)
        with np.errstate(divide="ignore", invalid="ignore"):
            shapes = (2 * scored.values[:, rows] - lower - upper) / (upper - lower)
        shapes = np.where(np.isfinite(shapes), shapes, 0).transpose(1, 0, 2)
        clusters = cluster_events(shapes, events["score"].to_numpy())
        return [events.iloc[members] for members in clusters]

    def count_alarms_by_threshold(self) -> dict[float, int]:
        """Count the alarms of `scores` from half the model's threshold to above every score."""
        scored, default = self.scored, self.scored.threshold
        maximum = max(2 * default, float(self.scores.events["score"].to_numpy().max(initial=0)))
        steps = np.geomspace(default / 2, 1.02 * maximum, THRESHOLD_STEP_COUNT)
        thresholds = np.unique(np.r_[steps, default, self.threshold])
        suppressed = self.scores.suppressed
        counts = count_alarms(
            scored.times, self.scores.score, suppressed, thresholds, scored.sampling
        )
        return dict(zip(thresholds.tolist(), counts, strict=True))

    def _get_mark_spans(self, kind: MarkKind) -> np.ndarray:
        marks = self.series.list_marks(kind)
        return self.scored.get_row_spans([(mark.start, mark.end) for mark in marks])

    def _find_new_normals(self, rows: pd.Series) -> np.ndarray:
        """Return, for each of `rows`, the id of the last new normal that has begun, or ""."""
        marks = sorted(self.series.list_marks("new_normal"), key=lambda mark: mark.start)
        starts = np.array([mark.start for mark in marks], np.int64)
        ids = np.array(["", *(mark.id for mark in marks)], object)
        return ids[starts.searchsorted(self.scored.times[rows], "right")]

    def _find_overlapping_marks(self, kind: MarkKind) -> np.ndarray:
        """Return, for each event, the id of a mark of `kind` that overlaps it, or ""."""
        ids = np.array([*(mark.id for mark in self.series.list_marks(kind)), ""], object)
        return ids[find_overlapping_spans(self.scores.events, self._get_mark_spans(kind))]


def _find_viewport_run(series: SeriesHistory) -> TuningRun | None:
    if series.is_up_to_date:
        return None
    runs = series.workspace.runs
    run = runs.find_latest(series.dataset_id, VIEWPORT_KIND, series=series.name, state="done")
    tuning = decode_tuning_run(run) if run else None
    return tuning if tuning and tuning.parameters.recipe == series.recipe else None


@lru_cache(maxsize=2)
def _read_version_series(scores_directory: Path, version_directory: Path) -> ScoredSeries:
    return apply_explanation(read_scored_series(scores_directory), version_directory)


@lru_cache(maxsize=3)
def _read_scores(
    scores_directory: Path,
    version_directory: Path | None,
    viewport_directory: Path | None,
    threshold: float,
) -> VersionScores:
    scored, suppression = read_scored_series(scores_directory), Suppression.create_empty()
    if version_directory:
        suppression = read_suppression(version_directory)
    if viewport_directory:
        suppression = suppression.replace_rows(read_suppression(viewport_directory))
    return VersionScores.from_suppression(scored, suppression, threshold)
