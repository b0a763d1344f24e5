"""The rows that a mark covers. They are recognised by time and value, not by time alone.

Another series can have the same times or row numbers, and its faults there must still alarm.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from ldaad_core.series.feedback.trace import Trace

MAX_SPAN_SLOTS = 128
RELATIVE_TOLERANCE, ABSOLUTE_TOLERANCE = 0.02, 1e-3


@dataclass(frozen=True)
class MarkedSpans:
    """Each array has a row for each span. Its *probe* is its row with the highest score."""

    mark_indices: np.ndarray
    is_incident: np.ndarray
    probe_steps: np.ndarray  # the time in sampling steps
    channels: np.ndarray
    residuals: np.ndarray
    bounds: np.ndarray  # x 2: the first slot and the stop slot, from the probe

    def locate_spans(self, trace: Trace) -> Iterator[tuple[int, slice]]:
        """Yield the index and the slots of each span whose probe `trace` has."""
        first_rows, stop_rows = (
            trace.step_counts.searchsorted(self.probe_steps + margin) for margin in (-0.01, 0.01)
        )
        for index in np.flatnonzero(first_rows < stop_rows).tolist():
            slots = trace.slots[first_rows[index] : stop_rows[index]]
            observed = np.nan_to_num(trace.residuals[self.channels[index], slots])
            is_same = np.isclose(
                observed, self.residuals[index], RELATIVE_TOLERANCE, ABSOLUTE_TOLERANCE
            )
            if is_same.any():
                yield index, slice(*(slots[is_same][0] + self.bounds[index]).clip(0).tolist())


def create_empty_spans() -> MarkedSpans:
    indices, values = np.zeros(0, int), np.zeros(0)
    return MarkedSpans(indices, np.zeros(0, bool), values, indices, values, np.zeros((0, 2), int))


def record_spans(
    trace: Trace, slots: slice, mark_index: int, is_incident: bool
) -> list[MarkedSpans]:
    spans = []
    for start in range(slots.start, slots.stop, MAX_SPAN_SLOTS):
        stop = min(start + MAX_SPAN_SLOTS, slots.stop)
        rows = np.arange(*trace.slots.searchsorted([start, stop]))
        if len(rows):
            scores = trace.scores[:, trace.slots[rows]]
            channel, index = np.unravel_index(scores.argmax(), scores.shape)
            slot = trace.slots[rows[index]]
            residual = np.nan_to_num(trace.residuals[channel, slot])
            values = trace.step_counts[rows[index]], channel, residual, (start - slot, stop - slot)
            spans.append(MarkedSpans(*(np.array([v]) for v in (mark_index, is_incident, *values))))
    return spans
