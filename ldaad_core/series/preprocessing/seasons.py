"""Fits each channel's seasonal profile, if it reduces the error on held-out cycles."""

from collections.abc import Sequence

import bottleneck as bn
import numpy as np
import pandas as pd
from scipy.ndimage import median_filter

from ldaad_core.series.preprocessing.statistics import compute_quantiles

DAY_SECONDS = 86_400.0
WEEK_SECONDS = 7 * DAY_SECONDS
MIN_CYCLES = 3
MIN_STEPS = 4
MAX_BINS = 2016
FOLD_COUNT = 4
# The median of a cycle with fewer of its rows is biased by the season.
MIN_CYCLE_SHARE = 0.75
# A longer season must leave at most this share of the error that the best shorter one left.
MAX_ERROR_RATIO = 0.9


def interpolate_profile(profile: np.ndarray, period: float, clock: np.ndarray) -> np.ndarray:
    """The profile (bins x channels) at the given times, interpolated between bins."""
    bin_position = clock % period * (len(profile) / period)
    bin_index = bin_position.astype(int)
    weight = (bin_position - bin_index)[:, None]
    lower, upper = (profile.take(bin_index + shift, axis=0, mode="wrap") for shift in (0, 1))
    return lower + weight * (upper - lower)


def fit_seasons(
    values: np.ndarray, clock: np.ndarray, step: float, periods: Sequence[float]
) -> tuple[dict[float, np.ndarray], np.ndarray]:
    """Return the profiles by period, and the out-of-fold seasonal component (rows x channels).

    A channel is non-zero in at most one profile. The network trains on the out-of-fold residual,
    because the in-sample residual underestimates the error.
    """
    predicted = np.zeros_like(values)
    channel_periods = np.zeros(values.shape[1])
    profiles: dict[float, np.ndarray] = {}
    for period in sorted(periods):
        if np.ptp(clock) + step < MIN_CYCLES * period or period < MIN_STEPS * step:
            continue
        cycle = ((clock - clock.min()) // period).astype(int)
        detrended = _subtract_trend(values, clock / period)
        bin_count = min(round(period / step), MAX_BINS)
        held_out = np.zeros_like(values)
        for fold in range(FOLD_COUNT):
            is_held_out = cycle % FOLD_COUNT == fold
            profile = _fit_profile(detrended[~is_held_out], clock[~is_held_out], period, bin_count)
            held_out[is_held_out] = interpolate_profile(profile, period, clock[is_held_out])
        days = clock / min(periods)
        is_better = _compute_clipped_error(
            values - held_out, days
        ) < MAX_ERROR_RATIO * _compute_clipped_error(values - predicted, days)
        predicted[:, is_better], channel_periods[is_better] = held_out[:, is_better], period
        profiles[period] = _fit_profile(detrended, clock, period, bin_count)
    used = {
        period: profiles[period] * (channel_periods == period)
        for period in profiles
        if period in channel_periods
    }
    return used, predicted


def _subtract_trend(values: np.ndarray, cycles: np.ndarray) -> np.ndarray:
    """`cycles` is the time in periods. The trend is interpolated between the cycles' medians.

    A trend that was constant within each cycle would leave a sawtooth, which looks like a season.
    """
    starts = np.flatnonzero(np.diff(np.floor(cycles - cycles[0]), prepend=-1))
    parts = np.split(values, starts[1:])
    lengths = np.diff(starts, append=len(values))
    complete = np.flatnonzero(lengths >= MIN_CYCLE_SHARE * np.median(lengths))
    medians = np.array([bn.nanmedian(parts[index], axis=0) for index in complete])
    medians = pd.DataFrame(medians).ffill().bfill().to_numpy()
    centres = cycles[starts + lengths // 2][complete]
    return values - np.transpose([np.interp(cycles, centres, column) for column in medians.T])


def _compute_clipped_error(values: np.ndarray, cycles: np.ndarray) -> np.ndarray:
    errors = np.abs(_subtract_trend(values, cycles))
    return bn.nanmean(np.minimum(errors, compute_quantiles(errors.T, [0.95])[0, :, 0]), axis=0)


def _fit_profile(
    detrended: np.ndarray, clock: np.ndarray, period: float, bin_count: int
) -> np.ndarray:
    bin_position = np.rint(clock % period * (bin_count / period)).astype(int) % bin_count
    medians = pd.DataFrame(detrended).groupby(bin_position).median().reindex(range(bin_count))
    profile = medians.interpolate(limit_direction="both").fillna(0.0).to_numpy()
    # Smoothing removes noise and brief scheduled spikes, which must alarm until they are marked.
    radius = round(bin_count * min(1.0, DAY_SECONDS / period) / 100)
    # A median keeps scheduled steps sharp.
    return median_filter(profile, 2 * radius + 1, mode="wrap", axes=0)
