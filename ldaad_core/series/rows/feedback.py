"""The tuned VAE and its pi head for independent rows, and their effect on the scores."""

from typing import Self

import torch
from torch import Tensor, nn
from torch.nn import functional

from ldaad_core.series.engine import NO_MARK
from ldaad_core.series.rows.network import Network, Reconstruction, compute_score, compute_strength
from ldaad_core.series.weights import SkipInitialisation

HIDDEN_UNITS = 16
# The weights of the directions of the encoder's output, the row and its error, and of its log size.
FEATURE_WEIGHTS = (5.0, 2.0, 2.0, 0.5)
# p is exactly 0 below this probability.
MIN_PROBABILITY = 0.01
# A row is far from every mark if its error is this many times the largest marked one.
MAX_SIZE_RATIO = 2.0
BUFFER_NAMES = (
    "errors",
    "error_marks",
    "min_cosine",
    "incidents",
    "incident_marks",
    "radii",
    "usual_hidden",
    "raised_score",
    "usual_score",
    "logit_offset",
)


class RowFeedback(nn.Module):
    # The names of buffers and submodules are keys in weights.safetensors.
    errors: Tensor  # the untuned residuals of the rows that are marked as false alarms
    error_marks: Tensor  # the mark index of each
    min_cosine: Tensor  # a row whose error has a lower cosine with all of them is far from them
    incidents: Tensor  # the rows that are marked as incidents
    incident_marks: Tensor
    radii: Tensor  # a row this near an incident is a repeat of it
    usual_hidden: Tensor  # the encoder's mean output for ordinary rows
    raised_score: Tensor  # the least score of such a repeat
    usual_score: Tensor  # a false alarm's score falls to this ordinary one, not to 0
    logit_offset: Tensor  # by how much the head underrates false alarms that it has not seen

    def __init__(self, network: Network) -> None:
        """`network` is a copy that this module may train."""
        super().__init__()
        self.tuned_network = network
        input_size = network.coder.hidden_size + 2 * len(network.noise) + 1
        with SkipInitialisation():
            self.head = nn.Sequential(
                nn.Linear(input_size, HIDDEN_UNITS), nn.ReLU(), nn.Linear(HIDDEN_UNITS, 1)
            )
        for name in BUFFER_NAMES:
            self.register_buffer(name, torch.empty(0))

    @property
    def tensors(self) -> dict[str, Tensor]:
        return self.state_dict(prefix="feedback.")

    def load_tensors(self, tensors: dict[str, Tensor]) -> Self:
        state = {name: tensors[f"feedback.{name}"] for name in self.state_dict()}
        self.tuned_network.replay = state["tuned_network.replay"]
        for name in BUFFER_NAMES:
            setattr(self, name, state[name])
        self.load_state_dict(state)
        return self

    def compute_logits(self, rows: Tensor, residuals: Tensor) -> Tensor:
        """The logit of p. `residuals` are those of the untuned network."""
        hidden = self.tuned_network.encode(rows) - self.usual_hidden
        directions = map(functional.normalize, (hidden, rows.nan_to_num(0.0), residuals))
        sizes = (
            residuals.norm(dim=1, keepdim=True) / self.errors.norm(dim=1).median() + 1e-3
        ).log()
        parts = zip(FEATURE_WEIGHTS, (*directions, sizes), strict=True)
        return self.head(torch.cat([weight * part for weight, part in parts], 1))[:, 0]

    def compare_errors(self, residuals: Tensor) -> tuple[Tensor, Tensor]:
        """The highest cosine with a marked false alarm's error, and the index of that error."""
        cosines, indices = (
            functional.normalize(residuals) @ functional.normalize(self.errors).T
        ).max(1)
        return cosines, indices

    @torch.no_grad()
    def predict_false_alarms(self, rows: Tensor, residuals: Tensor) -> tuple[Tensor, Tensor]:
        """p and the nearest mark's index."""
        if not len(self.errors):
            return rows.new_zeros(len(rows)), torch.full((len(rows),), NO_MARK, device=rows.device)
        cosines, indices = self.compare_errors(residuals)
        is_near = cosines >= self.min_cosine
        is_near &= residuals.norm(dim=1) <= MAX_SIZE_RATIO * self.errors.norm(dim=1).max()
        probabilities = (self.compute_logits(rows, residuals) + self.logit_offset).sigmoid()
        p = is_near * (probabilities - MIN_PROBABILITY).clamp(min=0) / (1 - MIN_PROBABILITY)
        p *= (
            1 - self.usual_score / compute_score(compute_strength(residuals)).clamp(min=1e-12)
        ).clamp(min=0)
        return p, self.error_marks[indices].where(p > 0, NO_MARK)

    def apply_marks(self, rows: Tensor, output: Reconstruction) -> tuple[Tensor, Tensor, Tensor]:
        """Each row's least score, its p, and the index of the mark that is responsible."""
        p, marks = self.predict_false_alarms(rows, output.residual)
        if not len(self.incidents):
            return torch.zeros_like(p), p, marks
        margins, indices = (torch.cdist(rows.nan_to_num(0.0), self.incidents) - self.radii).min(1)
        is_repeat = margins <= 0
        return (
            self.raised_score * is_repeat,
            p * ~is_repeat,
            self.incident_marks[indices].where(is_repeat, marks),
        )
