"""The labels of a table in the order of its timeline, and the statistics of its tickets."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
from scipy.ndimage import median_filter

# Removes mislabelled rows, alone or in pairs, before tickets are counted and measured.
TICKET_FILTER_ROWS = 5
# At 1 all long tickets weigh the same; at 0 all rows do, and one spurious ticket can dominate.
WEIGHT_POWER = 0.75


@dataclass(frozen=True)
class Recording:
    """Arrays of shape (n_rows,), sorted by device and time. A ticket is a run of anomaly labels."""

    devices: np.ndarray
    is_anomaly: np.ndarray
    is_labelled: np.ndarray
    is_trusted: np.ndarray

    @cached_property
    def is_normal(self) -> np.ndarray:
        return self.is_labelled & ~self.is_anomaly

    def find_runs(self, *columns: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """First rows and lengths of the runs in which the device and all `columns` are constant."""
        is_start = np.diff(self.devices, prepend=-1) != 0
        for column in columns:
            is_start[1:] |= column[1:] != column[:-1]
        starts = np.flatnonzero(is_start)
        return starts, np.diff(starts, append=len(is_start))

    @cached_property
    def tickets(self) -> tuple[np.ndarray, np.ndarray]:
        """The first rows and lengths of the tickets, which span unlabelled rows inside them."""
        labels = pd.Series(self.is_anomaly, dtype=float).where(self.is_labelled)
        is_covered = ((labels.ffill() == 1) & (labels.bfill() == 1)).to_numpy()
        filtered = median_filter(is_covered, TICKET_FILTER_ROWS)
        in_ticket = filtered if filtered.any() else self.is_anomaly
        starts, lengths = self.find_runs(in_ticket)
        return starts[in_ticket[starts]], lengths[in_ticket[starts]]

    @cached_property
    def event_length(self) -> float:
        """Rows in a typical ticket: the geometric mean, which one very long ticket barely moves."""
        return float(np.exp(np.log(self.tickets[1]).mean()))

    @cached_property
    def row_weights(self) -> np.ndarray:
        """1 for each labelled row, but less in a long ticket, which is only one example."""
        _, lengths = self.find_runs(self.is_anomaly)
        weights = np.minimum(1, self.event_length / np.repeat(lengths, lengths)) ** WEIGHT_POWER
        return np.where(self.is_anomaly, weights, self.is_labelled)
