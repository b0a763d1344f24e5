"""Decisions made outside the cards, on rows that are fixed when the confirmation is displayed."""

from dataclasses import dataclass, replace

import numpy as np

from ldaad_core.flows.review.decision_state import RowStatus
from ldaad_core.flows.review.session import ReviewSession
from ldaad_core.workspace.records import Decision, Verdict, generate_id


@dataclass(frozen=True)
class BulkDecision:
    """`rows` are all affected rows, including `duplicate_count` duplicates of the selected ones.

    `skipped_count` selected rows are omitted, and `decided_count` of `rows` have a decision.
    """

    rows: np.ndarray
    template: Decision
    skipped_count: int
    duplicate_count: int
    decided_count: int


def prepare_bulk_decision(
    session: ReviewSession,
    selected_rows: np.ndarray,
    verdict: Verdict,
    author: str,
    client_id: str = "",
) -> BulkDecision:
    """A decision that is stored after this call is not superseded, so it can cause a conflict."""
    eligible_rows, is_single_row = selected_rows, len(selected_rows) == 1
    if verdict == "accept" and not is_single_row:
        eligible_rows = selected_rows[session.result.is_alternative_likelier[selected_rows]]
    with session.lock:
        rows = session.duplicates.append_open_duplicates(eligible_rows)
        template = create_page_decision(session, 0, verdict, author, client_id)
        return BulkDecision(
            rows,
            replace(template, source="table" if is_single_row else "bulk"),
            skipped_count=len(selected_rows) - len(eligible_rows),
            duplicate_count=len(rows) - len(eligible_rows),
            decided_count=int((session.state.status[rows] != RowStatus.OPEN).sum()),
        )


def create_page_decision(
    session: ReviewSession, row: int, verdict: Verdict, author: str, client_id: str
) -> Decision:
    """Return a decision that supersedes exactly the entries now in the log."""
    action, seen = generate_id(), len(session.state.entries)
    return Decision(row, verdict, action, author, desk=f"{client_id}/{action}", seen=seen)


def count_lost_anomalies(
    session: ReviewSession, rows: np.ndarray, verdict: Verdict, label: str | None
) -> int:
    """Count the anomalies in `rows` that `verdict` would exclude or relabel as normal."""
    normal_code, final = session.result.normal_code, session.state.final[rows]
    is_lost = {
        "accept": session.result.alternative[rows] == normal_code,
        "reject": session.dataset.given[rows] == normal_code,
        "relabel": label == session.dataset.classes[normal_code],
    }.get(verdict, True)
    return int(((final >= 0) & (final != normal_code) & is_lost).sum())
