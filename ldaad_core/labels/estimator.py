"""The `LDAAD` estimator: validates its parameters, runs the stages and stores their results."""

from numbers import Integral, Real
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.base import BaseEstimator
from sklearn.ensemble import IsolationForest, RandomForestClassifier
from sklearn.neighbors import LocalOutlierFactor
from sklearn.utils import Tags

from ldaad_core.errors import InputError
from ldaad_core.labels.estimate import LabelEstimate, estimate_from_votes
from ldaad_core.labels.events.model import fit_event_model, has_events
from ldaad_core.labels.events.timeline import (
    Timeline,
    build_timeline,
    number_events,
    select_fold_groups,
)
from ldaad_core.labels.notes import build_data_notes
from ldaad_core.labels.preprocessing.copies import find_duplicates, link_copies
from ldaad_core.labels.preprocessing.dataset import (
    Dataset,
    convert_to_column,
    make_dataset,
)
from ldaad_core.labels.preprocessing.encoding import convert_to_frame
from ldaad_core.labels.preprocessing.pred_probs import convert_pred_probs
from ldaad_core.labels.risk import RiskSplit, split_by_risk
from ldaad_core.labels.selection import Selection, apply_actions, build_report
from ldaad_core.labels.voting.cross_validation import CrossValidator, compute_cross_validated_votes
from ldaad_core.labels.voting.ensemble import compute_ensemble_votes
from ldaad_core.labels.voting.forest import get_default_repeats
from ldaad_core.progress import ProgressCallback, ignore_progress, scale_progress
lazy from ldaad_core.labels.gru import GRUClassifier  # torch takes seconds to import

THRESHOLD_PARAMETERS = ("th_r", "th_g", "relabel_above", "drop_above", "anomaly_above", "max_loss")
# Training probability of a high-risk row. The paper's 0 never learns a rare type of anomaly.
HIGH_RISK_TRAINING_PROBABILITY = 0.8
NORMAL_CLASS_NAMES = {
    "normal",
    "benign",
    "ok",
    "good",
    "healthy",
    "nominal",
    "legitimate",
    "inlier",
}


