"""Updates a series' stored alarm events from its latest scores, keeping each event's identity.

Provisional scores change, so an alarm can grow, split, merge or vanish from one step to the next.
"""

from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from ldaad_core.flows.alarms.faults import describe_faults
from ldaad_core.flows.alarms.runs.score_files import ScoredSeries
from ldaad_core.flows.monitoring.event_recorder import EventRecorder
from ldaad_core.flows.monitoring.holds import HoldRule
from ldaad_core.series.events.extraction import find_events
from ldaad_core.workspace.live_records import ACTIVE_STATES, EventState, LiveEvent, LiveSeries
from ldaad_core.workspace.records import Mark


@dataclass(frozen=True)
class AlarmTracker:
    """The arrays are by row of `scored`, which ends with the series' last row.

    Attributes
    ----------
    row_marks : the id of the mark that changes each row's score; None without marks.
    hold_rule : None without marks.
    """

    series: LiveSeries
    scored: ScoredSeries
    suppressed: np.ndarray
    row_marks: pd.Series | None
    marks: Collection[Mark]
    hold_rule: HoldRule | None
    recorder: EventRecorder

    def update_events(self, stored_events: Sequence[LiveEvent], min_end: int) -> None:
        """`stored_events` are the series' alarms that are active, or end at `min_end` or later."""
        scored = self.scored
        found = find_events(
            scored.times, scored.score, self.suppressed, scored.threshold, scored.sampling
        )
        margin = scored.sampling.join * self.series.step // 2
        candidates = sorted(stored_events, key=lambda event: (event.state != "open", event.start))
        bounds = np.array([(event.start, event.end) for event in candidates], int).reshape(-1, 2)
        rows_by_candidate: dict[int, list[int]] = defaultdict(list)
        for first, last in zip(found["first"], found["last"], strict=True):
            start, end = scored.times[[first, last]]
            overlaps = (bounds[:, 0] <= end + margin) & (bounds[:, 1] >= start - margin)
            if overlaps.any():
                rows_by_candidate[int(overlaps.argmax())] += [first, last]
            elif end >= min_end + 2 * margin:
                self._update_event(None, first, last)
        for index, event in enumerate(candidates):
            if rows := rows_by_candidate.get(index):
                self._update_event(event, rows[0], rows[-1])
            else:
                self._close_event(event)

    def _update_event(self, previous: LiveEvent | None, first: int, last: int) -> None:
        scored, series, now = self.scored, self.series, self.recorder.now
        start, end = int(scored.times[first]), int(scored.times[last])
        rows = slice(first, last + 1)
        alarm_rows = first + np.flatnonzero(self.suppressed[rows] > scored.threshold)
        scores = (self.suppressed if len(alarm_rows) else scored.score)[rows]
        severity = float(scores.max()) / scored.threshold
        if previous and previous.start < scored.times[0]:  # it began before the rows in memory
            start, severity = previous.start, max(severity, previous.severity)
        alarm_end = scored.times[alarm_rows[-1]] if len(alarm_rows) else end
        is_recent = bool(alarm_end >= series.alerts_from)
        event = replace(
            previous or LiveEvent(series.feed_id, series.id, "", "open", 0, 0, 0, "", now, True),
            state=self._choose_state(alarm_rows),
            start=start,
            end=end,
            severity=severity,
            mark_id=self._get_mark_id(first + int(scores.argmax())),
        )
        event = replace(event, is_historical=event.is_historical and not is_recent)
        if self.hold_rule:
            event = self.hold_rule.apply(previous, event)
        if not previous or (previous.start, previous.end) != (start, end):
            bounds = pd.DataFrame({"first": [first], "last": [last], "alarm": len(alarm_rows) > 0})
            [fault] = describe_faults(scored, bounds, self.suppressed, scored.threshold)
            description = fault.description or "unusual values"
            event = replace(event, kind=fault.kind.name.lower(), description=description)
        self.recorder.record(previous, event, is_recent)

    def _choose_state(self, alarm_rows: np.ndarray) -> EventState:
        """An alarm is open while the next row could still join it."""
        if not len(alarm_rows):
            return "silenced"
        times, sampling, last = self.scored.times, self.scored.sampling, alarm_rows[-1]
        is_ongoing = len(times) - last <= sampling.join
        is_ongoing &= times[-1] - times[last] < sampling.join * sampling.pause
        return "open" if is_ongoing else "resolved"

    def _close_event(self, event: LiveEvent) -> None:
        """For an event none of whose rows is over the threshold any longer."""
        mark_ids = [
            mark.id
            for mark in self.marks
            if mark.kind != "incident" and mark.start <= event.end and event.start <= mark.end
        ]
        if mark_ids or event.state == "held":
            mark_id = mark_ids[-1] if mark_ids else event.mark_id
            closed = replace(event, state="silenced", mark_id=mark_id)
            self.recorder.record(event, closed)
        elif event.state in ACTIVE_STATES:
            self.recorder.record(event, replace(event, state="resolved"))

    def _get_mark_id(self, row: int) -> str | None:
        if self.row_marks is None or pd.isna(self.row_marks.iloc[row]):
            return None
        return str(self.row_marks.iloc[row])
