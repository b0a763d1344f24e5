"""Turns uploaded files into `SourceFile`s, with the questions that reading them raises."""

from collections.abc import Callable, Sequence

import streamlit as st
from streamlit.runtime.uploaded_file_manager import UploadedFile

from ldaad_core.errors import UnknownDevices
from ldaad_core.flows.table_updates.assembly import TicketOptions
from ldaad_core.flows.uploads import SourceFile
from ldaad_core.ui.questions import call_with_answers


def get_files_key(uploads: Sequence[UploadedFile]) -> str:
    return "_".join(upload.file_id for upload in uploads)


def preview_uploads[Preview](
    uploads: Sequence[UploadedFile],
    compute_preview: Callable[[list[SourceFile], TicketOptions], Preview],
) -> Preview | None:
    """Return the preview; None while a question is open, or after showing an error."""
    key = get_files_key(uploads)
    skip_key = f"skip_unknown_devices_{key}"
    offers_skipping = skips = st.session_state.get(skip_key, False)

    def compute_with_answers(answers: dict[str, str]) -> Preview:
        nonlocal offers_skipping
        files = [SourceFile(upload.name, upload.getvalue(), dict(answers)) for upload in uploads]
        try:
            with st.spinner("Reading"):
                return compute_preview(files, TicketOptions(skip_unknown_devices=skips))
        except UnknownDevices:
            offers_skipping = True
            raise

    preview = call_with_answers(compute_with_answers, key)
    if offers_skipping:
        st.checkbox("Skip the tickets of unknown devices", key=skip_key)
    return preview
