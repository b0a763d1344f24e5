"""The engine for series: the preprocessor, the detector and what marks have taught."""

import copy
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import lru_cache

import numpy as np
import torch
from torch import Tensor, nn

from ldaad_core.progress import ProgressCallback, scale_progress
from ldaad_core.series.detector.arrays import build_record, flatten_record
from ldaad_core.series.detector.detector import ChannelStatistics, Detector
from ldaad_core.series.detector.fitting import choose_geometry, fit_detector
from ldaad_core.series.detector.network import PatchVAE
from ldaad_core.series.detector.relations import RelationModel
from ldaad_core.series.engine import (
    ChannelScores,
    Detection,
    apply_intervals,
    create_detection,
    locate_intervals,
)
from ldaad_core.series.events.kinds import FaultKind
from ldaad_core.series.feedback import onsets
from ldaad_core.series.feedback.feedback import Feedback, compute_reach, create_empty_feedback
from ldaad_core.series.feedback.history import choose_spans
from ldaad_core.series.feedback.incident_repeats import RepeatFilters
from ldaad_core.series.feedback.interpretations import start_tuning
from ldaad_core.series.feedback.learning import learn_marks
from ldaad_core.series.feedback.marked_spans import MarkedSpans
from ldaad_core.series.feedback.marks import NEW_NORMAL, Mark
from ldaad_core.series.feedback.new_normal import add_regime
from ldaad_core.series.feedback.prototypes import Classifier, Prototypes
from ldaad_core.series.feedback.schedules import DAY
from ldaad_core.series.feedback.trace import Trace
from ldaad_core.series.metadata import EngineMetadata, ModelMetadata, SeriesMetadata, TuningResult
from ldaad_core.series.preprocessing.preprocessor import Preprocessor, Segment, fit_preprocessor
from ldaad_core.series.preprocessing.regimes import Regimes, create_initial_regimes
from ldaad_core.series.preprocessing.timeline import Timeline

MAX_SEGMENT_ROWS, MAX_SEGMENT_CELLS = 32_768, 1_000_000
UNREAD_MARKS_NOTE = "The model has marks but no pi head. Fine-tune it again to apply them."
PREPROCESSOR_ARRAYS = ("centre", "scale", "season_gain", "is_constant")


