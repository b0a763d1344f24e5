"""The dialog that adds, lists and removes planned windows."""

import streamlit as st

from ldaad_core.errors import InputError
from ldaad_core.flows.alarms.actions.planning import MAX_NOTE_LENGTH
from ldaad_core.flows.alarms.fleet import planned_windows
from ldaad_core.flows.alarms.formatting import format_time
from ldaad_core.flows.alarms.history import DatasetHistory, SeriesHistory
from ldaad_core.flows.alarms.runs.score_files import ScoredSeries
from ldaad_core.tables.messages import format_names
from ldaad_core.ui import layout, text
from ldaad_core.ui.alarms.dialog_state import clear_open_dialog, close_dialog
from ldaad_core.ui.services import get_job_queue, get_workspace
from ldaad_core.workspace.records import Dataset

MAX_UNSCROLLED_WINDOWS = 3


@st.dialog("Planned windows", width="medium", on_dismiss=clear_open_dialog)
def render_windows_dialog(dataset: Dataset, name: str | None) -> None:
    """Show the windows of the series `name`, or of all series if `name` is None."""
    history = DatasetHistory(get_workspace(), dataset.id, name)
    selection = [history.get_series(name)] if name else history.list_series()
    text.render_caption(
        "Nothing alarms during a planned window, such as maintenance. It applies once, and the "
        "model learns nothing from it."
    )
    _render_form(dataset, selection[0].scored, history.get_scored_names(), name)
    _render_windows(dataset, selection, shows_names=name is None)


def _render_form(
    dataset: Dataset, scored: ScoredSeries, all_names: list[str], name: str | None
) -> None:
    with st.form("planned_window", border=False):
        last_time, zone = format_time(scored, scored.extent[1]), scored.time_axis.zone
        suffix = f" ({zone})" if zone else ""
        left, right = st.columns(2)
        example = f"such as {last_time}"
        start = left.text_input(f"From{suffix}", key="window_start", placeholder=example)
        end = right.text_input(f"Until{suffix}", key="window_end", placeholder=example)
        note = st.text_input("Note", max_chars=MAX_NOTE_LENGTH, key="window_note")
        names = all_names
        if len(all_names) > 1:
            placeholder = f"All {len(all_names):,} series"
            chosen = st.multiselect("Series", all_names, name, placeholder=placeholder)
            names = chosen or all_names
        if st.form_submit_button("Add the window", type="primary"):
            author, submit = layout.get_author(), get_job_queue().submit
            try:
                planned_windows.add_planned_window(
                    get_workspace(), dataset.id, names, start, end, note, author, submit
                )
            except InputError as error:
                text.render_notice(str(error), "error")
                return
            period = _format_period(scored, *map(scored.time_axis.parse_time, (start, end)))
            targets = f", on {len(names):,} series" if len(all_names) > 1 else ""
            close_dialog(dataset, [f"Planned a window from {period}{targets}."])


def _render_windows(dataset: Dataset, selection: list[SeriesHistory], shows_names: bool) -> None:
    windows = planned_windows.list_planned_windows(selection)
    if not windows:
        return
    st.html("<b>Upcoming</b>")
    author, submit = layout.get_author(), get_job_queue().submit
    with st.container(height=200 if len(windows) > MAX_UNSCROLLED_WINDOWS else "content"):
        for window, names in windows.items():
            with st.container(horizontal=True, vertical_alignment="center"):
                with st.container(gap=None):
                    period = _format_period(selection[0].scored, window.start, window.end)
                    st.text(period)
                    details = [window.note, format_names(names) * shows_names]
                    text.render_caption(" · ".join(filter(None, details)))
                key = f"remove_window_{hash(window)}"
                if st.button("Remove", icon=":material/delete:", key=key):
                    planned_windows.remove_planned_window(
                        get_workspace(), dataset.id, names, window, author, submit
                    )
                    close_dialog(dataset, [f"Removed the planned window from {period}."])


def _format_period(scored: ScoredSeries, start: int, end: int) -> str:
    return f"{format_time(scored, start)} to {format_time(scored, end)}"
