"""Judges whether each channel agrees with what the other channels predict for it."""

from dataclasses import dataclass

import numpy as np
from scipy.linalg import svd

from ldaad_core.series.detector import levels
from ldaad_core.series.detector.levels import Baseline, LevelBands
from ldaad_core.series.preprocessing.grid import average_bins
from ldaad_core.series.preprocessing.statistics import compute_quantiles

BIN_SLOTS = 8
MAX_COMPONENTS, MAX_FIT_BINS = 8, 2000
# A channel takes part if the others predict it to within this share of its own spread.
MAX_UNEXPLAINED_SHARE = 0.5


@dataclass(frozen=True)
class RelationModel:
    """Probabilistic PCA (Tipping and Bishop 1999) of the standardised channels."""

    centre: np.ndarray  # channels x 1
    inverse_spread: np.ndarray  # channels x 1; 0 for a channel that did not vary
    loadings: np.ndarray  # channels x components; the precision is I - loadings @ loadings.T
    is_predictable: np.ndarray  # channels x 1
    bands: LevelBands


def fit_relations(grid: np.ndarray, baseline_slots: int) -> RelationModel:
    means = average_bins(grid, BIN_SLOTS)
    low, centre, high = compute_quantiles(means, [0.1, 0.5, 0.9])
    inverse_spread = np.divide(1, high - low, out=np.zeros_like(low), where=high > low)
    standardised = _standardise_means(means, centre, inverse_spread)
    sample = standardised[:, :: 1 + means.shape[1] // MAX_FIT_BINS]
    vectors, singular_values, _ = svd(np.nan_to_num(sample).clip(-2, 2), full_matrices=False)
    variances = singular_values**2 + 1e-9
    count = int(
        np.clip(np.count_nonzero(inverse_spread) - 1, 0, min(MAX_COMPONENTS, len(variances) - 1))
    )
    loadings = vectors[:, :count] * np.sqrt(1 - variances[count] / variances[:count])
    errors = _compute_errors(standardised, loadings)
    diagonal = 1 - np.square(loadings).sum(1, keepdims=True)
    error_low, error_high = compute_quantiles(errors, [0.1, 0.9])
    is_predictable = (
        (error_high - error_low < MAX_UNEXPLAINED_SHARE) & (inverse_spread > 0) & (diagonal < 1)
    )
    baseline = levels.compute_baseline(errors, baseline_slots // BIN_SLOTS, 1)
    bands = levels.calibrate_levels(errors, baseline, np.zeros_like(low), BIN_SLOTS)
    return RelationModel(centre, inverse_spread, loadings, is_predictable, bands)


def measure_relation_shifts(
    grid: np.ndarray, model: RelationModel, baseline_slots: int, elapsed: np.ndarray
) -> np.ndarray:
    """Channels x bins: the error's shift as a multiple of its tolerance, on the worst channel."""
    standardised = _standardise_means(
        average_bins(grid, BIN_SLOTS), model.centre, model.inverse_spread
    )
    errors = _compute_errors(standardised, model.loadings)
    baseline_values = levels.compute_baseline(errors, baseline_slots // BIN_SLOTS, 1)
    baseline = Baseline(baseline_values, baseline_slots, elapsed[::BIN_SLOTS])
    shifts = levels.compare_levels(errors, baseline, model.bands)[0] * model.is_predictable
    return np.where(shifts == shifts.max(0), shifts, 0)


def _standardise_means(
    means: np.ndarray, centre: np.ndarray, inverse_spread: np.ndarray
) -> np.ndarray:
    return np.where(inverse_spread > 0, (means - centre) * inverse_spread, 0)


def _compute_errors(standardised: np.ndarray, loadings: np.ndarray) -> np.ndarray:
    """Each channel minus its conditional mean given the others; NaN in a bin with a gap."""
    diagonal = 1 - np.square(loadings).sum(1, keepdims=True)
    explained = np.einsum("ck,kb->cb", loadings, np.einsum("ck,cb->kb", loadings, standardised))
    return (standardised - explained) / diagonal.clip(1e-6)
