"""Converts raw readings to measurements: sentinel values to gaps, and counters to rates."""

from dataclasses import dataclass

import numpy as np

from ldaad_core.readings import RANGE_MARK

SENTINEL_CANDIDATES = np.array(
    [
        *(sign * (10.0**digits - 1) for sign in (-1, 1) for digits in range(3, 8)),
        *(-99, -99.9, -99.99, -999.9, -999.99, -9999.9, 999.9, 9999.9),
        *(-(2**15), -(2**31), 2**15 - 1, 2**16 - 1, 2**31 - 1, 2**32 - 1),
    ]
)
# A sentinel lies this many times the other values' range away from them.
MIN_SENTINEL_DISTANCE = 3.0
MIN_COUNTER_INCREASES = 30
MAX_COUNTER_RESET_SHARE = 0.02
# A decrease to less than this share of the previous reading is a reset.
RESET_RATIO = 0.5


@dataclass(frozen=True)
class Measurements:
    """Rows x channels. A value is `offset + gain * measurement` in the data's units."""

    values: np.ndarray
    is_out_of_range: np.ndarray
    offset: np.ndarray | float
    gain: np.ndarray | float


def find_sentinels(values: np.ndarray) -> list[float]:
    """The SENTINEL_CANDIDATES among one channel's `values` that lie far from all the others."""
    is_candidate = np.isin(values, SENTINEL_CANDIDATES)
    others = values[~is_candidate & (np.abs(values) < RANGE_MARK)]
    if not (is_candidate.any() and len(others)):
        return []
    low, high = np.quantile(others, [0.001, 0.999])
    margin = MIN_SENTINEL_DISTANCE * (high - low)
    candidates = np.unique(values[is_candidate])
    return candidates[(candidates < low - margin) | (candidates > high + margin)].tolist()


def is_counter(values: np.ndarray) -> bool:
    """Whether one channel's `values` only rise, apart from rare resets."""
    values = values[~np.isnan(values)]
    changes = np.diff(values)
    decreases, increase_count = np.flatnonzero(changes < 0), np.count_nonzero(changes > 0)
    return bool(
        increase_count >= MIN_COUNTER_INCREASES
        and values.min() >= 0
        and len(decreases) <= MAX_COUNTER_RESET_SHARE * increase_count
        and (values[decreases + 1] < RESET_RATIO * values[decreases]).all()
    )


def convert_readings(
    readings: np.ndarray,
    step_counts: np.ndarray,
    sentinels: list[list[float]],
    counter_indices: list[int],
) -> Measurements:
    """Modifies `readings`. `step_counts` is each row's time in sampling steps."""
    is_out_of_range = np.abs(readings) >= RANGE_MARK
    readings[is_out_of_range] = np.nan
    for channel, values in enumerate(sentinels):
        if values:
            readings[np.isin(readings[:, channel], values), channel] = np.nan
    if not counter_indices:
        return Measurements(readings, is_out_of_range, 0.0, 1.0)
    offset, gain = np.zeros(readings.shape), np.ones(readings.shape)
    for channel in counter_indices:
        rows = np.flatnonzero(~np.isnan(readings[:, channel]))
        previous, current = readings[rows[:-1], channel], readings[rows[1:], channel]
        elapsed = np.diff(step_counts[rows])
        has_rate = (elapsed > 0) & ~(current < RESET_RATIO * previous)
        rows = rows[1:][has_rate]
        readings[:, channel] = offset[:, channel] = np.nan
        readings[rows, channel] = (current - previous)[has_rate] / elapsed[has_rate]
        offset[rows, channel], gain[rows, channel] = previous[has_rate], elapsed[has_rate]
    return Measurements(readings, is_out_of_range, offset, gain)
