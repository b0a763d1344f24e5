"""Creates the queued runs of kind compare, evaluate and predict."""

from collections.abc import Callable

from ldaad_core.flows.results.inputs import compute_result_inputs
from ldaad_core.flows.results.run_records import (
    ComparisonOptions,
    NoiseTestOptions,
    PredictionOptions,
    ResultSummary,
)
from ldaad_core.flows.review.cleaning_result import CleaningResult
from ldaad_core.flows.review.context import ReviewContext
from ldaad_core.flows.serialization import decode_record, encode_record
from ldaad_core.workspace.records import Run

RUN_KINDS = {
    ComparisonOptions: "compare",
    NoiseTestOptions: "evaluate",
    PredictionOptions: "predict",
}


def add_result_run(
    context: ReviewContext,
    options: ComparisonOptions | NoiseTestOptions | PredictionOptions,
    author: str,
) -> Run:
    """Store a queued run of the kind that takes `options`. The caller submits it."""
    return context.workspace.runs.add(
        context.dataset.id, RUN_KINDS[type(options)], encode_record(options), author=author
    )


def ensure_comparison(
    context: ReviewContext, result: CleaningResult, author: str, submit: Callable[[Run], None]
) -> Run:
    """Return the comparison that is unfinished or has the current inputs; else submit a new one."""
    with context.lock:
        options = ComparisonOptions(result.normal_code, compute_result_inputs(context, "compare"))
        run = context.workspace.runs.find_latest(context.dataset.id, "compare")
        if run is None or not (run.is_unfinished or _get_effective_options(run) == options):
            run = add_result_run(context, options, author)
            submit(run)
    return run


def _get_effective_options(run: Run) -> ComparisonOptions:
    """A decision stored while `run` was queued is in its summary's inputs, not in its options'."""
    options = decode_record(run.options, ComparisonOptions)
    if not run.summary:
        return options
    return ComparisonOptions(options.normal_code, decode_record(run.summary, ResultSummary).inputs)
