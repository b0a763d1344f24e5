"""A reviewed table as a file: all rows, the changed rows, the decision log or the tickets."""

from dataclasses import asdict, fields
from typing import Literal

import numpy as np
import pandas as pd

from ldaad_core.errors import InputError
from ldaad_core.flows.review.cleaning_result import CleaningResult
from ldaad_core.flows.review.context import ReviewContext
from ldaad_core.flows.review.decision_state import RowStatus
from ldaad_core.labels.events.timeline import NO_EVENT
from ldaad_core.labels.selection import apply_actions
from ldaad_core.tables.export.writer import convert_labels_to_cells, write_frame, write_table
from ldaad_core.tables.table import RESULT_COLUMN_PREFIX
from ldaad_core.tables.tickets.correction import write_corrected_tickets
from ldaad_core.workspace.records import Decision

type ExportPart = Literal["table", "changes", "log", "tickets"]

DECISION_NAMES = {
    "accept": "accepted",
    "reject": "rejected",
    "relabel": "relabelled",
    "exclude": "excluded",
    "unsure": "unsure",
}


def export_review(
    context: ReviewContext, part: ExportPart, file_format: str, apply_unreviewed: bool = False
) -> bytes:
    """With `apply_unreviewed`, open rows get the action of the latest cleaning run."""
    context.refresh_state()
    if part == "log":
        return write_frame(_build_log_frame(context), file_format)
    outcomes = build_outcomes(context, context.find_latest_result() if apply_unreviewed else None)
    dataset = context.dataset
    table, label_column = dataset.table, dataset.roles.label
    labels = dataset.decode_labels(outcomes["label"].to_numpy()).map(dataset.class_spellings)
    if part == "tickets":
        if dataset.tickets is None:
            raise InputError("This table has no tickets: its labels are in a column.")
        return write_corrected_tickets(table, dataset.tickets, labels, file_format)
    columns = outcomes.assign(
        label=convert_labels_to_cells(table, label_column, labels), given=table.cells[label_column]
    ).add_prefix(RESULT_COLUMN_PREFIX)
    if (result := context.find_latest_result()) and result.summary.time:
        events = pd.arrays.IntegerArray(result.events, result.events == NO_EVENT)
        columns[f"{RESULT_COLUMN_PREFIX}event"] = events
    rows = np.flatnonzero(get_changed_mask(outcomes)) if part == "changes" else None
    return write_table(table, columns, file_format, rows, label_column=label_column)


def get_changed_mask(outcomes: pd.DataFrame) -> pd.Series:
    return (outcomes["label"] != outcomes["given"]) | (outcomes["decision"] == "excluded")


def build_outcomes(context: ReviewContext, applied_result: CleaningResult | None) -> pd.DataFrame:
    """Return each row's final and given class code, decision, reviewer, confidence and comments.

    Open rows get the actions of `applied_result`, with the decision "automatic".
    """
    state, row_count = context.state, context.dataset.row_count
    decision, reviewer, comment = (np.full(row_count, None, object) for _ in range(3))
    confidence = np.full(row_count, np.nan)
    with context.lock:
        final, is_open = state.final.copy(), state.status == RowStatus.OPEN
        for row in state.entries_by_row:
            comment[row] = "; ".join(entry.comment for entry in state.list_comments(row)) or None
            if effective := state.list_effective_decisions(row):
                is_conflict = state.status[row] == RowStatus.CONFLICT
                decision[row] = "conflict" if is_conflict else DECISION_NAMES[effective[-1].verdict]
                reviewer[row] = state.format_reviewers(row)
                confidence[row] = effective[-1].confidence
    if applied_result is not None:
        report = context.build_report(applied_result)
        cleaned = apply_actions(state.given, report)
        is_automatic = is_open & (report["action"] != "keep").to_numpy()
        action_confidence = np.where(cleaned.is_kept, report["confidence"], report["p_wrong"])
        final[is_automatic] = cleaned.to_codes()[is_automatic]
        decision[is_automatic] = "automatic"
        confidence[is_automatic] = action_confidence[is_automatic]
    return pd.DataFrame(
        {
            "label": final,
            "given": state.given,
            "decision": pd.array(decision, "str"),
            "reviewer": pd.array(reviewer, "str"),
            "confidence": confidence.round(4),
            "comment": pd.array(comment, "str"),
        }
    )


def _build_log_frame(context: ReviewContext) -> pd.DataFrame:
    with context.lock:
        entries = [asdict(entry) for entry in context.state.entries]
    log = pd.DataFrame(entries, columns=[field.name for field in fields(Decision)])
    dataset, rows = context.dataset, log["row"].to_numpy(int)
    log = log.assign(
        file_row=dataset.file_rows[rows], given=dataset.decode_labels(dataset.given[rows])
    )
    log = log.rename(columns={"created": "time", "author": "reviewer"})
    columns = "sequence time reviewer row file_row given verdict label confidence comment source"
    return log[[*columns.split(), "action", "undoes"]]
