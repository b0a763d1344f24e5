"""The Team view: conflict resolution, second opinions and the latest decisions."""

import math
from itertools import islice

import numpy as np
import streamlit as st

from ldaad_core.flows.review import row_search
from ldaad_core.flows.review.conflicts import Conflict, create_resolution, list_conflicts
from ldaad_core.flows.review.events import is_event_entry, list_action_rows
from ldaad_core.flows.review.second_opinions import compute_agreement
from ldaad_core.flows.review.session import ReviewSession
from ldaad_core.tables.messages import format_count
from ldaad_core.ui import text
from ldaad_core.ui.labels.navigation import open_queue
from ldaad_core.ui.labels.undo import PAST_TENSES, compute_client_id
from ldaad_core.workspace.records import Decision

MAX_DISPLAYED_CONFLICTS = 10
MAX_DISPLAYED_DECISIONS = 20


def render_team_view(session: ReviewSession, author: str) -> None:
    conflicts_column, opinions_column = st.columns([2, 1], border=True)
    with conflicts_column:
        conflicts = list_conflicts(session)
        st.subheader(format_count(len(conflicts), "conflict"))
        st.caption("Where people disagree, the row keeps its given label until someone settles it.")
        for conflict in conflicts[:MAX_DISPLAYED_CONFLICTS]:
            _render_conflict(session, conflict, author)
    with opinions_column:
        st.subheader("Second opinion")
        st.markdown("Decide cards that your colleagues have decided, without seeing their answers.")
        if agreement := compute_agreement(session.context):
            card_count, share, kappa = agreement
            kappa_text = "" if math.isnan(kappa) else f" (Cohen's kappa {kappa:.2f})"
            cards_text = format_count(card_count, "card")
            text.render_notice(f"Agreement on {cards_text}: {share:.0%}{kappa_text}.", "success")
        st.button("Give second opinions", on_click=open_queue, args=("second",))
    with session.lock:
        entries = islice(session.state.iterate_primary_entries(), MAX_DISPLAYED_DECISIONS)
        lines = [_describe_decision(session, entry) for entry in entries]
    # Collapsed, because it shows the answers that a second opinion must not see.
    with st.expander("Latest decisions"):
        text.render_caption("\n".join(lines) or "There is no decision yet.")


def _render_conflict(session: ReviewSession, conflict: Conflict, author: str) -> None:
    with st.container(border=True):
        if conflict.is_event:
            text.render_notice(_describe_event(session, conflict.rows))
        st.dataframe(row_search.describe_rows(session, conflict.rows[:1]), hide_index=True)
        for entry in conflict.entries:
            verdict_text = "exclude it" if entry.verdict == "exclude" else entry.label or "no label"
            resolution = create_resolution(session, conflict, entry, author, compute_client_id())
            with st.container(horizontal=True, vertical_alignment="center"):
                st.text(f"{_describe_author(entry)}: {verdict_text}", width="stretch")
                key = f"resolve_{session.dataset.id}_{entry.sequence}"
                st.button(
                    "Use this", key=key, on_click=session.record_decisions, args=([resolution],)
                )
        comments = session.state.list_comments(int(conflict.rows[0]))
        text.render_caption("\n".join(f"{entry.author}: {entry.comment}" for entry in comments))


def _describe_decision(session: ReviewSession, entry: Decision) -> str:
    rows = list_action_rows(session.state, entry)
    if is_event_entry(entry):
        subject = _describe_event(session, rows)
    else:
        file_row = session.dataset.file_rows[entry.row]
        subject = f"Row {file_row}" if len(rows) == 1 else format_count(len(rows), "row")
    has_one_label = entry.label is not None and entry.source != "bulk"
    verb = "stays" if entry.verdict == "reject" else "now"
    label_text = f", {verb} “{entry.label}”" if has_one_label else ""
    return f"{_describe_author(entry)} · {subject} · {PAST_TENSES[entry.verdict]}{label_text}"


def _describe_event(session: ReviewSession, rows: np.ndarray) -> str:
    period = session.event_card_builder.describe_period(rows)
    return f"Event: {period} ({format_count(len(rows), 'row')})"


def _describe_author(entry: Decision) -> str:
    return f"{entry.author} at {entry.created[:16].replace('T', ' ')} UTC"
