"""The estimator's contract, for both methods."""

import json
import threading
import time
from dataclasses import asdict

import numpy as np
import pandas as pd
import pytest
from imblearn.pipeline import make_pipeline
from joblib import parallel_config
from joblib.parallel import ThreadingBackend
from scipy import sparse
from sklearn.base import clone
from sklearn.covariance import EllipticEnvelope
from sklearn.dummy import DummyClassifier
from sklearn.ensemble import IsolationForest
from sklearn.linear_model import LogisticRegression, RidgeClassifier
from sklearn.neighbors import KNeighborsClassifier
from sklearn.tree import ExtraTreeClassifier
from sklearn.utils.estimator_checks import parametrize_with_checks

from ldaad_core import LDAAD
from ldaad_core.errors import Cancelled, InputError
from ldaad_core.labels.selection import Selection, build_report
from tests.labels.synthetic import flip_labels, make_clusters

FAST_PARAMETERS = {
    "calibrated": {"n_repeats": 4},
    "paper": {
        "method": "paper",
        "n_folds": 3,
        "n_repeats": 2,
        "detector": IsolationForest(n_estimators=10),
        "classifier": ExtraTreeClassifier(min_samples_leaf=8, max_features=None),
    },
}


@pytest.fixture(params=FAST_PARAMETERS)
def cleaner(request):
    return LDAAD(random_state=0, **FAST_PARAMETERS[request.param])


@pytest.fixture
def noisy_data():
    X, truth = make_clusters([300, 100])
    return X, flip_labels(truth, 0.1), truth


EXPECTED_FAILED_CHECKS = {
    "check_complex_data": "A column that is not real-valued or datetime is encoded as categories."
}


@parametrize_with_checks(
    [LDAAD(n_folds=2, n_repeats=1, n_jobs=1, detector="lof", random_state=0)],
    expected_failed_checks=lambda estimator: EXPECTED_FAILED_CHECKS,
    xfail_strict=True,
)
def test_scikit_learn_estimator_checks(estimator, check):
    check(estimator)


