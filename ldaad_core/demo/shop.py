"""Simulated latencies of a web shop: a harmless recurring spike, and a real slowdown."""

import numpy as np

MEAN_LATENCIES_MS = {"checkout": 120.0, "payments": 210.0, "search": 45.0}
NOISE_RATIO, NOISE_LENGTH = 0.02, 7919
# Since a release, `search` rebuilds its cache at a random second of each interval's first half.
RELEASE_SECOND, REBUILD_INTERVAL_SECONDS = -130, 48
REBUILD_PROFILE = np.array([0.3, 0.45, 0.33, 0.2, 0.1])
# `checkout` and `payments` slow down together, for the first time shortly before second 0.
SLOWDOWN_START, SLOWDOWN_SECONDS, SLOWDOWN_INTERVAL_SECONDS = -42, 90, 300
SLOWDOWN_RATIO = 0.6


def simulate_latencies(seconds: np.ndarray, seed: int = 0) -> dict[str, np.ndarray]:
    """By service, the latency at each of the integers `seconds`, as a function of time alone."""
    rng = np.random.default_rng(seed)
    delays = rng.integers(REBUILD_INTERVAL_SECONDS // 2, size=NOISE_LENGTH)
    cycles, offsets = np.divmod(seconds - RELEASE_SECOND, REBUILD_INTERVAL_SECONDS)
    positions = offsets - delays[cycles % NOISE_LENGTH]
    rebuild = np.interp(positions, np.arange(len(REBUILD_PROFILE)), REBUILD_PROFILE, 0, 0)
    rebuild *= cycles >= 0
    elapsed = seconds - SLOWDOWN_START
    is_slow = (elapsed >= 0) & (elapsed % SLOWDOWN_INTERVAL_SECONDS < SLOWDOWN_SECONDS)
    latencies = {}
    for service, mean in MEAN_LATENCIES_MS.items():
        noise = rng.normal(0, NOISE_RATIO, NOISE_LENGTH)[seconds % NOISE_LENGTH]
        excess = rebuild if service == "search" else SLOWDOWN_RATIO * is_slow
        latencies[service] = (mean * (1 + noise + excess)).round(1)
    return latencies
