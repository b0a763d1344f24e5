"""The rule that turns a history's deviations into the largest deviation that is ordinary."""

import numpy as np

from ldaad_core.series.preprocessing.statistics import compute_quantiles

# A longer history has longer blocks, since it shows rarer events to be ordinary.
BLOCK_COUNT, MAX_BLOCK_SLOTS = 16, 1024
MAXIMUM_FACTOR, TAIL_FACTOR = 1.1, 2.0
# Bounds on the tolerance, as multiples of the deviations' 98th percentile.
MIN_RATIO, MAX_RATIO = 1.6, 5.0


def estimate_tolerance(
    deviations: np.ndarray, slots_per_value: int, minimum: np.ndarray | float, factor: float = 1.0
) -> np.ndarray:
    """Channels x 1, from non-negative `deviations` (channels x values; NaN in gaps).

    It extrapolates the distribution of the maxima over blocks of the history, which bounds the rate
    of false events for light and heavy tails alike. MAX_RATIO keeps brief faults alarming even if
    most blocks have one.
    """
    high, higher = compute_quantiles(deviations, [0.9, 0.98])
    higher = np.minimum(higher, 3 * high + minimum)
    value_count = deviations.shape[1]
    block_length = max(1, min(MAX_BLOCK_SLOTS // slots_per_value, value_count // BLOCK_COUNT))
    maxima = np.fmax.reduceat(deviations, np.arange(0, value_count, block_length), axis=1)
    low_maximum, high_maximum = compute_quantiles(maxima, [0.3, 0.8])
    tolerance = MAXIMUM_FACTOR * high_maximum + TAIL_FACTOR * (high_maximum - low_maximum)
    return np.maximum(factor * tolerance.clip(MIN_RATIO * higher, MAX_RATIO * higher), minimum)
