"""The published algorithm, with its errata applied."""

import numpy as np
import pandas as pd
from sklearn.dummy import DummyClassifier
from sklearn.neighbors import LocalOutlierFactor

from ldaad_core import LDAAD
from tests.labels.synthetic import flip_labels, make_clusters


def record_fits(y, groups=None, **options):
    """Return the fitted cleaner, and the train and test masks of each classifier fit."""
    fits = []

    class RecordingClassifier(DummyClassifier):
        def fit(self, X, y):
            self.train_values_ = set(X[:, 0])
            return super().fit(X, y)

        def predict(self, X):
            fits.append((self.train_values_, set(X[:, 0])))
            return super().predict(X)

    X = np.column_stack([np.arange(len(y)), np.random.default_rng(0).normal(size=len(y))])
    detector = LocalOutlierFactor(contamination=0.2)
    cleaner = LDAAD(method="paper", detector=detector, classifier=RecordingClassifier(), **options)
    cleaner.fit(X, y, groups)
    values = sorted(set().union(*(predicted for _, predicted in fits)))
    return cleaner, [tuple(np.isin(values, list(rows)) for rows in fit) for fit in fits]


def test_low_risk_rows_get_m_votes_and_high_risk_rows_k_times_m():
    cleaner, fits = record_fits(np.arange(200) % 2)
    is_high_risk = (cleaner.report_["risk"] == "high").to_numpy()
    trained, predicted = np.sum(fits, axis=0)
    assert is_high_risk.sum() == 40
    np.testing.assert_array_equal(predicted, np.where(is_high_risk, 50, 5))
    np.testing.assert_array_equal(trained, np.where(is_high_risk, 0, 45))
    assert not any((train_mask & test_mask).any() for train_mask, test_mask in fits)


def test_no_fit_votes_on_a_group_that_it_was_trained_on():
    groups = np.arange(200) // 7
    _, fits = record_fits(np.arange(200) % 2, groups, n_folds=4, n_repeats=2)
    assert all(
        set(groups[train_mask]).isdisjoint(groups[test_mask]) for train_mask, test_mask in fits
    )


def test_times_are_held_out_in_blocks():
    minutes = np.random.default_rng(0).permutation(600)
    times = pd.Timestamp("2024", tz="Europe/Oslo") + pd.to_timedelta(minutes, "min")
    _, fits = record_fits(np.arange(600) % 2, times, n_folds=3, n_repeats=2)
    assert all(np.diff(test_mask[np.argsort(minutes)]).sum() <= 8 for _, test_mask in fits)


def test_default_detector_and_forest_clean_labels():
    X, truth = make_clusters([150, 80, 70])
    cleaner = LDAAD(method="paper", n_folds=3, n_repeats=1, random_state=0)
    _, labels = cleaner.fit_resample(X, flip_labels(truth, 0.15))
    assert (labels == truth[cleaner.sample_indices_]).mean() > 0.97
    assert len(labels) > 240


def test_gru_is_accurate_and_independent_of_n_jobs():
    X, truth = make_clusters([120, 80])
    options = {"method": "paper", "detector": "lof", "classifier": "gru", "random_state": 0}
    first, second = (
        LDAAD(n_folds=2, n_repeats=1, n_jobs=n_jobs, **options).fit(X, flip_labels(truth, 0.05))
        for n_jobs in (1, 2)
    )
    assert (first.report_["proposed"] == truth).mean() > 0.85
    np.testing.assert_array_equal(first.votes_, second.votes_)
