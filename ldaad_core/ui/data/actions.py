"""The buttons that change a dataset's data, and the notice on an uploaded export."""

import streamlit as st

from ldaad_core.flows import datasets
from ldaad_core.flows.table_updates import restoration
from ldaad_core.tables.messages import format_count
from ldaad_core.tables.table import Table
from ldaad_core.tables.tickets.labelling import TICKET_COLUMN
from ldaad_core.ui import text
from ldaad_core.ui.data import reports
from ldaad_core.ui.data.append_dialog import show_append_dialog, show_tickets_dialog
from ldaad_core.ui.data.version_dialog import show_import_dialog, show_version_dialog
from ldaad_core.ui.services import get_review_registry
from ldaad_core.workspace.records import Dataset


def render_update_buttons(record: Dataset, table: Table, is_locked: bool) -> None:
    buttons = []
    if record.job == "labels":
        buttons += [
            ("Append rows", "playlist_add", show_append_dialog),
            ("Corrected version", "published_with_changes", show_version_dialog),
            ("Import decisions", "input", show_import_dialog),
        ]
    if not is_locked and TICKET_COLUMN not in table.frame:
        buttons.append(("Add tickets", "confirmation_number", show_tickets_dialog))
    open_dialog = None
    with st.container(horizontal=True):
        for title, icon, show_dialog in buttons:
            if st.button(title, icon=f":material/{icon}:"):
                st.session_state[reports.OPEN_DIALOG_KEY] = record.id, title
            if st.session_state.get(reports.OPEN_DIALOG_KEY) == (record.id, title):
                open_dialog = show_dialog
    if open_dialog:
        open_dialog(record)


def render_export_notice(record: Dataset, table: Table) -> None:
    """Say that an export's decisions come back, and afterwards list any that could not."""
    if not restoration.is_review_export(table):
        return
    if record.job is None:
        if count := len(restoration.read_exported_decisions(table)):
            rows = format_count(count, "row")
            text.render_notice(f"This is an export. Its review of {rows} comes back on Confirm.")
        return
    if record.job != "labels":
        return
    context = get_review_registry().open_context(record)
    with context.lock:
        log = list(context.state.entries)
    restored = datasets.plan_own_restoration(context.dataset, record.name, log)
    if restored and len(restored.unmatched):
        decisions = format_count(len(restored.unmatched), "decision")
        text.render_notice(f"{decisions} of this export could not be restored.", "warning")
        reports.render_unmatched(restored.unmatched, "Download these decisions")
