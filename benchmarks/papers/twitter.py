"""The post's Figures 4 to 6: an LSTM on the Twitter series, before and after marking its minima."""

import argparse
from functools import partial

import numpy as np
import pandas as pd
from scipy.signal import find_peaks

from benchmarks.papers.cells import build_parser, get_or_compute, print_table
from ldaad_core import UnifiedVAE
from ldaad_core.series.events.extraction import SamplingInterval, find_events

# From here on the series matches what the post says of its test set.
TEST_START_ROW = 10_630
PUBLISHED_ANOMALIES = {
    "spike at the start": slice(10_630, 10_660),
    "subtle anomaly": slice(12_290, 12_370),
    "drop": slice(13_600, 13_690),
    "spikes at the end": slice(14_330, 14_398),
}
# An outage at one of the minima, which nobody would mark as a false alarm.
OUTAGE = slice(7380, 7660)
NEAR_ROWS = 120
JOB_ROWS, JOB_HEIGHT = 10, 70.0


def find_daily_minima(counts: pd.Series) -> np.ndarray:
    smooth = counts.rolling(2 * NEAR_ROWS, center=True, min_periods=1).mean().to_numpy()
    minima = find_peaks(-smooth, distance=800, prominence=10)[0]
    return minima[(minima < OUTAGE.start) | (minima >= OUTAGE.stop)]


def add_simulated_job(counts: pd.Series, minima: np.ndarray) -> pd.Series:
    """A simulated harmless job at each minimum, with a higher score than the subtle anomaly."""
    return counts + JOB_HEIGHT * _mask_near_rows(minima, len(counts), JOB_ROWS // 2)


def evaluate_marking(
    counts: pd.Series, minima: np.ndarray, window: int, seed: int
) -> dict[str, dict[str, float]]:
    """A simulated reviewer marks every alarm of the history that peaks near a minimum."""
    history, is_near_minimum = (
        counts[:TEST_START_ROW],
        _mask_near_rows(minima, len(counts), NEAR_ROWS),
    )
    model = UnifiedVAE(window, "lstm", random_state=seed).fit(history)
    before = model.detect(counts)
    alarms = _find_alarms(model, before)
    false_alarms = alarms[(alarms["last"] < TEST_START_ROW) & is_near_minimum[alarms["peak"]]]
    times = {
        "start": counts.index[false_alarms["first"]],
        "end": counts.index[false_alarms["last"]],
    }
    tuned = model.fine_tune(history, pd.DataFrame({**times, "kind": "false_alarm"}))
    return {
        "before": {"marks": 0, **_evaluate_test_rows(model, before, is_near_minimum)},
        "after": {
            "marks": len(false_alarms),
            **_evaluate_test_rows(tuned, tuned.detect(counts), is_near_minimum),
        },
    }


def _mask_near_rows(centres: np.ndarray, row_count: int, radius: int) -> np.ndarray:
    return (np.abs(np.arange(row_count)[:, None] - centres) < radius).any(axis=1)


def _find_alarms(model: UnifiedVAE, result: pd.DataFrame) -> pd.DataFrame:
    rows = np.arange(len(result))
    scores = result["score"].to_numpy(), result["suppressed"].to_numpy()
    return find_events(
        rows, *scores, model.threshold_, SamplingInterval.from_times(rows, model.window_)
    ).query("alarm")


def _evaluate_test_rows(
    model: UnifiedVAE, result: pd.DataFrame, is_near_minimum: np.ndarray
) -> dict[str, float]:
    heights = result["suppressed"].to_numpy() / model.threshold_
    peaks = _find_alarms(model, result)["peak"].to_numpy()
    peaks = peaks[peaks >= TEST_START_ROW]
    return {
        "alarms at minima": int(is_near_minimum[peaks].sum()),
        "other alarms": int((~is_near_minimum[peaks]).sum()),
        "peak: minima": heights[TEST_START_ROW:][is_near_minimum[TEST_START_ROW:]].max(),
        **{f"peak: {name}": heights[rows].max() for name, rows in PUBLISHED_ANOMALIES.items()},
    }


def _read_options() -> argparse.Namespace:
    parser = build_parser(__doc__)
    parser.add_argument("--window", type=int, default=64, help="rows; the post looks back 500")
    return parser.parse_args()


def main() -> None:
    options = _read_options()
    file = options.data / "backgrounds" / "twitter.parquet"
    recorded = pd.read_parquet(file).set_index("timestamp")["count"]
    minima = find_daily_minima(recorded)
    cases = {"as recorded": recorded, "with a simulated job": add_simulated_job(recorded, minima)}
    cells = pd.DataFrame(
        {"series": case, "marking": stage, "held out": measure, "value": value}
        for seed in range(options.seeds)
        for case, counts in cases.items()
        for stage, measures in get_or_compute(
            options.cache,
            f"{file} {case} {options.window} {seed}",
            partial(evaluate_marking, counts, minima, options.window, seed),
        ).items()
        for measure, value in measures.items()
    )
    title = f"Peaks are in thresholds; window of {options.window} rows, {options.seeds} seeds"
    print_table(title, cells, ["held out"], ["series", "marking"])


if __name__ == "__main__":
    main()