@dataclass(frozen=True)
class SeriesEngine:
    preprocessor: Preprocessor
    detector: Detector
    feedback: Feedback
    seed: int
    tuning: TuningResult = field(default_factory=TuningResult)

    @property
    def window(self) -> int:
        return self.preprocessor.metadata.window

    @property
    def lookahead(self) -> int:
        return self.detector.geometry.lookahead + self._feedback_margins[1]

    @property
    def context(self) -> int:
        return self.detector.geometry.context + self._feedback_margins[0]

    @property
    def notes(self) -> list[str]:
        return self.preprocessor.metadata.notes

    @property
    def float_dtype(self) -> type[np.floating]:
        centre, scale = self.preprocessor.centre, self.preprocessor.scale
        is_coarse = (np.abs(centre) < 1e4 * scale) & (np.abs(np.log10(scale)) < 25)
        has_counters = bool(self.preprocessor.metadata.counter_indices)
        return np.float32 if is_coarse.all() and not has_counters else np.float64

    @property
    def _feedback_margins(self) -> tuple[int, int]:
        """How many rows before and after a row its p depends on the scores of."""
        reach = 0 if self.feedback.is_empty else compute_reach(self.detector)
        reach += self.feedback.repeats.reach
        return reach + self.feedback.max_age, reach

    def validate_index(self, timeline: Timeline) -> None:
        metadata = self.preprocessor.metadata
        timeline.validate_sampling(metadata.has_times, metadata.step)

    def split_ranks(self, ranks: slice) -> list[slice]:
        by_cells = MAX_SEGMENT_CELLS // len(self.preprocessor.scale)
        max_rows = max(min(MAX_SEGMENT_ROWS, by_cells), 2 * self.detector.geometry.context)
        starts = range(ranks.start, ranks.stop, max_rows)
        return [slice(start, min(start + max_rows, ranks.stop)) for start in starts]

    def detect_span(
        self, timeline: Timeline, ranks: slice, known_scores: np.ndarray | None
    ) -> Detection:
        known_scores = self._validate_known_scores(timeline, ranks, known_scores)
        if known_scores is not None and not self._can_change(ranks, known_scores):
            detection = create_detection(known_scores[ranks])
        elif self.feedback.is_empty:
            segment, rows = self._build_segment(timeline, ranks)
            scores = self.detector.score_segment(segment).scores
            detection = create_detection(np.fmax.reduce(scores[:, rows]))
        else:
            trace = self._read_trace(timeline, ranks, known_scores)
            detection = self.feedback.detect_rows(trace, ranks)
        return apply_intervals(detection, timeline, ranks, self.tuning)

    def explain_scores(self, timeline: Timeline, ranks: slice) -> ChannelScores:
        segment, rows = self._build_segment(timeline, ranks)
        scores = self.detector.score_segment(segment, explain=True)
        if self.feedback.can_raise_scores:
            trace = self._create_trace(timeline, segment, scores.scores, ranks.start - rows.start)
            raised = self.feedback.apply_marks(trace, trace.get_slots(ranks)).scores[:, trace.slots]
            is_raised = raised > scores.scores
            scores.scores[is_raised], scores.kinds[is_raised] = raised[is_raised], FaultKind.SHAPE
        measurements = segment.measurements
        expected = (
            measurements.offset
            + measurements.gain * (segment.predicted + segment.scale * scores.expected).T
        )
        half_width = (
            measurements.gain * (segment.scale * self.detector.statistics.band_half_width).T
        )
        channel_scores = np.nan_to_num(scores.scores[:, rows])
        # The fourth power gives an alarming channel nearly all of the score.
        weights = np.square(np.square(channel_scores)) + 1e-30
        score = np.fmax.reduce(scores.scores[:, rows])
        return ChannelScores(
            expected[rows],
            np.broadcast_to(half_width, expected.shape)[rows],
            (weights / weights.sum(0) * score).T,
            np.take_along_axis(scores.kinds[:, rows], channel_scores.argmax(0)[None], 0)[0],
        )

    def match_onset(self, timeline: Timeline) -> tuple[int, int] | None:
        if self.feedback.is_empty or not len(timeline):
            return None
        ranks = slice(max(0, len(timeline) - self.window), len(timeline))
        if any(locate_intervals(timeline, ranks, self.tuning.incidents)):
            return None
        return onsets.match_onset(self.feedback, self._read_trace(timeline, ranks, None), ranks)

    def fine_tune(
        self,
        timeline: Timeline,
        marks: Sequence[Mark],
        threshold: float,
        known_scores: np.ndarray | None,
        progress: ProgressCallback,
    ) -> SeriesEngine:
        channel_count, metadata = len(self.preprocessor.scale), self.preprocessor.metadata
        preprocessor = replace(self.preprocessor, regimes=create_initial_regimes(channel_count))
        located = [mark for mark in marks if mark.ranks.start < mark.ranks.stop]
        for mark in located:
            if mark.kind == NEW_NORMAL:
                preprocessor = add_regime(preprocessor, self.detector, timeline, mark.ranks)
        tuning, feedback = start_tuning(marks, threshold), create_empty_feedback(self.detector)
        engine = replace(self, preprocessor=preprocessor, feedback=feedback, tuning=tuning)
        reach = compute_reach(self.detector) + self.window

        @lru_cache(maxsize=4)
        def read_trace(start: int, stop: int) -> Trace:
            ranks = slice(max(0, start - reach), min(len(timeline), stop + reach))
            scores = engine._validate_known_scores(timeline, ranks, known_scores)
            return engine._read_trace(timeline, ranks, scores)

        rows_per_day = DAY / metadata.step if metadata.has_times else None
        feedback = learn_marks(
            lambda span: read_trace(span.start, span.stop),
            choose_spans(located, len(timeline), channel_count, rows_per_day),
            marks,
            self.detector,
            metadata,
            tuning,
            self.seed,
            progress,
        )
        return replace(engine, feedback=feedback)

    def serialize(self) -> tuple[EngineMetadata, dict[str, Tensor]]:
        preprocessor, detector = self.preprocessor, self.detector
        arrays = {
            f"preprocessor.{name}": getattr(preprocessor, name) for name in PREPROCESSOR_ARRAYS
        }
        arrays |= {
            f"profile.{index}": profile for index, profile in enumerate(preprocessor.profiles)
        }
        arrays |= flatten_record(detector.statistics, "statistics")
        arrays |= flatten_record(detector.relations, "relations")
        modules: dict[str, nn.Module] = {"network": detector.network}
        if self.tuning.labels:
            feedback, classifier = self.feedback, self.feedback.classifier
            arrays |= flatten_record(preprocessor.regimes, "regimes")
            arrays |= flatten_record(classifier.prototypes, "prototypes")
            arrays |= flatten_record(feedback.spans, "spans")
            arrays |= flatten_record(feedback.repeats, "repeats")
            modules |= {"tuned_network": classifier.network, "pi": classifier.head}
        tensors = {name: torch.tensor(array) for name, array in arrays.items()}
        for name, module in modules.items():
            state = module.state_dict(prefix=f"{name}.")
            tensors |= {key: tensor.clone() for key, tensor in state.items()}
        return EngineMetadata(self.tuning, series=preprocessor.metadata), tensors

    def _validate_known_scores(
        self, timeline: Timeline, ranks: slice, known_scores: np.ndarray | None
    ) -> np.ndarray | None:
        """`known_scores`, or None if a new normal changes the scores near `ranks`."""
        starts, last = (
            self.preprocessor.regimes.starts,
            min(len(timeline), ranks.stop + self.lookahead),
        )
        end = timeline.compute_times(slice(last - 1, last))[0] / self.preprocessor.metadata.step
        return known_scores if len(starts) == 1 or end < starts[1] else None

    def _can_change(self, ranks: slice, scores: np.ndarray) -> bool:
        margin = self._feedback_margins[1]
        is_alarm = scores[max(0, ranks.start - margin) : ranks.stop + margin] > self.tuning.floor
        return self.feedback.can_raise_scores or (bool(margin) and bool(is_alarm.any()))

    def _build_segment(self, timeline: Timeline, ranks: slice) -> tuple[Segment, slice]:
        """The rows `ranks` with their context, and their indices in it."""
        start = max(0, ranks.start - self.context)
        segment = self.preprocessor.build_segment(
            timeline, slice(start, ranks.stop + self.lookahead)
        )
        return segment, slice(ranks.start - start, ranks.stop - start)

    def _read_trace(
        self, timeline: Timeline, ranks: slice, known_scores: np.ndarray | None
    ) -> Trace:
        segment, rows = self._build_segment(timeline, ranks)
        first_rank = ranks.start - rows.start
        # A row's score does not tell which of several channels alarm.
        if known_scores is None or len(segment.residuals) > 1:
            scores = self.detector.score_segment(segment).scores
        else:
            scores = known_scores[None, first_rank : first_rank + len(segment.step_counts)]
        return self._create_trace(timeline, segment, scores, first_rank)

    def _create_trace(
        self, timeline: Timeline, segment: Segment, scores: np.ndarray, first_rank: int
    ) -> Trace:
        ranks = slice(first_rank, first_rank + len(segment.step_counts))
        clock = timeline.compute_wall_clock(ranks, self.preprocessor.metadata.zone)
        return Trace(self.detector, segment, scores, clock, first_rank, self.tuning.floor)


