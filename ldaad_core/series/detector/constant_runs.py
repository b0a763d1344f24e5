"""The exact rule for a stuck sensor: one value for much longer than the history's runs."""

from dataclasses import dataclass

import numpy as np

MIN_RUN_LIMIT = 6
# The limit follows the third longest run, so that two faults in the history do not raise it.
REFERENCE_RANK, REFERENCE_FACTOR, MEDIAN_FACTOR = 3, 3, 8


@dataclass(frozen=True)
class RunLimits:
    """Channels x 1. The *idle* value is the one that repeats most, such as 0 while off."""

    idle_value: np.ndarray
    idle_limit: np.ndarray
    other_limit: np.ndarray


def calibrate_runs(values: np.ndarray, is_repeat: np.ndarray) -> RunLimits:
    """Both arguments are channels x rows."""
    limits = [_calibrate_channel(*pair) for pair in zip(values, is_repeat, strict=True)]
    return RunLimits(*np.array(limits, float).T[..., None].copy())


def find_stuck_rows(
    values: np.ndarray, is_repeat: np.ndarray, limits: RunLimits, context: int, lookahead: int
) -> np.ndarray:
    """Channels x rows. Of a run, `context` rows before a row and `lookahead` after it count."""
    is_stuck = np.zeros(values.shape, bool)
    for channel, is_repeated in enumerate(is_repeat):
        if np.count_nonzero(is_repeated) < MIN_RUN_LIMIT:
            continue
        starts, lengths = _find_runs(is_repeated)
        is_idle = values[channel, starts] == limits.idle_value[channel]
        limit = np.where(is_idle, limits.idle_limit[channel], limits.other_limit[channel])
        for run in np.flatnonzero((lengths > limit) & (limit < context)):
            first = starts[run] + max(0, int(limit[run]) - lookahead)
            is_stuck[channel, first : starts[run] + lengths[run]] = True
    return is_stuck


def _calibrate_channel(values: np.ndarray, is_repeat: np.ndarray) -> tuple[float, float, float]:
    if not is_repeat.any():
        return np.nan, MIN_RUN_LIMIT, MIN_RUN_LIMIT
    repeated_values, counts = np.unique(values[is_repeat], return_counts=True)
    idle_value = repeated_values[counts.argmax()]
    starts, lengths = _find_runs(is_repeat)
    is_idle, is_observed = values[starts] == idle_value, ~np.isnan(values[starts])
    other_lengths = lengths[is_observed & ~is_idle]
    other_limit = _compute_limit(other_lengths, other_lengths)
    idle_limit = _compute_limit(lengths[is_idle], lengths[is_observed])
    # A channel that has had one value only may as well rest at another.
    return idle_value, max(idle_limit, other_limit), other_limit if len(other_lengths) else np.inf


def _compute_limit(lengths: np.ndarray, all_lengths: np.ndarray) -> float:
    reference = np.sort(np.r_[np.ones(REFERENCE_RANK), lengths])[-REFERENCE_RANK]
    row_median = np.median(all_lengths.repeat(all_lengths)) if len(all_lengths) else 1
    by_median = MEDIAN_FACTOR * (row_median - 1)
    return float(max(MIN_RUN_LIMIT, REFERENCE_FACTOR * reference, by_median))


def _find_runs(is_repeat: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    starts = np.flatnonzero(~is_repeat)
    return starts, np.diff(starts, append=len(is_repeat))
