"""The Table view: row filters and bulk decisions."""

from dataclasses import replace
from typing import Any

import streamlit as st

from ldaad_core.flows.review import row_search
from ldaad_core.flows.review.bulk import BulkDecision, count_lost_anomalies, prepare_bulk_decision
from ldaad_core.flows.review.decision_state import STATUS_NAMES
from ldaad_core.flows.review.session import ReviewSession
from ldaad_core.tables.messages import format_count
from ldaad_core.ui import text
from ldaad_core.ui.labels.selection import clear_selection, render_selectable_rows
from ldaad_core.ui.labels.undo import compute_client_id
from ldaad_core.workspace.records import Verdict

MAX_LISTED_ROWS = 12
VERDICT_TITLES: dict[Verdict, str] = {
    "accept": "Accept",
    "reject": "Reject",
    "relabel": "Relabel",
    "exclude": "Exclude",
}


def render_table_view(session: ReviewSession, author: str) -> None:
    filters = _render_filters(session)
    toolbar = st.container(horizontal=True, vertical_alignment="center")
    # On the left: the grid's own hover menu covers the toolbar's right end.
    buttons = toolbar.container(horizontal=True, width="content")
    rows = render_selectable_rows(session, filters, toolbar)
    summary = f"**{format_count(len(rows), 'row')}** selected"
    toolbar.markdown(summary if len(rows) else "**No row** is selected", width="content")
    for verdict, title in VERDICT_TITLES.items():
        if buttons.button(f"{title}…", disabled=not len(rows)):
            confirm_bulk_decision(
                session, prepare_bulk_decision(session, rows, verdict, author, compute_client_id())
            )


@st.dialog("Decide on these rows?")
def confirm_bulk_decision(session: ReviewSession, decision: BulkDecision) -> None:
    dataset, rows, verdict = session.dataset, decision.rows, decision.template.verdict
    label = st.selectbox("New label", dataset.classes, None) if verdict == "relabel" else None
    file_rows = ", ".join(f"#{row}" for row in dataset.file_rows[rows[:MAX_LISTED_ROWS]])
    listing = f" ({file_rows})" if 0 < len(rows) <= MAX_LISTED_ROWS else ""
    lines = [f"{VERDICT_TITLES[verdict]}: {format_count(len(rows), 'row')}{listing}."]
    if skipped_count := decision.skipped_count:
        lines.append(
            f"Left out: {format_count(skipped_count, 'row')} whose given label is the likeliest."
        )
    if duplicate_count := decision.duplicate_count:
        lines.append(f"That includes {format_count(duplicate_count, 'identical row')}.")
    if decided_count := decision.decided_count:
        lines.append(f"This replaces the earlier decision on {format_count(decided_count, 'row')}.")
    text.render_notices(lines)
    if lost_count := count_lost_anomalies(session, rows, verdict, label):
        rows_text = format_count(lost_count, "row")
        text.render_notice(
            f"{rows_text} labelled as an anomaly would become normal or be excluded.", "warning"
        )
    is_valid = len(rows) and (verdict != "relabel" or label is not None)
    if st.button(
        f"Apply to {format_count(len(rows), 'row')}", type="primary", disabled=not is_valid
    ):
        session.record_bulk_decision(rows, replace(decision.template, label=label))
        clear_selection()
        st.rerun()


def _render_filters(session: ReviewSession) -> row_search.RowFilters:
    def get_state_options(title: str) -> dict[str, Any]:
        """Each dataset keeps its filters while other views and pages are displayed."""
        return {"key": f"filter_{title}_{session.dataset.id}", "persist_state": "session"}

    classes = session.dataset.classes
    container = st.container(horizontal=True, key="row_filters")
    query = container.text_input(
        "Search", placeholder="Cells, comments, or #12", **get_state_options("Search")
    )
    choices: dict[str, list[str]] = {
        "Risk": ["high", "low"],
        "Given": classes,
        "Proposed": classes,
        "Status": STATUS_NAMES.tolist(),
        "Reviewer": row_search.list_reviewers(session),
    }
    risk, given, proposed, status, reviewer = (
        container.selectbox(title, options, None, placeholder="Any", **get_state_options(title))
        for title, options in choices.items()
    )
    low, high = container.slider(
        "Confidence", 0, 100, (0, 100), format="%d%%", **get_state_options("Confidence")
    )
    confidence = low / 100, high / 100
    return row_search.RowFilters(risk, given, proposed, confidence, status, reviewer, query)
