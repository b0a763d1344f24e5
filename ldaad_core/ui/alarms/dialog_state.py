"""The Alarms page's open dialog and its last report, both of which persist across reruns.

The page reruns whenever a training ends or another user changes the data. Streamlit would then
close a dialog that only a button had opened.
"""

from collections.abc import Callable
from typing import NoReturn

import streamlit as st

from ldaad_core.ui import text
from ldaad_core.workspace.records import Dataset

_OPEN_DIALOG_KEY = "alarms_open_dialog"
_REPORTS_KEY = "alarms_reports"


def render_dialog_button[Name: str | None](
    label: str,
    icon: str,
    dialog: Callable[[Dataset, Name], None],
    dataset: Dataset,
    series_name: Name,
) -> None:
    """A button that shows `dialog` until it is closed, or the URL names another target."""
    if st.button(label, icon=icon, on_click=clear_open_dialog):
        open_dialog(label, dataset.id)
    render_open_dialog(label, dialog, dataset, series_name)


def open_dialog(label: str, dataset_id: str) -> None:
    st.session_state[_OPEN_DIALOG_KEY] = (label, (dataset_id, st.query_params.get("series")))


def render_open_dialog[Name: str | None](
    label: str, dialog: Callable[[Dataset, Name], None], dataset: Dataset, series_name: Name
) -> None:
    """Show `dialog` if `open_dialog` was last called with `label`, and the URL is the same."""
    open_label, open_target = st.session_state.get(_OPEN_DIALOG_KEY, (None, None))
    if open_target != (dataset.id, st.query_params.get("series")):
        clear_open_dialog()
    elif open_label == label:
        dialog(dataset, series_name)


def clear_open_dialog() -> None:
    st.session_state.pop(_OPEN_DIALOG_KEY, None)


def close_dialog(dataset: Dataset, report: list[str]) -> NoReturn:
    """Close the open dialog. The dataset's page shows `report` until it is dismissed."""
    if report:
        st.session_state.setdefault(_REPORTS_KEY, {})[dataset.id] = report
    clear_open_dialog()
    st.rerun()


def render_report(dataset: Dataset) -> None:
    reports = st.session_state.setdefault(_REPORTS_KEY, {})
    if dataset.id in reports:
        with st.container(horizontal=True, vertical_alignment="center"):
            text.render_notices(reports[dataset.id], "success")
            st.button("Dismiss", on_click=reports.pop, args=(dataset.id, None))