def test_report_is_consistent_with_fitted_attributes(cleaner, noisy_data):
    X, y, _ = noisy_data
    index = pd.Index(np.arange(len(y)) // 2, name="repeated")
    report = cleaner.fit(pd.DataFrame(X, index), y).report_
    assert list(report) == ["risk", "proposed", "confidence", "p_wrong", "action", "event"]
    assert report.index.equals(index)
    assert set(report["risk"]) == {"low", "high"}
    np.testing.assert_allclose(cleaner.probabilities_.sum(axis=1), 1, atol=1e-6)
    p_given = cleaner.probabilities_[np.arange(len(y)), y]
    np.testing.assert_allclose(report["p_wrong"], 1 - p_given, atol=1e-6)
    np.testing.assert_allclose(report["confidence"], cleaner.probabilities_.max(axis=1))
    np.testing.assert_allclose(cleaner.confusion_.sum(axis=1), np.bincount(y), rtol=1e-6)
    assert cleaner.n_wrong_ == pytest.approx(len(y) - np.trace(cleaner.confusion_), abs=1e-3)


def test_stored_results_rebuild_the_report(cleaner, noisy_data):
    X, y, _ = noisy_data
    report = cleaner.fit(X, y).report_
    selection = Selection(**json.loads(json.dumps(asdict(cleaner.selection_))))
    assert selection == cleaner.selection_
    is_high_risk = (report["risk"] == "high").to_numpy()
    rebuilt = build_report(cleaner.probabilities_, y, is_high_risk, cleaner.judged_, selection)
    pd.testing.assert_frame_equal(rebuilt, report.drop(columns="event"))


def test_result_depends_on_seed_but_not_n_jobs(cleaner, noisy_data):
    X, y, _ = noisy_data
    first, second, other = (
        clone(cleaner).set_params(n_jobs=n_jobs, random_state=seed).fit(X, y).report_
        for n_jobs, seed in [(1, 0), (3, 0), (1, 1)]
    )
    pd.testing.assert_frame_equal(first, second, check_exact=True)
    assert not first.equals(other)


@pytest.mark.parametrize(
    "names",
    [
        np.array(["ok", "fault"]),
        np.array([False, True]),
        np.array([-1, 7], np.int8),
        pd.Series(["ok", "fault"], dtype=pd.CategoricalDtype(["unused", "ok", "fault"])),
        pd.Series([0, 1], dtype="Int64"),
        pd.Series([0, "fault"], dtype=object),
    ],
    ids=lambda names: str(names.dtype),
)
def test_fit_resample_preserves_label_type(names, noisy_data):
    X, codes, truth = noisy_data
    cleaner, y = LDAAD(random_state=0, n_repeats=3), names.take(codes)
    original_y = y.copy()
    X_clean, y_clean = cleaner.fit_resample(X, y)
    kept_rows = cleaner.sample_indices_
    assert type(y_clean) is type(y)
    assert y_clean.dtype == y.dtype or isinstance(y, np.ndarray)
    assert (np.asarray(y_clean) == np.asarray(names.take(truth[kept_rows]))).mean() > 0.98
    np.testing.assert_array_equal(X_clean, X[kept_rows])
    np.testing.assert_array_equal(y, original_y)


@pytest.mark.parametrize("container", [pd.DataFrame, sparse.csr_matrix, np.ndarray.tolist])
def test_fit_resample_preserves_container_type(container, noisy_data):
    X, y, _ = noisy_data
    cleaner = LDAAD(random_state=0, **FAST_PARAMETERS["paper"])
    X_clean, y_clean = cleaner.fit_resample(container(X), pd.DataFrame({"state": y}))
    assert type(X_clean) is type(container(X))
    assert list(y_clean) == ["state"]
    assert np.shape(X_clean)[0] == len(y_clean) == len(cleaner.sample_indices_) < len(y)


def test_cleaning_improves_a_classifier_in_a_pipeline(cleaner, noisy_data):
    X, y, truth = noisy_data
    pipeline = make_pipeline(cleaner, KNeighborsClassifier(1)).fit(X, y)
    assert pipeline.score(X, truth) > 0.97 > (y == truth).mean()


def test_text_column_with_missing_values_is_predictive(cleaner):
    rng = np.random.default_rng(0)
    truth = rng.integers(3, size=600)
    X = pd.DataFrame({"link": np.array(["up", "down", None])[truth], "load": rng.random(600)})
    y = flip_labels(truth, 0.1)
    assert (cleaner.fit(X, y).report_["proposed"] == truth).mean() > 0.96


def test_unlabelled_rows_are_kept_with_a_proposal(cleaner, noisy_data):
    X, y, truth = noisy_data
    labels = pd.Series(y).map({0: "ok", 1: "fault"}).mask(np.arange(len(y)) % 10 == 0)
    rows = cleaner.fit(X, labels).report_[::10]
    assert (rows["p_wrong"] == 0).all()
    assert (rows["action"] == "keep").all()
    assert ((rows["proposed"] == "fault") == truth[::10]).mean() > 0.9
    assert cleaner.classes_.tolist() == ["fault", "ok"]
    assert cleaner.confusion_.to_numpy().sum() == pytest.approx(360)


@pytest.mark.parametrize("trust_all", [False, True])
def test_trusted_rows_are_never_changed(cleaner, noisy_data, trust_all):
    X, y, truth = noisy_data
    trusted = (y != truth) | trust_all
    rows = cleaner.fit(X, y, trusted=trusted).report_[trusted]
    assert (rows["p_wrong"] == 0).all()
    assert (rows["action"] == "keep").all()
    assert (rows["proposed"] == y[trusted]).all()


def test_small_classes_are_not_judged(cleaner, noisy_data):
    X, y, _ = noisy_data
    y[:13] = np.repeat([2, 3, 4], [1, 3, 9])
    rows = cleaner.fit(X, y).report_[:13]
    assert (rows["p_wrong"] == 0).all()
    assert (rows["action"] == "keep").all()
    assert any('"2", "3", "4"' in note for note in cleaner.notes_)


def test_class_confined_to_one_group_is_not_judged(cleaner):
    X, y = make_clusters([200, 100, 40])
    groups = np.where(y == 2, 99, np.arange(340) % 12)
    rows = cleaner.fit(X, y, groups).report_[y == 2]
    assert (rows["p_wrong"] == 0).all()
    assert (rows["action"] == "keep").all()
    assert cleaner.notes_


@pytest.mark.parametrize("y", [[0, 1], [0, 0, 0, 1], [0] * 30 + [1], [0, 1] * 15])
def test_tiny_and_constant_tables_are_fitted(y):
    cleaner = LDAAD(random_state=0, n_repeats=2).fit(np.ones((len(y), 1)), y)
    assert (cleaner.report_["action"] == "keep").all()
    assert cleaner.notes_


def test_conflicting_duplicates_are_reported(cleaner):
    X = pd.DataFrame({"a": [1, 2, 1, 2, None, None, 1, 3], "b": [*"xyxyzzx", ["list"]]})
    cleaner.fit(X, ["p", "p", "q", "p", "q", "p", None, "q"])
    assert cleaner.twins_.tolist() == [0, 1, 0, 1, 4, 4, 0, 7]
    assert np.flatnonzero(cleaner.conflicting_).tolist() == [0, 2, 4, 5]
    assert any("same features" in note for note in cleaner.notes_)


@pytest.mark.parametrize(
    ("names", "normal_class", "expected"),
    [(["b", "a"], None, "b"), (["attack", "Benign"], None, "Benign"), (["b", "a"], "a", "a")],
)
def test_normal_class_is_inferred_or_set(noisy_data, names, normal_class, expected):
    X, y, _ = noisy_data
    cleaner = LDAAD(normal_class=normal_class, n_repeats=1).fit(X, np.array(names)[y])
    assert cleaner.normal_class_ == cleaner.classes_[cleaner.selection_.normal] == expected


@pytest.mark.parametrize("method", FAST_PARAMETERS)
@pytest.mark.parametrize(
    "options",
    [
        {"detector": "lof", "classifier": LogisticRegression()},
        {"detector": EllipticEnvelope(), "classifier": RidgeClassifier()},
    ],
)
def test_custom_detectors_and_classifiers_are_accepted(method, options, noisy_data):
    X, y, truth = noisy_data
    cleaner = LDAAD(method=method, n_repeats=1, random_state=0, **options).fit(X, y)
    assert (cleaner.report_["proposed"] == truth).mean() > 0.97
    assert cleaner.risk_scores_[y != truth].mean() > cleaner.risk_scores_[y == truth].mean()


@pytest.mark.parametrize(
    ("options", "overrides", "message"),
    [
        ({}, {"y": np.zeros(40)}, "only one class"),
        ({}, {"y": [None] * 40}, "no values"),
        ({}, {"y": np.arange(40)}, "look like ids"),
        ({}, {"y": [0, 1]}, "40 rows but `y` has 2"),
        ({}, {"y": np.zeros((40, 2))}, "single column"),
        ({}, {"y": None}, "single column"),
        ({}, {"X": np.zeros(40)}, "two dimensions"),
        ({}, {"X": np.zeros((40, 0))}, "at least one feature column"),
        ({}, {"groups": np.zeros(40)}, "one group"),
        ({}, {"trusted": np.arange(40)}, "True or False"),
        ({"method": "other"}, {}, "`method` is 'other'"),
        ({"detector": "other"}, {}, "`detector` is 'other'"),
        ({"classifier": 3}, {}, "`classifier` is 3"),
        ({"n_folds": 1}, {}, "n_folds"),
        ({"n_jobs": 0}, {}, "n_jobs"),
        ({"random_state": -1}, {}, "`random_state` is -1"),
        ({"th_r": 70}, {}, "from 0 to 1"),
        ({"normal_class": "ok"}, {}, "not among the labels"),
    ],
)
def test_invalid_input_error_names_its_cause(options, overrides, message):
    with pytest.raises(InputError, match=message):
        LDAAD(**options).fit(**{"X": np.eye(40), "y": np.arange(40) % 2} | overrides)


def test_progress_increases_from_zero_to_one(cleaner, noisy_data):
    fractions = []
    cleaner.fit(*noisy_data[:2], progress=lambda done, step: fractions.append(done))
    assert fractions == sorted(fractions)
    assert (fractions[0], fractions[-1]) == (0, 1)


@pytest.mark.parametrize("n_jobs", [1, 2])
def test_a_run_can_be_cancelled_during_one_long_fit(noisy_data, n_jobs):
    started, released, fits = threading.Event(), threading.Event(), []

    class BlockingClassifier(DummyClassifier):
        def fit(self, X, y):
            started.set()
            fits.append(released.wait(60))
            return super().fit(X, y)

    def cancel_when_started(done, step):
        if started.is_set():
            raise Cancelled

    cleaner = LDAAD(method="paper", detector="lof", classifier=BlockingClassifier(), n_jobs=n_jobs)
    with pytest.raises(Cancelled):
        cleaner.fit(*noisy_data[:2], progress=cancel_when_started)
    assert not fits
    released.set()
    time.sleep(0.3)
    assert len(fits) < 50
    assert not hasattr(cleaner, "report_")


def test_fits_use_the_configured_joblib_backend(noisy_data):
    submitted = []

    class CountingBackend(ThreadingBackend):
        def submit(self, func, callback=None):
            submitted.append(len(func))
            return super().submit(func, callback)

    with parallel_config(backend=CountingBackend(nesting_level=0)):
        LDAAD(n_jobs=2, **FAST_PARAMETERS["paper"]).fit(*noisy_data[:2])
    assert sum(submitted) >= 3 * 2
