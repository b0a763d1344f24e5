"""The default method against cleanlab: time, ranking, error count and lost anomalies.

Run: python -m benchmarks.labels_peers DATA_DIRECTORY [--rows N] [--all-noises] [--peer forest]

A table with a `truth` column is used with its real label errors. Others get injected noise.
"""

import argparse
import time
import warnings
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
from cleanlab.filter import find_label_issues  # type: ignore[import-untyped]
from scipy.stats import gmean
from sklearn.ensemble import HistGradientBoostingClassifier, RandomForestClassifier
from sklearn.metrics import average_precision_score
from sklearn.model_selection import cross_val_predict

from benchmarks.labels_data import NOISE_SETTINGS, generate_cases
from ldaad_core.labels.estimator import LDAAD

PEERS = {
    "boosting": HistGradientBoostingClassifier(random_state=0),
    "forest": RandomForestClassifier(n_jobs=-1, random_state=0),
}


class CleaningResult(NamedTuple):
    p_wrong: np.ndarray
    is_changed: np.ndarray
    error_count: float


def run_ldaad(features: pd.DataFrame, labels: np.ndarray) -> CleaningResult:
    cleaner = LDAAD(random_state=0).fit(features, labels)
    report = cleaner.report_
    is_changed = (report["action"] != "keep").to_numpy()
    return CleaningResult(report["p_wrong"].to_numpy(), is_changed, cleaner.n_wrong_)


def run_cleanlab(peer: str, features: pd.DataFrame, labels: np.ndarray) -> CleaningResult:
    text = features.select_dtypes(exclude=["number", "bool"])
    matrix = features.assign(**{name: text[name].factorize()[0] for name in text}).to_numpy(float)
    probabilities = cross_val_predict(PEERS[peer], matrix, labels, cv=5, method="predict_proba")
    issues = find_label_issues(labels, probabilities, n_jobs=1)
    p_wrong = 1 - np.take_along_axis(probabilities, labels[:, None], 1)[:, 0]
    return CleaningResult(p_wrong, issues, issues.sum())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data_directory", type=Path)
    parser.add_argument("--rows", type=int)
    parser.add_argument("--all-noises", action="store_true")
    parser.add_argument("--peer", choices=PEERS, default="boosting")
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    warnings.filterwarnings("ignore", "The least populated class")
    methods, results = {"LDAAD": run_ldaad, "cleanlab": partial(run_cleanlab, options.peer)}, []
    noise_settings = NOISE_SETTINGS if options.all_noises else NOISE_SETTINGS[:1]
    cases = generate_cases(options.data_directory, options.rows, noise_settings, options.seed)
    for name, features, labels, truth in cases:
        is_wrong = labels != truth
        is_true_anomaly = ~is_wrong & (truth != np.bincount(truth).argmax())
        for method, run_method in methods.items():
            start = time.perf_counter()
            p_wrong, is_changed, error_count = run_method(features, labels)
            seconds = time.perf_counter() - start
            precision = average_precision_score(is_wrong, p_wrong)
            count_error = abs(error_count / is_wrong.sum() - 1)
            lost_share = is_changed[is_true_anomaly].mean()
            results.append((name, method, seconds, precision, count_error, lost_share))
    columns = ["table", "method", "seconds", "AP", "count error", "anomalies lost"]
    table = pd.DataFrame(results, columns=columns).groupby(["table", "method"]).mean().unstack()
    speedup = gmean(table["seconds", "cleanlab"] / table["seconds", "LDAAD"])
    table.loc["mean"] = table.mean()
    print(table.round(3).to_string())
    print(f"{speedup:.1f} times as fast (geometric mean)")


if __name__ == "__main__":
    main()
