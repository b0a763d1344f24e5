"""A dataset's result sections, and the download of its report."""

from functools import partial

import streamlit as st

from ldaad_core.flows.open_work import find_unfinished_run
from ldaad_core.flows.results.runs import ensure_comparison
from ldaad_core.reports import dataset_report, labels
from ldaad_core.reports.run_sections import build_comparison_section
from ldaad_core.reports.sections import Section
from ldaad_core.ui import demo_guide, layout, text
from ldaad_core.ui.results.noise_test import render_noise_test
from ldaad_core.ui.results.predictions import render_predictions
from ldaad_core.ui.results.sections import render_section, render_summary
from ldaad_core.ui.runs import render_run_status
from ldaad_core.ui.services import get_job_queue, get_review_registry, get_workspace

dataset = layout.render_dataset_heading("Results", None)
demo_guide.render_guide(dataset, "results")
# Read before the results, so that a run that ends meanwhile reruns the page.
pending_run = find_unfinished_run(get_workspace(), dataset)
with st.container():
    if pending_run:
        render_run_status(pending_run)
toolbar = st.container(key="results_toolbar", horizontal=True, vertical_alignment="center")


def render_sections(sections: list[Section]) -> None:
    with toolbar:
        render_summary(sections[0])
    for section in sections:
        render_section(section)


if dataset.job == "labels":
    context = get_review_registry().open_context(dataset)
    result = context.find_latest_result()
    if result is None and pending_run:
        st.stop()
    if result is None:
        text.render_notice(
            "Find this table's wrong labels on the Clean page, or test LDAAD on it below."
        )
    else:
        render_sections(dataset_report.build_review_sections(dataset, context, result))
        run = ensure_comparison(context, result, layout.get_author(), get_job_queue().submit)
        if run.summary:
            render_section(build_comparison_section(context, run))
        else:
            st.subheader(labels.COMPARISON_TITLE)
            render_run_status(run)
            if run.state in ("cancelled", "failed") and st.button("Compare again"):
                get_job_queue().restart(run)
                st.rerun()
    with st.container(border=True):
        render_noise_test(context)
    with st.container(border=True):
        render_predictions(context)
else:
    sections = dataset_report.build_series_sections(get_workspace(), dataset)
    if not sections and pending_run:
        st.stop()
    if not sections:
        layout.stop_page("This series has not been scored yet.", alarms="Score it")
    render_sections(sections)

toolbar.download_button(
    "Download the report",
    partial(dataset_report.build_report, get_review_registry(), dataset.id),
    "ldaad-report.html",
    on_click="ignore",
    type="primary",
    icon=":material/download:",
)
