"""The engine for models that release 0.1.0 saved with `window > 1`."""

from typing import Never

import numpy as np
import torch
from torch import Tensor

from ldaad_core.series.engine import ChannelScores, Detection, create_detection, locate_intervals
from ldaad_core.series.legacy.network import Network
from ldaad_core.series.legacy.suppression import Suppressor
from ldaad_core.series.legacy.windows import BASELINE_WINDOWS, build_segment
from ldaad_core.series.metadata import EngineMetadata, ModelMetadata
from ldaad_core.series.preprocessing.timeline import Timeline

MAX_SEGMENT_ROWS, MAX_SEGMENT_CELLS = 50_000, 500_000
BAND_HALF_WIDTH = 3.0  # in units of the noise


class LegacyEngine:
    """An `Engine` that cannot be trained. A row without values has the score 0."""

    def __init__(
        self, metadata: ModelMetadata, tensors: dict[str, Tensor], device: torch.device
    ) -> None:
        assert metadata.layout
        self._layout, self._tensors = metadata.layout, tensors
        self._network = Network(metadata.network, tensors, device)
        names = [name for name in tensors if name.startswith("layout.")]
        self._arrays = {name.removeprefix("layout."): tensors[name].numpy() for name in names}
        self.window, self.tuning = metadata.layout.window, metadata.tuning
        self.lookahead, self.context = (self.window - 1) // 2, BASELINE_WINDOWS * self.window
        self.notes: list[str] = []

    @property
    def float_dtype(self) -> type[np.floating]:
        centre, scale = self._arrays["centre"], self._arrays["scale"]
        fits_float32 = (np.abs(centre) < 1e4 * scale) & (np.abs(np.log10(scale)) < 25)
        return np.float32 if fits_float32.all() else np.float64

    def validate_index(self, timeline: Timeline) -> None:
        if timeline.has_times != self._layout.has_times or len(timeline) > 2 * self.window:
            timeline.validate_sampling(self._layout.has_times, self._layout.step)

    def split_ranks(self, ranks: slice) -> list[slice]:
        max_rows = min(MAX_SEGMENT_ROWS, MAX_SEGMENT_CELLS // len(self._arrays["scale"]))
        size = max(max_rows, 4 * self.context)
        starts = range(ranks.start, ranks.stop, size)
        return [slice(start, min(start + size, ranks.stop)) for start in starts]

    def _compute_scores(self, timeline: Timeline, ranks: slice) -> np.ndarray:
        batches = build_segment(self._layout, self._arrays, timeline, ranks).iterate_batches()
        return torch.cat([self._network.forward(batch).score for _, batch in batches]).cpu().numpy()

    def explain_scores(self, timeline: Timeline, ranks: slice) -> ChannelScores:
        segment = build_segment(self._layout, self._arrays, timeline, ranks)
        outputs = np.empty((3, *segment.level.shape), np.float32)
        for rows, batch in segment.iterate_batches():
            output = self._network.forward(batch)
            factors = output.score / output.energy.sum(1).clamp(min=1e-30)
            parts = [output.expected, output.noise, output.energy * factors[:, None]]
            outputs[:, rows] = torch.stack(parts).cpu().numpy()
        expected, noise, contributions = outputs
        return ChannelScores(
            segment.offset + (segment.level + expected) * self._arrays["scale"],
            BAND_HALF_WIDTH * noise * self._arrays["scale"],
            contributions,
            np.zeros(len(expected), np.uint8),
        )

    def detect_span(
        self, timeline: Timeline, ranks: slice, known_scores: np.ndarray | None
    ) -> Detection:
        detection = create_detection(
            self._compute_scores(timeline, ranks) if known_scores is None else known_scores[ranks]
        )
        if not len(self._tensors["pi.false_alarms"]):
            return detection
        suppressor, is_candidate = Suppressor(self._network), detection.scores > self.tuning.floor
        for rows, _ in locate_intervals(timeline, ranks, self.tuning.incidents):
            is_candidate[rows] = False
        segment = build_segment(self._layout, self._arrays, timeline, ranks)
        for indices, batch in segment.iterate_batches(np.flatnonzero(is_candidate)):
            outputs = suppressor.predict(self._network.forward(batch))
            detection.p[indices], detection.marks[indices] = (
                part.cpu().numpy() for part in outputs
            )
        return detection

    def match_onset(self, timeline: Timeline) -> None:
        """Release 0.1.0 stored nothing about onsets."""

    def fine_tune(self, *args: object, **kwargs: object) -> Never:
        raise NotImplementedError("`UnifiedVAE.fine_tune` replaces a LegacyEngine before tuning.")

    def serialize(self) -> tuple[EngineMetadata, dict[str, Tensor]]:
        return EngineMetadata(self.tuning, layout=self._layout), self._tensors
