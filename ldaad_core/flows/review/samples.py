"""Random samples for review: an audit of all open rows, or a spot check of proposals."""

from dataclasses import dataclass
from itertools import takewhile

import numpy as np

from ldaad_core.flows.review.cleaning_result import CleaningResult
from ldaad_core.flows.review.context import ReviewContext
from ldaad_core.flows.review.decision_state import RowStatus
from ldaad_core.flows.review.run_records import SampleSummary, SpotCheckOptions
from ldaad_core.flows.serialization import decode_record, encode_record
from ldaad_core.labels.review.audit import CountEstimate, draw_sample, estimate_count
from ldaad_core.workspace.records import Run

SPOT_CHECK_ROW_COUNT = 40


@dataclass(frozen=True)
class SampleEstimate:
    """The hits `remaining` among open rows, from the first `answered_count` rows of `sample`.

    `bulk_count` rows of the population were decided in bulk since, and never individually.
    """

    sample: SampleSummary
    answered_count: int
    hit_count: int
    remaining: CountEstimate
    bulk_count: int


class ReviewSamples:
    """Draws and evaluates samples. Each is stored as a run of kind "audit" or "spot_check"."""

    def __init__(self, context: ReviewContext, result: CleaningResult) -> None:
        self._runs, self._result, self._state = context.workspace.runs, result, context.state
        self._modified = context.dataset.modified

    def find_latest(self, kind: str) -> SampleSummary | None:
        run = self._find_latest_run(kind)
        return decode_record(run.summary, SampleSummary) if run else None

    def find_spot_check_options(self) -> SpotCheckOptions | None:
        run = self._find_latest_run("spot_check")
        return decode_record(run.options, SpotCheckOptions) if run else None

    def list_pending_rows(self, kind: str) -> list[int]:
        """The latest sample's rows without an individual decision."""
        sample = self.find_latest(kind)
        rows = sample.rows if sample else []
        return [row for row in rows if self._state.get_individual_outcome(row)[0] == RowStatus.OPEN]

    def start_audit(self, size: int, author: str, seed: int | None = None) -> None:
        state = self._state
        population = np.flatnonzero((state.status == RowStatus.OPEN) & (state.given >= 0))
        self._store_sample("audit", population, size, None, author, seed)

    def evaluate_audit(self) -> SampleEstimate | None:
        """Estimate the wrong labels in the audit's population, less those corrected since."""
        sample, state = self.find_latest("audit"), self._state
        if sample is None:
            return None
        statuses = [status for _, status, _ in self._collect_outcomes(sample)]
        hit_count, miss_count = map(statuses.count, (RowStatus.RELABELLED, RowStatus.CONFIRMED))
        unknown_count = len(statuses) - hit_count - miss_count
        total = estimate_count(sample.population_size, hit_count, miss_count, unknown_count)
        decided_rows = self._find_rows_decided_since(sample)
        decided_rows = decided_rows[state.given[decided_rows] >= 0]
        corrected_count = int((state.status[decided_rows] == RowStatus.RELABELLED).sum())
        bulk_count = int(self._get_bulk_mask(decided_rows).sum())
        remaining = _subtract_hits(total, corrected_count)
        return SampleEstimate(sample, len(statuses), hit_count, remaining, bulk_count)

    def find_confident_rows(self, options: SpotCheckOptions) -> np.ndarray:
        """The open rows whose proposal `options` selects."""
        is_open = self._state.status == RowStatus.OPEN
        return np.flatnonzero(self._get_confident_mask(options) & is_open)

    def start_spot_check(
        self, options: SpotCheckOptions, author: str, seed: int | None = None
    ) -> None:
        population = self.find_confident_rows(options)
        self._store_sample("spot_check", population, SPOT_CHECK_ROW_COUNT, options, author, seed)

    def evaluate_spot_check(self, options: SpotCheckOptions) -> SampleEstimate | None:
        """Estimate the correct proposals in `find_confident_rows`; None without such a sample."""
        run = self._find_latest_run("spot_check")
        if run is None or decode_record(run.options, SpotCheckOptions) != options:
            return None
        sample = decode_record(run.summary, SampleSummary)
        state, alternative = self._state, self._result.alternative
        outcomes = self._collect_outcomes(sample)
        hit_count = sum(
            status == RowStatus.RELABELLED and final == int(alternative[row])
            for row, status, final in outcomes
        )
        unknown_count = sum(
            status in (RowStatus.UNSURE, RowStatus.CONFLICT) for _, status, _ in outcomes
        )
        miss_count = len(outcomes) - hit_count - unknown_count
        total = estimate_count(sample.population_size, hit_count, miss_count, unknown_count)
        decided_rows = self._find_rows_decided_since(sample)
        decided_rows = decided_rows[self._get_confident_mask(options)[decided_rows]]
        is_bulk = self._get_bulk_mask(decided_rows)
        is_accepted = (state.status == RowStatus.RELABELLED) & (state.final == alternative)
        bulk_count = int(is_bulk.sum())
        remaining = _subtract_hits(
            total, int(is_accepted[decided_rows[~is_bulk]].sum()), bulk_count
        )
        return SampleEstimate(sample, len(outcomes), hit_count, remaining, bulk_count)

    def _find_latest_run(self, kind: str) -> Run | None:
        """An audit applies to every cleaning run, and a spot check only to its parent.

        Neither applies after an append, because it is no sample of the new rows.
        """
        cleaning_run = self._result.run
        filters = {"parent_id": cleaning_run.id} if kind == "spot_check" else {}
        run = self._runs.find_latest(cleaning_run.dataset_id, kind, **filters)
        return run if run and run.summary and run.created >= self._modified else None

    def _get_confident_mask(self, options: SpotCheckOptions) -> np.ndarray:
        result = self._result
        is_confident = result.alternative_confidence > max(options.min_confidence, 0.5)
        is_allowed = options.includes_normal | (result.alternative != result.normal_code)
        return result.is_judged & is_confident & is_allowed

    def _store_sample(
        self,
        kind: str,
        population: np.ndarray,
        size: int,
        options: SpotCheckOptions | None,
        author: str,
        seed: int | None,
    ) -> None:
        rows = draw_sample(population, size, seed).tolist()
        self._runs.add(
            self._result.run.dataset_id,
            kind,
            encode_record(options) if options else {},
            author=author,
            parent_id=self._result.run.id,
            summary=encode_record(SampleSummary(rows, len(population), len(self._state.entries))),
        )

    def _collect_outcomes(self, sample: SampleSummary) -> list[tuple[int, RowStatus, int]]:
        """(row, status, final class code), up to the first row without an individual decision.

        Later rows may have been decided through the queue, which selects errors, so counting
        them would inflate the estimate. Bulk decisions repeat the model, so they are ignored.
        """
        outcomes = ((row, *self._state.get_individual_outcome(row)) for row in sample.rows)
        return list(takewhile(lambda outcome: outcome[1] != RowStatus.OPEN, outcomes))

    def _get_bulk_mask(self, rows: np.ndarray) -> np.ndarray:
        """Mask of the `rows` whose active decisions are all bulk decisions."""
        decision_lists = map(self._state.list_active_decisions, rows.tolist())
        return np.array(
            [{entry.source for entry in entries} == {"bulk"} for entries in decision_lists], bool
        )

    def _find_rows_decided_since(self, sample: SampleSummary) -> np.ndarray:
        """Rows that were open when `sample` was drawn, and have later entries."""
        state, log_length = self._state, sample.log_length
        rows = {entry.row for entry in state.entries[log_length:]}
        return np.array(
            [row for row in rows if not state.list_active_decisions(row, log_length)], int
        )


def _subtract_hits(total: CountEstimate, hit_count: int, unknown_count: int = 0) -> CountEstimate:
    """`total` after `hit_count` hits, and `unknown_count` unchecked rows, left the population."""
    return CountEstimate(
        max(total.count - hit_count - unknown_count / 2, 0),
        max(total.low - hit_count - unknown_count, 0),
        max(total.high - hit_count, 0),
    )
