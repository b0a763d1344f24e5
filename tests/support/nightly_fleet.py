"""A small fleet with a harmless job at 03:00, for the tests of scopes and fleet actions."""

import joblib
import numpy as np
import pandas as pd

from harness.alarms import SimulatedOperator, add_series, encode_csv

ROWS_PER_DAY, DAY_COUNT = 96, 14
TIMES = pd.date_range("2026-03-02", periods=ROWS_PER_DAY * (DAY_COUNT + 1), freq="15min")
HISTORY_ROW_COUNT = ROWS_PER_DAY * DAY_COUNT
# The job runs on too few days for the detector to learn it as a season.
JOB_ROWS = [day * ROWS_PER_DAY + 12 for day in (2, 4, 7, 9, 12)]
# The job's shape at 17:00.
AFTERNOON_ROW = 5 * ROWS_PER_DAY + 68
SHIFT_ROW = 11 * ROWS_PER_DAY + 40
NEXT_DAY_ROWS = [HISTORY_ROW_COUNT + 30, HISTORY_ROW_COUNT + 70]


def simulate_fleet():
    """In "south" the third job is a known incident. "west" has no job, but a lasting shift."""
    parts = []
    for seed, name in enumerate(["north", "south", "west"]):
        values = np.random.default_rng(seed).normal(20, 0.2, len(TIMES))
        labels = np.zeros(len(TIMES), int)
        if name == "west":
            values[SHIFT_ROW:] += 4
        else:
            for row in (*JOB_ROWS, AFTERNOON_ROW):
                values[row - 1 : row + 2] += [4, 7, 4]
            values[NEXT_DAY_ROWS] -= 6
        labels[JOB_ROWS[2] - 1 : JOB_ROWS[2] + 2] = name == "south"
        parts.append(
            pd.DataFrame({"time": TIMES, "host": name, "load": values.round(3), "label": labels})
        )
    return pd.concat(parts)


def add_trained_fleet(workspace):
    fleet = simulate_fleet().loc[lambda frame: frame.index < HISTORY_ROW_COUNT]
    dataset = add_series(workspace, encode_csv(fleet), "fleet.csv")
    with joblib.parallel_config("sequential"):
        SimulatedOperator(workspace, dataset, "north").update_scores()
    return dataset


def encode_next_day():
    return encode_csv(simulate_fleet().loc[lambda frame: frame.index >= HISTORY_ROW_COUNT])
