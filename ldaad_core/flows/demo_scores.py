"""Scores the results on the simulated demo datasets against their ground truth."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from ldaad_core.demo.chillers import simulate_chillers
from ldaad_core.demo.links import simulate_links
from ldaad_core.demo.sensor import simulate_sensor
from ldaad_core.flows.review.cleaning_result import CleaningResult
from ldaad_core.flows.review.context import ReviewContext
from ldaad_core.flows.review.exports import build_outcomes


@dataclass(frozen=True)
class LabelScore:
    """Row counts. `top_ranked_error_count` is among the `error_count` highest `p_wrong`."""

    error_count: int
    top_ranked_error_count: int
    corrected_count: int
    corrupted_count: int
    error_count_after_cleaning: int
    fault_count: int
    lost_fault_count: int


@dataclass(frozen=True)
class AlarmScore:
    """Before and after suppression. Rank 1 has the highest score; None means no alarm."""

    benign_event_count: int
    false_alarms_before: int
    false_alarms_after: int
    fault_rank_before: int | None
    fault_rank_after: int | None


def score_labels(
    demo: str | None, context: ReviewContext, result: CleaningResult
) -> LabelScore | None:
    """None if `demo` has no ground truth, or the given labels are no longer the simulated ones."""
    if demo == "links":
        table, true_labels = simulate_links()
        given_labels, normal_class = table["status"], "healthy"
    elif demo == "chillers":
        data = simulate_chillers()
        given_labels, true_labels, normal_class = data.given_labels, data.true_labels, "normal"
    else:
        return None
    dataset = context.dataset
    if dataset.data.y.tolist() != given_labels.tolist():
        return None
    true_codes = pd.Index(dataset.classes).get_indexer(true_labels)
    is_wrong, final = dataset.given != true_codes, context.state.final
    cleaned = build_outcomes(context, result)["label"].to_numpy()
    is_fault = ~is_wrong & (true_labels != normal_class).to_numpy()
    return LabelScore(
        error_count=int(is_wrong.sum()),
        top_ranked_error_count=int(is_wrong[np.argsort(-result.p_wrong)[: is_wrong.sum()]].sum()),
        corrected_count=int((is_wrong & (final == true_codes)).sum()),
        corrupted_count=int((~is_wrong & (final != true_codes)).sum()),
        error_count_after_cleaning=int(((cleaned != true_codes) & (cleaned >= 0)).sum()),
        fault_count=int(is_fault.sum()),
        lost_fault_count=int((is_fault & (cleaned != true_codes)).sum()),
    )


def score_sensor(events: pd.DataFrame) -> AlarmScore | None:
    """Score the series' alarm `events`. None unless their times are naive, like the truth's."""
    truth = simulate_sensor()[1]
    if events["start"].dtype.kind != "M" or events["start"].dt.tz is not None:
        return None
    starts, ends = (events[edge].to_numpy()[:, None] for edge in ("start", "end"))
    overlaps = (starts <= truth["end"].to_numpy()) & (ends >= truth["start"].to_numpy())
    is_benign = (truth["kind"] == "false_alarm").to_numpy()
    is_on_fault = overlaps[:, ~is_benign].any(axis=1)
    is_unsuppressed = (events["status"] != "silenced").to_numpy()

    def get_fault_rank(column: str, is_alarm: np.ndarray) -> int | None:
        ranks = events[column][is_alarm].rank(ascending=False)[is_on_fault[is_alarm]]
        return int(ranks.min()) if len(ranks) else None

    return AlarmScore(
        benign_event_count=int(is_benign.sum()),
        false_alarms_before=int(overlaps[:, is_benign].any(axis=0).sum()),
        false_alarms_after=int(overlaps[is_unsuppressed][:, is_benign].any(axis=0).sum()),
        fault_rank_before=get_fault_rank("score", np.ones(len(events), bool)),
        fault_rank_after=get_fault_rank("suppressed", is_unsuppressed),
    )
