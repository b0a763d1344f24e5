"""The sentence that opens a dataset's results. It states only what was counted."""

from ldaad_core.flows.alarms.outcomes import Outcome
from ldaad_core.flows.alarms.results import SeriesResult
from ldaad_core.flows.demo_scores import AlarmScore, LabelScore
from ldaad_core.flows.review.cleaning_result import CleaningResult
from ldaad_core.flows.review.context import ReviewContext
from ldaad_core.flows.review.decision_state import RowStatus
from ldaad_core.reports.sections import Summary
from ldaad_core.tables.messages import format_count


def summarize_review(
    context: ReviewContext, result: CleaningResult | None, score: LabelScore | None
) -> Summary:
    """Without the ground truth in `score`, a changed label is not called a fixed one."""
    state, row_count = context.state, context.dataset.row_count
    with context.lock:
        decision_count = sum(1 for _ in state.iterate_primary_entries())
        counts, is_open = state.status_counts.copy(), state.status == RowStatus.OPEN
    suspect_count = int((result.p_wrong[is_open] >= 0.5).sum()) if result else 0
    if not decision_count:
        finding = f": LDAAD suspects {suspect_count:,} of the {row_count:,} labels" * bool(result)
        return Summary(f"Nothing has been reviewed or changed yet{finding}.")
    decisions = format_count(decision_count, "decision")
    if score:
        outcome = (
            f"{decisions} fixed {score.corrected_count:,} of the {score.error_count:,} wrong "
            f"labels, and spoiled {format_count(score.corrupted_count, 'right one')}."
        )
        if score.corrupted_count > score.corrected_count:
            return Summary(outcome, "warning")
        return Summary(outcome, "success" if score.corrected_count else "info")
    changed_count, excluded_count = counts[RowStatus.RELABELLED], counts[RowStatus.EXCLUDED]
    parts = [f"{decisions} changed {changed_count:,} of the {row_count:,} labels"]
    if counts[RowStatus.CONFIRMED]:
        parts.append(f"confirmed {counts[RowStatus.CONFIRMED]:,}")
    if excluded_count:
        parts.append(f"excluded {format_count(excluded_count, 'row')}")
    remainder = f", with {format_count(suspect_count, 'suspect')} still open" * bool(suspect_count)
    text = f"{_join_clauses(parts)}{remainder}."
    return Summary(text, "success" if changed_count or excluded_count else "info")


def summarize_alarms(series: list[SeriesResult], score: AlarmScore | None) -> Summary:
    """A known incident that no longer alarms is stated first, as a loss."""
    outcome = sum((result.outcome for result in series), Outcome())
    before = sum(result.overall.before.alarms for result in series)
    after = sum(result.overall.after.alarms for result in series)
    mark_count = sum(result.mark_count for result in series)
    marks = format_count(mark_count, "mark")
    change = (
        f"left the count of alarms at {before:,}"
        if before == after
        else f"{'cut' if after < before else 'raised'} the alarms from {before:,} to {after:,}"
    )
    if outcome.lost_count:
        lost = f"{outcome.lost_count:,} of {format_count(outcome.incident_count, 'known incident')}"
        return Summary(f"A loss: {marks} silenced {lost}, and {change}.", "warning")
    if score and score.fault_rank_before and not score.fault_rank_after:
        return Summary(f"A loss: {marks} silenced the real fault, and {change}.", "warning")
    if not all(result.is_up_to_date for result in series):
        return Summary("The newest marks have not been applied yet, so their effect is unknown.")
    if not mark_count:
        alarms = format_count(after, "alarm")
        return Summary(f"Nothing has been marked or silenced yet: the data has {alarms}.")
    if score and score.fault_rank_after:
        check = "and the real fault still alarms"
    elif outcome.incident_count:
        incidents = format_count(outcome.incident_count, "known incident")
        check = f"with {outcome.caught_count:,} of {incidents} caught and none lost"
    else:
        check = "with no known incident to show whether real ones still alarm"
    return Summary(f"{marks} {change}, {check}.", "success" if after < before else "info")


def _join_clauses(clauses: list[str]) -> str:
    return " and ".join(filter(None, [", ".join(clauses[:-1]), clauses[-1]]))
