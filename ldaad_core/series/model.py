"""`UnifiedVAE`: scores a series, and learns from marks which of its alarms are false."""

import copy
import inspect
from collections.abc import Callable, Hashable, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd

from ldaad_core.errors import InputError
from ldaad_core.progress import ProgressCallback, ignore_progress, scale_progress
from ldaad_core.series import options
from ldaad_core.series.detector.scoring import DEFAULT_THRESHOLD
from ldaad_core.series.engine import NO_MARK, Detection, Engine, create_detection
from ldaad_core.series.events.kinds import FAULT_KINDS
from ldaad_core.series.explanation import Explanation
from ldaad_core.series.feedback.marks import parse_marks
from ldaad_core.series.legacy.engine import LegacyEngine
from ldaad_core.series.metadata import (
    Conflict,
    Interpretation,
    MissedIncident,
    ModelMetadata,
    to_json_scalar,
)
from ldaad_core.series.preprocessing.guesses import guess_metadata
from ldaad_core.series.preprocessing.timeline import Timeline
from ldaad_core.series.rows.engine import fit_row_engine, load_row_engine
from ldaad_core.series.series_engine import fit_series_engine, load_series_engine
from ldaad_core.series.storage import read_model, write_model
from ldaad_core.series.threads import limit_torch_threads, map_in_threads
from ldaad_core.series.weights import choose_device

REFIT_NOTE = (
    "The model was saved by LDAAD 0.1.0, so it was trained again with the current detector, "
    "whose scores and threshold are on another scale."
)


class OnsetMatch(NamedTuple):
    """A false-alarm mark's label, and for how many rows its alarm lasts."""

    mark: Hashable
    max_row_count: int


