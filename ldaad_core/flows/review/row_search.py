"""Filters and text search over the rows of a review session."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from ldaad_core.flows.review.decision_state import STATUS_NAMES, DecisionState
from ldaad_core.flows.review.session import ReviewSession


@dataclass(frozen=True)
class RowFilters:
    """None matches every row. `search` is text in a cell or comment, or `#12` for row 12."""

    risk: str | None = None
    given: str | None = None
    proposed: str | None = None
    confidence: tuple[float, float] = (0.0, 1.0)
    status: str | None = None
    reviewer: str | None = None
    search: str = ""


def find_rows(session: ReviewSession, filters: RowFilters) -> np.ndarray:
    """Return the matching rows by descending `p_wrong`."""
    dataset, result, state = session.dataset, session.result, session.state
    confidence, (low, high) = result.alternative_confidence, filters.confidence
    mask = (confidence >= low) & (confidence.clip(0, 1) <= high)
    if filters.risk:
        mask &= result.is_high_risk == (filters.risk == "high")
    if filters.given is not None:
        mask &= dataset.given == dataset.classes.index(filters.given)
    if filters.proposed is not None:
        mask &= result.alternative == dataset.classes.index(filters.proposed)
    if filters.status:
        mask &= state.status == STATUS_NAMES.tolist().index(filters.status)
    if filters.reviewer:
        with session.lock:
            reviewer_rows = [
                row
                for row in state.entries_by_row
                for entry in state.list_effective_decisions(row)
                if entry.author == filters.reviewer
            ]
        mask &= np.isin(np.arange(len(mask)), reviewer_rows)
    if query := filters.search.strip():
        mask &= _search_rows(session, query)
    rows = np.flatnonzero(mask)
    return rows[np.argsort(-result.p_wrong[rows], kind="stable")]


def describe_rows(session: ReviewSession, rows: np.ndarray) -> pd.DataFrame:
    """Return the review columns of `rows`, followed by their original cells."""
    dataset, result, state = session.dataset, session.result, session.state
    review_columns = pd.DataFrame(
        {
            "Row": dataset.file_rows[rows],
            "Given": dataset.decode_labels(dataset.given[rows]),
            "Proposed": dataset.decode_labels(result.alternative[rows]),
            "Confidence": result.alternative_confidence[rows],
            "Risk": np.where(result.is_high_risk[rows], "high", "low"),
            "Status": STATUS_NAMES[state.status[rows]],
            "Final": dataset.decode_labels(state.final[rows]),
            "Reviewer": [state.format_reviewers(row) for row in rows.tolist()],
            "Comments": [_format_comments(state, row) for row in rows.tolist()],
        }
    )
    cells = dataset.table.cells.iloc[rows].reset_index(drop=True)
    return review_columns.join(cells, suffixes=("", " (file)"))


def list_reviewers(session: ReviewSession) -> list[str]:
    with session.lock:
        return sorted({entries[0].author for entries in session.state.entries_by_action.values()})


def _format_comments(state: DecisionState, row: int) -> str:
    return "; ".join(entry.comment for entry in state.list_comments(row))


def _search_rows(session: ReviewSession, query: str) -> np.ndarray:
    table, state = session.dataset.table, session.state
    if query.startswith("#") and query[1:].isdecimal():
        return table.file_rows == int(query[1:])
    mask = np.zeros(len(table.cells), bool)
    for _, column in table.cells.items():
        mask |= column.astype("str").str.contains(query, case=False, regex=False).to_numpy(bool)
    with session.lock:
        for row in state.commented_rows:
            mask[row] |= query.casefold() in _format_comments(state, row).casefold()
    return mask
