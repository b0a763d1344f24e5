"""Simulated readings of four pumps, with tickets of which one names the wrong fault."""

import numpy as np
import pandas as pd

ROWS_PER_PUMP = 160


def simulate_ticketed_readings(seed=0):
    """Return the readings, the tickets and each reading's true label."""
    rng = np.random.default_rng(seed)
    times = pd.date_range("2024-03-15", periods=ROWS_PER_PUMP, freq="10min")
    pumps = [f"pump-{number}" for number in range(1, 5)]
    truth = np.full((len(pumps), ROWS_PER_PUMP), "normal", object)
    tickets = []
    for index, pump in enumerate(pumps):
        for start, label in ((20 + index, "bearing"), (100 - index, "overheating")):
            truth[index, start : start + 20] = label
            tickets.append((pump, times[start], times[start + 19], label, f"Case {len(tickets)}"))
    truth = truth.ravel()
    readings = pd.DataFrame(
        {
            "device": np.repeat(pumps, ROWS_PER_PUMP),
            "time": np.tile(times, len(pumps)),
            "vibration": (rng.normal(size=len(truth)) + 8 * (truth == "bearing")).round(3),
            "temperature": (rng.normal(60, 1, len(truth)) + 8 * (truth == "overheating")).round(3),
        }
    )
    tickets = pd.DataFrame(tickets, columns=["device", "start", "end", "label", "note"])
    tickets.loc[2, "label"] = "overheating"
    return readings, tickets, truth
