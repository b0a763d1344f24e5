"""p for a model that release 0.1.0 tuned with `window=1`."""

import torch
from torch import Tensor
from torch.nn import functional

from ldaad_core.series.engine import NO_MARK
from ldaad_core.series.legacy.row_templates import Match, TemplateMatcher
from ldaad_core.series.legacy.suppression import (
    HEIGHT_RAMP,
    LOGIT_RAMP,
    SIMILARITY_RAMP,
    SIZE_RAMP,
    apply_ramp,
)
from ldaad_core.series.rows.network import Reconstruction, compute_score, compute_strength

# With heterogeneous examples: the ramp over a confident logit, and the bounds on p and on
# (1 - p) x for a row below it.
CONFIDENT_LOGIT_RAMP = (-0.7, 2.3)
MAX_UNCERTAIN_P, MIN_UNCERTAIN_SCORE = 0.6, 0.12


class LegacyRowFeedback:
    def __init__(self, tensors: dict[str, Tensor], device: torch.device) -> None:
        self.tensors = {
            name: tensor.to(device) for name, tensor in tensors.items() if name.startswith("pi.")
        }
        # Rows were stored as windows of length 1.
        false_alarms, incidents = (
            self.tensors[f"pi.{name}"][:, 0] for name in ("false_alarms", "incidents")
        )
        self._false_alarms = TemplateMatcher(false_alarms)
        self._incidents = TemplateMatcher(incidents) if len(incidents) else None
        self._peak_channels = false_alarms.abs().argmax(1)
        self._is_heterogeneous = bool(self.tensors["pi.likeness"][1] < SIMILARITY_RAMP[1] - 1e-6)

    def apply_marks(self, rows: Tensor, output: Reconstruction) -> tuple[Tensor, Tensor, Tensor]:
        residual, score = output.residual, output.score
        match = self._false_alarms.find_best_match(residual)
        p = self._apply_head(rows, output, match) * (score > 0)
        peak = residual.gather(1, self._peak_channels[match.example, None])[:, 0].abs()
        p = p * (peak <= self.tensors["pi.limits"][match.example, -1])
        if not self._is_heterogeneous:
            unexplained = self._false_alarms.compute_unexplained(residual, match)
            share = compute_score(compute_strength(unexplained)) / score.clamp(min=1e-12)
            p = p.clamp(max=(1 - share).clamp(min=0))
        if self._incidents is not None:
            p = p * (self._incidents.find_best_match(residual).distance > match.distance)
        return (
            torch.zeros_like(p),
            p,
            self.tensors["pi.owners"][match.example].where(p > 0, NO_MARK),
        )

    def _apply_head(self, rows: Tensor, output: Reconstruction, match: Match) -> Tensor:
        tensors = self.tensors
        parts = (
            (5, output.hidden - tensors["pi.usual_hidden"]),
            (2, rows.nan_to_num(0.0)),
            (2, output.residual),
        )
        features = torch.cat([weight * functional.normalize(part) for weight, part in parts], 1)
        first, second = (
            [tensors[f"pi.classifier.{index}.{name}"] for name in ("weight", "bias")]
            for index in (0, 2)
        )
        logit = functional.linear(functional.linear(features, *first).relu(), *second)[:, 0]
        p = apply_ramp(logit, *LOGIT_RAMP)
        if self._is_heterogeneous:
            confidence = apply_ramp(logit, *CONFIDENT_LOGIT_RAMP)
            max_p = torch.maximum(
                confidence, 1 - MIN_UNCERTAIN_SCORE / output.score.clamp(min=1e-12)
            )
            p = torch.minimum(confidence + (1 - confidence) * MAX_UNCERTAIN_P * p, max_p)
        p = p * apply_ramp(match.similarity, *tensors["pi.likeness"].tolist())
        p = p * apply_ramp(match.size, *SIZE_RAMP)
        return p * apply_ramp(match.height, *HEIGHT_RAMP) if rows.shape[1] == 1 else p
