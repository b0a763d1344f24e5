"""The Results page's prediction of labels for a new table."""

from collections.abc import Sequence
from functools import partial

import streamlit as st

from ldaad_core.flows import datasets
from ldaad_core.flows.results.predictions import (
    export_classifier,
    export_predictions,
    get_predictions,
)
from ldaad_core.flows.results.run_records import PredictionOptions
from ldaad_core.flows.results.runs import add_result_run
from ldaad_core.flows.review.context import ReviewContext
from ldaad_core.flows.serialization import decode_record
from ldaad_core.reports.run_sections import describe_prediction_warnings
from ldaad_core.ui import layout, text
from ldaad_core.ui.downloads import render_download_button
from ldaad_core.ui.runs import render_run_status
from ldaad_core.ui.services import get_job_queue


def render_predictions(context: ReviewContext) -> None:
    workspace, dataset = context.workspace, context.dataset
    key = f"new_table_{dataset.id}"

    def submit_prediction(table_id: str, accepted_warnings: Sequence[str] = ()) -> None:
        apply_unreviewed = st.session_state.get("predict_automatic", False)
        options = PredictionOptions(table_id, apply_unreviewed, list(accepted_warnings))
        get_job_queue().submit(add_result_run(context, options, layout.get_author()))

    def submit_upload() -> None:
        if file := st.session_state[key]:
            submit_prediction(datasets.add_file(workspace, file.name, file.getvalue()).id)

    st.subheader("Label a new table")
    st.markdown(
        "A random forest learns the final labels, and labels a table with the same columns. "
        "That table is read with this one's units, decimal mark and date order, and joins the "
        "Data page."
    )
    apply_unreviewed = st.checkbox(
        "Also learn from the proposals that nobody has reviewed", key="predict_automatic"
    )
    with st.container(horizontal=True, vertical_alignment="center"):
        st.file_uploader(
            "A new table", key=key, on_change=submit_upload, label_visibility="collapsed"
        )
        build_content = partial(export_classifier, context, apply_unreviewed)
        render_download_button("Download the classifier", build_content, "classifier.zip")
    st.caption(
        "The classifier is trained when you download it. Use it with "
        "`ldaad predict TABLE --model classifier.zip --out FILE`."
    )
    run = workspace.runs.find_latest(dataset.id, "predict")
    if run is None:
        return
    render_run_status(run)
    if run.is_unfinished:
        return
    options = decode_record(run.options, PredictionOptions)
    table_id = options.table_id
    if run.summary is None:
        st.button("Label it again", on_click=submit_prediction, args=(table_id,))
        return
    result = get_predictions(workspace, run)
    warnings = describe_prediction_warnings(context, run, result)
    text.render_notices(warnings, "warning")
    if result.table_name is None:
        return
    if result.is_aligned and result.counts is not None:
        counts = ", ".join(f"{name}: {count:,}" for name, count in result.counts.items())
        text.render_notice(f"{result.table_name}: {counts}", "info" if warnings else "success")
    with st.container(horizontal=True):
        if result.is_aligned and result.counts is None:
            st.button(
                "Label it anyway",
                on_click=submit_prediction,
                args=(table_id, result.range_warnings),
            )
        else:
            if result.is_aligned:
                content = partial(export_predictions, workspace, run, "csv")
                render_download_button("Download the predictions", content, "predictions.csv")
            st.button(
                "Label it again",
                on_click=submit_prediction,
                args=(table_id, options.accepted_warnings),
            )
    if result.is_aligned and result.notes:
        with st.expander("How the new table was read"):
            text.render_notices(result.notes)
