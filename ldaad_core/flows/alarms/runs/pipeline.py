"""Trains and scores series without a workspace, so that any joblib worker can do it."""

import tempfile
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import pandas as pd
from joblib import Parallel, delayed
from msgspec import structs

from ldaad_core.errors import InputError
from ldaad_core.flows.alarms.archives.archive import ModelFiles, read_model_files, write_files
from ldaad_core.flows.alarms.runs.inputs import (
    InputOptions,
    decode_model_metadata,
    describe_unscored_rows,
    find_special_values,
)
from ldaad_core.flows.alarms.runs.schema import ModelOptions
from ldaad_core.flows.alarms.runs.score_files import ExplanationArrays, ModelOutputs
from ldaad_core.progress import ProgressCallback, ignore_progress, scale_progress
from ldaad_core.series.explanation import Explanation
from ldaad_core.series.model import UnifiedVAE
from ldaad_core.tables.messages import format_count


@dataclass(frozen=True)
class TrainingRequest:
    """The input for one series.

    Attributes
    ----------
    frame : the rows to score, from `build_model_input`.
    model : the model to score them with; None to train one.
    options, input_options, seed : how to train.
    training_rows : the rows of `frame` to train on; all by default.
    marks, threshold : for `detect_alarms`, the arguments of `fine_tune`.
    """

    frame: pd.DataFrame
    model: ModelFiles | None
    options: ModelOptions = field(default_factory=ModelOptions)
    seed: int | None = None
    training_rows: slice | None = None
    marks: pd.DataFrame | None = None
    threshold: float | None = None
    input_options: InputOptions = field(default_factory=InputOptions)


@dataclass(frozen=True)
class ScoringResult:
    model: ModelFiles
    outputs: ModelOutputs


@dataclass(frozen=True)
class DetectionResult:
    """`baseline` is the score without any marks."""

    model: ModelFiles
    scores: pd.DataFrame
    baseline: np.ndarray
    threshold: float
    window: int
    notes: list[str]


type SeriesFunction[Result] = Callable[[TrainingRequest, ProgressCallback], Result]


def score_series(
    request: TrainingRequest, progress: ProgressCallback = ignore_progress
) -> ScoringResult:
    """Compute the outputs that do not depend on marks."""
    training_end = 0.0 if request.model else 0.7
    scoring_end = (1 + training_end) / 2
    model = load_or_fit_model(request, scale_progress(progress, 0, training_end))
    scoring_progress = scale_progress(progress, training_end, scoring_end)
    score = model.detect(request.frame, progress=scoring_progress)["score"].to_numpy()
    explanation = model.explain(request.frame, progress=scale_progress(progress, scoring_end, 1))
    files = serialize_model(model)
    metadata = decode_model_metadata(files)
    assert metadata
    outputs = ModelOutputs(
        score=np.nan_to_num(score),
        **encode_explanation(explanation),
        is_scored=~np.isnan(score),
        is_special=find_special_values(request.frame, metadata),
        threshold=model.threshold_,
        window=model.window_,
        lookahead=model.lookahead_,
        state=request.input_options.state,
        notes=[*model.guesses_, *describe_unscored_rows(request.frame, score, metadata)],
    )
    return ScoringResult(files, outputs)


def encode_explanation(explanation: Explanation) -> ExplanationArrays:
    contributions = np.nan_to_num(explanation.contributions.to_numpy().T)
    shares = contributions * (255 / np.maximum(contributions.sum(0), 1e-30))
    return ExplanationArrays(
        lower=explanation.lower.to_numpy().T,
        upper=explanation.upper.to_numpy().T,
        shares=shares.round().astype(np.uint8),
        kinds=explanation.kinds.cat.codes.to_numpy(np.uint8),
    )


