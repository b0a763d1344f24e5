"""The interface between `UnifiedVAE` and the engines that compute its scores."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple, Protocol

import numpy as np
from torch import Tensor

from ldaad_core.progress import ProgressCallback
from ldaad_core.series.feedback.marks import Mark
from ldaad_core.series.metadata import EngineMetadata, MarkedInterval, TuningResult
from ldaad_core.series.preprocessing.timeline import Timeline

NO_MARK = -1


class Detection(NamedTuple):
    """Each array has a value for each row."""

    scores: np.ndarray  # NaN for a row that cannot be scored
    p: np.ndarray
    marks: np.ndarray  # the index of the mark that is responsible, or NO_MARK


def create_detection(scores: np.ndarray) -> Detection:
    """A detection on which no mark has had an effect yet."""
    return Detection(scores, np.zeros(len(scores)), np.full(len(scores), NO_MARK, np.int16))


def locate_intervals(
    timeline: Timeline, ranks: slice, intervals: Sequence[MarkedInterval]
) -> Iterator[tuple[slice, int]]:
    """Yield each interval's rows within `ranks`, counted from its start, and its mark's index."""
    for start, end, mark_index in intervals:
        rows = timeline.find_stored_ranks(start, end)
        if rows.start < ranks.stop and ranks.start < rows.stop:
            yield slice(max(0, rows.start - ranks.start), rows.stop - ranks.start), mark_index


def apply_intervals(
    detection: Detection, timeline: Timeline, ranks: slice, tuning: TuningResult
) -> Detection:
    """In place: a window silences its rows, and an incident keeps its own whatever else applies."""
    for rows, mark_index in locate_intervals(timeline, ranks, tuning.windows):
        detection.p[rows], detection.marks[rows] = 1, mark_index
    for rows, mark_index in locate_intervals(timeline, ranks, tuning.incidents):
        is_alarm = detection.scores[rows] > tuning.floor
        detection.p[rows], detection.marks[rows] = 0, np.where(is_alarm, mark_index, NO_MARK)
    return detection


@dataclass(frozen=True)
class ChannelScores:
    """The explanation of consecutive rows. Each array is rows x channels unless noted."""

    expected: np.ndarray  # in the data's units
    half_width: np.ndarray  # of the normal range, in the data's units
    contributions: np.ndarray  # a row sums to its score
    kinds: np.ndarray  # rows: the index into FAULT_KINDS for the leading channel


class Engine(Protocol):
    """A fitted model. `ranks` arguments select rows of `timeline`, whose other rows are context."""

    @property
    def window(self) -> int: ...

    @property
    def lookahead(self) -> int: ...

    @property
    def context(self) -> int: ...

    @property
    def tuning(self) -> TuningResult: ...

    @property
    def notes(self) -> list[str]:
        """Sentences about the guesses that were made when fitting."""

    @property
    def float_dtype(self) -> type[np.floating]:
        """The narrowest type that holds expected values."""

    def validate_index(self, timeline: Timeline) -> None: ...

    def split_ranks(self, ranks: slice) -> list[slice]:
        """Split `ranks` into spans that can be scored in bounded memory."""

    def detect_span(
        self, timeline: Timeline, ranks: slice, known_scores: np.ndarray | None
    ) -> Detection:
        """`known_scores` are the untuned scores of all rows of `timeline`, by rank."""

    def explain_scores(self, timeline: Timeline, ranks: slice) -> ChannelScores: ...

    def match_onset(self, timeline: Timeline) -> tuple[int, int] | None:
        """The mark that the alarm at the end of `timeline` starts like: its index and row count."""

    def fine_tune(
        self,
        timeline: Timeline,
        marks: Sequence[Mark],
        threshold: float,
        known_scores: np.ndarray | None,
        progress: ProgressCallback,
    ) -> Engine: ...

    def serialize(self) -> tuple[EngineMetadata, dict[str, Tensor]]: ...
