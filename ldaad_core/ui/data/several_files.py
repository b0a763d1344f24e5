"""The dialog for an upload of several files: one dataset, or one each."""

from collections.abc import Sequence

import streamlit as st
from streamlit.runtime.uploaded_file_manager import UploadedFile

from ldaad_core.flows import datasets
from ldaad_core.flows.table_updates import assembly
from ldaad_core.flows.table_updates.assembly import TicketOptions
from ldaad_core.flows.uploads import SourceFile
from ldaad_core.tables.messages import format_count
from ldaad_core.ui import text
from ldaad_core.ui.data.file_inputs import preview_uploads
from ldaad_core.ui.services import get_workspace

PENDING_UPLOADS_KEY = "pending_uploads"


@st.dialog("Add several files", width="medium")
def show_several_files_dialog(uploads: Sequence[UploadedFile]) -> None:
    def compute_plan(files: list[SourceFile], options: TicketOptions) -> datasets.DatasetPlan:
        return datasets.plan_dataset(assembly.mark_ticket_files(files, options))

    if plan := preview_uploads(uploads, compute_plan):
        row_count = format_count(len(plan.table.frame), "row")
        names = [
            f"{file.name} (tickets)" if assembly.is_ticket_file(file) else file.name
            for file in plan.files
        ]
        text.render_caption(f"{row_count} from {', '.join(names)}")
        text.render_notices(plan.table.notes)
    dataset = None
    with st.container(horizontal=True):
        if st.button("Add as one dataset", type="primary", disabled=not plan) and plan:
            dataset = datasets.add_planned_dataset(get_workspace(), plan)
        if st.button("Add each on its own"):
            for upload in uploads:
                dataset = datasets.add_file(get_workspace(), upload.name, upload.getvalue())
    if dataset:
        st.query_params["dataset"] = dataset.id
        st.rerun()
