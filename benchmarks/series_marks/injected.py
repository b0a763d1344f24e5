"""Simulated events in a real channel: two are marked; repeats and other faults follow."""

from collections import Counter
from collections.abc import Callable

import numpy as np
import pandas as pd

from benchmarks.series_marks.ablations import ABLATIONS
from ldaad_core import UnifiedVAE

# Over the event's duration, from 0 to 1.
SHAPES: dict[str, Callable[[np.ndarray], np.ndarray]] = {
    "bump": lambda time: np.sin(np.pi * time),
    "decay": lambda time: np.exp(-4 * time),
    "ramp": lambda time: time,
    "two peaks": lambda time: np.sin(2 * np.pi * time) ** 2,
    "swing": lambda time: np.sin(2 * np.pi * time),
    "ringing": lambda time: np.sin(7 * np.pi * time) * np.exp(-2 * time),
}
MARK_COUNT, REPEAT_COUNT, ROW_COUNTS, MARGIN_ROWS = 2, 7, (12, 60), 6


def evaluate_background(channel: pd.Series, seed: int) -> Counter[tuple[str, str]]:
    """Counts by variant and measure, of the events that alarm and coincide with no other alarm."""
    rng, half = np.random.default_rng(seed), len(channel) // 2
    model = UnifiedVAE(random_state=seed).fit(channel[:half])
    is_background_alarm = model.detect(channel)["alarm"].to_numpy()
    size = 1.2 * (channel.quantile(0.95) - channel.quantile(0.05))
    counts: Counter[tuple[str, str]] = Counter()
    for marked_shape in SHAPES:
        events = [(marked_shape, 1.0)] * (MARK_COUNT + REPEAT_COUNT)
        events += [(shape, 1.0) for shape in SHAPES if shape != marked_shape]
        events += [(marked_shape, 2.5), (marked_shape, -1.0)]
        starts = np.linspace(half // 2, len(channel), len(events) + 2, dtype=int)[1:-1]
        series, spans, usual_count = channel.copy(), [], rng.integers(*ROW_COUNTS)
        for start, (shape, factor) in zip(
            starts + rng.integers(-60, 60, len(starts)), events, strict=True
        ):
            row_count = round(usual_count * rng.uniform(0.9, 1.1))
            curve = SHAPES[shape](np.linspace(0, 1, row_count))
            series.iloc[start : start + row_count] += factor * size * rng.uniform(0.9, 1.1) * curve
            spans.append(slice(start - MARGIN_ROWS, start + row_count + MARGIN_ROWS))
        bounds = [series.index[[span.start, span.stop]] for span in spans[:MARK_COUNT]]
        marks = pd.DataFrame(bounds, columns=["start", "end"]).assign(
            kind="false_alarm", scope="always"
        )
        untuned = model.detect(series)
        for name, ablation in ABLATIONS.items():
            with ablation():
                tuned = model.fine_tune(series, marks, known_score=untuned["score"])
                alarm = tuned.detect(series, known_score=untuned["score"])["alarm"]
            for index, span in list(enumerate(spans))[MARK_COUNT:]:
                if untuned["alarm"].iloc[span].any() and not is_background_alarm[span].any():
                    kind = "repeats" if index < MARK_COUNT + REPEAT_COUNT else "faults"
                    counts[name, kind] += 1
                    counts[name, f"{kind} silenced"] += int(not alarm.iloc[span].any())
    return counts
