"""The dialogs that match rows by a key: a corrected version, and decisions from an export."""

from collections.abc import Sequence

import streamlit as st

from ldaad_core.flows.review.dataset import ReviewDataset
from ldaad_core.flows.table_updates import assembly, imports, restoration, versions
from ldaad_core.flows.table_updates.assembly import TicketOptions
from ldaad_core.flows.table_updates.restoration import Restoration
from ldaad_core.flows.uploads import SourceFile
from ldaad_core.tables.joining.row_matching import RowMatch, list_shared_columns
from ldaad_core.tables.table import Table
from ldaad_core.ui import text
from ldaad_core.ui.data import reports
from ldaad_core.ui.data.file_inputs import get_files_key, preview_uploads
from ldaad_core.ui.services import get_review_registry
from ldaad_core.workspace.records import Dataset


@st.dialog("Upload a corrected version", width="medium", on_dismiss=reports.clear_open_dialog)
def show_version_dialog(record: Dataset) -> None:
    context = get_review_registry().open_context(record)
    contents = "readings, tickets, or both" if context.dataset.tickets else "table, or its export"
    text.render_caption(
        f"The corrected {contents}. It becomes a new dataset with this one's roles and decisions. "
        "This one is kept."
    )
    uploads = st.file_uploader(
        "The corrected files", accept_multiple_files=True, label_visibility="collapsed"
    )
    if not uploads:
        return
    key = f"key_columns_{get_files_key(uploads)}"

    def compute_preview(files: list[SourceFile], options: TicketOptions) -> versions.VersionPreview:
        if context.dataset.tickets:
            files = assembly.mark_ticket_files(files, options, context.dataset.table)
        return versions.preview_version(context, files, st.session_state.get(key))

    if (preview := preview_uploads(uploads, compute_preview)) is None:
        return
    choices = _list_key_choices(context.dataset, preview.dataset.table)
    if _confirm_match(preview.match, preview.restoration, choices, key, "Add the new version"):
        new_record, restored = versions.commit_version(context, preview)
        reports.submit_follow_up_run(record.id, new_record.id)
        reports.close_with_report(new_record.id, restored.describe(), restored.unmatched)


@st.dialog("Import decisions", width="medium", on_dismiss=reports.clear_open_dialog)
def show_import_dialog(record: Dataset) -> None:
    context = get_review_registry().open_context(record)
    text.render_caption(
        "The table or the changes from a review's Export. Its decisions are added to this table, "
        "and one that disagrees with a decision here makes a conflict."
    )
    if not (upload := st.file_uploader("An export", label_visibility="collapsed")):
        return
    key = f"key_columns_{upload.file_id}"
    preview = preview_uploads(
        [upload],
        lambda files, _: imports.preview_import(context, files[0], st.session_state.get(key)),
    )
    if preview is None:
        return
    choices = _list_key_choices(context.dataset, preview.export)
    if _confirm_match(preview.match, preview.restoration, choices, key, "Import"):
        restored = imports.commit_import(context, preview)
        reports.close_with_report(record.id, restored.describe(), restored.unmatched)


def _list_key_choices(dataset: ReviewDataset, table: Table) -> list[str]:
    return [
        name for name in list_shared_columns(dataset.table, table) if name != dataset.roles.label
    ]


def _confirm_match(
    match: RowMatch, restored: Restoration, choices: Sequence[str], key: str, title: str
) -> bool:
    """Render the key columns and their effect. Returns whether the user has confirmed."""
    st.session_state.setdefault(key, list(match.key_columns))
    st.multiselect("Match rows by", choices, placeholder="All of their values", key=key)
    with st.container(horizontal=True):
        st.metric("Decisions that come back", f"{restored.restored_count:,}")
        st.metric("Match no row", f"{len(restored.unmatched):,}")
        if restored.known_count:
            st.metric("Already here", f"{restored.known_count:,}")
    if restored.conflict_count:
        text.render_notice(restoration.describe_conflicts(restored.conflict_count), "warning")
    reports.render_unmatched(restored.unmatched, "Download this list")
    is_accepted = not match.is_implausible
    if match.is_implausible:
        text.render_notice(imports.describe_implausible_match(match), "warning")
        is_accepted = st.checkbox("They are the same rows", key=f"{key}_{match.key_columns}")
    return st.button(title, type="primary", disabled=not is_accepted)
