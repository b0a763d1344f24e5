"""A simulated operator on series with labelled incidents: what marks remove, and what they cost.

The model is trained on the first half of a series. The operator marks that half's incidents and its
highest-scoring false alarms. All counts are for the second half.
"""

from collections import Counter

import numpy as np
import pandas as pd

from benchmarks.series_marks.ablations import ABLATIONS
from ldaad_core import UnifiedVAE
from ldaad_core.series.events.extraction import (
    SamplingInterval,
    compute_span_maxima,
    find_events,
    find_overlapping_spans,
)

MARK_COUNT = 5


def get_incident_spans(labels: np.ndarray) -> np.ndarray:
    return np.flatnonzero(np.diff(np.r_[0, labels, 0])).reshape(-1, 2)


def find_false_alarms(
    model: UnifiedVAE, detection: pd.DataFrame, labels: np.ndarray
) -> pd.DataFrame:
    rows = np.arange(len(detection))
    scores = detection["score"].to_numpy(), detection["suppressed"].to_numpy()
    events = find_events(
        rows, *scores, model.threshold_, SamplingInterval.from_times(rows, model.window_)
    )
    return events[find_overlapping_spans(events, get_incident_spans(labels)) < 0]


def evaluate_recording(table: pd.DataFrame, seed: int) -> Counter[tuple[str, str]]:
    """Counts by variant and measure."""
    labels, series, half = (
        table["label"].to_numpy(int),
        table.drop(columns="label"),
        len(table) // 2,
    )
    model = UnifiedVAE(random_state=seed).fit(series[:half])
    untuned = model.detect(series)
    marked = find_false_alarms(model, untuned[:half], labels[:half]).nlargest(MARK_COUNT, "score")
    spans = [(event.first, event.last, "false_alarm") for event in marked.itertuples()]
    spans += [(first, stop - 1, "incident") for first, stop in get_incident_spans(labels[:half])]
    marks = pd.DataFrame(
        [(series.index[first], series.index[last], kind) for first, last, kind in spans],
        columns=["start", "end", "kind"],
    )
    counts: Counter[tuple[str, str]] = Counter()
    incidents = get_incident_spans(labels[half:])
    was_caught = (
        compute_span_maxima(untuned["score"].to_numpy()[half:], incidents) > model.threshold_
    )

    def count_outcomes(name: str, detection: pd.DataFrame, threshold: float) -> None:
        is_caught = (
            compute_span_maxima(detection["suppressed"].to_numpy()[half:], incidents) > threshold
        )
        false_alarms = find_false_alarms(model, detection[half:], labels[half:])
        counts[name, "false alarms"] = int((false_alarms["suppressed"] > threshold).sum())
        counts[name, "incidents"], counts[name, "caught"] = len(incidents), int(is_caught.sum())
        counts[name, "silenced"] = int((was_caught & ~is_caught).sum())

    count_outcomes("no marks", untuned, model.threshold_)
    count_outcomes("raised threshold", untuned, max([model.threshold_, *marked["score"]]))
    for name, ablation in ABLATIONS.items():
        with ablation():
            tuned = model.fine_tune(series[:half], marks, known_score=untuned["score"][:half])
            count_outcomes(
                name, tuned.detect(series, known_score=untuned["score"]), model.threshold_
            )
    return counts
