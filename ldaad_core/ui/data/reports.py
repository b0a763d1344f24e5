"""What a dialog changed, shown on the Data page after the dialog has closed."""

from functools import partial
from typing import NoReturn

import pandas as pd
import streamlit as st

from ldaad_core.flows.table_updates.appends import add_follow_up_run
from ldaad_core.tables.export.writer import write_frame
from ldaad_core.ui import layout, text
from ldaad_core.ui.downloads import render_download_button
from ldaad_core.ui.runs import render_run_status
from ldaad_core.ui.services import get_job_queue, get_workspace
from ldaad_core.workspace.records import Dataset

MAX_VISIBLE_ROWS = 4
ROW_PIXELS = 28
# A run that ends reruns the page, which must then open the dialog again.
OPEN_DIALOG_KEY = "data_open_dialog"
_REPORT_KEY = "data_report"


def clear_open_dialog() -> None:
    st.session_state.pop(OPEN_DIALOG_KEY, None)


def submit_follow_up_run(previous_id: str, dataset_id: str) -> None:
    if run := add_follow_up_run(get_workspace(), previous_id, dataset_id, layout.get_author()):
        get_job_queue().submit(run)


def close_with_report(
    dataset_id: str, lines: list[str], unmatched: pd.DataFrame | None = None
) -> NoReturn:
    clear_open_dialog()
    st.session_state[_REPORT_KEY] = dataset_id, lines, unmatched
    st.query_params["dataset"] = dataset_id
    st.rerun()


def render_report(dataset: Dataset) -> None:
    dataset_id, lines, unmatched = st.session_state.get(_REPORT_KEY, (None, [], None))
    if dataset_id != dataset.id:
        return
    run = get_workspace().runs.find_latest(dataset.id, "clean")
    with st.container(horizontal=True, vertical_alignment="center"):
        text.render_notice(" ".join(lines), "success")
        if run and run.state == "done" and st.button("Review the suspects", type="primary"):
            del st.session_state[_REPORT_KEY]
            layout.switch_page("review", dataset)
        st.button("Dismiss", on_click=st.session_state.pop, args=(_REPORT_KEY, None))
    if unmatched is not None:
        render_unmatched(unmatched, "Download the unmatched decisions")
    if run:
        render_run_status(run)


def render_unmatched(unmatched: pd.DataFrame, title: str) -> None:
    """List the decisions that match no row. `title` is the download's, unique on the page."""
    if unmatched.empty:
        return
    with st.container():
        height = 38 + ROW_PIXELS * min(len(unmatched), MAX_VISIBLE_ROWS)
        st.dataframe(
            unmatched, hide_index=True, placeholder="", row_height=ROW_PIXELS, height=height
        )
        render_download_button(
            title,
            partial(write_frame, unmatched, "csv"),
            "unmatched-decisions.csv",
        )
