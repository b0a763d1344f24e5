"""Row counts of a review and of automatic cleaning, as tables for display."""

from collections import Counter, defaultdict

import numpy as np
import pandas as pd

from ldaad_core.flows.review.context import ReviewContext
from ldaad_core.flows.review.dataset import ReviewDataset
from ldaad_core.flows.review.decision_state import RowStatus


def count_actions_by_class(dataset: ReviewDataset, report: pd.DataFrame) -> pd.DataFrame:
    """For each given class: its rows, its high-risk rows, and its rows by `report["action"]`."""
    masks = {
        "Rows": np.ones(len(report), bool),
        "High risk": report["risk"] == "high",
        "Would be relabelled": report["action"] == "relabel",
        "Would be dropped": report["action"] == "drop",
        "Kept": report["action"] == "keep",
    }
    counts = pd.DataFrame(masks).groupby(dataset.given).sum()
    names = dataset.decode_labels(counts.index.to_numpy()).fillna("(no label)")
    return counts.set_axis(pd.Index(names, name="Given label"))


def count_changes_by_class(context: ReviewContext) -> pd.DataFrame:
    state, classes = context.state, context.dataset.classes

    def count_codes(codes: np.ndarray) -> np.ndarray:
        return np.bincount(codes[codes >= 0], minlength=len(classes))

    is_relabelled = state.status == RowStatus.RELABELLED
    counts = {
        "Before": count_codes(state.given),
        "Lost": count_codes(state.given[is_relabelled]),
        "Gained": count_codes(state.final[is_relabelled]),
        "Excluded": count_codes(state.given[state.status == RowStatus.EXCLUDED]),
        "After": count_codes(state.final),
    }
    return pd.DataFrame(counts, pd.Index(classes, name="Class"))


def count_changes_by_reviewer(context: ReviewContext) -> pd.DataFrame:
    state = context.state
    counters: dict[str, Counter[int]] = defaultdict(Counter)
    with context.lock:
        for row in state.entries_by_row:
            for author in {entry.author for entry in state.list_effective_decisions(row)}:
                counters[author][int(state.status[row])] += 1
    statuses = [status for status in RowStatus if status != RowStatus.OPEN]
    return pd.DataFrame(
        [[counter[status] for status in statuses] for counter in counters.values()],
        pd.Index(list(counters), name="Reviewer"),
        [status.name.capitalize() for status in statuses],
    )
