"""Groups of rows with equal features and an equal given label, which are decided together."""

import numpy as np

from ldaad_core.flows.review.decision_state import DecisionState, RowStatus


class DuplicateIndex:
    """`feature_groups`, of shape (n_rows,), is equal for rows with equal features."""

    def __init__(self, feature_groups: np.ndarray, class_count: int, state: DecisionState) -> None:
        self._state = state
        self.groups = feature_groups * (class_count + 1) + state.given + 1
        self._sorted_rows = np.argsort(self.groups, kind="stable")
        self._sorted_groups = self.groups[self._sorted_rows]

    def find_duplicates(self, row: int) -> np.ndarray:
        """The other rows in the group of `row` that have its status and final label."""
        group, status, final = self.groups[row], self._state.status, self._state.final
        start, end = np.searchsorted(self._sorted_groups, [group, group + 1])
        rows = self._sorted_rows[start:end]
        return rows[(status[rows] == status[row]) & (final[rows] == final[row]) & (rows != row)]

    def append_open_duplicates(self, rows: np.ndarray) -> np.ndarray:
        """`rows`, followed by the other open rows of their groups."""
        mask = np.isin(self.groups, self.groups[rows]) & (self._state.status == RowStatus.OPEN)
        mask[rows] = False
        return np.concatenate([rows, np.flatnonzero(mask)])

    def drop_duplicates(self, rows: np.ndarray) -> np.ndarray:
        """The first of `rows` from each group, in order."""
        return rows[np.sort(np.unique(self.groups[rows], return_index=True)[1])]
