"""Time and memory of the unified VAE on long simulated series.

Run: python -m benchmarks.series_scale
"""

import argparse
import resource
import time
from concurrent.futures import ProcessPoolExecutor

import numpy as np
import pandas as pd

from ldaad_core import UnifiedVAE

CASES = [(100_000, 1), (1_000_000, 1), (10_000_000, 1), (100_000, 50), (1_000_000, 50)]
SPIKE_PERIOD_ROWS = 2500


def simulate_series(row_count: int, channel_count: int) -> pd.DataFrame:
    """A noisy daily cycle, with a spike on the first channel every SPIKE_PERIOD_ROWS rows."""
    values = np.random.default_rng(0).normal(0, 0.05, (row_count, channel_count))
    values += np.sin(np.arange(row_count) * 2 * np.pi / 1440)[:, None]
    values[SPIKE_PERIOD_ROWS::SPIKE_PERIOD_ROWS, 0] += 3
    return pd.DataFrame(
        values, pd.date_range("2006-01-01", periods=row_count, freq="1min"), copy=False
    )


def measure_case(row_count: int, channel_count: int) -> dict[str, float]:
    series = simulate_series(row_count, channel_count)
    spikes = series.index[SPIKE_PERIOD_ROWS::SPIKE_PERIOD_ROWS][:3]
    marks = pd.DataFrame({"start": spikes, "end": spikes, "kind": "false_alarm"})
    timestamps = [time.perf_counter()]
    model = UnifiedVAE(random_state=0).fit(series)
    timestamps.append(time.perf_counter())
    tuned = model.fine_tune(series, marks)
    timestamps.append(time.perf_counter())
    tuned.detect(series)
    timestamps.append(time.perf_counter())
    seconds = dict(zip(("fit s", "fine-tune s", "detect s"), np.diff(timestamps), strict=True))
    peak_gb = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e9  # as on Linux
    return seconds | {"peak GB": peak_gb}


def main() -> None:
    argparse.ArgumentParser(description=__doc__).parse_args()
    # A process for each case, so that each has its own peak.
    with ProcessPoolExecutor(1, max_tasks_per_child=1) as pool:
        results = [pool.submit(measure_case, *case).result() for case in CASES]
    index = pd.MultiIndex.from_tuples(CASES, names=["rows", "channels"])
    print(pd.DataFrame(results, index).round(2).reset_index().to_string(index=False))


if __name__ == "__main__":
    main()
