"""Names the actions that an author's next undo and redo apply to."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cache
from itertools import takewhile

from ldaad_core.flows.alarms.actions.undo import Direction, UndoHistory
from ldaad_core.flows.alarms.actions.versions import list_versions
from ldaad_core.flows.alarms.formatting import KIND_LABELS, format_score, format_time
from ldaad_core.flows.alarms.history import DatasetHistory, SeriesHistory
from ldaad_core.tables.messages import format_count
from ldaad_core.workspace.records import Mark, SeriesAction

_DESCRIPTION_PREFIXES = {"edit": "change to ", "scope": "change to ", "remove": "removal of "}
_GROUP_DESCRIPTIONS = {
    "import": "import of marks",
    "copy": "mark",
    "plan": "planned window",
    "unplan": "removal of planned window",
}


@dataclass(frozen=True)
class UndoTarget:
    """`target` is the id of the action on `series` that `description` names."""

    target: str
    series: str
    description: str


def describe_undo_targets(
    series: SeriesHistory, author: str
) -> tuple[UndoTarget | None, UndoTarget | None]:
    """Return the targets of undo and of redo; None for an empty stack."""
    history = UndoHistory(series)

    def describe_target(direction: Direction) -> UndoTarget | None:
        record = history.find_next_action(direction, author)
        if record is None:
            return None
        members = series.workspace.series_actions.list_group(series.dataset_id, record.action)
        if len(members) > 1:
            return _describe_group(record, len(members))
        description = _describe_action(series, record, history.get_entries(record))
        return UndoTarget(record.action, series.name, description)

    return describe_target("undo"), describe_target("redo")


def describe_group_targets(
    history: DatasetHistory, author: str
) -> tuple[UndoTarget | None, UndoTarget | None]:
    """Return the targets of undo and of redo in the fleet view, which are group actions."""
    log = history.workspace.series_actions
    records = [
        record for record in log.list_by_author(history.dataset_id, author) if record.group_id
    ]
    originals = {record.action: record for record in records if not record.target}
    group_sizes = Counter(record.group_id for record in originals.values())
    latest_records = takewhile(lambda record: record.target, reversed(records))
    undone = [originals[record.target or ""] for record in latest_records if record.type == "undo"]
    get_undo_history = cache(lambda name: UndoHistory(history.get_series(name)))

    def describe_target(
        direction: Direction, candidates: Iterable[SeriesAction]
    ) -> UndoTarget | None:
        for record in candidates:
            if get_undo_history(record.series).is_applicable(direction, record):
                return _describe_group(record, group_sizes[record.group_id])
        return None

    return describe_target("undo", reversed(originals.values())), describe_target("redo", undone)


def _describe_group(record: SeriesAction, series_count: int) -> UndoTarget:
    description = f"{_GROUP_DESCRIPTIONS[record.type]} on {series_count:,} series"
    return UndoTarget(record.action, record.series, description)


def _describe_action(series: SeriesHistory, record: SeriesAction, entries: Sequence[Mark]) -> str:
    match record.type, record.setting_after:
        case "threshold", float(threshold):
            return f"threshold {format_score(threshold)}"
        case "threshold", _:
            return "threshold reset"
        case "decline_known", _:
            return "ignoring known incidents"
        case "accept_known", _:
            return f"marking {format_count(len(entries), 'known incident')}"
        case "import", _:
            return f"import of {format_count(len(entries), 'mark')}"
        case "plan" | "unplan", _:
            return _GROUP_DESCRIPTIONS[record.type]
        case "restore", _:
            numbers = {run.id: number for number, run in enumerate(list_versions(series), 1)}
            number = numbers.get(record.restored_run or 0)
            return f"restore of version {number}" if number else "restore of a version"
    prefix = _DESCRIPTION_PREFIXES.get(record.type, "")
    kinds = {KIND_LABELS[entry.kind].lower() for entry in entries}
    noun = kinds.pop() if len(kinds) == 1 else "mark"
    if len(entries) > 1:
        return prefix + format_count(len(entries), noun)
    return f"{prefix}{'mark' if prefix else noun} at {format_time(series.scored, entries[0].start)}"
