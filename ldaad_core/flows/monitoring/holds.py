"""Decides whether the alert of a recent alarm waits because the alarm starts like a mark.

A model can tell that an alarm repeats a mark only once it has seen the rows after its end, and
until then the provisional scores of those rows are high too.
"""

from collections.abc import Collection
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from ldaad_core.workspace.live_records import LiveEvent, LiveSeries
from ldaad_core.workspace.records import Mark

if TYPE_CHECKING:  # a dataclass would resolve a lazy import, and load torch
    from ldaad_core.series.model import UnifiedVAE

# A repeat is recognised within twice its own length after its end, but at least and at most within
# this many windows: the widest patch reaches two windows ahead.
SETTLING_FACTOR, MIN_SETTLING_WINDOWS, MAX_SETTLING_WINDOWS = 2, 0.75, 3
# An alarm that ended before this share of a mark's length is no repeat of it.
MIN_LENGTH_SHARE = 0.5
# As a share of the range of a fault's first half: what noise may add to it later.
MAX_GROWTH = 0.25


@dataclass(frozen=True)
class HoldRule:
    """`frame` ends with the last row of `series`, and `tuned` has learned its `marks`."""

    series: LiveSeries
    tuned: UnifiedVAE
    frame: pd.DataFrame
    marks: Collection[Mark]

    def apply(self, previous: LiveEvent | None, event: LiveEvent) -> LiveEvent:
        """`event` has the state that the scores give, and `held_until` as it was before."""
        match = self._match_mark(previous, event) if self._is_undecided(previous, event) else None
        if match is None:
            return event
        (mark_id, deadline), last_time = match, self.series.last_time
        matched_event = replace(event, held_until=deadline, mark_id=mark_id)
        if event.state != "resolved" and last_time <= deadline:
            return replace(matched_event, state="held" if event.state == "open" else "silenced")
        if self._has_alarm_after(event, deadline):
            return event if event.state == "resolved" else replace(event, state="open")
        length, window = deadline - event.start, self.series.window * self.series.step
        limits = (MIN_SETTLING_WINDOWS * window, MAX_SETTLING_WINDOWS * window)
        is_settling = last_time - deadline <= np.clip(SETTLING_FACTOR * length, *limits)
        if is_settling and event.end - event.start >= MIN_LENGTH_SHARE * length:
            return replace(matched_event, state="silenced")
        return event

    def _is_undecided(self, previous: LiveEvent | None, event: LiveEvent) -> bool:
        if event.state == "silenced":  # provisionally, unless an operator judged this very event
            return event.end == self.series.last_time and not any(
                mark.start <= event.end and event.start <= mark.end for mark in self.marks
            )
        return previous is None or previous.state in ("held", "silenced")

    def _match_mark(self, previous: LiveEvent | None, event: LiveEvent) -> tuple[str, int] | None:
        """The mark's id, and the time at which `event` has lasted as long as that mark."""
        series = self.series
        is_at_end = series.last_time - event.end < series.window * series.step
        if is_at_end and (match := self.tuned.match_onset(self.frame)):
            deadline = event.start + (match.max_row_count - 1) * series.step
            return str(match.mark), event.held_until or deadline
        # A match can lapse near the fault's end, where the last rows are no longer like it.
        mark_id = previous.mark_id if previous else None
        if mark_id and event.held_until and any(mark.id == mark_id for mark in self.marks):
            return None if self._has_grown(event) else (mark_id, event.held_until)
        return None

    def _has_grown(self, event: LiveEvent) -> bool:
        """Whether `event` deviates further from the usual values in its second half than before."""
        start, end = (pd.Timestamp(time, tz="UTC") for time in (event.start, event.end))
        usual = self.tuned.explain(self._mask_rows(event.start, event.end), start, end)
        deviations = self.frame.loc[usual.expected.index] - usual.expected
        middle = (len(deviations) + 1) // 2
        earlier, later = deviations.iloc[:middle], deviations.iloc[middle:]
        low, high = earlier.min().clip(upper=0), earlier.max().clip(lower=0)
        # Single ordinary rows leave the band, but not by the band's whole width.
        margin = np.maximum(MAX_GROWTH * (high - low), (usual.upper - usual.lower).max())
        return bool(((later < low - margin) | (later > high + margin)).to_numpy().any())

    def _has_alarm_after(self, event: LiveEvent, deadline: int) -> bool:
        """Whether the event's rows after `deadline` alarm without its earlier rows."""
        times = self.frame.index.asi8
        is_later = (times > deadline) & (times <= event.end)
        if not is_later.any():
            return False
        scores = self.tuned.detect(self._mask_rows(event.start, deadline))["score"].to_numpy()
        return bool((scores[is_later] > self.series.threshold).any())

    def _mask_rows(self, start: int, end: int) -> pd.DataFrame:
        """`frame` with a gap from `start` to `end`."""
        times, masked = self.frame.index.asi8, self.frame.copy()
        masked.loc[(times >= start) & (times <= end)] = np.nan
        return masked
