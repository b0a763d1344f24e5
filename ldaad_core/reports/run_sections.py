"""The sections that background runs produce, with a warning where one is stale or missing."""

from collections.abc import Callable
from dataclasses import replace

import pandas as pd

from ldaad_core.flows.results.inputs import find_changed_inputs
from ldaad_core.flows.results.predictions import Predictions, get_predictions
from ldaad_core.flows.results.run_records import (
    ComparisonOptions,
    ComparisonSummary,
    NoiseTestOptions,
    NoiseTestSummary,
)
from ldaad_core.flows.review.context import ReviewContext
from ldaad_core.flows.serialization import decode_record, encode_record
from ldaad_core.reports import labels
from ldaad_core.reports.sections import Section
from ldaad_core.workspace.records import Run

PREDICTIONS_TITLE = "Labels for a new table"
INPUT_NAMES = {"labels": "labels", "roles": "column roles", "reading": "read options"}
STATE_DESCRIPTIONS = {
    "queued": "had not finished when this report was made.",
    "running": "had not finished when this report was made.",
    "failed": "failed.",
    "cancelled": "was cancelled.",
    "interrupted": "was interrupted.",
}


def build_comparison_section(context: ReviewContext, run: Run) -> Section:
    normal_code = decode_record(run.options, ComparisonOptions).normal_code
    summary = decode_record(run.summary, ComparisonSummary)
    section = labels.build_classifier_section(summary, context.dataset.classes[normal_code])
    return replace(section, warning=describe_staleness(context, run))


def build_noise_test_section(context: ReviewContext, run: Run) -> Section:
    curve = pd.DataFrame(encode_record(decode_record(run.summary, NoiseTestSummary).curve))
    noise = decode_record(run.options, NoiseTestOptions).noise
    section = labels.build_noise_curve_section(curve, noise)
    return replace(section, warning=describe_staleness(context, run))


def build_prediction_section(context: ReviewContext, run: Run) -> Section:
    result = get_predictions(context.workspace, run)
    warning = "\n".join(describe_prediction_warnings(context, run, result))
    if result.counts is None or not result.is_aligned:
        return Section(PREDICTIONS_TITLE, warning=warning)
    return Section(
        PREDICTIONS_TITLE,
        f"A random forest learned the final labels, and labelled “{result.table_name}”.",
        contents=[pd.DataFrame({"Rows": result.counts}).rename_axis("Predicted class")],
        warning=warning,
    )


def build_run_sections(context: ReviewContext) -> list[Section]:
    """Return the report's section for each kind of run, whatever the state of that run."""
    return [
        _build_latest_section(
            context, "compare", labels.COMPARISON_TITLE, build_comparison_section
        ),
        _build_latest_section(
            context, "evaluate", labels.NOISE_TEST_TITLE, build_noise_test_section
        ),
        _build_latest_section(context, "predict", PREDICTIONS_TITLE, build_prediction_section),
    ]


def describe_staleness(context: ReviewContext, run: Run) -> str:
    """Return why the result of the finished `run` is out of date, or "" if it is current."""
    changed_inputs = find_changed_inputs(context, run)
    if changed_inputs == ["unrecorded"]:
        return (
            "Possibly out of date: an earlier version of LDAAD computed this, and did not record "
            "the labels and columns that it used."
        )
    names = " and the ".join(INPUT_NAMES[name] for name in changed_inputs)
    return (
        f"Out of date: the {names} have changed since this was computed." if changed_inputs else ""
    )


def describe_prediction_warnings(
    context: ReviewContext, run: Run, result: Predictions
) -> list[str]:
    if result.table_name is None:
        return ["The new table has been deleted, and its predictions with it."]
    if not result.is_aligned:
        return [f"Out of date: the read options of “{result.table_name}” have changed since."]
    if result.counts is None:
        return [
            f"“{result.table_name}” has not been labelled, because its labels could be wrong.",
            *result.range_warnings,
            "Check the units and the decimal mark of the file.",
        ]
    return list(filter(None, [describe_staleness(context, run), *result.range_warnings]))


def _build_latest_section(
    context: ReviewContext,
    kind: str,
    title: str,
    build_section: Callable[[ReviewContext, Run], Section],
) -> Section:
    runs = context.workspace.runs
    run = runs.find_latest(context.dataset.id, kind)
    if run is None:
        return Section(title, "Not included: this has not been run.")
    if run.state == "done":
        return build_section(context, run)
    cause = run.message if run.state == "failed" else ""
    status = f"latest run {STATE_DESCRIPTIONS[run.state]} {cause}".strip()
    earlier_run = runs.find_latest(context.dataset.id, kind, state="done")
    # As on the page, only a noise test falls back to an earlier run.
    if earlier_run is None or kind != "evaluate":
        return Section(title, warning=f"Not included: the {status}")
    section = build_section(context, earlier_run)
    warning = f"{section.warning}\nThese figures are from an earlier run. The {status}"
    return replace(section, warning=warning.strip())
