"""The Append data dialog: previews a new file, and lists the appended files for removal."""

from datetime import datetime

import streamlit as st

from ldaad_core.errors import InputError
from ldaad_core.flows.alarms.uploads import appends, sources
from ldaad_core.flows.alarms.uploads.appends import AppendPreview, Period, RemovalPreview
from ldaad_core.tables.messages import format_count, format_names
from ldaad_core.ui import text
from ldaad_core.ui.alarms.dialog_state import clear_open_dialog, close_dialog
from ldaad_core.ui.questions import call_with_answers
from ldaad_core.ui.services import get_workspace
from ldaad_core.workspace.records import Dataset, Upload

OVERLAP_LABELS = {False: "Keep the stored values", True: "Replace them with this file's"}
MAX_UNSCROLLED_FILES = 4
TABLE_ROW_PIXELS = 28
_REMOVAL_KEY = "alarms_upload_to_remove"


def _dismiss_dialog() -> None:
    st.session_state.pop(_REMOVAL_KEY, None)
    clear_open_dialog()


@st.dialog("Append data", width="medium", on_dismiss=_dismiss_dialog)
def render_append_dialog(dataset: Dataset, _series_name: str | None) -> None:
    try:
        if upload_id := st.session_state.get(_REMOVAL_KEY):
            _confirm_removal(dataset, upload_id)
        else:
            _ask_for_file(dataset)
    except InputError as error:
        st.session_state.pop(_REMOVAL_KEY, None)
        text.render_notice(str(error), "error")


def _ask_for_file(dataset: Dataset) -> None:
    text.render_caption(
        "New rows with the same columns. The present model scores them, and the marks carry over."
    )
    file = st.file_uploader("A file of new rows", label_visibility="collapsed")
    if file is None:
        _render_appended_files(get_workspace().datasets.list_uploads(dataset.id)[1:])
        return

    def compute_preview(answers: dict[str, str]) -> AppendPreview:
        return appends.preview_append(
            get_workspace(), dataset, file.name, file.getvalue(), **answers
        )

    if (preview := call_with_answers(compute_preview, file.file_id)) is None:
        return
    # With the revision in the keys, a click on a preview that is out of date has no effect.
    key = f"{file.file_id}_{preview.revision}_{preview.options}"
    _render_preview(preview)
    replace_rows = _ask_about_conflicts(dataset, preview, key) if preview.conflict_count else False
    has_effect = replace_rows is not None and (replace_rows or preview.added_row_count > 0)
    if st.button("Append", type="primary", disabled=not has_effect, key=f"append_{key}"):
        report = appends.commit_append(get_workspace(), dataset, preview, bool(replace_rows))
        close_dialog(dataset, report)


def _render_preview(preview: AppendPreview) -> None:
    with st.container(horizontal=True):
        st.metric("New rows", f"{preview.added_row_count:,}")
        st.metric("Already stored", f"{preview.repeated_row_count:,}")
        st.metric("Stored with other values", f"{preview.conflict_count:,}")
    lines = []
    if preview.period and preview.series_period:
        lines.append(f"This file: {_format_period(preview.period)}")
        lines.append(f"Stored so far: {_format_period(preview.series_period)}")
    else:
        lines.append("The series has no times, so the new rows follow the last stored row.")
    if preview.new_series_names:
        lines.append(
            f"New series, which will be trained: {format_names(preview.new_series_names)}."
        )
    text.render_caption("\n".join([*lines, *preview.notes]))
    warnings = list(preview.range_warnings)
    if preview.mark_count:
        marks = format_count(preview.mark_count, "existing mark")
        warnings.append(f"This file's values fall under {marks}, made on other values.")
    text.render_notices(warnings, "warning")


def _ask_about_conflicts(dataset: Dataset, preview: AppendPreview, key: str) -> bool | None:
    """Whether to replace the stored rows; None until the user has chosen."""
    differences = preview.differences.astype({"time": "str"})
    if not sources.get_roles(dataset).split:
        differences = differences.drop(columns="series")
    st.dataframe(
        differences.rename(columns=str.capitalize),
        hide_index=True,
        row_height=TABLE_ROW_PIXELS,
        height=38 + TABLE_ROW_PIXELS * min(len(differences), 3),
    )
    return st.radio(
        "Where the values differ",
        OVERLAP_LABELS,
        None,
        OVERLAP_LABELS.__getitem__,
        key=f"overlap_{key}",
        horizontal=True,
    )


def _render_appended_files(appended: list[Upload]) -> None:
    if not appended:
        return
    st.html("<b>Appended files</b>")
    with st.container(height=260 if len(appended) > MAX_UNSCROLLED_FILES else "content"):
        for upload in reversed(appended):
            with st.container(horizontal=True, vertical_alignment="center"):
                with st.container(gap=None):
                    st.text(upload.filename)
                    created = datetime.fromisoformat(upload.created)
                    mode = " · replaces stored values" if sources.is_replacement(upload) else ""
                    text.render_caption(f"Appended {created.day} {created:%b %Y %H:%M} UTC{mode}")
                st.button(
                    "Remove",
                    icon=":material/delete:",
                    key=f"remove_{upload.id}",
                    on_click=st.session_state.update,
                    args=({_REMOVAL_KEY: upload.id},),
                )


def _confirm_removal(dataset: Dataset, upload_id: str) -> None:
    preview = appends.preview_removal(get_workspace(), dataset, upload_id)
    text.render_notices(_describe_removal(preview), "warning")
    with st.container(horizontal=True):
        key = f"confirm_removal_{upload_id}_{preview.removal.revision}"
        is_confirmed = st.button("Remove the file", type="primary", key=key)
        st.button("Keep it", on_click=st.session_state.pop, args=(_REMOVAL_KEY, None))
    if is_confirmed:
        del st.session_state[_REMOVAL_KEY]
        close_dialog(dataset, appends.commit_removal(get_workspace(), dataset, preview))


def _describe_removal(preview: RemovalPreview) -> list[str]:
    period = f", {_format_period(preview.period)}" if preview.period else ""
    lines = [
        f"Remove “{preview.upload.filename}” ({format_count(preview.row_count, 'row')}{period})?",
        "The stored copy is deleted for everyone. All marks are kept.",
    ]
    if sources.is_replacement(preview.upload):
        lines.append("The values that it replaced come back.")
    if preview.retrained_names:
        lines.append(
            f"The model of {format_names(preview.retrained_names)} learned from this file, so it "
            "is trained again, and its threshold is reset."
        )
    if preview.deleted_names:
        lines.append(f"No rows remain of {format_names(preview.deleted_names)}.")
    return lines


def _format_period(period: Period) -> str:
    start, end = (f"{time.day} {time:%b %Y %H:%M %Z}".strip() for time in period)
    return f"{start} to {end}"