def fit_series_engine(
    timeline: Timeline,
    spans: Sequence[slice],
    metadata: SeriesMetadata,
    network_kind: str,
    scale: np.ndarray | None,
    seed: int,
    device: torch.device,
    progress: ProgressCallback,
) -> SeriesEngine:
    preprocessor, segments = fit_preprocessor(timeline, spans, metadata, scale)
    geometry = choose_geometry(metadata.window, metadata.history_row_count)
    min_deviation = 0.0 if scale is None else 1.0
    detector = fit_detector(
        segments,
        geometry,
        network_kind,
        min_deviation,
        seed,
        device,
        scale_progress(progress, 0.05, 1),
    )
    return SeriesEngine(preprocessor, detector, create_empty_feedback(detector), seed)


def load_series_engine(
    metadata: ModelMetadata, tensors: dict[str, Tensor], device: torch.device
) -> SeriesEngine:
    series = metadata.series
    assert series
    arrays = {name: tensor.numpy() for name, tensor in tensors.items()}
    preprocessor = Preprocessor(
        series,
        **{name: arrays[f"preprocessor.{name}"] for name in PREPROCESSOR_ARRAYS},
        profiles=[arrays[f"profile.{index}"] for index in range(len(series.periods))],
        regimes=create_initial_regimes(len(metadata.channels)),
    )
    network = PatchVAE(metadata.network, len(tensors["network.group_biases"]))
    detector = Detector(
        choose_geometry(series.window, series.history_row_count),
        _load_weights(network, tensors, "network").to(device),
        build_record(ChannelStatistics, arrays, "statistics"),
        build_record(RelationModel, arrays, "relations"),
        series.history_end,
    )
    feedback = create_empty_feedback(detector)
    if "pi.biases" not in tensors:
        notes = [UNREAD_MARKS_NOTE] if metadata.tuning.labels else []
        return SeriesEngine(
            preprocessor, detector, feedback, metadata.seed, TuningResult(notes=notes)
        )
    classifier = Classifier(
        _load_weights(copy.deepcopy(network), tensors, "tuned_network"),
        _load_weights(feedback.classifier.head, tensors, "pi"),
        build_record(Prototypes, arrays, "prototypes"),
    )
    feedback = Feedback(
        classifier,
        build_record(MarkedSpans, arrays, "spans"),
        build_record(RepeatFilters, arrays, "repeats"),
    )
    preprocessor = replace(preprocessor, regimes=build_record(Regimes, arrays, "regimes"))
    return SeriesEngine(preprocessor, detector, feedback, metadata.seed, metadata.tuning)


def _load_weights[Module: nn.Module](
    module: Module, tensors: dict[str, Tensor], prefix: str
) -> Module:
    module.load_state_dict({name: tensors[f"{prefix}.{name}"] for name in module.state_dict()})
    return module
