"""Template matching between reconstruction residuals and the residuals of marked windows."""

from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn import functional

# The time scales at which a window may match an example, and its largest size ratio.
TIME_SCALES = (0.8, 0.9, 1.0, 1.11, 1.25)
MAX_SIZE_RATIO = 1.2
# Errors within this many units of noise carry no shape.
NOISE_THRESHOLD = 0.5
# A channel belongs to an example if it carries this share of the largest channel error.
MIN_CHANNEL_SHARE = 0.25
# The comparison radius as a share of the window: for a spike, and for a long event.
RADIUS_RANGE = (0.05, 0.3)
# An example explains a residual that is shifted by this many rows, and this much higher.
MAX_SHIFT_ROWS, MAX_HEIGHT_RATIO = 2, 1.5
# A large event also distorts the expected values around it, by up to this share of its height.
MAX_LEAKAGE_SHARE = 0.1
SIZE_WEIGHT = 0.3
SMOOTHING_WEIGHT = 0.25


@dataclass(frozen=True)
class Match:
    """For each window, the most similar example."""

    example: Tensor
    time_scale: Tensor
    similarity: Tensor  # the cosine of the two shapes, on the example's channels
    size: Tensor  # the window's size over the example's
    height: Tensor  # its largest error over that of the smallest example
    distance: Tensor  # to the nearest example in shape and size; about 0 for an example itself


class TemplateMatcher:
    """Matches residuals against `examples` (count x window x channels) at several time scales."""

    def __init__(self, examples: Tensor) -> None:
        self.examples = examples
        self.time_scales = examples.new_tensor(TIME_SCALES)
        self.min_height = examples.abs().amax((1, 2)).min().clamp(min=1e-6)
        self.channels = (
            _compute_cell_weights(_denoise_residual(examples)).amax((0, 1)).nonzero()[:, 0]
        )
        used = examples[:, :, self.channels]
        shapes = _denoise_residual(
            torch.cat([_rescale_time(used, time_scale) for time_scale in self.time_scales])
        )
        self.cell_weights, shapes = _compute_cell_weights(shapes).flatten(1), shapes.flatten(1)
        self.sizes = (shapes.square() * self.cell_weights).sum(1).sqrt().clamp(min=1e-6)
        self.shapes = shapes * self.cell_weights / self.sizes[:, None]

    def _compute_similarity(self, residual: Tensor) -> tuple[Tensor, Tensor]:
        """Cosine similarity and size ratio, each windows x (time scales * examples)."""
        shapes = _denoise_residual(residual[:, :, self.channels]).flatten(1)
        norms = (shapes.square() @ self.cell_weights.T).sqrt_().clamp_(min=1e-6)
        return (shapes @ self.shapes.T).div_(norms), norms.div_(self.sizes)

    def find_best_match(self, residual: Tensor) -> Match:
        similarity, size = self._compute_similarity(residual)
        best = (similarity - (size - MAX_SIZE_RATIO).clamp_(0, 1)).argmax(1, keepdim=True)
        nearest = size.log().square_().mul_(SIZE_WEIGHT).sub_(similarity).amin(1)
        return Match(
            example=best[:, 0] % len(self.examples),
            time_scale=self.time_scales[best[:, 0] // len(self.examples)],
            similarity=similarity.gather(1, best)[:, 0],
            size=size.gather(1, best)[:, 0],
            height=residual.abs().amax((1, 2)) / self.min_height,
            distance=(1 + nearest).clamp(min=1e-4),
        )

    def compute_unexplained(self, residual: Tensor, match: Match) -> Tensor:
        """The part of `residual` outside the tolerance envelope of its matched example."""
        example = _rescale_time(self.examples[match.example], match.time_scale)
        tolerance = NOISE_THRESHOLD + MAX_LEAKAGE_SHARE * example.abs().amax(1, keepdim=True)
        kernel_size = 2 * MAX_SHIFT_ROWS + 1
        above, below = (
            functional.max_pool1d(side.mT, kernel_size, 1, MAX_SHIFT_ROWS).mT.clamp(min=0)
            * MAX_HEIGHT_RATIO
            + tolerance
            for side in (example, -example)
        )
        return residual - residual.clamp(-below, above)


def _rescale_time(windows: Tensor, time_scale: Tensor) -> Tensor:
    """Resample `windows` around the middle row by `time_scale`: a scalar, or one per window."""
    count, length, channels = windows.shape
    rows = torch.arange(length, device=windows.device) - length // 2
    source = (rows * time_scale.reshape(-1, 1) + length // 2).clamp(0, length - 1)[:, :, None]
    before, after = (
        windows.gather(1, side.long().expand(count, length, channels))
        for side in (source.floor(), source.ceil())
    )
    return before.lerp(after, source.frac())


def _denoise_residual(residual: Tensor) -> Tensor:
    """Soft-threshold and smooth `residual`, because a spike may fall between two rows."""
    denoised = functional.softshrink(residual, NOISE_THRESHOLD)
    shapes = denoised.clone()
    shapes[:, 1:].add_(denoised[:, :-1], alpha=SMOOTHING_WEIGHT)
    shapes[:, :-1].add_(denoised[:, 1:], alpha=SMOOTHING_WEIGHT)
    return shapes


def _compute_cell_weights(shapes: Tensor) -> Tensor:
    """Weights that select each example's active channels and the rows of its event."""
    length = shapes.shape[1]
    min_radius, max_radius = (share * length for share in RADIUS_RANGE)
    distance = (torch.arange(length, device=shapes.device) - length // 2).square()[:, None]
    power = shapes.square() * torch.exp(-distance / max_radius**2)
    channel_power = power.sum(1, keepdim=True)
    active = (channel_power > 0) & (
        channel_power >= MIN_CHANNEL_SHARE**2 * channel_power.amax(2, keepdim=True)
    )
    total = channel_power.sum(2, keepdim=True).clamp(min=1e-12)
    radius = 2 * ((power * distance).sum((1, 2), keepdim=True) / total).sqrt()
    return torch.exp(-distance / radius.clamp(min_radius, max_radius) ** 2) * active
