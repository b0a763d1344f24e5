"""Ticket errors: the event model, its ablations and boosting with folds by device; then its scale.

Run: python -m benchmarks.labels_events [--scale] [TABLE ...]

A TABLE has the columns `device`, `time` (or `timestamp`) and `label`, with `normal` for no fault.
Its labels count as true. Without one, the recordings are simulated. Errors are always simulated.
"""

import argparse
import resource
import time
from concurrent.futures import ProcessPoolExecutor
from contextlib import nullcontext
from pathlib import Path
from unittest.mock import patch

import numpy as np
import pandas as pd
from scipy.special import expit
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.metrics import average_precision_score
from sklearn.model_selection import GroupKFold, cross_val_predict

from harness.tickets import NORMAL, corrupt_tickets, simulate_recordings
from ldaad_core import LDAAD, read_table
from ldaad_core.labels.events import scorer
from ldaad_core.labels.events.recording import Recording
from ldaad_core.labels.events.views import ViewBuilder

SIMULATIONS = {
    "3 devices": {"device_count": 3, "row_count": 3000, "size": 1.5},
    "12 devices": {"device_count": 12, "row_count": 1500, "event_rows": 150, "size": 1.0},
    "short events": {"device_count": 5, "row_count": 1000, "event_rows": 12, "size": 2.0},
}
SCALE_ROW_COUNTS = (100_000, 1_000_000)


def judge_rows_alone(recording: Recording, evidence: np.ndarray) -> np.ndarray:
    return np.asarray(
        expit(evidence + np.log(recording.is_anomaly.sum() / recording.is_normal.sum()))
    )


def build_shared_views(
    recording: Recording, weights: np.ndarray, _: bool, rng: np.random.Generator
) -> ViewBuilder:
    return ViewBuilder(recording, weights, False, rng)


ABLATIONS = {
    "LDAAD": nullcontext(),
    "no pooling": patch.object(scorer, "pool_evidence", judge_rows_alone),
    "no device baseline": patch.object(scorer, "ViewBuilder", build_shared_views),
    "no windows": patch.object(
        ViewBuilder,
        "_find_window_bounds",
        lambda self, _: (np.arange(self._sizes.sum()), np.arange(self._sizes.sum()) + 1),
    ),
    "one pass": patch.object(scorer, "PASS_COUNT", 1),
}


def measure_table(table: pd.DataFrame, seed: int) -> dict[str, float]:
    """Average precision of each method's ranking of the wrong rows."""
    labels = corrupt_tickets(table, seed=seed)
    features, scores = table.drop(columns=["device", "time", "label"]), {}
    for name, ablation in ABLATIONS.items():
        with ablation:
            cleaner = LDAAD(random_state=seed).fit(features, labels, table.device, times=table.time)
        scores[name] = cleaner.report_["p_wrong"]
    scores["no times"] = (
        LDAAD(random_state=seed).fit(features, labels, table.device).report_["p_wrong"]
    )
    folds = GroupKFold(min(5, table.device.nunique()))
    boosting = HistGradientBoostingClassifier(random_state=seed, categorical_features=None)
    probabilities = cross_val_predict(
        boosting, features, labels != NORMAL, groups=table.device, cv=folds, method="predict_proba"
    )
    scores["boosting"] = np.abs((labels != NORMAL) - probabilities[:, 1])
    return {name: average_precision_score(labels != table.label, p) for name, p in scores.items()}


def measure_scale(row_count: int) -> dict[str, float]:
    table = simulate_recordings(20, row_count // 20, 200, channel_count=50, size=2.0)
    labels, truth = corrupt_tickets(table), table.pop("label")
    devices, times = table.pop("device"), table.pop("time")
    wall_start, cpu_start = time.perf_counter(), time.process_time()
    report = LDAAD(random_state=0).fit(table, labels, devices, times=times).report_
    return {
        "seconds": time.perf_counter() - wall_start,
        "CPU seconds": time.process_time() - cpu_start,
        "peak GB": resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e9,  # as on Linux
        "AP": average_precision_score(labels != truth, report["p_wrong"]),
    }


def read_recordings(path: Path) -> pd.DataFrame:
    table = read_table(path).frame.rename(columns={"timestamp": "time"})
    table["label"] = np.where(table.label == NORMAL, NORMAL, "fault")
    return table.sort_values(["device", "time"], ignore_index=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tables", nargs="*", type=Path)
    parser.add_argument("--scale", action="store_true", help="measure time and memory instead")
    parser.add_argument("--seeds", type=int, default=3, help="draws of errors for each table")
    arguments = parser.parse_args()
    if arguments.scale:
        # One process per size, so that peak memory is measured separately.
        with ProcessPoolExecutor(1, max_tasks_per_child=1) as pool:
            print(
                pd.DataFrame(pool.map(measure_scale, SCALE_ROW_COUNTS), SCALE_ROW_COUNTS).round(3)
            )
        return
    tables = {path.stem: read_recordings(path) for path in arguments.tables} or {
        name: simulate_recordings(**options) for name, options in SIMULATIONS.items()
    }
    means = {
        name: pd.DataFrame(measure_table(table, seed) for seed in range(arguments.seeds)).mean()
        for name, table in tables.items()
    }
    print(pd.DataFrame(means).round(2).to_string())


if __name__ == "__main__":
    main()
