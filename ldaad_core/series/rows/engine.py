"""The engine for independent rows."""

import copy
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import partial

import numpy as np
import torch
from torch import Tensor

from ldaad_core.errors import InputError
from ldaad_core.progress import ProgressCallback, scale_progress
from ldaad_core.series.engine import ChannelScores, Detection, apply_intervals, create_detection
from ldaad_core.series.feedback.interpretations import start_tuning
from ldaad_core.series.feedback.marks import NEW_NORMAL, SCHEDULE, Mark
from ldaad_core.series.legacy.rows import LegacyRowFeedback
from ldaad_core.series.metadata import EngineMetadata, ModelMetadata, TuningResult
from ldaad_core.series.preprocessing.timeline import Timeline
from ldaad_core.series.rows.feedback import RowFeedback
from ldaad_core.series.rows.network import Network, compute_score, compute_strength
from ldaad_core.series.rows.scaling import Scaler, fit_scaler
from ldaad_core.series.rows.training import calibrate_network, train_network
from ldaad_core.series.rows.tuning import tune_network

MAX_SPAN_ROWS, MAX_SPAN_CELLS = 50_000, 500_000
# The normal range's half-width, in units of the noise.
BAND_HALF_WIDTH = 3.0


@dataclass(frozen=True)
class RowEngine:
    """An `Engine` whose score for a row depends on that row alone."""

    scaler: Scaler
    network: Network
    seed: int
    feedback: RowFeedback | LegacyRowFeedback | None = None
    tuning: TuningResult = field(default_factory=TuningResult)
    notes: list[str] = field(default_factory=list)

    window, lookahead, context = 1, 0, 0

    @property
    def float_dtype(self) -> type[np.floating]:
        centre, scale = self.scaler.centre, self.scaler.scale
        fits_float32 = (np.abs(centre) < 1e4 * scale) & (np.abs(np.log10(scale)) < 25)
        return np.float32 if fits_float32.all() else np.float64

    def validate_index(self, timeline: Timeline) -> None:
        """Any index is valid."""

    def split_ranks(self, ranks: slice) -> list[slice]:
        size = max(1, min(MAX_SPAN_ROWS, MAX_SPAN_CELLS // len(self.scaler.scale)))
        starts = range(ranks.start, ranks.stop, size)
        return [slice(start, min(start + size, ranks.stop)) for start in starts]

    def compute_scores(self, timeline: Timeline, ranks: slice) -> np.ndarray:
        rows = self._read_rows(timeline, ranks)
        return _score_rows(rows, self.network.compute_residuals(rows)).cpu().numpy()

    def explain_scores(self, timeline: Timeline, ranks: slice) -> ChannelScores:
        parts = []
        for rows in self._read_rows(timeline, ranks).split(self.network.batch_size):
            output = self.network(rows)
            energy = output.residual.square()
            shares = energy / energy.sum(1, keepdim=True).clamp(min=1e-30)
            score = _score_rows(rows, output.residual)
            parts.append(torch.stack([output.expected, shares * score[:, None]]))
        expected, contributions = torch.cat(parts, 1).cpu().numpy()
        half_width = BAND_HALF_WIDTH * self.network.noise.cpu().numpy() * self.scaler.scale
        return ChannelScores(
            self.scaler.centre + expected * self.scaler.scale,
            np.broadcast_to(half_width, expected.shape),
            contributions,
            np.zeros(len(expected), np.uint8),
        )

    def detect_span(
        self, timeline: Timeline, ranks: slice, known_scores: np.ndarray | None
    ) -> Detection:
        detection = create_detection(
            self.compute_scores(timeline, ranks) if known_scores is None else known_scores[ranks]
        )
        if self.feedback:
            scores = detection.scores.astype(float)
            parts = [
                self.feedback.apply_marks(rows, self.network(rows))
                for rows in self._read_rows(timeline, ranks).split(self.network.batch_size)
            ]
            min_scores, p, marks = (
                torch.cat(part).cpu().numpy() for part in zip(*parts, strict=True)
            )
            detection = Detection(np.maximum(scores, min_scores), p, marks)
        return apply_intervals(detection, timeline, ranks, self.tuning)

    def match_onset(self, timeline: Timeline) -> None:
        """Independent rows have no onset."""

    def fine_tune(
        self,
        timeline: Timeline,
        marks: Sequence[Mark],
        threshold: float,
        known_scores: np.ndarray | None,
        progress: ProgressCallback,
    ) -> RowEngine:
        for mark in marks:
            if mark.kind == NEW_NORMAL or mark.scope == SCHEDULE:
                raise InputError(
                    f"{mark} has kind={mark.kind!r} and scope={mark.scope!r}, but with window=1 "
                    "rows have no order. Use neither 'new_normal' nor 'schedule'."
                )
        tuning, read_rows = start_tuning(marks, threshold), partial(self._read_rows, timeline)
        feedback = tune_network(self.network, read_rows, marks, tuning, self.seed, progress)
        return replace(self, feedback=feedback, tuning=tuning)

    def serialize(self) -> tuple[EngineMetadata, dict[str, Tensor]]:
        arrays = vars(self.scaler).items()
        tensors = {f"layout.{name}": torch.tensor(array) for name, array in arrays}
        tensors |= self.feedback.tensors if self.feedback else {}
        return EngineMetadata(self.tuning), tensors | self.network.state_dict()

    def _read_rows(self, timeline: Timeline, ranks: slice) -> Tensor:
        rows = self.scaler.transform(timeline.read_values(ranks))
        return torch.from_numpy(np.ascontiguousarray(rows)).to(self.network.noise)


def fit_row_engine(
    timeline: Timeline,
    spans: Sequence[slice],
    network_kind: str,
    scale: np.ndarray | None,
    seed: int,
    device: torch.device,
    progress: ProgressCallback,
) -> tuple[RowEngine, float]:
    """Return the engine and its threshold."""
    scaler = fit_scaler(np.concatenate([timeline.read_values(span) for span in spans]), scale)
    scaled = (scaler.transform(timeline.read_values(span)) for span in spans)
    parts = [rows[~np.isnan(rows).all(1)] for rows in scaled]
    network = Network(network_kind, len(scaler.scale)).to(device)
    train_network(network, parts, seed, scale_progress(progress, 0.05, 0.95))
    return RowEngine(scaler, network, seed), calibrate_network(network, parts, seed)


def load_row_engine(
    metadata: ModelMetadata, tensors: dict[str, Tensor], device: torch.device
) -> RowEngine:
    if metadata.layout:
        # Release 0.1.0 stored rows as windows of length 1.
        tensors = tensors | {"replay": tensors["replay"][:, 0]}
    scaler = Scaler(tensors["layout.centre"].numpy(), tensors["layout.scale"].numpy())
    network = Network(metadata.network, len(metadata.channels)).load_tensors(tensors)
    feedback: RowFeedback | LegacyRowFeedback | None = None
    if "feedback.errors" in tensors:
        feedback = RowFeedback(copy.deepcopy(network)).load_tensors(tensors).to(device)
    elif "pi.limits" in tensors and len(tensors["pi.false_alarms"]):
        feedback = LegacyRowFeedback(tensors, device)
    return RowEngine(scaler, network.to(device), metadata.seed, feedback, metadata.tuning)


def _score_rows(rows: Tensor, residual: Tensor) -> Tensor:
    """The score x, with NaN for a row that has no value in any channel."""
    return compute_score(compute_strength(residual)).masked_fill_(rows.isnan().all(1), torch.nan)
