"""The compared methods. Each returns class probabilities for a trial's test rows."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from cleanlab.classification import CleanLearning
from sklearn.base import BaseEstimator
from sklearn.dummy import DummyClassifier
from sklearn.ensemble import RandomForestClassifier

from benchmarks.papers.coteaching import run_co_teaching_plus
from benchmarks.papers.dividemix import run_divide_mix
from benchmarks.papers.rad import select_rad_rows
from benchmarks.papers.trials import LabelledRows, Trial
from ldaad_core import LDAAD
from ldaad_core.labels.gru import GRUClassifier
from ldaad_core.labels.selection import apply_actions

CLASSIFIERS = {"forest": RandomForestClassifier, "gru": GRUClassifier}


class RandomDetector(BaseEstimator):
    """A detector that flags half of the rows at random."""

    def __init__(self, random_state: int | None = None) -> None:
        self.random_state = random_state

    def fit_predict(self, X: np.ndarray) -> np.ndarray:
        return np.random.default_rng(self.random_state).choice([-1, 1], len(X))


def fit_paper_method(trial: Trial, **options: Any) -> LDAAD:
    options = {"n_folds": trial.folds, "n_repeats": trial.repeats, **options}
    cleaner = LDAAD(method="paper", random_state=trial.seed, **options)
    return cleaner.fit(trial.split.train.features, trial.split.train.labels)


def get_low_risk_mask(trial: Trial, detector: str = "isolation_forest") -> np.ndarray:
    """Mask of low-risk rows. The votes are unused, so a dummy classifier produces them."""
    cleaner = fit_paper_method(trial, detector=detector, classifier=DummyClassifier(), n_repeats=1)
    return (cleaner.report_["risk"] == "low").to_numpy()


def predict_after_cleaning(
    trial: Trial, report: pd.DataFrame, classifier: str = "forest"
) -> np.ndarray:
    """The paper's last step: train on the rows that `report` keeps, with their new labels."""
    train = trial.split.train
    final = apply_actions(train.labels, report)
    rows = LabelledRows(train.features[final.is_kept], final.to_codes()[final.is_kept])
    return _fit_and_predict(trial, rows, classifier)


def _fit_and_predict(trial: Trial, rows: LabelledRows, classifier: str = "forest") -> np.ndarray:
    model = CLASSIFIERS[classifier](random_state=trial.seed).fit(rows.features, rows.labels)
    probabilities = np.zeros((len(trial.split.test.labels), trial.split.n_classes))
    probabilities[:, model.classes_] = model.predict_proba(trial.split.test.features)
    return probabilities


def _run_baseline(trial: Trial, classifier: str) -> np.ndarray:
    return _fit_and_predict(trial, trial.split.train, classifier)


def _run_on_subset(trial: Trial, is_kept: np.ndarray) -> np.ndarray:
    train = trial.split.train
    return _fit_and_predict(trial, LabelledRows(train.features[is_kept], train.labels[is_kept]))


def _run_paper_method(trial: Trial, classifier: str, **options: Any) -> np.ndarray:
    report = fit_paper_method(trial, classifier=classifier, **options).report_
    return predict_after_cleaning(trial, report, classifier)


def _run_default_method(trial: Trial) -> np.ndarray:
    train = trial.split.train
    cleaner = LDAAD(random_state=trial.seed).fit(train.features, train.labels)
    return predict_after_cleaning(trial, cleaner.report_)


def _run_cleanlab(trial: Trial) -> np.ndarray:
    forest, train = RandomForestClassifier(random_state=trial.seed), trial.split.train
    learner = CleanLearning(forest, seed=trial.seed, find_label_issues_kwargs={"n_jobs": 1})
    issues = learner.find_label_issues(train.features, train.labels)
    return _run_on_subset(trial, ~issues["is_label_issue"].to_numpy())


def _run_rad(trial: Trial, n_clean: int) -> np.ndarray:
    clean_pool = trial.split.clean_pool
    clean = LabelledRows(clean_pool.features[:n_clean], clean_pool.labels[:n_clean])
    return _fit_and_predict(trial, select_rad_rows(clean, trial.split.train, trial.seed))


METHODS: dict[str, Callable[[Trial], np.ndarray]] = {
    "forest": partial(_run_baseline, classifier="forest"),
    "gru": partial(_run_baseline, classifier="gru"),
    "rad-10": partial(_run_rad, n_clean=10),
    "rad-100": partial(_run_rad, n_clean=100),
    "rad-1000": partial(_run_rad, n_clean=1000),
    "co-teaching+": lambda trial: run_co_teaching_plus(trial.split, trial.wrong_share, trial.seed),
    "dividemix": lambda trial: run_divide_mix(trial.split, trial.seed),
    "cleanlab": _run_cleanlab,
    "paper-forest": partial(_run_paper_method, classifier="forest"),
    "paper-gru": partial(_run_paper_method, classifier="gru"),
    "default": _run_default_method,
    "split-alone": lambda trial: _run_on_subset(trial, get_low_risk_mask(trial)),
    "votes-alone": partial(_run_paper_method, classifier="forest", detector=RandomDetector()),
}
