"""Fits LDAAD: on a dataset of the workspace, or on a table without a workspace."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from ldaad_core.errors import InputError
from ldaad_core.flows.review.cleaning_result import PROJECTION_FILE, write_row_outputs
from ldaad_core.flows.review.decision_state import RowStatus
from ldaad_core.flows.review.registry import ReviewRegistry
from ldaad_core.flows.review.run_records import CleaningOptions, CleaningSummary
from ldaad_core.flows.serialization import decode_record, encode_record
from ldaad_core.labels.estimator import LDAAD
from ldaad_core.labels.events.timeline import NO_EVENT
from ldaad_core.labels.notes import report_excluded_rows
from ldaad_core.labels.review.projection import project_rows
from ldaad_core.labels.selection import apply_actions
from ldaad_core.progress import ProgressCallback, scale_progress
from ldaad_core.tables.export.writer import convert_labels_to_cells
from ldaad_core.tables.joining.concatenation import add_columns
from ldaad_core.tables.roles.classes import extract_classes
from ldaad_core.tables.roles.labelled import Roles, describe_sequence_roles, extract_labelled_data
from ldaad_core.tables.table import RESULT_COLUMN_PREFIX, Table
from ldaad_core.workspace.records import Run
from ldaad_core.workspace.workspace import Workspace


def run_cleaning(
    workspace: Workspace, run: Run, directory: Path, progress: ProgressCallback
) -> Any:
    """Return an encoded `CleaningSummary`. Trusts verified labels; ignores excluded rows."""
    context = ReviewRegistry(workspace).open_context(workspace.datasets.get(run.dataset_id))
    dataset, state, data = context.dataset, context.state, context.dataset.data
    is_trusted = state.get_verified_mask() & (state.final >= 0)
    cleaner = _create_cleaner(decode_record(run.options, CleaningOptions), run.seed)
    labels, fit_progress = dataset.decode_labels(state.final), scale_progress(progress, 0, 0.95)
    cleaner.fit(
        data.X,
        labels,
        data.devices,
        times=data.times,
        pred_probs=data.probabilities,
        trusted=is_trusted,
        progress=fit_progress,
    )

    # A reviewed row stores the classifier's votes, which stay valid if its decision is undone.
    is_reviewed = is_trusted | (state.final != state.given)
    probabilities = np.zeros((dataset.row_count, len(dataset.classes)), np.float32)
    codes = pd.Index(dataset.classes).get_indexer(cleaner.classes_)
    probabilities[:, codes] = np.where(is_reviewed[:, None], cleaner.votes_, cleaner.probabilities_)
    write_row_outputs(
        directory,
        probabilities,
        high_risk=(cleaner.report_["risk"] == "high").to_numpy(),
        judged=cleaner.judged_ & ~is_reviewed,
        reviewed=is_reviewed,
        twins=cleaner.twins_,
        conflicting=cleaner.conflicting_,
        event=cleaner.report_["event"].to_numpy(np.int32, na_value=NO_EVENT),
    )
    progress(0.96, "Drawing the map")
    is_suspect = (cleaner.report_["p_wrong"] >= 0.5).to_numpy()
    project_rows(data.X, is_suspect, random_state=run.seed).to_parquet(directory / PROJECTION_FILE)
    # The cleaner's codes omit classes that the review has emptied; stored codes index `classes`.
    selection = replace(
        cleaner.selection_,
        normal=int(codes[cleaner.selection_.normal]),
        protected=[int(codes[code]) for code in cleaner.selection_.protected],
    )
    notes = report_excluded_rows(
        cleaner.notes_, state.final < 0, state.status == RowStatus.EXCLUDED
    )
    roles = dataset.roles
    summary = CleaningSummary(
        selection,
        dataset.classes,
        notes,
        list(roles.features),
        roles.group,
        roles.time,
        roles.probabilities,
    )
    return encode_record(summary)


def clean_table(
    table: Table, roles: Roles, options: CleaningOptions, seed: int, progress: ProgressCallback
) -> tuple[pd.DataFrame, list[str]]:
    """Return the columns that `ldaad clean` adds to `table`, and notes for the user."""
    data = extract_labelled_data(table, roles)
    if options.normal_class is not None and not (data.y == options.normal_class).any():
        raise InputError(
            f"No row of column {roles.label!r} is labelled {options.normal_class!r}. "
            "Check --normal-class."
        )
    cleaner = _create_cleaner(options, seed)
    cleaner.fit(
        data.X,
        data.y,
        data.devices,
        times=data.times,
        pred_probs=data.probabilities,
        progress=progress,
    )
    report = cleaner.report_
    final = apply_actions(data.y, report)
    columns = report.drop(columns="event").assign(
        proposed=convert_labels_to_cells(table, roles.label, report["proposed"]),
        label=convert_labels_to_cells(table, roles.label, final.labels.where(final.is_kept)),
        event=report["event"],
    )
    normal_note = f"The normal class is {cleaner.normal_class_!r}."
    notes = [*data.notes, *describe_sequence_roles(roles), normal_note, *cleaner.notes_]
    return columns.add_prefix(RESULT_COLUMN_PREFIX), notes


def extract_cleaned_labels(table: Table, result_columns: pd.DataFrame) -> pd.Series:
    """The class names in the result of `clean_table`; missing where a row is dropped."""
    name = f"{RESULT_COLUMN_PREFIX}label"
    return extract_classes(add_columns(table, {name: result_columns[name]}), name)[0]


def _create_cleaner(options: CleaningOptions, seed: int) -> LDAAD:
    return LDAAD(random_state=seed, **encode_record(options))
