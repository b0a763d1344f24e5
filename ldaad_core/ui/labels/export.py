"""The Export view of the Review page."""

import re
from functools import partial

import streamlit as st

from ldaad_core.flows.review import exports
from ldaad_core.flows.review.session import ReviewSession
from ldaad_core.tables.messages import format_count
from ldaad_core.ui import text
from ldaad_core.ui.downloads import render_download_button

FORMATS = {"csv": "CSV", "xlsx": "Excel", "parquet": "Parquet"}
PARTS: dict[exports.ExportPart, tuple[str, str]] = {
    "table": (
        "Download the table",
        "Every row of the table, plus the final label (`ldaad_label`), the given label, "
        "the decision, the reviewer and the confidence.",
    ),
    "changes": ("Download the changes", "Only the rows that were relabelled or excluded."),
    "log": ("Download the log", "Every decision, undo and comment, with who and when."),
    "tickets": (
        "Download the tickets",
        "The tickets with their text, corrected so that they give the final labels.",
    ),
}
MAX_SHEET_ROWS = 1_048_575


def render_export_view(session: ReviewSession, dataset_name: str) -> None:
    context, row_count = session.context, session.dataset.row_count
    formats = [name for name in FORMATS if name != "xlsx" or row_count <= MAX_SHEET_ROWS]
    with st.container(horizontal=True, vertical_alignment="bottom", gap="large"):
        file_format = st.segmented_control(
            "Format", formats, default="csv", format_func=FORMATS.__getitem__, required=True
        )
        apply_unreviewed = st.checkbox("Also apply the proposals that nobody has reviewed")
    outcomes = exports.build_outcomes(context, session.result if apply_unreviewed else None)
    automatic_count = int((outcomes["decision"] == "automatic").sum())
    reviewed_count = int(exports.get_changed_mask(outcomes).sum()) - automatic_count
    suffix = (
        f" {automatic_count:,} more will be, marked as automatic."
        if apply_unreviewed
        else " No other row changes."
    )
    text.render_notice(
        f"People have relabelled or excluded {format_count(reviewed_count, 'row')}.{suffix}"
    )
    if conflict_count := session.count_progress().conflicts:
        rows_text = format_count(conflict_count, "row")
        text.render_notice(
            f"{rows_text} in conflict will keep the given label. See “Team”.", "warning"
        )

    stem = re.sub(r"\W+", "-", re.sub(r"\.\w+$", "", dataset_name)).strip("-")[:80] or "table"
    parts = {
        part: texts for part, texts in PARTS.items() if part != "tickets" or session.dataset.tickets
    }
    for column, (part, (title, description)) in zip(
        st.columns(len(parts), border=True), parts.items(), strict=True
    ):
        with column:
            render_download_button(
                title,
                partial(exports.export_review, context, part, file_format, apply_unreviewed),
                f"{stem}-{'reviewed' if part == 'table' else part}.{file_format}",
                "primary" if part == "table" else "secondary",
            )
        column.caption(description)
    if file_format == "csv":
        st.caption(
            "In CSV, text that a spreadsheet would run as a formula, such as `=A1`, gets a leading "
            "apostrophe. Excel and Parquet files hold it unchanged."
        )
