"""The Undo and Redo buttons of the views other than the cards."""

import hashlib

import streamlit as st

from ldaad_core.flows.review.events import get_origin, is_event_entry
from ldaad_core.flows.review.session import ReviewSession
from ldaad_core.flows.review.undo import build_undo_stacks
from ldaad_core.tables.messages import format_count
from ldaad_core.ui import layout
from ldaad_core.workspace.records import Decision, Verdict

PAST_TENSES: dict[Verdict, str] = {
    "accept": "accepted",
    "reject": "rejected",
    "relabel": "relabelled",
    "exclude": "excluded",
    "unsure": "marked unsure",
    "comment": "commented on",
}


def compute_client_id() -> str:
    """Identifies the account, or without one the browser, without exposing its cookie."""
    return hashlib.sha256(
        (layout.get_account_id() or layout.get_current_browser_id()).encode()
    ).hexdigest()[:16]


def render_undo_buttons(session: ReviewSession, author: str) -> None:
    """Each button's key holds its action id, so a late click cannot reach another action."""
    client_id = compute_client_id()
    with session.lock:
        stacks = build_undo_stacks(session.state, author, client_id)
    if stacks.undoable:
        entries = session.state.entries_by_action[stacks.undoable[-1].action]
        st.button(
            f"Undo: {_describe_action(session, entries)}",
            key=f"undo_{entries[0].action}",
            icon=":material/undo:",
            on_click=session.undo_action,
            args=(entries, author, client_id),
        )
    else:
        st.button("Undo", icon=":material/undo:", disabled=True)
    if stacks.redoable:
        undo_entry = stacks.redoable[-1]
        st.button(
            f"Redo: {_describe_action(session, session.state.list_undone_entries(undo_entry))}",
            key=f"redo_{undo_entry.action}",
            icon=":material/redo:",
            on_click=session.redo_action,
            args=(undo_entry,),
        )
    else:
        st.button("Redo", icon=":material/redo:", disabled=True)


def _describe_action(session: ReviewSession, entries: list[Decision]) -> str:
    """Contains no label or comment, because a button renders its text as Markdown."""
    entry = entries[0]
    rows_text = f"row {session.dataset.file_rows[entry.row]}"
    if is_event_entry(entry):
        rows_text = f"event of {format_count(len(entries), 'row')}"
    if get_origin(entry) == "settled":
        return f"conflict on {rows_text} settled"
    if len(entries) > 1 and not is_event_entry(entry):
        rows_text = format_count(len(entries), "row")
    if entry.verdict == "comment" and not entry.comment:
        return f"comment on {rows_text} removed"
    # In a relabelled selection, the rows that already had the label are stored as "reject".
    verdict: Verdict = next(
        (other.verdict for other in entries if other.verdict != "reject"), "reject"
    )
    return f"{rows_text} {PAST_TENSES[verdict]}"
