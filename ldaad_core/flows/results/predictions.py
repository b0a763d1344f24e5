"""Reads and exports the output of a finished prediction run, and exports the classifier."""

from dataclasses import dataclass, replace

import pandas as pd

from ldaad_core.flows.results.classifier import train_on_labels
from ldaad_core.flows.results.classifier_files import encode_zip
from ldaad_core.flows.results.inputs import get_training_labels
from ldaad_core.flows.results.run_records import PredictionOptions, PredictionSummary
from ldaad_core.flows.review.context import ReviewContext
from ldaad_core.flows.serialization import decode_record
from ldaad_core.tables.conventions import read_table_like
from ldaad_core.tables.export.writer import write_table
from ldaad_core.tables.table import RESULT_COLUMN_PREFIX
from ldaad_core.workspace.records import Run
from ldaad_core.workspace.workspace import Workspace

PREDICTIONS_FILE = "predictions.parquet"


@dataclass(frozen=True)
class Predictions:
    """A finished prediction run.

    Attributes
    ----------
    table_name : the new table's name; None if it has been deleted.
    is_aligned : whether the new table has the run's read options, so that row indices match.
    counts : rows by predicted class; None until the user accepts `range_warnings`.
    range_warnings : a sentence for each column that is far outside the training range.
    notes : the reader's notes on the new table.
    """

    table_name: str | None
    is_aligned: bool
    counts: dict[str, int] | None
    range_warnings: list[str]
    notes: list[str]


def get_predictions(workspace: Workspace, run: Run) -> Predictions:
    table_id = decode_record(run.options, PredictionOptions).table_id
    summary = decode_record(run.summary, PredictionSummary)
    uploads = workspace.datasets.list_uploads(table_id)
    return Predictions(
        table_name=workspace.datasets.get(table_id).name if uploads else None,
        is_aligned=bool(uploads) and uploads[0].options == summary.read_options,
        counts=summary.counts,
        range_warnings=summary.range_warnings,
        notes=summary.notes,
    )


def export_predictions(workspace: Workspace, run: Run, file_format: str) -> bytes:
    """Return the new table, read as `run` read it, with the predicted labels."""
    record = workspace.datasets.get(decode_record(run.options, PredictionOptions).table_id)
    summary = decode_record(run.summary, PredictionSummary)
    upload = replace(workspace.datasets.list_uploads(record.id)[0], options=summary.read_options)
    path = workspace.datasets.get_upload_path(upload)
    table = read_table_like(path, summary.conventions, **upload.read_options)
    predictions = pd.read_parquet(workspace.runs.get_directory(run) / PREDICTIONS_FILE)
    label_column = (workspace.datasets.get(run.dataset_id).roles or {}).get("label")
    return write_table(
        table, predictions.add_prefix(RESULT_COLUMN_PREFIX), file_format, label_column=label_column
    )


def export_classifier(context: ReviewContext, apply_unreviewed: bool) -> bytes:
    """Train the classifier of a prediction run on the present labels, and return it as a zip."""
    context.refresh_state()
    dataset = context.dataset
    labels = dataset.decode_labels(get_training_labels(context, apply_unreviewed))
    return encode_zip(train_on_labels(dataset.table, dataset.roles, labels, seed=0))
