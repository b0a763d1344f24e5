"""The Alarms page: view a series' alarms, mark the false ones, and check what is silenced."""

from contextlib import suppress

import streamlit as st

from ldaad_core.errors import StorageError
from ldaad_core.flows.alarms.formatting import format_time
from ldaad_core.flows.alarms.history import DatasetHistory
from ldaad_core.flows.alarms.runs.scheduling import (
    ensure_trained,
    is_training_current,
    start_training,
)
from ldaad_core.flows.alarms.runs.score_files import ScoredSeries
from ldaad_core.tables.messages import format_count
from ldaad_core.ui import demo_guide, layout, runs, text
from ldaad_core.ui.alarms import dialogs
from ldaad_core.ui.alarms.append_dialog import render_append_dialog
from ldaad_core.ui.alarms.component import render_alarm_component
from ldaad_core.ui.alarms.copy_dialog import COPY_DIALOG_LABEL, render_copy_dialog
from ldaad_core.ui.alarms.dialog_state import (
    render_dialog_button,
    render_open_dialog,
    render_report,
)
from ldaad_core.ui.alarms.windows_dialog import render_windows_dialog
from ldaad_core.ui.services import get_job_queue, get_workspace
from ldaad_core.workspace.records import Run

POLL_INTERVAL_SECONDS = 2


def describe_series(scored: ScoredSeries) -> str:
    start, end = (format_time(scored, edge) for edge in scored.extent)
    channel_count = len(scored.channels)
    parts = [
        format_count(len(scored.times), "row"),
        f"{channel_count:,} channels" * (channel_count > 1),
    ]
    parts += [f"{start} to {end}" * scored.time_axis.has_timestamps, scored.time_axis.zone or ""]
    return " · ".join(filter(None, parts))


def render_series_selector(names: list[str], name: str) -> None:
    if st.button("All series", icon=":material/arrow_back:"):
        del st.query_params["series"]
        st.rerun()
    st.session_state["series_picker"] = name
    st.selectbox(
        "Series",
        names,
        key="series_picker",
        on_change=lambda: st.query_params.update(series=st.session_state["series_picker"]),
        label_visibility="collapsed",
        width=220,
    )


@st.fragment(run_every=POLL_INTERVAL_SECONDS)
def rerun_on_change(training: Run) -> None:
    """Rerun the page when another user changes the data, trains again or deletes the dataset."""
    with suppress(StorageError):  # The component reports an outage.
        if not is_training_current(get_workspace(), training):
            st.rerun()


workspace = get_workspace()
dataset = layout.render_dataset_heading("Alarms", "alarms")
demo_guide.render_guide(dataset, "alarms")
training = ensure_trained(workspace, dataset.id, layout.get_author(), get_job_queue().submit)
get_job_queue().warm_up("tune")
history = DatasetHistory(workspace, dataset.id)
scored_names = history.get_scored_names()
is_fleet = len(history.names) > 1
name = st.query_params.get("series") if is_fleet else next(iter(scored_names), None)
if name not in scored_names:
    name = None
    st.query_params.pop("series", None)

with st.container(horizontal=True, vertical_alignment="center"):
    if name and is_fleet:
        render_series_selector(scored_names, name)
    if name:
        text.render_caption(describe_series(history.get_series(name).scored))
    elif scored_names:
        text.render_caption(
            "Each series has a model of its own. Open one to mark its false alarms."
        )
    else:
        text.render_caption(
            "The model first learns what is ordinary in your data. That happens once."
        )
    render_dialog_button("Append data", ":material/add:", render_append_dialog, dataset, name)
    if scored_names:
        if history.get_series(scored_names[0]).scored.time_axis.has_timestamps:
            render_dialog_button(
                "Planned windows", ":material/event:", render_windows_dialog, dataset, name
            )
        render_dialog_button(
            "Import marks", ":material/upload:", dialogs.render_import_dialog, dataset, name
        )
        render_dialog_button(
            "Export", ":material/download:", dialogs.render_export_dialog, dataset, name
        )
    render_dialog_button(
        "Advanced", ":material/tune:", dialogs.render_training_dialog, dataset, name
    )
    if name:
        render_open_dialog(COPY_DIALOG_LABEL, render_copy_dialog, dataset, name)

# Always one container, so that the component below keeps its index and is not remounted.
with st.container(key="desk_notices"):
    if name and (notes := history.get_series(name).scored.notes):
        text.render_caption(" ".join(notes))
    render_report(dataset)
    runs.render_run_status(training)
    has_unscored_data = history.data_revision < training.parameters.revision
    if has_unscored_data and training.state in ("cancelled", "failed"):
        label = "Update the scores" if scored_names else "Train the model"
        if st.button(label, type="primary"):
            start_training(workspace, dataset.id, layout.get_author(), get_job_queue().submit)
            st.rerun()

if scored_names:
    render_alarm_component(dataset.id, name)
rerun_on_change(training)
