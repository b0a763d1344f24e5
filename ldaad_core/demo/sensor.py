"""A simulated pump, whose harmless nightly flush scores higher than its real fault."""

import numpy as np
import pandas as pd

DAY_COUNT, ROWS_PER_DAY = 14, 720
# A valve opens with a spike that decays within twelve minutes.
FLUSH_PROFILE = np.array([1.1, 1.8, 1.45, 1.0, 0.55, 0.2])
FAULT_ROWS = 30


def simulate_sensor(seed: int = 0) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Return readings at 2-minute steps, and the true events as marks (`start`, `end`, `kind`)."""
    rng = np.random.default_rng(seed)
    times = pd.date_range("2026-10-05 12:00", periods=DAY_COUNT * ROWS_PER_DAY, freq="2min")
    phase = 2 * np.pi * np.arange(len(times)) / ROWS_PER_DAY
    values = 2.4 + 0.45 * np.cos(phase - 0.6) + 0.1 * np.sin(2 * phase)
    values += rng.normal(0, 0.045, len(times))

    events = []
    for day in range(DAY_COUNT):
        # The flush waits for a tank to fill, so it comes at any time from 00:40 to 05:00.
        start = day * ROWS_PER_DAY + int(rng.integers(380, 510))
        values[start : start + len(FLUSH_PROFILE)] += rng.uniform(0.92, 1.08) * FLUSH_PROFILE
        events.append((times[start], times[start + len(FLUSH_PROFILE) - 1], "false_alarm"))
    # One evening a bearing oscillates for an hour, well within the day's range of values.
    start = 11 * ROWS_PER_DAY + 200
    values[start : start + FAULT_ROWS] += 0.35 * np.sin(2.1 * np.arange(FAULT_ROWS))
    events.append((times[start], times[start + FAULT_ROWS - 1], "incident"))

    readings = pd.DataFrame({"time": times, "vibration_mm_s": values.round(3)})
    return readings, pd.DataFrame(events, columns=["start", "end", "kind"])
