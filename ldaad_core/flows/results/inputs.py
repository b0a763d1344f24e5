"""Digests the inputs of a comparison, noise test or prediction run, to detect a stale result."""

import hashlib
import json
from typing import Literal

import numpy as np

from ldaad_core.flows.results.run_records import PredictionOptions, ResultInputs, ResultSummary
from ldaad_core.flows.review.context import ReviewContext
from ldaad_core.flows.review.exports import build_outcomes
from ldaad_core.flows.serialization import decode_record
from ldaad_core.workspace.records import Run

type ChangedInput = Literal["labels", "roles", "reading", "unrecorded"]


def get_training_labels(context: ReviewContext, apply_unreviewed: bool = False) -> np.ndarray:
    """Return the final class codes; with `apply_unreviewed`, open rows are cleaned too."""
    if apply_unreviewed:
        return np.asarray(build_outcomes(context, context.find_latest_result())["label"])
    with context.lock:
        return context.state.final.copy()


def compute_result_inputs(
    context: ReviewContext, kind: str, apply_unreviewed: bool = False
) -> ResultInputs:
    """Return the inputs that a run of `kind` would use now."""
    table, roles = context.dataset.table, context.dataset.roles
    with context.lock:
        labels = get_training_labels(context, apply_unreviewed).astype("<i4").tobytes()
        if kind == "compare":  # The only kind that also depends on which labels are confirmed.
            labels += context.state.get_verified_mask().tobytes()
    grouping = None if kind == "predict" else roles.group or roles.time
    options = {guess.option: guess.value for guess in table.guesses}
    return ResultInputs(
        labels=_compute_digest(labels),
        roles=_compute_digest(json.dumps([roles.label, sorted(roles.features), grouping]).encode()),
        reading=_compute_digest(json.dumps(options, sort_keys=True).encode()),
    )


def find_changed_inputs(context: ReviewContext, run: Run) -> list[ChangedInput]:
    """Return the inputs that differ from those of the finished `run`; empty if it is current.

    Release 0.1.0 recorded no inputs. Its runs give "labels" if a decision is newer than the run,
    and otherwise "unrecorded".
    """
    recorded = decode_record(run.summary, ResultSummary).inputs
    if recorded is None:
        with context.lock:
            has_newer_decision = any(
                entry.created > run.created and entry.verdict != "comment"
                for entry in context.state.entries
            )
        return ["labels" if has_newer_decision else "unrecorded"]
    apply_unreviewed = (
        run.kind == "predict" and decode_record(run.options, PredictionOptions).apply_unreviewed
    )
    current = compute_result_inputs(context, run.kind, apply_unreviewed)
    names: list[ChangedInput] = ["labels", "roles", "reading"]
    return [name for name in names if getattr(current, name) != getattr(recorded, name)]


def _compute_digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()
