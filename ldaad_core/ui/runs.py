"""Shows a run's progress, or the reason why it ended without a result."""

import streamlit as st

from ldaad_core.ui import text
from ldaad_core.ui.services import get_job_queue, get_workspace
from ldaad_core.workspace.records import Run


def render_run_status(run: Run) -> None:
    """Renders nothing if `run` is done. Reruns the page when an unfinished run ends."""
    if run.is_unfinished:
        _render_progress(run.id)
    elif run.state == "failed":
        text.render_notice(run.message, "error")
    elif run.state == "cancelled":
        text.render_notice("The last run was cancelled.")
    elif run.state == "interrupted":
        text.render_notice(
            f"The last run was interrupted before it finished. {run.message}", "warning"
        )
        if st.button("Restart it", icon=":material/restart_alt:", key=f"restart_{run.id}"):
            get_job_queue().restart(run)
            st.rerun()


def stop_while_running(run: Run | None) -> None:
    """For a page that found no result of `run`: show its status, and stop until it has ended."""
    if run is None:
        return
    if run.state == "done":  # It finished after the page looked for its result.
        st.rerun()
    render_run_status(run)
    if run.is_unfinished:
        st.caption("This page continues by itself when the run has finished.")
        st.stop()


@st.fragment(run_every=0.4)
def _render_progress(run_id: int) -> None:
    run = get_workspace().runs.get(run_id)
    if run is None or not run.is_unfinished:
        st.rerun()
    if error_message := get_job_queue().get_unrecorded_error(run):
        text.render_notice(f"The run has stopped. {error_message}", "error")
        return
    with st.container(border=True, horizontal=True, vertical_alignment="center"):
        with st.container(gap=None):
            st.text(run.message or "Waiting to start")
            st.progress(min(max(run.progress, 0.0), 1.0))
        st.button("Cancel", on_click=get_job_queue().cancel, args=(run,), key=f"cancel_{run_id}")
