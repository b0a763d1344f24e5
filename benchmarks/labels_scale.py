"""Time and memory on simulated tables, and the default method against the paper's.

Run: python -m benchmarks.labels_scale
"""

import argparse
import resource
import time
from concurrent.futures import ProcessPoolExecutor

import pandas as pd
from sklearn.metrics import average_precision_score

from benchmarks.labels_data import add_label_noise, simulate_table
from ldaad_core.labels.estimator import LDAAD

CASES = [
    ("calibrated", 100_000, 50, 2),
    ("calibrated", 1_000_000, 50, 2),
    ("calibrated", 50_000, 50, 50),
    ("calibrated", 20_000, 1000, 2),
    ("calibrated", 5000, 20, 2),
    ("paper", 5000, 20, 2),
]


def measure_fit(method: str, n_rows: int, n_columns: int, n_classes: int) -> dict[str, float]:
    features, truth = simulate_table(n_rows, n_columns, n_classes)
    features, labels = features.astype(float), add_label_noise(truth, "symmetric", 0.1)
    wall_start, cpu_start = time.perf_counter(), time.process_time()
    report = LDAAD(method=method, random_state=0).fit(features, labels).report_
    return {
        "seconds": time.perf_counter() - wall_start,
        "CPU seconds": time.process_time() - cpu_start,
        "peak GB": resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e9,  # as on Linux
        "AP": average_precision_score(labels != truth, report["p_wrong"]),
    }


def main() -> None:
    argparse.ArgumentParser(description=__doc__).parse_args()
    # One process per case, so that peak memory is measured separately.
    with ProcessPoolExecutor(1, max_tasks_per_child=1) as pool:
        results = [pool.submit(measure_fit, *case).result() for case in CASES]
    index = pd.MultiIndex.from_tuples(CASES, names=["method", "rows", "columns", "classes"])
    print(pd.DataFrame(results, index).round(3).reset_index().to_string(index=False))
    print(f"Ten times the rows: {results[1]['seconds'] / results[0]['seconds']:.1f} times the time")


if __name__ == "__main__":
    main()
