"""Lays rows out on a regular grid of slots, in which missing rows are NaN."""

import numpy as np


def estimate_step(steps: np.ndarray) -> float:
    """The sampling step, from the distances between consecutive rows."""
    steps = steps[steps > 0]
    if not len(steps):
        return 1.0
    median = float(np.median(steps))
    is_even = np.mean(np.abs(steps / median - 1) < 0.25) > 0.7
    # With uneven steps, only a step above the 90th percentile is a gap.
    return median if is_even else float(np.quantile(steps, 0.9))


def assign_slots(step_counts: np.ndarray, alignment: int, max_gap: int) -> np.ndarray:
    """Each row's slot, from its time in sampling steps.

    For evenly spaced rows, `slot % alignment` depends on the row's time alone, so that every
    part of a series is cut into the same patches. Gaps over `max_gap` slots are shortened.
    """
    distances = np.rint(np.diff(step_counts)).clip(1).astype(np.int64)
    excess = (distances - max_gap).clip(0)
    distances -= excess - excess % alignment
    # The offset keeps times at whole or half steps away from a rounding boundary.
    first_slot = int(np.floor(step_counts[0] + 0.23)) % alignment
    return np.concatenate([[first_slot], first_slot + distances.cumsum()])


def fill_grid(values: np.ndarray, slots: np.ndarray, alignment: int) -> np.ndarray:
    """Channels x slots from channels x rows, padded to a multiple of `alignment` slots."""
    slot_count = (slots[-1] // alignment + 1) * alignment
    grid = np.full((len(values), slot_count), np.nan, np.float32)
    grid[:, get_slot_selector(slots)] = values
    return grid


def get_slot_selector(slots: np.ndarray) -> slice | np.ndarray:
    """`slots`, as a slice if they are consecutive, which avoids a gather."""
    is_consecutive = slots[-1] - slots[0] == len(slots) - 1
    return slice(slots[0], slots[-1] + 1) if is_consecutive else slots


def sum_bins(grid: np.ndarray, width: int) -> np.ndarray:
    """The sums of `width` consecutive slots; `width` is a power of two."""
    while width > 1:
        grid, width = grid[:, ::2] + grid[:, 1::2], width // 2
    return grid


def average_bins(grid: np.ndarray, width: int) -> np.ndarray:
    """The means of `width` consecutive slots without gaps; NaN for an empty bin."""
    is_observed = ~np.isnan(grid)
    with np.errstate(invalid="ignore"):
        sums = sum_bins(np.where(is_observed, grid, 0), width)
        return sums / sum_bins(is_observed.astype(np.float32), width)
