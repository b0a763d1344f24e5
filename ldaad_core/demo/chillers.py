"""Simulated readings of chillers, and maintenance tickets with injected errors."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

DEVICE_COUNT, DAY_COUNT, ROWS_PER_DAY = 6, 14, 96
NORMAL = "normal"
# By channel: the mean, the spread between devices, the daily amplitude and the noise.
CHANNELS = {
    "supply_temp_c": (7.0, 0.4, 0.1, 0.2),
    "suction_bar": (3.6, 0.2, 0.04, 0.07),
    "discharge_bar": (14.0, 0.7, 0.3, 0.25),
    "power_kw": (82.0, 8.0, 3.0, 1.8),
    "vibration_mm_s": (2.1, 0.3, 0.05, 0.13),
}
# The shift of each channel, in standard deviations of its noise.
FAULT_SHIFTS = {
    "low refrigerant": (4, -5, -2, 0, 0),
    "fouled condenser": (1, 0, 5, 4, 0),
    "bearing wear": (0, 0, 0, 2, 6),
}
FAULTS_PER_DEVICE = 6
# How many faults have no ticket, a ticket that starts late, or a ticket with another label.
OMITTED_COUNT, LATE_COUNT, MISLABELLED_COUNT = 4, 2, 1
SPURIOUS_COUNT = 2


@dataclass(frozen=True)
class ChillerData:
    """`true_labels` and `given_labels`, which are the tickets', have one element per reading."""

    readings: pd.DataFrame
    tickets: pd.DataFrame
    true_labels: pd.Series
    given_labels: pd.Series


def simulate_chillers(seed: int = 0) -> ChillerData:
    """Return readings at 15-minute steps, sorted by device and time, with their tickets."""
    rng = np.random.default_rng(seed)
    times = pd.date_range("2026-07-06", periods=DAY_COUNT * ROWS_PER_DAY, freq="15min")
    devices = np.repeat([f"chiller-{index + 1}" for index in range(DEVICE_COUNT)], len(times))
    # One fault in the first half of each slot, so that the second half has none.
    slot_length = len(times) // FAULTS_PER_DEVICE
    slots = np.arange(0, len(devices), slot_length)
    starts = slots + rng.integers(10, slot_length // 4, len(slots))
    faults = pd.DataFrame(
        {
            "start": starts,
            "stop": starts + rng.integers(24, slot_length // 4, len(slots)),
            "label": rng.permutation(np.resize(list(FAULT_SHIFTS), len(slots))),
        }
    )
    readings = pd.DataFrame({"device": devices, "time": np.tile(times, DEVICE_COUNT)})
    readings[list(CHANNELS)] = _simulate_channels(faults, len(readings), rng)
    spans = _inject_ticket_errors(faults, slot_length // 2, rng)
    tickets = pd.DataFrame(
        {
            "device": devices[spans["start"]],
            "start": readings["time"].to_numpy()[spans["start"]],
            "end": readings["time"].to_numpy()[spans["stop"] - 1],
            "label": spans["label"],
            "ticket": [f"WO-{4101 + index}" for index in range(len(spans))],
        }
    )
    labels = (_expand_labels(frame, len(readings)) for frame in (faults, spans))
    return ChillerData(readings, tickets, *labels)


def _simulate_channels(
    faults: pd.DataFrame, row_count: int, rng: np.random.Generator
) -> np.ndarray:
    means, spreads, amplitudes, noise_scales = np.array(list(CHANNELS.values())).T
    noise = rng.normal(size=(row_count, len(CHANNELS)))
    for start, stop, label in faults.itertuples(index=False):
        noise[start:stop] += rng.uniform(0.8, 1.3) * np.array(FAULT_SHIFTS[label])
    levels = rng.normal(means, spreads, (DEVICE_COUNT, len(CHANNELS)))
    daily_cycle = np.sin(2 * np.pi * np.arange(row_count) / ROWS_PER_DAY - 2.4)[:, None]
    values = levels.repeat(row_count // DEVICE_COUNT, axis=0) + amplitudes * daily_cycle
    return np.asarray(values + noise_scales * noise).round(2)


def _inject_ticket_errors(
    faults: pd.DataFrame, spurious_offset: int, rng: np.random.Generator
) -> pd.DataFrame:
    """A spurious ticket is a copy of a fault's, `spurious_offset` rows later."""
    counts = np.cumsum([OMITTED_COUNT, LATE_COUNT, MISLABELLED_COUNT, SPURIOUS_COUNT])
    omitted, late, mislabelled, copied, _ = np.split(rng.permutation(len(faults)), counts)
    spans, names = faults.copy(), list(FAULT_SHIFTS)
    spans.loc[late, "start"] += (faults["stop"] - faults["start"])[late] // 2
    spans.loc[mislabelled, "label"] = [
        names[names.index(label) - 1] for label in faults["label"][mislabelled]
    ]
    spurious = faults.loc[copied].copy()
    spurious[["start", "stop"]] += spurious_offset
    return pd.concat([spans.drop(omitted), spurious]).sort_values("start", ignore_index=True)


def _expand_labels(spans: pd.DataFrame, row_count: int) -> pd.Series:
    labels = np.full(row_count, NORMAL, object)
    for start, stop, label in spans.itertuples(index=False):
        labels[start:stop] = label
    return pd.Series(labels, dtype="str")
