"""Centres and scales each channel."""

from dataclasses import dataclass

import bottleneck as bn
import numpy as np

# Keeps fourth powers of scaled values within float32.
MAX_SCALED_VALUE = 1e6


@dataclass(frozen=True)
class Scaler:
    """Each channel's `centre` and `scale`, in the data's units."""

    centre: np.ndarray
    scale: np.ndarray

    def transform(self, values: np.ndarray) -> np.ndarray:
        with np.errstate(over="ignore"):
            scaled = (values - self.centre) / self.scale
        return scaled.clip(-MAX_SCALED_VALUE, MAX_SCALED_VALUE).astype(np.float32)


def fit_scaler(values: np.ndarray, scale: np.ndarray | None) -> Scaler:
    """Fit on `values` (rows x channels). A `scale` replaces the estimated one."""
    centre = np.nan_to_num(bn.nanmedian(values, axis=0))
    return Scaler(centre, _estimate_scale(values - centre, centre) if scale is None else scale)


def _estimate_scale(deviations: np.ndarray, centre: np.ndarray) -> np.ndarray:
    """The 95th percentile of each channel's absolute deviation from its median."""
    extent = np.nan_to_num(bn.nanmax(deviations, axis=0) - bn.nanmin(deviations, axis=0))
    # Columns that share their limits, such as pixels or percentages, keep their proportions.
    common = np.median(extent)
    if common > 0 and np.mean(np.isclose(extent, common, rtol=0.02, atol=0)) > 0.5:
        return np.maximum(extent, common)
    observed = (np.abs(channel[~np.isnan(channel)]) for channel in deviations.T)
    typical = np.array([np.quantile(channel, 0.95) if len(channel) else 0 for channel in observed])
    scale = np.where(typical > 1e-6 * extent, typical, 0.1 * extent)
    # For a constant channel, any visible change counts.
    return np.where(scale > 0, scale, np.where(centre != 0, 0.01 * np.abs(centre), 1.0))
