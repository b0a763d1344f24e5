"""The false-alarm probability p: the pi head, gated by the match with a marked example."""

import torch
from torch import Tensor
from torch.nn import functional

from ldaad_core.series.engine import NO_MARK
from ldaad_core.series.legacy.network import Network, Reconstruction, compute_energy, compute_score
from ldaad_core.series.legacy.templates import MAX_SIZE_RATIO, Match, TemplateMatcher
from ldaad_core.series.legacy.windows import DRIFT, MEAN_SHIFT

# A ramp is a pair: the value at which a factor of p is 0, and the value at which it is 1.
SIMILARITY_RAMP = (0.8, 0.88)
SIZE_RAMP = (1.4, MAX_SIZE_RATIO)
HEIGHT_RAMP = (0.33, 0.45)
LOGIT_RAMP = (-3.7, -1.2)


class Suppressor:
    """Predicts p and the matched mark's index, for a network that has false-alarm examples."""

    def __init__(self, network: Network) -> None:
        self.network, self.tensors = network, network.tensors
        false_alarms, incidents = self.tensors["pi.false_alarms"], self.tensors["pi.incidents"]
        self.false_alarms = TemplateMatcher(false_alarms)
        self.incidents = TemplateMatcher(incidents) if len(incidents) else None
        self.peak_channels = false_alarms.abs().amax(1).argmax(1)

    def predict(self, output: Reconstruction) -> tuple[Tensor, Tensor]:
        match = self.false_alarms.find_best_match(output.residual)
        p = self._apply_head(output.hidden, match) * self._is_within_limits(output, match.example)
        # The residual that the example does not explain keeps its own score.
        unexplained = self.false_alarms.compute_unexplained(output.residual, match)
        share = compute_score(compute_energy(unexplained)) / output.score.clamp(min=1e-12)
        p = p.clamp(max=(1 - share).clamp(min=0))
        if self.incidents is not None:
            p = p * (self.incidents.find_best_match(output.residual).distance > match.distance)
        return p, self.tensors["pi.owners"][match.example].where(p > 0, NO_MARK)

    def _apply_head(self, hidden: Tensor, match: Match) -> Tensor:
        direction = functional.normalize(hidden - self.tensors["pi.usual_hidden"])
        similarity = 10 * (match.similarity - SIMILARITY_RAMP[0])
        size = 10 * (match.size - MAX_SIZE_RATIO).clamp(0, 1)
        features = torch.cat([direction, similarity[:, None], size[:, None]], 1)
        logit = self.network.apply_mlp("pi.classifier", features)[:, 0]
        max_p = apply_ramp(match.similarity, *self.tensors["pi.likeness"].tolist())
        max_p = max_p * apply_ramp(match.size, *SIZE_RAMP)
        if len(self.tensors["noise"]) == 1:
            max_p = max_p * apply_ramp(match.height, *HEIGHT_RAMP)
        return apply_ramp(logit, *LOGIT_RAMP) * max_p

    def _is_within_limits(self, output: Reconstruction, example: Tensor) -> Tensor:
        """Whether the shifts and the peak area are within the limits of `example`."""
        rows, channel = (
            torch.arange(len(example), device=example.device),
            self.peak_channels[example],
        )
        min_shifts, max_shifts, max_area = self.tensors["pi.limits"][example].split(2, 1)
        shifts = output.shifts[rows, :, channel][:, [DRIFT, MEAN_SHIFT]]
        errors, middle = output.residual[rows, :, channel].abs(), output.residual.shape[1] // 2
        sides = errors[:, : middle + 1].flip(1), errors[:, middle:]
        area = torch.cat([side.cummin(1).values for side in sides], 1).sum(1) - errors[:, middle]
        return ~((shifts < min_shifts) | (shifts > max_shifts) | (area[:, None] > max_area)).any(1)


def apply_ramp(values: Tensor, zero_at: float, one_at: float) -> Tensor:
    return ((values - zero_at) / (one_at - zero_at)).clamp(0, 1)
