"""A simulated plant with known events, and the fitted and tuned models that the tests share."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
import pytest

from ldaad_core import UnifiedVAE

ROW_COUNT, HISTORY_ROW_COUNT, EVENT_ROW_COUNT = 7000, 3000, 16
BUMP = 2.5 * np.sin(np.linspace(0, np.pi, EVENT_ROW_COUNT))
OSCILLATION = 2.5 * np.sin(np.linspace(0, 6 * np.pi, EVENT_ROW_COUNT))
# Name: first row, shape, channels.
EVENTS = {
    "flush 1": (500, BUMP, ["flow", "heat"]),
    "flush 2": (1300, 1.1 * BUMP, ["flow", "heat"]),
    "flush 3": (2200, 0.9 * BUMP, ["flow", "heat"]),
    "oscillation 1": (2600, OSCILLATION, ["speed"]),
    "flush 4": (3300, BUMP, ["flow", "heat"]),
    "flush 5": (3650, 0.85 * BUMP, ["flow", "heat"]),
    "doubled": (4000, 2.2 * BUMP, ["flow", "heat"]),
    "inverted": (4350, -BUMP, ["flow", "heat"]),
    "other channels": (4700, BUMP, ["load", "speed"]),
    "extra channel": (5050, BUMP, ["flow", "heat", "load"]),
    "other shape": (5400, OSCILLATION, ["flow", "heat"]),
    "oscillation 2": (5750, OSCILLATION, ["speed"]),
    "spike": (6100, np.array([2.5]), ["flow", "heat"]),
}


@dataclass
class SimulatedPlant:
    series: pd.DataFrame

    def get_event_rows(self, event, margin=4):
        first, shape, _ = EVENTS[event]
        return slice(first - margin, first + len(shape) + margin)

    def build_marks(self, *false_alarms, incidents=()):
        """Marks on events by name, or on slices of rows; labelled by name."""
        table = {}
        for kind, targets in (("false_alarm", false_alarms), ("incident", incidents)):
            for target in targets:
                rows = self.get_event_rows(target) if isinstance(target, str) else target
                times = self.series.index[rows]
                table[f"{kind}: {target}"] = (times[0], times[-1], kind)
        return pd.DataFrame.from_dict(table, "index", columns=["start", "end", "kind"])

    def find_alarming_events(self, result):
        return {event for event in EVENTS if result.alarm.iloc[self.get_event_rows(event)].any()}


@pytest.fixture(scope="session")
def plant():
    rng, phase = np.random.default_rng(0), 2 * np.pi * np.arange(ROW_COUNT) / 288
    values = np.sin(phase[:, None] + np.arange(4)) + rng.normal(0, 0.1, (ROW_COUNT, 4))
    index = pd.date_range("2024-01-01", periods=ROW_COUNT, freq="5min", tz="Europe/Berlin")
    series = pd.DataFrame(values, index, ["flow", "heat", "load", "speed"])
    for first, shape, channels in EVENTS.values():
        series.loc[index[first : first + len(shape)], channels] += shape[:, None]
    return SimulatedPlant(series)


@pytest.fixture(scope="session")
def base_model(plant):
    return UnifiedVAE(random_state=0).fit(plant.series.iloc[:HISTORY_ROW_COUNT])


@pytest.fixture(scope="session")
def base_scores(plant, base_model):
    return base_model.detect(plant.series)


@pytest.fixture(scope="session")
def tuned_model(plant, base_model):
    return base_model.fine_tune(plant.series, plant.build_marks("flush 1", "flush 2", "flush 3"))