class LDAAD(BaseEstimator):
    """Detect wrong labels in a table and propose corrections.

    An anomaly detector splits each class into low and high risk, classifiers vote on rows that
    they were not trained on, and (except in the paper's method) the votes are calibrated.

    Parameters
    ----------
    method : {"calibrated", "paper"}
        "paper" is the algorithm of Pan, Kalander and Wang, with its defaults.
    detector : {"isolation_forest", "lof"} or scikit-learn outlier detector
        Outlier detector for the risk split.
    classifier : {"forest", "gru"} or scikit-learn classifier
        Classifier for the out-of-fold votes.
    n_folds, n_repeats : int, optional
        K and M. The paper's are 10 and 5. The calibrated forest takes 3 folds and, by the
        table's size, 4 to 12 repeats; another calibrated classifier takes 5 and 1.
    th_r, th_g, relabel_above, drop_above, anomaly_above, max_loss : float, optional
        Thresholds of automatic cleaning. See `Selection` for their meaning and defaults.
    normal_class : label, optional
        By default a class with a name such as "normal" or "benign", or else the largest.
    n_jobs : int or None
        Number of parallel fits; -1 uses all cores. The result does not depend on it.
    random_state : int, RandomState or None
        The same seed gives the same result.

    Attributes
    ----------
    report_ : DataFrame
        `risk`, `proposed`, `confidence`, `p_wrong`, `action` and `event`, with the index of X.
    classes_, normal_class_
        The labels in sorted order, and the normal one.
    probabilities_, votes_ : arrays of shape (rows, classes)
        The probability of each true label, and the out-of-fold votes that it is made from.
    risk_scores_ : array
        Anomaly score within the row's class; above 0 the detector flags the row.
    judged_ : array of bool
        False where a row has no label, is trusted, or is in a class of fewer than 10 rows.
    n_wrong_, confusion_ : float, DataFrame
        Expected wrong labels under the noise model: in all, and by given (rows) and true (columns)
        class. Errors that depend on the features make it far too low; only an audit counts them.
    twins_, conflicting_ : arrays
        Index of the first row with identical features; whether the duplicates' labels differ.
    notes_ : list of str
        What could not be judged and why, in plain sentences.
    selection_ : Selection
        The thresholds that `report_` was made with.
    sample_indices_ : array
        After `fit_resample`, the indices of the kept rows.

    Examples
    --------
    >>> X = np.random.default_rng(0).normal(size=(300, 2)) + np.repeat([0, 8], 150)[:, None]
    >>> y = np.repeat(["normal", "fault"], 150)
    >>> y[::30] = y[::30][::-1]
    >>> report = LDAAD(random_state=0).fit(X, y).report_
    >>> report.index[report["p_wrong"] > 0.5].tolist()
    [0, 30, 60, 90, 120, 150, 180, 210, 240, 270]
    """

    def __init__(
        self,
        *,
        method: str = "calibrated",
        detector: Any = "isolation_forest",
        classifier: Any = "forest",
        n_folds: int | None = None,
        n_repeats: int | None = None,
        th_r: float | None = Selection.th_r,
        th_g: float | None = Selection.th_g,
        relabel_above: float | None = Selection.relabel_above,
        drop_above: float | None = Selection.drop_above,
        anomaly_above: float | None = Selection.anomaly_above,
        max_loss: float | None = Selection.max_loss,
        normal_class: Any = None,
        n_jobs: int | None = -1,
        random_state: Any = None,
    ) -> None:
        self.method = method
        self.detector = detector
        self.classifier = classifier
        self.n_folds = n_folds
        self.n_repeats = n_repeats
        self.th_r = th_r
        self.th_g = th_g
        self.relabel_above = relabel_above
        self.drop_above = drop_above
        self.anomaly_above = anomaly_above
        self.max_loss = max_loss
        self.normal_class = normal_class
        self.n_jobs = n_jobs
        self.random_state = random_state

    def fit(
        self,
        X: Any,
        y: Any,
        groups: Any = None,
        *,
        times: Any = None,
        trusted: Any = None,
        pred_probs: Any = None,
        progress: ProgressCallback = ignore_progress,
    ) -> Self:
        """Estimate the probability that each label in `y` is wrong.

        Parameters
        ----------
        X : DataFrame or array
            Numbers, text, categories, booleans and times; missing values are allowed.
        y : array-like
            Labels of any type. A row whose label is missing is kept and gets a proposal.
        groups : array-like, optional
            Devices, whose rows are held out together, or times, held out in blocks.
        times : array-like, optional
            Each row's time: datetimes, durations or numbers, in any order. Consecutive suspect
            rows of one device with the same given and proposed label share an `event` id.
            If anomaly labels come in runs, rows are judged with their neighbours in time.
        trusted : array-like of bool, optional
            Rows that a person has confirmed: always among the training rows, and never changed.
        pred_probs : array or DataFrame of shape (rows, classes), optional
            Out-of-sample probabilities of your own model, which replace the classifier's votes.
            An array has the order of `classes_`; a DataFrame has a column named after each class.
        progress : callable
            Called with the completed fraction and the current step. It may raise `Cancelled`.
        """
        self._validate_parameters()
        frame = convert_to_frame(X)
        progress(0.0, "Preparing the table")
        timeline = None if times is None else build_timeline(groups, times, len(frame))
        if timeline:
            groups = select_fold_groups(groups, timeline, len(frame))
        data = make_dataset(frame, y, groups, trusted)
        normal_code = self._resolve_normal_code(data)
        own_votes = self._convert_pred_probs(pred_probs, data, frame.index)
        rng = _make_generator(self.random_state)
        twins, is_conflicting = find_duplicates(frame, data.given)
        if self.method == "calibrated":
            data = link_copies(data, twins, is_conflicting)
        risk = split_by_risk(
            data, self._make_detector(), rng, self.n_jobs, scale_progress(progress, 0.02, 0.15)
        )
        estimate = self._estimate_labels(
            data, risk, timeline, normal_code, own_votes, rng, scale_progress(progress, 0.15, 0.97)
        )
        progress(0.97, "Writing the report")
        self.votes_, self.judged_ = estimate.votes, estimate.is_judged
        self.classes_, self.n_features_in_ = data.classes.to_numpy(), frame.shape[1]
        self.normal_class_, self.risk_scores_ = data.classes.tolist()[normal_code], risk.scores
        self.selection_ = self._build_selection(normal_code, estimate.protected_codes)
        self.twins_, self.conflicting_ = twins, is_conflicting
        self.notes_ = estimate.notes + build_data_notes(data, is_conflicting)
        self._store_report(data, risk, estimate.probabilities, frame.index, timeline)
        progress(1.0, "Done")
        return self

    def fit_resample(
        self,
        X: Any,
        y: Any,
        groups: Any = None,
        *,
        times: Any = None,
        trusted: Any = None,
        pred_probs: Any = None,
        progress: ProgressCallback = ignore_progress,
    ) -> tuple[Any, Any]:
        """Call `fit`, then return the kept rows of `X` and their cleaned labels."""
        report = self.fit(
            X, y, groups, times=times, trusted=trusted, pred_probs=pred_probs, progress=progress
        ).report_
        final = apply_actions(convert_to_column(y, len(report), "y"), report)
        kept_rows = self.sample_indices_ = np.flatnonzero(final.is_kept)
        return _take_rows(X, X, kept_rows), _take_rows(y, final.labels, kept_rows)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.sparse = tags.input_tags.string = True
        return tags

    def _validate_parameters(self) -> None:
        if self.method not in ("calibrated", "paper"):
            raise InputError(f"`method` is {self.method!r}. Use 'calibrated' or 'paper'.")
        choices = {"detector": ("isolation_forest", "lof"), "classifier": ("forest", "gru")}
        for name, allowed in choices.items():
            value = getattr(self, name)
            if not (isinstance(value, BaseEstimator) or value in allowed):
                raise InputError(
                    f"`{name}` is {value!r}. "
                    f"Use {allowed[0]!r}, {allowed[1]!r} or a scikit-learn estimator."
                )
        for name, minimum in ("n_folds", 2), ("n_repeats", 1):
            value = getattr(self, name)
            if not (
                value is None or (isinstance(value, Integral) and minimum <= int(value) <= 1000)
            ):
                raise InputError(f"`{name}` is {value!r}. Use an integer from {minimum} to 1000.")
        if not (self.n_jobs is None or (isinstance(self.n_jobs, Integral) and self.n_jobs != 0)):
            raise InputError(f"`n_jobs` is {self.n_jobs!r}. Use a core count, or -1 for all.")
        for name in THRESHOLD_PARAMETERS:
            value = getattr(self, name)
            if not (value is None or (isinstance(value, Real) and 0 <= float(value) <= 1)):
                raise InputError(f"`{name}` is {value!r}. Use a number from 0 to 1.")

    def _convert_pred_probs(
        self, pred_probs: Any, data: Dataset, index: pd.Index
    ) -> np.ndarray | None:
        if pred_probs is None:
            return None
        if self.method == "paper":
            raise InputError(
                "`pred_probs` cannot be used with `method='paper'`, which counts the votes of its "
                "own classifiers. Use the default method."
            )
        return convert_pred_probs(pred_probs, data.classes, data.is_labelled, index)

    def _resolve_normal_code(self, data: Dataset) -> int:
        names = data.classes.tolist()
        if self.normal_class is None:
            has_normal_name = np.array(
                [str(name).strip(" .").lower() in NORMAL_CLASS_NAMES for name in names]
            )
            counts = data.class_counts
            return int(np.argmax(counts * has_normal_name if has_normal_name.any() else counts))
        if self.normal_class not in names:
            raise InputError(
                f"`normal_class` is {self.normal_class!r}, which is not among the labels. "
                f"Choose one of them, such as {names[data.class_counts.argmax()]!r}."
            )
        return names.index(self.normal_class)

    def _make_detector(self) -> BaseEstimator:
        if self.detector == "isolation_forest":
            return IsolationForest(n_estimators=100 if self.method == "paper" else 12)
        return LocalOutlierFactor() if self.detector == "lof" else self.detector

    def _make_classifier(self) -> BaseEstimator:
        if self.classifier == "gru":
            return GRUClassifier()
        return RandomForestClassifier() if self.classifier == "forest" else self.classifier

    def _estimate_labels(
        self,
        data: Dataset,
        risk: RiskSplit,
        timeline: Timeline | None,
        normal_code: int,
        own_votes: np.ndarray | None,
        rng: np.random.Generator,
        progress: ProgressCallback,
    ) -> LabelEstimate:
        """Judge whole events where the labels come in runs along `timeline`, and else each row."""
        votes, is_calibrated = own_votes, self.method == "calibrated"
        if is_calibrated and timeline and has_events(data, timeline, normal_code):
            if votes is None and self.classifier != "forest":
                votes = self._compute_votes(data, risk, rng, scale_progress(progress, 0, 0.8))
                progress = scale_progress(progress, 0.8, 1)
            return fit_event_model(data, timeline, normal_code, votes, rng, self.n_jobs, progress)
        if votes is None:
            votes = self._compute_votes(data, risk, rng, scale_progress(progress, 0, 0.9))
        if is_calibrated:
            progress(0.9, "Calibrating the votes")
        return estimate_from_votes(data, votes, normal_code, is_calibrated, own_votes is not None)

    def _compute_votes(
        self, data: Dataset, risk: RiskSplit, rng: np.random.Generator, progress: ProgressCallback
    ) -> np.ndarray:
        if self.method == "paper":
            validator = CrossValidator(
                self._make_classifier(),
                self.n_folds or 10,
                self.n_repeats or 5,
                is_paper_method=True,
            )
            return compute_cross_validated_votes(
                data, validator, data.is_labelled & ~risk.is_high, rng, self.n_jobs, progress
            )
        if self.classifier == "forest":
            n_folds = self.n_folds or 3
            n_repeats = self.n_repeats or get_default_repeats(len(data.given))
            training_probabilities = np.where(risk.is_high, HIGH_RISK_TRAINING_PROBABILITY, 1.0)
            return compute_ensemble_votes(
                data, training_probabilities, n_folds, n_repeats, rng, self.n_jobs, progress
            ).blend()
        validator = CrossValidator(
            self._make_classifier(), self.n_folds or 5, self.n_repeats or 1, is_paper_method=False
        )
        return compute_cross_validated_votes(
            data, validator, data.is_labelled, rng, self.n_jobs, progress
        )

    def _build_selection(self, normal_code: int, protected: list[int]) -> Selection:
        thresholds = {name: getattr(self, name) for name in THRESHOLD_PARAMETERS}
        return Selection(
            method=self.method,
            normal=normal_code,
            protected=protected,
            **{name: float(value) for name, value in thresholds.items() if value is not None},
        )

    def _store_report(
        self,
        data: Dataset,
        risk: RiskSplit,
        probabilities: np.ndarray,
        index: pd.Index,
        timeline: Timeline | None,
    ) -> None:
        unjudged_rows = np.flatnonzero(data.is_labelled & ~self.judged_)
        probabilities[unjudged_rows] = np.eye(len(data.classes))[data.given[unjudged_rows]]
        report = build_report(
            probabilities, data.given, risk.is_high, self.judged_, self.selection_
        )
        report["event"] = number_events(timeline, data.given, report["proposed"].to_numpy())
        report["proposed"] = data.classes.take(report["proposed"])
        self.probabilities_, self.report_ = probabilities, report.set_axis(index)
        self.n_wrong_ = float(report["p_wrong"].sum())
        # Codes are shifted by 1, so that unlabelled rows (-1) fall in bin 0, which is discarded.
        expected_counts = [np.bincount(data.given + 1, column)[1:] for column in probabilities.T]
        self.confusion_ = pd.DataFrame(
            np.transpose(expected_counts), data.classes.rename("given"), data.classes.rename("true")
        )


def _make_generator(random_state: Any) -> np.random.Generator:
    try:
        return np.random.default_rng(random_state)
    except (TypeError, ValueError) as error:
        raise InputError(
            f"`random_state` is {random_state!r}. Use an integer seed >= 0."
        ) from error


def _take_rows(original: Any, values: Any, rows: np.ndarray) -> Any:
    """Select `rows` of `values`, in the container type of `original`."""
    if isinstance(original, pd.DataFrame):
        return pd.DataFrame(values).iloc[rows]
    if isinstance(original, pd.Series):
        return values.iloc[rows]
    if sparse.issparse(original):
        return values.tocsr()[rows]
    if isinstance(original, list):
        items = list(values)
        return [items[row] for row in rows]
    return np.asarray(values)[rows]
