"""Lasting changes that an operator has declared normal."""

from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True)
class Regimes:
    """Arrays are channels x regimes, except `starts`. Regime 0 is the history's own."""

    starts: np.ndarray  # the time in sampling steps, in ascending order
    offsets: np.ndarray  # added to the predicted value
    season_gains: np.ndarray
    noise_gains: np.ndarray
    constants: np.ndarray  # the value at which a channel rests, or NaN

    def find_indices(self, step_counts: np.ndarray) -> np.ndarray | slice:
        """Each row's regime."""
        if len(self.starts) == 1:
            return slice(None)
        return self.starts.searchsorted(step_counts, "right") - 1


def create_initial_regimes(channel_count: int) -> Regimes:
    values = (np.full((channel_count, 1), value) for value in (0.0, 1.0, 1.0, np.nan))
    return Regimes(np.array([-np.inf]), *values)
