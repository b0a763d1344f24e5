"""The order of the review queue, refitted as decisions are stored."""

from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from itertools import chain, islice
from threading import Lock, RLock

import numpy as np

from ldaad_core.flows.review.cleaning_result import CleaningResult
from ldaad_core.flows.review.decision_state import VERIFIED_STATUSES, DecisionState, RowStatus
from ldaad_core.labels.preprocessing.feature_space import FeatureSpace
from ldaad_core.labels.review.queue import MAX_REVIEWED_ROWS, update_p_wrong

MIN_QUEUED_P_WRONG = 0.1
MIN_REFIT_ACTIONS = 10
CHUNK_ROW_COUNT = 1024
# One thread for all refits. With a new thread for each, glibc retains a refit's freed matrices in
# every malloc arena in turn, and the server's memory grows until all arenas have them.
_REFIT_EXECUTOR = ThreadPoolExecutor(1, "refit")


@dataclass(frozen=True)
class Ranking:
    """The queue at `action_count` actions: the open eligible `rows` by descending `p_wrong`."""

    action_count: int
    p_wrong: np.ndarray
    is_eligible: np.ndarray
    was_open: np.ndarray
    rows: np.ndarray


class QueueRanker:
    """A refit is linear in the row count, so it runs in a background thread."""

    def __init__(
        self, result: CleaningResult, space: FeatureSpace, state: DecisionState, state_lock: RLock
    ) -> None:
        self._result, self._space, self._state = result, space, state
        self._state_lock, self._refit_lock = state_lock, Lock()
        self.refit()

    def refit(self) -> None:
        result, state, given = self._result, self._state, self._state.given
        with self._state_lock:
            action_count, was_open = len(state.entries_by_action), state.status == RowStatus.OPEN
            rows = self._find_training_rows()
            is_wrong = state.status[rows] == RowStatus.RELABELLED
        posterior = update_p_wrong(result.p_wrong, given.clip(0), self._space, rows, is_wrong)
        p_wrong = np.where(result.has_p_wrong, posterior, 0.0)
        is_suspect = result.is_high_risk | (
            np.maximum(p_wrong, result.p_wrong) >= MIN_QUEUED_P_WRONG
        )
        is_eligible = (is_suspect & result.has_p_wrong) | (given < 0)
        queued_rows = np.flatnonzero(is_eligible & was_open)
        queued_rows = queued_rows[np.argsort(-p_wrong[queued_rows], kind="stable")]
        self.ranking = Ranking(action_count, p_wrong, is_eligible, was_open, queued_rows)

    def refit_if_stale(self) -> None:
        new_action_count = len(self._state.entries_by_action) - self.ranking.action_count
        if new_action_count >= MIN_REFIT_ACTIONS and self._refit_lock.acquire(blocking=False):
            # The callback makes the future log an exception.
            _REFIT_EXECUTOR.submit(self._refit_and_release_lock).add_done_callback(Future.result)

    def iterate_open_rows(self, is_skipped: np.ndarray | None = None) -> Iterator[int]:
        """Rows reopened since the last refit, then the others by descending `p_wrong`.

        `is_skipped`, of shape (n_rows,), masks rows to omit.
        """
        ranking = self.ranking
        rows, deltas = self._find_changed_rows(ranking)
        reopened_rows = rows[(deltas > 0) & ranking.is_eligible[rows]]
        starts = range(0, len(ranking.rows), CHUNK_ROW_COUNT)
        chunks = (ranking.rows[start : start + CHUNK_ROW_COUNT] for start in starts)
        for chunk in chain([reopened_rows], chunks):
            rows = chunk[self._state.status[chunk] == RowStatus.OPEN]
            yield from (rows if is_skipped is None else rows[~is_skipped[rows]]).tolist()

    def count_remaining(self) -> int:
        """Return the count of queued rows."""
        ranking = self.ranking
        rows, deltas = self._find_changed_rows(ranking)
        return len(ranking.rows) + int(deltas @ ranking.is_eligible[rows])

    def _find_changed_rows(self, ranking: Ranking) -> tuple[np.ndarray, np.ndarray]:
        """Rows whose status changed after `ranking`; for each +1 if reopened, -1 if closed."""
        rows = np.flatnonzero((self._state.status == RowStatus.OPEN.value) != ranking.was_open)
        return rows, np.where(ranking.was_open[rows], -1, 1)

    def _find_training_rows(self) -> np.ndarray:
        """Individually verified rows that were not already trusted in the cleaning run."""
        rows = (
            entry.row
            for entry in self._state.iterate_primary_entries()
            if entry.source != "bulk"
            and self._result.is_judged[entry.row]
            and self._state.status[entry.row] in VERIFIED_STATUSES
        )
        return np.unique(np.fromiter(islice(rows, MAX_REVIEWED_ROWS), int))

    def _refit_and_release_lock(self) -> None:
        try:
            self.refit()
        finally:
            self._refit_lock.release()
