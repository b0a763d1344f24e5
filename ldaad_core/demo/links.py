"""Simulated daily KPIs of microwave links, with injected label errors."""

import numpy as np
import pandas as pd

LINK_COUNT, DAY_COUNT = 60, 50
STATE_PROBABILITIES = {
    "healthy": 0.84,
    "rain fade": 0.07,
    "interference": 0.05,
    "hardware fault": 0.04,
}
FAULT_MISLABEL_RATE, HEALTHY_MISLABEL_RATE = 0.15, 0.015


def simulate_links(seed: int = 0) -> tuple[pd.DataFrame, pd.Series]:
    """Return a table with one row per link and day, and the true state of its noisy `status`."""
    rng = np.random.default_rng(seed)
    row_count, link_indices = LINK_COUNT * DAY_COUNT, np.tile(np.arange(LINK_COUNT), DAY_COUNT)
    true_states = rng.choice(
        list(STATE_PROBABILITIES), row_count, p=list(STATE_PROBABILITIES.values())
    )
    table = pd.DataFrame(
        {
            "day": pd.date_range("2026-09-01", periods=DAY_COUNT)
            .repeat(LINK_COUNT)
            .strftime("%Y-%m-%d"),
            "link": [f"MW-{link_index + 101}" for link_index in link_indices],
            "band": rng.choice(["18 GHz", "23 GHz", "38 GHz"], LINK_COUNT)[link_indices],
            **_simulate_kpis(true_states, link_indices, rng),
            "status": _inject_label_noise(true_states, rng),
        }
    )
    return table, pd.Series(true_states)


def _simulate_kpis(
    true_states: np.ndarray, link_indices: np.ndarray, rng: np.random.Generator
) -> dict[str, np.ndarray]:
    def sample_noise(std: float) -> np.ndarray:
        return rng.normal(0, std, len(true_states))

    def sample_per_link(mean: float, std: float) -> np.ndarray:
        return rng.normal(mean, std, LINK_COUNT)[link_indices]

    severity = rng.uniform(0.25, 1.2, len(true_states))
    rain, interference, fault = (
        (true_states == state) * severity for state in list(STATE_PROBABILITIES)[1:]
    )
    # Rain weakens the signal, and the transmitter raises its power; a failing amplifier runs
    # hot and lowers it; interference reduces the signal quality but not its level.
    fade = 2 + np.abs(sample_noise(2)) + 17 * rain + 4 * fault
    level = sample_per_link(-45, 2.5) + sample_noise(0.8) - 3 * rain - 6 * fault
    quality = sample_per_link(37, 1) + sample_noise(1.1) - 0.3 * fade - 9 * interference - 2 * fault
    errored = rng.poisson(np.exp(np.clip((34 - quality) / 2.2, -3, 6)) + 25 * fault)
    kpis = {
        "rx_level_dbm": level,
        "rx_level_min_dbm": level - fade,
        "tx_power_dbm": sample_per_link(17, 0.8) + sample_noise(0.5) + 3 * rain - 4.5 * fault,
        "signal_to_noise_db": quality,
        "low_modulation_pct": np.clip(
            np.abs(sample_noise(2)) + 22 * rain + 30 * interference + sample_noise(2), 0, 100
        ),
        "radio_temp_c": sample_per_link(41, 2) + sample_noise(2.5) - 4 * rain + 13 * fault,
        "traffic_mbps": np.abs(sample_per_link(320, 70) + sample_noise(35))
        * (1 - 0.15 * (rain + interference + fault)),
    }
    return {name: values.round(1) for name, values in kpis.items()} | {"errored_seconds": errored}


def _inject_label_noise(true_states: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Relabel some faults as healthy or as another fault, and some healthy rows as faults."""
    healthy, *faults = STATE_PROBABILITIES
    error_rates = np.where(true_states == healthy, HEALTHY_MISLABEL_RATE, FAULT_MISLABEL_RATE)
    wrong_labels = np.where(
        rng.random(len(true_states)) < 0.75, healthy, rng.choice(faults, len(true_states))
    )
    wrong_labels = np.where(
        true_states == healthy, rng.choice(faults, len(true_states)), wrong_labels
    )
    return np.where(rng.random(len(true_states)) < error_rates, wrong_labels, true_states)
