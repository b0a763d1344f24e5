"""The dialogs that append rows or tickets to a table, and remove its last appended file."""

import streamlit as st

from ldaad_core.errors import InputError
from ldaad_core.flows.table_updates import appends, assembly
from ldaad_core.flows.table_updates.appends import AppendPreview
from ldaad_core.flows.table_updates.assembly import TicketOptions
from ldaad_core.flows.uploads import SourceFile
from ldaad_core.tables.messages import format_count
from ldaad_core.ui import text
from ldaad_core.ui.data import reports
from ldaad_core.ui.data.file_inputs import get_files_key, preview_uploads
from ldaad_core.ui.services import get_job_queue, get_review_registry, get_workspace
from ldaad_core.workspace.records import Dataset


@st.dialog("Append rows", width="medium", on_dismiss=reports.clear_open_dialog)
def show_append_dialog(record: Dataset) -> None:
    dataset = get_review_registry().open_context(record).dataset
    contents = "New readings, their tickets, or both" if dataset.tickets else "New rows"
    text.render_caption(
        f"{contents}, with the same columns as before. Decisions stay on their rows, and the "
        "queue gets the new suspects."
    )
    uploads = st.file_uploader(
        "New files", accept_multiple_files=True, label_visibility="collapsed"
    )
    if not uploads:
        _render_stored_files(record)
        return
    key = get_files_key(uploads)

    def compute_preview(files: list[SourceFile], options: TicketOptions) -> AppendPreview:
        if dataset.tickets:
            files = assembly.mark_ticket_files(files, options, dataset.table)
        skip_repeats = st.session_state.get(f"skip_repeats_{key}")
        return appends.preview_append(get_review_registry(), record, files, skip_repeats)

    if (preview := preview_uploads(uploads, compute_preview)) is None:
        return
    with st.container(horizontal=True):
        st.metric("New rows", f"{preview.added_row_count:,}")
        st.metric("Already stored", f"{preview.repeated_row_count:,}")
        if dataset.tickets:
            st.metric("New tickets", f"{preview.added_ticket_count:,}")
    if preview.repeated_row_count:
        st.session_state.setdefault(f"skip_repeats_{key}", preview.skips_repeats)
        st.checkbox("Skip the rows that equal a stored row", key=f"skip_repeats_{key}")
    _render_confirmation(preview, "Append", key)


@st.dialog("Label the readings with tickets", width="medium", on_dismiss=reports.clear_open_dialog)
def show_tickets_dialog(record: Dataset) -> None:
    text.render_caption(
        "A file with the columns device, start, end and label, and any text. Both times are "
        "included. Readings in no ticket are normal."
    )
    if not (upload := st.file_uploader("Tickets", label_visibility="collapsed")):
        return

    def compute_preview(files: list[SourceFile], options: TicketOptions) -> AppendPreview:
        tickets = assembly.set_join_options(files[0], tickets=options)
        return appends.preview_append(get_review_registry(), record, [tickets])

    if preview := preview_uploads([upload], compute_preview):
        if get_workspace().datasets.has_runs(record.id):
            text.render_notice("The runs and models of this dataset will be deleted.", "warning")
        _render_confirmation(preview, "Use these tickets", upload.file_id)


def _render_confirmation(preview: AppendPreview, title: str, key: str) -> None:
    text.render_notices(preview.notes)
    text.render_notices(preview.warnings, "warning")
    has_effect = preview.added_row_count or preview.added_ticket_count
    # With the revision in the key, a click on a preview that is out of date has no effect.
    if st.button(title, type="primary", disabled=not has_effect, key=f"{key}_{preview.revision}"):
        lines, dataset_id = appends.commit_append(get_workspace(), preview), preview.dataset.id
        reports.submit_follow_up_run(dataset_id, dataset_id)
        reports.close_with_report(dataset_id, lines)


def _render_stored_files(record: Dataset) -> None:
    uploads = get_workspace().datasets.list_uploads(record.id)
    if len(uploads) == 1:
        return
    names, last = ", ".join(upload.filename for upload in uploads), uploads[-1]
    text.render_caption(f"{format_count(len(uploads), 'file')} so far: {names}")
    with st.popover("Remove the last file", icon=":material/delete:"):
        text.render_notice(
            f"“{last.filename}” and this table's runs will be deleted for everyone. Decisions "
            "are kept, and cleaning runs again.",
            "warning",
        )
        if not st.button("Remove it", type="primary", key=f"remove_{last.id}"):
            return
    try:
        run = appends.remove_last_file(get_review_registry(), record, last.id)
    except InputError as error:
        text.render_notice(str(error), "error")
        return
    if run:
        get_job_queue().submit(run)
    reports.close_with_report(record.id, [f"Removed {last.filename!r}."])
