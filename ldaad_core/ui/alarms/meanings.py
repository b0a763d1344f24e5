"""Says how the model interpreted marks, and offers the other scopes."""

from collections import Counter
from collections.abc import Sequence
from functools import cached_property

import numpy as np

from ldaad_core.flows.alarms.formatting import KIND_LABELS, SCOPE_LABELS, format_time
from ldaad_core.flows.alarms.marks import is_planned_window
from ldaad_core.flows.alarms.view import AlarmView
from ldaad_core.series.events.extraction import find_overlapping_spans
from ldaad_core.tables.messages import format_count
from ldaad_core.ui.alarms.protocol import MarkMeaning, ScopeChoice
from ldaad_core.workspace.records import Mark

# An action with more marks, such as an import, has no single meaning.
MAX_DESCRIBED_MARKS = 5


def get_kind_label(view: AlarmView, mark: Mark) -> str:
    is_planned = is_planned_window(mark, view.scored.extent[1])
    return "Planned window" if is_planned else KIND_LABELS[mark.kind]


class MeaningBuilder:
    """Counts the events of every mark once, so that a meaning costs the same for any mark count."""

    def __init__(self, view: AlarmView) -> None:
        self._view = view

    def build_latest_meaning(self, author: str) -> MarkMeaning | None:
        """Return the meaning of the marks that `author` changed last."""
        marks = [mark for mark in self._view.marks.values() if mark.author == author]
        marks = [mark for mark in marks if mark.action == marks[-1].action]
        kinds = {get_kind_label(self._view, mark) for mark in marks[: MAX_DESCRIBED_MARKS + 1]}
        is_describable = len(kinds) == 1 and len(marks) <= MAX_DESCRIBED_MARKS
        return self.build_meaning(marks) if is_describable else None

    def build_meaning(self, marks: Sequence[Mark]) -> MarkMeaning:
        """`marks` are of one kind."""
        view, first = self._view, marks[0]
        label, is_planned = (
            get_kind_label(view, first),
            is_planned_window(first, view.scored.extent[1]),
        )
        title = f"{label} at {format_time(view.scored, first.start)}"
        return MarkMeaning(
            ids=[mark.id for mark in marks],
            title=title if len(marks) == 1 else format_count(len(marks), label.lower()),
            text="Silences this stretch as its data arrives"
            if is_planned
            else self._describe_marks(marks),
            scopes=self._list_scopes(marks)
            if first.kind == "false_alarm" and not is_planned
            else [],
            can_copy=len(view.series.scoring_run.result.names) > 1,
        )

    def _list_scopes(self, marks: Sequence[Mark]) -> list[ScopeChoice]:
        view = self._view
        current_scopes = {
            view.interpretations[mark.id].scope if mark.id in view.interpretations else mark.scope
            for mark in marks
        }
        return [
            ScopeChoice(scope, label, current_scopes == {scope})
            for scope, label in SCOPE_LABELS.items()
            if scope != "schedule" or view.scored.time_axis.has_timestamps
        ]

    def _describe_marks(self, marks: Sequence[Mark]) -> str:
        view, kind = self._view, marks[0].kind
        interpretations = [
            view.interpretations[mark.id] for mark in marks if mark.id in view.interpretations
        ]
        meaning = "; ".join(dict.fromkeys(entry.description for entry in interpretations))
        if not view.series.is_up_to_date:
            return f"{meaning}: counting the repeats…" if meaning else "Not applied yet"
        repeat_count, incident_count = (
            sum(counts[mark.id] for mark in marks) for counts in self._event_counts
        )
        repeats = format_count(repeat_count, "repeat") if repeat_count else "no repeats"
        if kind == "incident":
            meaning, effect = "Always alarms", f"{repeats} found"
        elif kind == "new_normal":
            effect = f"{format_count(repeat_count, 'alarm')} silenced"
        else:
            effect = f"{repeats} silenced"
        if incident_count:
            effect += f", and {incident_count:,} within a known incident"
        return f"{meaning}: {effect}" if meaning else effect.capitalize()

    @cached_property
    def _event_counts(self) -> tuple[Counter[str], Counter[str]]:
        """By mark id, the events that it silences or raises: outside and inside incidents."""
        view, events = self._view, self._view.events
        false_alarms = view.series.list_marks("false_alarm")
        marked_spans = view.scored.get_row_spans([(mark.start, mark.end) for mark in false_alarms])
        is_silenced = (events["status"] == "silenced").to_numpy()
        is_marked = find_overlapping_spans(events, marked_spans) >= 0
        is_lost = is_silenced & (find_overlapping_spans(events, view.series.incident_spans) >= 0)
        mark_ids = np.where(is_silenced, events["mark"], events["raised_by"])
        return Counter(mark_ids[~is_marked & ~is_lost]), Counter(mark_ids[is_lost])
