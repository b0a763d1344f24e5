"""Measures the VAE's reconstruction errors at every time scale."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from scipy.ndimage import maximum_filter1d

from ldaad_core.series.detector.network import PatchVAE
from ldaad_core.series.detector.patches import (
    BIN_COUNT,
    BINS_PER_BLOCK,
    BLOCK_COUNT,
    FEATURE_COUNT,
    ROUGHNESS,
    SEPARATOR_BLOCKS,
    SHAPE,
    Patches,
    extract_patches,
    reduce_overlaps,
)
from ldaad_core.series.preprocessing.statistics import compute_quantiles

MIN_OBSERVED_BINS = BIN_COUNT // 2
MAX_SAMPLES_PER_GROUP, MAX_SAMPLES = 3000, 600_000
MAX_OFFSETS = 16
MIN_SHAPE_UNIT = 1e-3
# A local error is at most this multiple of the smallest error among its patches.
MAX_DISAGREEMENT = 2.0
# Keeps the network's activations within the processor's cache.
PATCHES_PER_BATCH = 4096


@dataclass(frozen=True)
class PatchNormaliser:
    """Arrays are time scales x channels x 1, except `min_change`: channels x 1."""

    min_change: np.ndarray
    shape_unit: np.ndarray
    roughness_centre: np.ndarray


@dataclass(frozen=True)
class ScaleErrors:
    """The errors at one time scale. Local errors are means over the covering patches."""

    patch_errors: np.ndarray  # 2 x channels x patches: RMS of shape and roughness; NaN if invalid
    shape_errors: np.ndarray  # channels x bins, in scaled units
    roughness_errors: np.ndarray  # channels x blocks
    expected: np.ndarray  # channels x bins
    is_near_gap: np.ndarray  # channels x blocks: whether a covering patch lacks a value
    is_covered: np.ndarray  # channels x blocks: whether a valid patch covers the block


def sample_patches(
    grid: np.ndarray,
    changes: np.ndarray,
    min_change: np.ndarray,
    bin_widths: Sequence[int],
    rng: np.random.Generator,
) -> tuple[np.ndarray, PatchNormaliser]:
    """Normalised training patches: groups x patches x features."""
    channel_count = len(grid)
    sample_count = min(MAX_SAMPLES_PER_GROUP, MAX_SAMPLES // (len(bin_widths) * channel_count) + 64)
    # A short history is cut at several offsets, which multiplies its patches.
    stride = BINS_PER_BLOCK * bin_widths[-1]
    offset_count = int(np.clip(sample_count * stride // grid.shape[1], 1, MAX_OFFSETS))
    candidate_count = 4 * sample_count // offset_count
    candidates: list[list[np.ndarray]] = [[] for _ in bin_widths]
    for offset in (index * (stride // offset_count | 1) % stride for index in range(offset_count)):
        padding = ((0, 0), (offset, -offset % stride))
        shifted = [np.pad(part, padding, constant_values=np.nan) for part in (grid, changes)]
        patches = extract_patches(shifted[0], shifted[1], min_change, bin_widths)
        for parts, (scale, _, _) in zip(candidates, patches.list_slices(), strict=True):
            features = patches.features[:, scale]
            parts.append(features[:, rng.permutation(features.shape[1])[:candidate_count]])
    samples = np.array([_draw_valid(np.hstack(parts), sample_count, rng) for parts in candidates])
    groups = samples.reshape(-1, sample_count, FEATURE_COUNT)
    magnitudes = np.abs(groups[..., SHAPE]).reshape(len(groups), -1)
    high, highest = compute_quantiles(magnitudes, [0.9, 0.99])
    unit = np.maximum(high, 0.05 * highest).clip(MIN_SHAPE_UNIT)
    [centre] = compute_quantiles(groups[..., ROUGHNESS].reshape(len(groups), -1), [0.5])
    _normalise_features(groups, unit, centre)
    shape = (len(bin_widths), channel_count, 1)
    return groups, PatchNormaliser(min_change, unit.reshape(shape), centre.reshape(shape))


def measure_errors(
    network: PatchVAE,
    groups: np.ndarray,
    normaliser: PatchNormaliser,
    grid: np.ndarray,
    changes: np.ndarray,
    bin_widths: Sequence[int],
) -> list[ScaleErrors]:
    """`groups` is time scales x channels: the network's group of each."""
    patches = extract_patches(grid, changes, normaliser.min_change, bin_widths)
    by_scale = (groups, normaliser.shape_unit[..., 0], normaliser.roughness_centre[..., 0])
    errors = _measure_patches(
        network, patches, *(values.T.repeat(patches.patch_counts, 1) for values in by_scale)
    )
    return [
        ScaleErrors(
            errors.patch_errors[..., scale],
            errors.shape_errors[:, bins],
            errors.roughness_errors[:, blocks],
            errors.expected[:, bins],
            errors.is_near_gap[:, blocks],
            errors.is_covered[:, blocks],
        )
        for scale, blocks, bins in patches.list_slices()
    ]


