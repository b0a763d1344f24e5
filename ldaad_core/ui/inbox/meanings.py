"""Says how a live series' model interpreted its marks, and offers the other scopes."""

from collections import Counter
from collections.abc import Mapping, Sequence

from ldaad_core.flows.alarms.formatting import KIND_LABELS, SCOPE_LABELS
from ldaad_core.flows.monitoring.interpretations import read_interpretations
from ldaad_core.flows.monitoring.views import format_series_name
from ldaad_core.tables.messages import format_count
from ldaad_core.ui.alarms.protocol import ScopeChoice
from ldaad_core.ui.inbox.items import format_time
from ldaad_core.ui.inbox.protocol import MarkMeaning
from ldaad_core.workspace.live_records import Feed, LiveEvent, LiveSeries
from ldaad_core.workspace.records import Mark
from ldaad_core.workspace.workspace import Workspace

PENDING_TEXT = "Takes effect at the feed's next step"
UNTRAINED_TEXT = "Takes effect once the series has a model"


class LiveMeaningBuilder:
    """`events` are those of `series`, and `marks` the active marks by id."""

    def __init__(
        self,
        workspace: Workspace,
        feed: Feed,
        series: LiveSeries,
        events: Sequence[LiveEvent],
        marks: Mapping[str, Mark],
    ) -> None:
        self._feed, self._series = feed, series
        self._interpretations = read_interpretations(workspace, series)
        self._repeat_counts = Counter(
            mark.id
            for event in events
            if (mark := marks.get(event.mark_id or "")) and _is_repeat(event, mark)
        )

    def build_meaning(self, marks: Sequence[Mark]) -> MarkMeaning:
        """`marks` are of one kind."""
        first, label = marks[0], KIND_LABELS[marks[0].kind]
        is_applied = all(mark.sequence <= self._series.marks_sequence for mark in marks)
        interpretations = [
            self._interpretations[mark.id]
            for mark in marks
            if is_applied and mark.id in self._interpretations
        ]
        text = PENDING_TEXT if self._series.model_id else UNTRAINED_TEXT
        if interpretations:
            meaning = "; ".join(dict.fromkeys(entry.description for entry in interpretations))
            text = self._add_effect(meaning, marks)
        scopes = {entry.scope for entry in interpretations} or {mark.scope for mark in marks}
        title = f"{label} at {format_time(self._feed, first.start)}"
        return MarkMeaning(
            ids=[mark.id for mark in marks],
            title=title if len(marks) == 1 else format_count(len(marks), label.lower()),
            text=text,
            scopes=[
                ScopeChoice(scope, scope_label, scopes == {scope})
                for scope, scope_label in SCOPE_LABELS.items()
                if first.kind == "false_alarm"
            ],
            can_copy=False,
            series_id=self._series.id,
            series_name=format_series_name(self._feed.name, self._series.labels),
            byline=" · ".join(filter(None, [first.author, first.note])),
        )

    def _add_effect(self, meaning: str, marks: Sequence[Mark]) -> str:
        count = sum(self._repeat_counts[mark.id] for mark in marks)
        repeats = format_count(count, "repeat") if count else "no repeats"
        if marks[0].kind == "incident":
            return f"Always alarms: {repeats} found"
        return f"{meaning}: {repeats} silenced" if marks[0].kind == "false_alarm" else meaning


def _is_repeat(event: LiveEvent, mark: Mark) -> bool:
    is_outside = event.end < mark.start or mark.end < event.start
    return is_outside and (mark.kind == "incident" or event.state == "silenced")
