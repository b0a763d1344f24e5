"""The Data page: upload files, check their read options, confirm the roles, and add data."""

import streamlit as st

from ldaad_core.flows import datasets
from ldaad_core.flows.demos import load_demo
from ldaad_core.tables.messages import format_count
from ldaad_core.ui import layout, read_options, roles, text
from ldaad_core.ui.data import actions, reports
from ldaad_core.ui.data.several_files import PENDING_UPLOADS_KEY, show_several_files_dialog
from ldaad_core.ui.dataset_selection import forget_dataset
from ldaad_core.ui.services import get_workspace
from ldaad_core.workspace.records import Dataset

MAX_PREVIEW_ROWS = 200
workspace = get_workspace()


def save_upload(key: str) -> None:
    match st.session_state[key]:
        case [file]:
            st.query_params["dataset"] = datasets.add_file(workspace, file.name, file.getvalue()).id
        case files:
            st.session_state[PENDING_UPLOADS_KEY] = files
    st.session_state["uploads"] += 1  # a new key empties the uploader


def load_demos() -> None:
    load_demo(workspace, "sensor")
    st.query_params["dataset"] = load_demo(workspace, "links").id


@st.dialog("Rename this dataset")
def show_rename_dialog(dataset: Dataset) -> None:
    with st.form("rename", border=False):
        name = st.text_input("Name", dataset.name, max_chars=200).strip()
        if st.form_submit_button("Rename", type="primary") and name:
            workspace.datasets.rename(dataset.id, name)
            st.rerun()


@st.dialog("Delete this dataset?")
def show_delete_dialog(dataset: Dataset) -> None:
    text.render_notice(
        f"“{dataset.name}” will be deleted with its runs and models, and with everyone's "
        "decisions and marks. This cannot be undone.",
        "warning",
    )
    if st.button("Delete for good", type="primary"):
        workspace.datasets.delete(dataset.id)
        st.query_params.pop("dataset", None)
        forget_dataset(dataset.id)
        st.rerun()


dataset = layout.render_heading("Data", workspace.datasets.list_datasets())
with st.container(horizontal=True, vertical_alignment="center"):
    key = f"upload_{st.session_state.setdefault('uploads', 0)}"
    st.file_uploader(
        "Upload a table or a time series",
        accept_multiple_files=True,
        key=key,
        on_change=save_upload,
        args=(key,),
        label_visibility="collapsed",
    )
    st.button("Load the demo data", icon=":material/science:", on_click=load_demos)
    if dataset and st.button("Rename", icon=":material/edit:"):
        show_rename_dialog(dataset)
    if dataset and st.button("Delete", icon=":material/delete:"):
        show_delete_dialog(dataset)
if pending_uploads := st.session_state.pop(PENDING_UPLOADS_KEY, None):
    show_several_files_dialog(pending_uploads)

if dataset is None:
    layout.stop_page(
        "Upload a labelled table to find its wrong labels, or a time series to silence its false "
        "alarms. CSV, xlsx, Parquet, JSON Lines, ARFF and Zeek logs are read, and so are exports "
        "from Grafana, InfluxDB and Prometheus. Choose several files to join them, or readings "
        "together with their tickets."
    )

is_locked = workspace.datasets.has_work(dataset.id)
table = read_options.read_table_or_prompt(dataset)
reports.render_report(dataset)
actions.render_export_notice(dataset, table)
preview_column, roles_column = st.columns([3, 2], gap="medium")
with preview_column:
    row_count, column_count = table.frame.shape
    st.subheader(f"{format_count(row_count, 'row')}, {format_count(column_count, 'column')}")
    preview_frame = table.frame.head(MAX_PREVIEW_ROWS).set_axis(table.file_rows[:MAX_PREVIEW_ROWS])
    st.dataframe(preview_frame, height=285, placeholder="")
    actions.render_update_buttons(dataset, table, is_locked)
    read_options.render_option_inputs(dataset, table, is_locked)
with roles_column:
    roles.render_roles_form(dataset, table, is_locked)
