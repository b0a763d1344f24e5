"""Simulated recordings of a few devices, and simulated errors in their tickets."""

import numpy as np
import pandas as pd
from scipy.signal import lfilter

NORMAL = "normal"


def simulate_recordings(
    device_count=4,
    row_count=1200,
    event_rows=60,
    faults=("fault",),
    channel_count=6,
    size=3.0,
    seed=0,
):
    """Return a table with true labels, `row_count` rows a device, sorted by device and time.

    Each device has its own level and gain, which are larger than any fault. A fault shifts two
    channels by about `size` times the standard deviation of their autocorrelated noise.
    """
    rng, parts = np.random.default_rng(seed), []
    signatures = {name: np.zeros(channel_count) for name in faults}
    for index, signature in enumerate(signatures.values()):
        signature[np.arange(2 * index, 2 * index + 2) % channel_count] = size, -size
    for device in range(device_count):
        values = lfilter([0.8], [1, -0.6], rng.normal(size=(row_count, channel_count)), axis=0)
        labels, stop = np.full(row_count, NORMAL, object), 0
        while (start := stop + int(event_rows * rng.uniform(2, 5))) < row_count - 2 * event_rows:
            stop, fault = start + int(event_rows * rng.uniform(0.6, 1.4)), str(rng.choice(faults))
            labels[start:stop] = fault
            values[start:stop] += signatures[fault] * rng.uniform(0.7, 1.3)
        values = values * rng.uniform(0.5, 2, channel_count) + rng.normal(50, 10, channel_count)
        part = pd.DataFrame(values.round(3)).add_prefix("x").assign(label=labels)
        part.insert(0, "time", pd.date_range("2026-03-02", periods=row_count, freq="min"))
        part.insert(0, "device", f"pump-{device + 1}")
        parts.append(part)
    return pd.concat(parts, ignore_index=True)


def list_label_runs(table):
    """Return a slice for each run of one label on one device, in a table sorted by both."""
    is_start = (table.label != table.label.shift()) | (table.device != table.device.shift())
    bounds = [*np.flatnonzero(is_start), len(table)]
    return list(map(slice, bounds[:-1], bounds[1:], strict=True))


def corrupt_tickets(table, rate=0.1, seed=0):
    """Return the labels of `table` with omitted, shifted and spurious tickets, each at `rate`."""
    rng, truth = np.random.default_rng(seed), table.label.to_numpy(object)
    labels, devices, runs = truth.copy(), table.device.to_numpy(), list_label_runs(table)
    events = [run for run in runs if truth[run.start] != NORMAL]
    for run in events:
        draw, length = rng.random(), run.stop - run.start
        if draw < 2 * rate:
            labels[run] = NORMAL
        if rate <= draw < 2 * rate:
            shift = int(rng.choice([-1, 1]) * rng.uniform(0.2, 0.5) * length)
            rows = np.arange(run.start + shift, run.stop + shift).clip(0, len(table) - 1)
            labels[rows[devices[rows] == devices[run.start]]] = truth[run.start]
    for run in runs:
        if truth[run.start] == NORMAL and rng.random() < rate:
            model = events[rng.integers(len(events))]
            length = min(model.stop - model.start, (run.stop - run.start) // 2)
            start = run.start + int(rng.uniform(0.2, 0.8) * (run.stop - run.start - length))
            labels[start : start + length] = truth[model.start]
    return pd.Series(labels, table.index, "str")
