"""The Results page's test with injected label noise."""

import streamlit as st

from ldaad_core.flows.results.run_records import NoiseTestOptions
from ldaad_core.flows.results.runs import add_result_run
from ldaad_core.flows.review.context import ReviewContext
from ldaad_core.reports.run_sections import build_noise_test_section
from ldaad_core.ui import layout
from ldaad_core.ui.results.sections import render_section
from ldaad_core.ui.runs import render_run_status
from ldaad_core.ui.services import get_job_queue, get_workspace

NOISE_TITLES = {"symmetric": "To any class", "asymmetric": "To a similar class"}


def render_noise_test(context: ReviewContext) -> None:
    """The controls, and the result of the last finished test."""
    runs, dataset = get_workspace().runs, context.dataset
    run = runs.find_latest(dataset.id, "evaluate")
    st.subheader("Test it on my data")
    st.markdown(
        "Make some labels wrong on purpose, in a copy, and see how much cleaning wins back."
    )
    with st.container(horizontal=True, vertical_alignment="bottom"):
        noise = st.segmented_control(
            "Flip labels",
            NOISE_TITLES,
            default="symmetric",
            format_func=NOISE_TITLES.__getitem__,
            required=True,
        )
        if st.button(
            "Run the test", icon=":material/science:", disabled=bool(run and run.is_unfinished)
        ):
            get_job_queue().submit(
                add_result_run(context, NoiseTestOptions(noise), layout.get_author())
            )
            st.rerun()
    if run:
        render_run_status(run)
    if finished_run := runs.find_latest(dataset.id, "evaluate", state="done"):
        render_section(build_noise_test_section(context, finished_run))
