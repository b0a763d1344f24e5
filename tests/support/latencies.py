"""A simulated table whose one feature mixes units, as a dashboard exports it."""

import numpy as np
import pandas as pd


def make_latency_table():
    """Return 200 rows: "ok" from 104 ms to 400 ms, and "slow" from 1.2 s to 3.668 s."""
    fast = [f"{value:.0f} ms" for value in np.linspace(104, 400, 150)]
    slow = [f"{value:.3f} s" for value in np.linspace(1.2, 3.668, 50)]
    table = pd.DataFrame({"latency": fast + slow, "label": ["ok"] * 150 + ["slow"] * 50})
    return table.sample(frac=1, random_state=0)