def detect_alarms(
    request: TrainingRequest, progress: ProgressCallback = ignore_progress
) -> DetectionResult:
    """Compute the scores after a fine-tune on `request.marks`, if there are any."""
    model, notes = load_or_fit_model(request, scale_progress(progress, 0, 0.7)), []
    if request.marks is not None:
        model = model.fine_tune(
            request.frame,
            request.marks,
            threshold=request.threshold,
            progress=scale_progress(progress, 0.7, 0.8),
        )
        notes = _list_tuning_notes(model, request.marks)
    elif request.threshold:
        model.threshold_ = request.threshold
    baseline = None
    if len(model.interpretations_):
        untuned_model = model.fine_tune(request.frame, pd.DataFrame())
        untuned = untuned_model.detect(request.frame, progress=scale_progress(progress, 0.8, 0.9))
        baseline = untuned["score"].to_numpy()
    scores = model.detect(
        request.frame, known_score=baseline, progress=scale_progress(progress, 0.9, 1)
    )
    baseline = scores["score"].to_numpy() if baseline is None else baseline
    files = serialize_model(model)
    metadata = decode_model_metadata(files)
    assert metadata
    notes += model.guesses_
    notes += describe_unscored_rows(request.frame, scores["score"].to_numpy(), metadata)
    if provisional_count := min(model.lookahead_, len(scores)):
        notes.append(
            f"The scores of the last {format_count(provisional_count, 'row')} are provisional: "
            "they can change once later rows follow."
        )
    return DetectionResult(files, scores, baseline, model.threshold_, model.window_, notes)


def map_series[Result](
    function: SeriesFunction[Result],
    requests: dict[str, TrainingRequest],
    progress: ProgressCallback,
) -> Iterator[tuple[str, Result | InputError]]:
    """Yield each name with its result or error. Several requests run on joblib's backend."""
    if len(requests) <= 1:
        for name, request in requests.items():
            yield name, _catch_input_error(function, request, progress)
        return
    progress(0.0, f"0 of {len(requests):,} series done")
    tasks = (
        delayed(_catch_input_error)(function, request, ignore_progress)
        for request in requests.values()
    )
    with Parallel(n_jobs=-1, return_as="generator", batch_size=1, max_nbytes=None) as parallel:
        for count, (name, result) in enumerate(zip(requests, parallel(tasks), strict=True), 1):
            progress(count / len(requests), f"{count:,} of {len(requests):,} series done")
            yield name, result


def _catch_input_error[Result](
    function: SeriesFunction[Result], request: TrainingRequest, progress: ProgressCallback
) -> Result | InputError:
    try:
        return function(request, progress)
    except InputError as error:
        return error


def _list_tuning_notes(model: UnifiedVAE, marks: pd.DataFrame) -> list[str]:
    starts = marks["start"]
    conflicts = [
        f"The incident at {starts[row.incident]} {row.reason} the false alarm marked at "
        f"{starts[row.false_alarm]}. The incident is never silenced."
        for row in model.conflicts_.itertuples()
    ]
    missed = [
        f"The incident at {starts[row.incident]} was missed: without marks it scores "
        f"{row.score:.3g}, under the threshold of {model.threshold_:.3g}."
        for row in model.missed_.itertuples()
    ]
    return [*conflicts, *missed, *model.notes_]


def load_or_fit_model(request: TrainingRequest, progress: ProgressCallback) -> UnifiedVAE:
    if request.model is None:
        rows = request.training_rows
        history = request.frame.iloc[rows] if rows else request.frame
        arguments = structs.asdict(request.options) | vars(request.input_options)
        if request.options.window == 1:  # Independent rows have none, and reject even [].
            arguments |= {name: arguments[name] or None for name in ("counters", "sentinels")}
        model = UnifiedVAE(**arguments, random_state=request.seed)
        return model.fit(history, progress=progress)
    return load_model(request.model)


def load_model(files: ModelFiles) -> UnifiedVAE:
    with tempfile.TemporaryDirectory() as directory:
        write_files(Path(directory), files)
        try:
            return UnifiedVAE.load(directory)
        except InputError as error:
            raise InputError(str(error).replace(f" in {directory}", "")) from error


def serialize_model(model: UnifiedVAE) -> ModelFiles:
    with tempfile.TemporaryDirectory() as directory:
        model.save(Path(directory, "model"))
        return read_model_files(Path(directory, "model"))
