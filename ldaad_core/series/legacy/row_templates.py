"""Template matching between reconstruction residuals and the residuals of marked rows."""

from dataclasses import dataclass

from torch import Tensor
from torch.nn import functional

MAX_SIZE_RATIO = 1.2
# Errors within this many units of noise carry no shape.
NOISE_THRESHOLD = 0.5
# A channel belongs to an example if it carries this share of the largest channel error.
MIN_CHANNEL_SHARE = 0.25
# An example explains errors up to these multiples of its own: of the same sign, and of either.
MAX_HEIGHT_RATIO, MAX_LEAKAGE_RATIO = 1.5, 0.1
SIZE_WEIGHT = 0.3


@dataclass(frozen=True)
class Match:
    """For each row, the most similar example."""

    example: Tensor
    similarity: Tensor  # the cosine of the two shapes, on the example's channels
    size: Tensor  # the row's norm over the example's
    height: Tensor  # its largest error over that of the smallest example
    distance: Tensor  # to the nearest example in shape and size; about 0 for an example itself


class TemplateMatcher:
    """Matches residuals against `examples`; both are rows x channels."""

    def __init__(self, examples: Tensor) -> None:
        self.examples = examples
        self.min_height = examples.abs().amax(1).min().clamp(min=1e-6)
        shapes = functional.softshrink(examples, NOISE_THRESHOLD)
        power = shapes.square()
        min_power = MIN_CHANNEL_SHARE**2 * power.amax(1, keepdim=True)
        is_active = (power > 0) & (power >= min_power)
        self.channels = is_active.any(0).nonzero()[:, 0]
        shapes, self.channel_masks = shapes[:, self.channels], is_active[:, self.channels].float()
        self.sizes = (shapes.square() * self.channel_masks).sum(1).sqrt().clamp(min=1e-6)
        self.shapes = shapes * self.channel_masks / self.sizes[:, None]

    def compute_similarity(self, residual: Tensor) -> tuple[Tensor, Tensor]:
        """Cosine similarity and size ratio, each rows x examples."""
        shapes = functional.softshrink(residual[:, self.channels], NOISE_THRESHOLD)
        norms = (shapes.square() @ self.channel_masks.T).sqrt_().clamp_(min=1e-6)
        return (shapes @ self.shapes.T).div_(norms), norms.div_(self.sizes)

    def find_best_match(self, residual: Tensor) -> Match:
        similarity, size = self.compute_similarity(residual)
        best = (similarity - (size - MAX_SIZE_RATIO).clamp_(0, 1)).argmax(1, keepdim=True)
        nearest = size.log().square_().mul_(SIZE_WEIGHT).sub_(similarity).amin(1)
        return Match(
            example=best[:, 0],
            similarity=similarity.gather(1, best)[:, 0],
            size=size.gather(1, best)[:, 0],
            height=residual.abs().amax(1) / self.min_height,
            distance=(1 + nearest).clamp(min=1e-4),
        )

    def compute_unexplained(self, residual: Tensor, match: Match) -> Tensor:
        """The part of `residual` outside the tolerance envelope of its matched example."""
        example = self.examples[match.example]
        tolerance = NOISE_THRESHOLD + MAX_LEAKAGE_RATIO * example.abs()
        limit = MAX_HEIGHT_RATIO * example
        lower, upper = limit.clamp(max=0) - tolerance, limit.clamp(min=0) + tolerance
        return residual - residual.clamp(lower, upper)
