"""Run LDAAD on a labelled table, and display the result."""

import streamlit as st

from ldaad_core.flows.results.counts import count_actions_by_class
from ldaad_core.ui import demo_guide, layout, text
from ldaad_core.ui.count_table import render_count_table
from ldaad_core.ui.labels import cleaning, figures
from ldaad_core.ui.runs import render_run_status
from ldaad_core.ui.services import get_job_queue, get_review_registry, get_workspace

CHART_CONFIG = {"displayModeBar": False}
METRIC_HELP = {"High risk": "Rows that are odd for their class. That alone changes no label."}

record = layout.render_dataset_heading("Clean", "labels")
demo_guide.render_guide(record, "clean")
get_job_queue().warm_up("clean")
context = get_review_registry().open_context(record)
dataset = context.dataset
data = dataset.data
run = get_workspace().runs.find_latest(dataset.id, "clean")
result = context.find_latest_result()

with st.container(horizontal=True, vertical_alignment="center"):
    if result and st.button("Review the suspects", type="primary", icon=":material/fact_check:"):
        layout.switch_page("review", record)
    is_run_requested = st.button(
        "Run again" if result else "Find wrong labels",
        type="secondary" if result else "primary",
        icon=":material/search:",
        help="Labels that people have reviewed are trusted, and every decision is kept."
        if result
        else None,
        disabled=bool(run and run.is_unfinished),
    )
    options, seed = cleaning.render_run_options(dataset, run)
    text.render_caption(cleaning.describe_inputs(dataset, result))
if is_run_requested:
    get_job_queue().submit(context.add_cleaning_run(options, seed, layout.get_author()))
    st.rerun()
cleaning.rerun_on_change(record, run)
if run:
    render_run_status(run)
if result is None:
    if run is None:
        text.render_notice(
            "LDAAD looks for rows that are odd for their class, lets models vote on every label, "
            "and proposes corrections. Nothing changes until you accept one."
        )
    st.stop()

report = context.build_report(result)
class_counts = count_actions_by_class(dataset, report)
cleaning.warn_of_changed_features(dataset, result)
text.render_notices(result.summary.notes, "warning")
with st.container(horizontal=True):
    st.metric(
        "Suspects",
        f"{(report['p_wrong'] >= 0.5).sum():,}",
        help="Rows whose label the model finds more likely wrong than right.",
        border=True,
    )
    cleaning.render_event_count(result)
    for title, count in class_counts.drop(columns="Rows").sum().items():
        st.metric(str(title), f"{count:,}", help=METRIC_HELP.get(str(title)), border=True)
st.caption(
    "These are not a count of the wrong labels, which can be far more or fewer. A random audit on "
    "the Review page measures that."
)

left, right = st.columns(2, border=True)
left.subheader("What cleaning with no reviewer would do")
left.plotly_chart(figures.build_action_flow_figure(report), config=CHART_CONFIG)
right.subheader("By class")
with right:
    render_count_table(class_counts)
    text.render_caption("\n".join(data.notes))

left, right = st.columns(2, border=True)
with left:
    st.subheader("How sure the proposals are")
    st.plotly_chart(figures.build_confidence_figure(report), config=CHART_CONFIG)
    cleaning.render_threshold_sliders(context, result)
with right:
    st.subheader("Which class is mistaken for which")
    st.plotly_chart(figures.build_confusion_figure(dataset, result), config=CHART_CONFIG)
    st.caption(
        "The model's doubt, summed over rows. It shows a pattern, and is no count of errors."
    )

with st.container(border=True):
    st.subheader("Where the suspects lie")
    st.plotly_chart(
        figures.build_projection_figure(dataset, result), config=CHART_CONFIG, height=400
    )
    st.caption("A sample of the rows, with similar ones close together.")
