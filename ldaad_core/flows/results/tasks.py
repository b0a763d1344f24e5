"""The worker tasks of kind compare, evaluate and predict. Each returns an encoded summary."""

from pathlib import Path
from typing import Any

from msgspec import structs

from ldaad_core.errors import AmbiguousInput, InputError
from ldaad_core.flows.results.classifier import (
    build_input_schema,
    read_input_table,
    train_classifier,
)
from ldaad_core.flows.results.inputs import compute_result_inputs, get_training_labels
from ldaad_core.flows.results.predictions import PREDICTIONS_FILE
from ldaad_core.flows.results.run_records import (
    ClassifierScores,
    ComparisonOptions,
    ComparisonSummary,
    NoiseCurve,
    NoiseTestOptions,
    NoiseTestSummary,
    PredictionOptions,
    PredictionSummary,
)
from ldaad_core.flows.review.context import ReviewContext
from ldaad_core.flows.review.registry import ReviewRegistry
from ldaad_core.flows.serialization import decode_record, encode_record
from ldaad_core.labels.evaluation.comparison import compare_label_sets
from ldaad_core.labels.evaluation.noise_curve import compute_noise_curve
from ldaad_core.progress import ProgressCallback
from ldaad_core.workspace.records import Run
from ldaad_core.workspace.workspace import Workspace


def run_comparison(
    workspace: Workspace, run: Run, _directory: Path, progress: ProgressCallback
) -> Any:
    context = _open_context(workspace, run)
    data, state = context.dataset.data, context.state
    normal_code = decode_record(run.options, ComparisonOptions).normal_code
    is_trusted = state.get_verified_mask()
    comparison = compare_label_sets(
        data.X,
        state.given,
        state.final,
        is_trusted,
        data.devices,
        normal_code,
        run.seed,
        progress,
        times=data.times,
    )
    summary = ComparisonSummary(
        row_count=comparison["rows"],
        reviewed_count=comparison["reviewed"],
        models={name: ClassifierScores(**scores) for name, scores in comparison["models"].items()},
        inputs=compute_result_inputs(context, run.kind),
    )
    return encode_record(summary)


def run_noise_test(
    workspace: Workspace, run: Run, _directory: Path, progress: ProgressCallback
) -> Any:
    context = _open_context(workspace, run)
    options = decode_record(run.options, NoiseTestOptions)
    data, labels = context.dataset.data, context.dataset.decode_labels(context.state.final)
    curve = compute_noise_curve(
        data.X, labels, data.groups, seed=run.seed, progress=progress, **encode_record(options)
    )
    inputs = compute_result_inputs(context, run.kind)
    return encode_record(NoiseTestSummary(NoiseCurve(**curve.to_dict("list")), inputs=inputs))


def run_prediction(
    workspace: Workspace, run: Run, directory: Path, progress: ProgressCallback
) -> Any:
    """Train on the final labels, and label the dataset `PredictionOptions.table_id`.

    A range warning that is not in `accepted_warnings` ends the run without predictions.
    """
    context, options = _open_context(workspace, run), decode_record(run.options, PredictionOptions)
    dataset = context.dataset
    upload = workspace.datasets.list_uploads(workspace.datasets.get(options.table_id).id)[0]
    codes = get_training_labels(context, options.apply_unreviewed)
    schema = build_input_schema(dataset.table, dataset.roles.label, list(dataset.data.X), codes)
    try:
        new_table, range_warnings = read_input_table(
            workspace.datasets.get_upload_path(upload), schema, upload.read_options
        )
    except AmbiguousInput as error:
        raise InputError(
            f"{error} Choose the new table on the Data page to do so, then label it again."
        ) from None
    summary = PredictionSummary(
        read_options=upload.options,
        conventions=schema.conventions,
        notes=new_table.notes,
        range_warnings=range_warnings,
        inputs=compute_result_inputs(context, run.kind, options.apply_unreviewed),
    )
    if not set(summary.range_warnings) <= set(options.accepted_warnings):
        return encode_record(summary)
    progress(0.2, "Training a classifier on the final labels")
    classifier = train_classifier(dataset.table, schema, dataset.classes, codes, run.seed)
    predictions = classifier.predict_labels(new_table)
    predictions.to_parquet(directory / PREDICTIONS_FILE)
    counts = predictions["predicted"].value_counts().to_dict()
    return encode_record(structs.replace(summary, counts=counts))


def _open_context(workspace: Workspace, run: Run) -> ReviewContext:
    return ReviewRegistry(workspace).open_context(workspace.datasets.get(run.dataset_id))