class UnifiedVAE:
    """An anomaly detector whose score x becomes (1 - p) x once false alarms are marked.

    A series is a DataFrame, Series or array with a column a channel, indexed by times or row
    numbers. It may be unsorted and have gaps.

    Parameters
    ----------
    window : int, optional
        The main time scale in rows; the network sees 16 rows to four windows at once. With 1, rows
        are independent samples.
    network : {"dense", "lstm"}
    threshold : float, optional
        The score above which a row alarms.
    random_state : int, optional
    scaling : float or mapping, optional
        The size of a deviation that is always ordinary, in the data's units, for all channels or
        by name.
    seasons : sequence, optional
        Season lengths to try: durations or, without times, row counts. A day and a week by default.
    state : column name, optional
        A column of operating states (on or off, product, mode). It is context, and not a channel.
    counters : sequence of channel names, optional
        The channels that are scored as their rate. By default, those that only rise or reset.
    sentinels : sequence of float, optional
        Values that stand for a missing reading. By default, outlying codes such as -9999.
    device : str, optional
        A torch device. By default a CUDA GPU if there is one.

    Attributes
    ----------
    threshold_, window_, channels_
    lookahead_ : int
        A row's score is provisional until this many rows follow it.
    context_ : int
        A row's score depends on no row further away than this.
    guesses_ : list of str
        Sentences about the counters and sentinel values that were found in the history.
    conflicts_ : DataFrame
        An `incident` and a `false_alarm` mark by label, and a `reason`: "overlaps" or "resembles".
    missed_ : DataFrame
        Each `incident` mark, by label, whose untuned peak `score` is under the threshold.
    interpretations_ : DataFrame
        By a mark's label, the `scope` that it was taken to have, and a `description` of it.
    notes_ : list of str
        Sentences about marks that could not be used in full, and about a refit by `fine_tune`.
    is_legacy_ : bool
        Whether release 0.1.0 fitted the model with `window > 1`. It gives that release's scores.

    Examples
    --------
    >>> series = pd.DataFrame({"load": np.random.default_rng(0).normal(size=2000)})
    >>> series.loc[[500, 501, 1200, 1201], "load"] = 15
    >>> series.loc[[1600, 1601], "load"] = -15
    >>> model = UnifiedVAE(random_state=0).fit(series)
    >>> marks = pd.DataFrame({"start": [490], "end": [510], "kind": ["false_alarm"]})
    >>> model.fine_tune(series, marks).detect(series).alarm[[500, 1200, 1600]].tolist()
    [False, False, True]
    """

    def __init__(
        self,
        window: int | None = None,
        network: str = "dense",
        threshold: float | None = None,
        random_state: int | None = None,
        *,
        scaling: float | Mapping[Hashable, float] | None = None,
        seasons: Sequence[Any] | None = None,
        state: Hashable | None = None,
        counters: Sequence[Hashable] | None = None,
        sentinels: Sequence[float] | None = None,
        device: str | None = None,
    ) -> None:
        self.window = window
        self.network = network
        self.threshold = threshold
        self.random_state = random_state
        self.scaling = scaling
        self.seasons = seasons
        self.state = state
        self.counters = counters
        self.sentinels = sentinels
        self.device = device

    # Not inherited from sklearn's BaseEstimator: importing it would slow down every `ldaad detect`.
    def get_params(self, deep: bool = True) -> dict[str, object]:
        """Return the constructor arguments by name, as `sklearn.clone` requires."""
        return {name: getattr(self, name) for name in inspect.signature(type(self)).parameters}

    def set_params(self, **params: object) -> Self:
        """Set constructor arguments by name, for the next `fit`."""
        valid_names = list(self.get_params())
        if unknown_names := sorted(params.keys() - valid_names):
            raise InputError(f"The parameters {unknown_names} are unknown. Use {valid_names}.")
        vars(self).update(params)
        return self

    @limit_torch_threads()
    def fit(self, history: Any, *, progress: ProgressCallback = ignore_progress) -> Self:
        """Train the detector on `history`, which may contain anomalies, and return `self`."""
        options.validate_network(self.network)
        if self.threshold is not None:
            options.validate_positive("threshold", self.threshold)
        seed, device = options.choose_seed(self.random_state), choose_device(self.device)
        timeline = Timeline(history, state=self.state)
        channels, spans = list(timeline.frame.columns), options.select_training_spans(timeline)
        window = options.choose_window(self.window, timeline, spans)
        periods = options.choose_periods(self.seasons, timeline, window)
        progress(0.0, "Measuring scale and seasons")
        scale = options.choose_scale(self.scaling, channels)
        engine: Engine
        if window == 1:
            options.refuse_series_options(
                state=self.state, counters=self.counters, sentinels=self.sentinels
            )
            engine, threshold = fit_row_engine(
                timeline, spans, self.network, scale, seed, device, progress
            )
        else:
            metadata = guess_metadata(
                timeline, spans, window, periods, self.counters, self.sentinels
            )
            engine = fit_series_engine(
                timeline, spans, metadata, self.network, scale, seed, device, progress
            )
            threshold = DEFAULT_THRESHOLD
        progress(1.0, "Trained")
        self._network_kind, self._state, self._seed, self.channels_ = (
            self.network,
            self.state,
            seed,
            channels,
        )
        return self._set_engine(engine, float(self.threshold or threshold))

    @limit_torch_threads()
    def fine_tune(
        self,
        history: Any,
        marks: pd.DataFrame,
        *,
        threshold: float | None = None,
        known_score: Any = None,
        progress: ProgressCallback = ignore_progress,
    ) -> Self:
        """Return a new model that is tuned on `marks`, which replace any earlier marks.

        `marks` has the columns start, end (index values, both inclusive), kind ("false_alarm",
        "incident" or "new_normal") and optionally scope ("auto", "once", "schedule" or "always").
        A `threshold` replaces `threshold_`, for marks made under another one. `known_score` is as
        in `detect`.

        If `is_legacy_`, the current detector is first fitted on `history`. Its scores are on
        another scale, so it has the default threshold unless `threshold` is passed.
        """
        timeline = self._build_timeline(history)
        if threshold is not None:
            threshold = options.validate_positive("threshold", threshold)
        parsed_marks, base_model = parse_marks(marks, timeline), self
        known_scores = None if self.is_legacy_ else _sort_scores(timeline, known_score)
        if self.is_legacy_:
            base_model = self._refit_legacy_model(timeline, scale_progress(progress, 0, 0.8))
            progress = scale_progress(progress, 0.8, 1)
        threshold = threshold or base_model.threshold_
        engine = base_model._engine.fine_tune(
            timeline, parsed_marks, threshold, known_scores, progress
        )
        if self.is_legacy_:
            engine.tuning.notes.append(REFIT_NOTE)
        progress(1.0, "Tuned")
        return copy.copy(base_model)._set_engine(engine, threshold)

    def _refit_legacy_model(self, timeline: Timeline, progress: ProgressCallback) -> Self:
        try:
            options.choose_window(self.window_, timeline, options.select_training_spans(timeline))
        except InputError as error:
            raise InputError(
                "The model was saved by LDAAD 0.1.0, so fine_tune must fit it again, but history "
                f"is too short. {error} Pass a longer history."
            ) from error
        model = type(self)(
            self.window_, self._network_kind, random_state=self._seed, device=self.device
        )
        return model.fit(timeline.frame, progress=progress)

    @limit_torch_threads()
    def detect(
        self,
        series: Any,
        *,
        known_score: Any = None,
        include_marks: bool = False,
        progress: ProgressCallback = ignore_progress,
    ) -> pd.DataFrame:
        """Return the columns score, p_false_alarm, suppressed and alarm for each row of `series`.

        A row that cannot be scored has NaN in the first three, and no alarm. To save time after a
        fine-tune, pass the untuned model's score of the same rows as `known_score`.

        With `include_marks`, the column mark has the label of the false-alarm mark that lowers a
        row's score, or of the incident mark that raises or keeps its alarm.
        """
        timeline = self._build_timeline(series)
        ranks, known_scores = slice(0, len(timeline)), _sort_scores(timeline, known_score)
        score, p, marks = map(
            timeline.restore_order, self._detect_ranks(timeline, ranks, known_scores, progress)
        )
        p[np.isnan(score)] = np.nan
        suppressed = (1 - p) * score
        columns = {"score": score, "p_false_alarm": p, "suppressed": suppressed}
        columns["alarm"] = suppressed > self.threshold_
        if include_marks:
            codes, labels = pd.factorize(pd.Index(self._engine.tuning.labels, dtype=object))
            columns["mark"] = pd.Categorical.from_codes(np.r_[codes, NO_MARK][marks], labels)
        return pd.DataFrame(columns, index=timeline.frame.index, copy=False)

    @limit_torch_threads()
    def match_onset(self, series: Any) -> OnsetMatch | None:
        """The false-alarm mark that the alarm at the end of `series` starts like, if any."""
        match = self._engine.match_onset(self._build_timeline(series))
        return match and OnsetMatch(self._get_mark_label(match[0]), match[1])

    @limit_torch_threads()
    def explain(
        self,
        series: Any,
        start: Any = None,
        end: Any = None,
        *,
        progress: ProgressCallback = ignore_progress,
    ) -> Explanation:
        """Explain the rows from `start` to `end` (index values, both inclusive); all by default."""
        timeline = self._build_timeline(series)
        ranks = timeline.find_ranks(start, end)
        if ranks.start == ranks.stop:
            raise InputError(
                f"series has no rows from start={start} to end={end}. Widen the interval."
            )
        positions, indices = timeline.sort_positions(ranks)
        shape = (ranks.stop - ranks.start, len(self.channels_))
        expected, lower, upper = np.empty((3, *shape), self._engine.float_dtype)
        contributions, kinds = np.empty(shape, np.float32), np.empty(shape[0], np.uint8)

        def explain_span(span: slice) -> np.ndarray:
            rows = indices[span.start - ranks.start : span.stop - ranks.start]
            scores = self._engine.explain_scores(timeline, span)
            expected[rows], contributions[rows], kinds[rows] = (
                scores.expected,
                scores.contributions,
                scores.kinds,
            )
            lower[rows], upper[rows] = (
                scores.expected - scores.half_width,
                scores.expected + scores.half_width,
            )
            weights = np.nan_to_num(scores.contributions)
            return weights.sum(1, dtype=float) @ weights + 1e-30

        energy = np.sum(self._map_spans(explain_span, ranks, progress), axis=0)
        index, columns = timeline.frame.index[positions], timeline.frame.columns
        frame = partial(pd.DataFrame, index=index, columns=columns, copy=False)
        return Explanation(
            frame(expected),
            frame(lower),
            frame(upper),
            frame(contributions),
            shares=pd.Series(energy / energy.sum(), columns),
            mark=self._find_main_mark(timeline, ranks),
            kinds=pd.Series(pd.Categorical.from_codes(kinds, FAULT_KINDS), index),
        )

    @limit_torch_threads()
    def resembles(
        self, series: Any, positions: Sequence[int] | np.ndarray, *, known_score: Any = None
    ) -> list[Hashable | None]:
        """For each of `positions`, the label of the false-alarm mark that matches, or None."""
        timeline, requested = self._build_timeline(series), np.asarray(positions, dtype=int)
        if ((requested < 0) | (requested >= len(timeline))).any():
            raise InputError(
                f"positions range from {requested.min()} to {requested.max()}. "
                f"Use values from 0 to {len(timeline) - 1}."
            )
        ranks = slice(0, len(timeline) if len(requested) else 0)
        detection = self._detect_ranks(timeline, ranks, _sort_scores(timeline, known_score))
        marks = np.where(detection.p > 0, detection.marks, NO_MARK)
        return [self._get_mark_label(mark) for mark in marks[timeline.get_ranks(requested)]]

    def save(self, directory: str | Path) -> None:
        """Write model.json and weights.safetensors to `directory`, replacing an earlier model."""
        self._require_fitted()
        engine_metadata, tensors = self._engine.serialize()
        metadata = ModelMetadata(
            **vars(engine_metadata),
            network=self._network_kind,
            channels=[to_json_scalar(name) for name in self.channels_],
            threshold=self.threshold_,
            seed=self._seed,
            state=None if self._state is None else to_json_scalar(self._state),
        )
        write_model(Path(directory), metadata, tensors)

    @classmethod
    def load(cls, directory: str | Path, *, device: str | None = None) -> Self:
        """Load the model that `save` wrote to `directory`. It gives identical scores."""
        metadata, tensors = read_model(Path(directory))
        load_engine: Callable[..., Engine] = load_row_engine
        if metadata.is_legacy:
            load_engine = LegacyEngine
        elif metadata.series:
            load_engine = load_series_engine
        engine = load_engine(metadata, tensors, choose_device(device))
        model = cls(
            engine.window,
            metadata.network,
            random_state=metadata.seed,
            state=metadata.state,
            device=device,
        )
        model._network_kind, model._state, model._seed = (
            metadata.network,
            metadata.state,
            metadata.seed,
        )
        model.channels_ = list(metadata.channels)
        return model._set_engine(engine, metadata.threshold)

    def _set_engine(self, engine: Engine, threshold: float) -> Self:
        self._engine, self.threshold_, self.window_ = engine, threshold, engine.window
        self.lookahead_, self.context_ = engine.lookahead, engine.context
        self.is_legacy_ = isinstance(engine, LegacyEngine)
        self.conflicts_ = pd.DataFrame(engine.tuning.conflicts, columns=list(Conflict._fields))
        self.missed_ = pd.DataFrame(engine.tuning.missed, columns=list(MissedIncident._fields))
        labels = engine.tuning.labels[: len(engine.tuning.interpretations)]
        self.interpretations_ = pd.DataFrame(
            engine.tuning.interpretations, labels, list(Interpretation._fields)
        )
        self.guesses_, self.notes_ = list(engine.notes), list(engine.tuning.notes)
        return self

    def _require_fitted(self) -> None:
        if not hasattr(self, "channels_"):
            raise InputError("The model has not been trained. Call fit first.")

    def _build_timeline(self, series: Any) -> Timeline:
        self._require_fitted()
        timeline = Timeline(series, self.channels_, self._state)
        self._engine.validate_index(timeline)
        return timeline

    def _detect_ranks(
        self,
        timeline: Timeline,
        ranks: slice,
        known_scores: np.ndarray | None = None,
        progress: ProgressCallback = ignore_progress,
    ) -> Detection:
        detection = create_detection(np.empty(ranks.stop - ranks.start))

        def detect_span(span: slice) -> None:
            parts = self._engine.detect_span(timeline, span, known_scores)
            for column, part in zip(detection, parts, strict=True):
                column[span.start - ranks.start : span.stop - ranks.start] = part

        self._map_spans(detect_span, ranks, progress)
        return detection

    def _find_main_mark(self, timeline: Timeline, ranks: slice) -> Hashable | None:
        """The label of the mark that takes most off the scores of `ranks`."""
        if not self._engine.tuning.labels:
            return None
        score, p, marks = self._detect_ranks(timeline, ranks)
        reductions = np.bincount(marks.clip(0), np.nan_to_num(p * score))
        return self._get_mark_label(int(reductions.argmax()) if reductions.any() else NO_MARK)

    def _map_spans[Result](
        self, function: Callable[[slice], Result], ranks: slice, progress: ProgressCallback
    ) -> list[Result]:
        spans = self._engine.split_ranks(ranks)
        results: list[Result] = []
        progress(0.0, "Scoring")
        for result in map_in_threads(function, spans):
            results.append(result)
            progress(len(results) / len(spans), "Scoring")
        return results

    def _get_mark_label(self, mark: int) -> Hashable | None:
        return None if mark == NO_MARK else self._engine.tuning.labels[mark]


def _sort_scores(timeline: Timeline, known_score: Any) -> np.ndarray | None:
    """`known_score`, which is in the order of the series' rows, by rank."""
    if known_score is None:
        return None
    scores = np.asarray(known_score, float)
    if scores.shape != (len(timeline),):
        raise InputError(
            f"known_score has shape {scores.shape}; series has {len(timeline)} rows. "
            "Pass one score for each row."
        )
    return scores[timeline.get_positions(slice(None))]