def _measure_patches(
    network: PatchVAE, patches: Patches, groups: np.ndarray, unit: np.ndarray, centre: np.ndarray
) -> ScaleErrors:
    """The errors of all time scales in a row. The three arrays are channels x patches."""
    errors = _normalise_features(patches.features, unit, centre)
    is_valid = _find_valid_patches(errors)
    _subtract_reconstruction(network, errors, groups)
    errors[~is_valid] = 0
    shape, roughness = errors[..., SHAPE], errors[..., ROUGHNESS]
    squares = np.array(
        [np.einsum("cpf,cpf->cp", part, part) / part.shape[2] for part in (shape, roughness)]
    )
    cover_counts = reduce_overlaps(np.add, [is_valid.astype(np.float32)] * BLOCK_COUNT)
    weights = 1 / cover_counts.clip(1)
    shape_means, shape_errors = (
        (part * unit[:, :-SEPARATOR_BLOCKS, None]).reshape(len(errors), -1)
        for part in _merge_patches(
            shape.reshape(*is_valid.shape, BLOCK_COUNT, -1), is_valid, weights
        )
    )
    roughness_errors = _merge_patches(roughness[..., None], is_valid, weights)[1][..., 0]
    has_gap = patches.block_weights < 1
    return ScaleErrors(
        patch_errors=np.where(is_valid, np.sqrt(squares), np.nan),
        shape_errors=shape_errors * patches.bin_weights,
        roughness_errors=roughness_errors * patches.block_weights,
        expected=patches.bin_means - shape_means,
        is_near_gap=maximum_filter1d(has_gap, 2 * BLOCK_COUNT - 1, mode="constant", cval=1),
        is_covered=cover_counts > 0,
    )


def _merge_patches(
    errors: np.ndarray, is_valid: np.ndarray, weights: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The mean error of the patches that cover each block, and the part that they all agree on.

    A fault distorts the whole of a patch, but a block beside it also lies in a patch without it.
    """
    by_position = np.ascontiguousarray(np.moveaxis(errors, 2, 0))
    means = reduce_overlaps(np.add, by_position) * weights[..., None]
    magnitudes = np.abs(by_position, out=by_position)
    magnitudes[:, ~is_valid] = np.inf
    limits = MAX_DISAGREEMENT * reduce_overlaps(np.minimum, magnitudes)
    return means, np.maximum(np.minimum(means, limits), -limits)


@torch.no_grad()
def _subtract_reconstruction(network: PatchVAE, features: np.ndarray, groups: np.ndarray) -> None:
    """In place; a gap becomes 0."""
    device = network.group_biases.device
    batch_size = max(1, PATCHES_PER_BATCH // len(groups))
    for start in range(0, groups.shape[1], batch_size):
        batch, batch_groups = (
            torch.from_numpy(array[:, start : start + batch_size]) for array in (features, groups)
        )
        batch.sub_(network(batch.to(device), batch_groups.to(device)).cpu()).nan_to_num_(0.0)


def _normalise_features(features: np.ndarray, unit: np.ndarray, centre: np.ndarray) -> np.ndarray:
    features[..., SHAPE] /= unit[..., None]
    features[..., ROUGHNESS] -= centre[..., None]
    return features


def _find_valid_patches(features: np.ndarray) -> np.ndarray:
    missing_counts = np.isnan(features[..., SHAPE]).view(np.uint64)
    return (
        np.bitwise_count(missing_counts[..., 0] | missing_counts[..., 1] << 1)
        <= BIN_COUNT - MIN_OBSERVED_BINS
    )


def _draw_valid(features: np.ndarray, count: int, rng: np.random.Generator) -> np.ndarray:
    """`count` patches for each channel, with replacement; invalid ones only if it has no other."""
    is_valid = _find_valid_patches(features)
    order = np.argsort(~is_valid, axis=1, kind="stable")
    draws = (rng.random((len(features), count)) * is_valid.sum(1, keepdims=True)).astype(int)
    return np.take_along_axis(features, np.take_along_axis(order, draws, 1)[..., None], 1)
