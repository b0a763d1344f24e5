"""Computes the changes of a command from a series' state, without writing anything."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

from ldaad_core.errors import InputError
from ldaad_core.flows.alarms.actions import commands
from ldaad_core.flows.alarms.actions.changes import ChangeSet, get_requested_origin
from ldaad_core.flows.alarms.actions.undo import UndoHistory
from ldaad_core.flows.alarms.actions.versions import plan_restore
from ldaad_core.flows.alarms.history import (
    SeriesHistory,
    get_ignored_incidents_key,
    get_threshold_key,
)
from ldaad_core.flows.alarms.marks import (
    MarkContent,
    has_same_content,
    is_planned_window,
    revise_mark,
)
from ldaad_core.flows.alarms.runs.score_files import ScoredSeries
from ldaad_core.flows.alarms.time_axis import TimeSpan
from ldaad_core.workspace.records import Mark

MAX_NOTE_LENGTH = 2000
KNOWN_INCIDENT_NOTE = "Known from the file"


def plan_changes(series: SeriesHistory, command: commands.Command, author: str) -> ChangeSet:
    match command:
        case commands.AddMarks():
            return ChangeSet(_plan_added_marks(series, command, author))
        case commands.EditMark():
            return ChangeSet(_plan_edit(series, command, author))
        case commands.SetScope():
            return ChangeSet(_plan_scope(series, command, author))
        case commands.RemoveMark() if mark := series.marks.get(command.id):
            return ChangeSet([revise_mark(mark, author, removed=True)])
        case commands.AcceptKnownIncidents():
            incidents = [
                MarkContent(start, end, "incident", KNOWN_INCIDENT_NOTE)
                for start, end in series.pending_incidents
            ]
            return ChangeSet(plan_missing_marks(series, incidents, author))
        case commands.IgnoreKnownIncidents() if pending := series.pending_incidents:
            if command.incident_count not in (None, len(pending)):
                raise InputError("Nothing was ignored: the known incidents have changed meanwhile.")
            key = get_ignored_incidents_key(series.name)
            return ChangeSet(setting=(key, [*series.ignored_incidents, *pending]))
        case commands.SetThreshold():
            return _plan_threshold(series, command)
        case commands.RestoreVersion():
            return plan_restore(series, command.run, author)
        case commands.Undo():
            return UndoHistory(series).plan_changes("undo", command.target, author)
        case commands.Redo():
            return UndoHistory(series).plan_changes("redo", command.target, author)
    return ChangeSet()


def plan_missing_marks(
    series: SeriesHistory, candidates: Iterable[MarkContent], author: str
) -> list[Mark]:
    """Return an entry for each of `candidates` whose span and kind no active mark has."""
    existing = {(mark.start, mark.end, mark.kind) for mark in series.marks.values()}
    entries = []
    for content in candidates:
        if (key := (content.start, content.end, content.kind)) not in existing:
            existing.add(key)
            sanitized = content._replace(note=_sanitize_note(content.note))
            entries.append(sanitized.create_mark(series.name, author))
    return entries


def plan_exact_marks(
    series: SeriesHistory, contents: Sequence[MarkContent], author: str
) -> list[Mark]:
    """Add the missing `contents`, and give their scope to the marks with the same span and kind."""
    scopes = {(content.start, content.end, content.kind): content.scope for content in contents}
    revisions = [
        revise_mark(mark, author, scope=scope)
        for mark in series.marks.values()
        if (scope := scopes.get((mark.start, mark.end, mark.kind), mark.scope)) != mark.scope
    ]
    return revisions + plan_missing_marks(series, contents, author)


def select_applicable_marks(
    scored: ScoredSeries, contents: Sequence[MarkContent]
) -> list[MarkContent]:
    """Return the `contents` that cover a row of `scored`, or are planned windows."""
    spans = scored.get_row_spans([(content.start, content.end) for content in contents])
    return [
        content
        for content, (first, stop) in zip(contents, spans, strict=True)
        if stop > first or is_planned_window(content, scored.extent[1])
    ]


def _plan_scope(series: SeriesHistory, command: commands.SetScope, author: str) -> list[Mark]:
    marks = [mark for mark in series.list_marks("false_alarm") if mark.id in command.ids]
    if not marks:
        raise InputError("The change was not made: that mark is no longer a false alarm.")
    if any(is_planned_window(mark, series.scored.extent[1]) for mark in marks):
        raise InputError("The change was not made: a planned window applies only once.")
    return [
        revise_mark(mark, author, scope=command.scope)
        for mark in marks
        if mark.scope != command.scope
    ]


def _plan_threshold(series: SeriesHistory, command: commands.SetThreshold) -> ChangeSet:
    origin_id = command.origin or series.origin.id
    if origin_id != get_requested_origin(series):
        raise InputError(
            "The threshold was not changed: another model is replacing the one that it was "
            "chosen for. Set it again once the new scores are shown."
        )
    commands.validate_threshold(command.value)
    return ChangeSet(setting=(get_threshold_key(origin_id, series.name), command.value))


def _plan_added_marks(series: SeriesHistory, command: commands.AddMarks, author: str) -> list[Mark]:
    """Skip only the duplicates by `author`: another author can undo an equal mark."""
    note = _sanitize_note(command.note)
    duplicates = {
        (mark.start, mark.end)
        for mark in series.list_marks(command.kind)
        if mark.author == author and note in ("", mark.note)
    }
    spans = dict.fromkeys(_snap_to_rows(series.scored, *span) for span in command.spans)
    return [
        Mark(series.name, *span, command.kind, author, note)
        for span in spans
        if span not in duplicates
    ]


def _plan_edit(series: SeriesHistory, command: commands.EditMark, author: str) -> list[Mark]:
    """Change only the fields that were sent, so that concurrent edits of other fields merge."""
    mark = series.marks.get(command.id)
    if mark is None:
        raise InputError("The change was not made, because that mark has been removed.")
    note = mark.note if command.note is None else _sanitize_note(command.note)
    if note != mark.note and command.previous_note not in (None, mark.note):
        raise InputError(
            f"{mark.author} has meanwhile changed the note to “{mark.note}”. "
            "Save again to replace it."
        )
    kind = command.kind or mark.kind
    scope = mark.scope if kind == "false_alarm" else "auto"
    scored = series.scored
    start = mark.start if command.start is None else scored.time_axis.parse_time(command.start)
    end = mark.end if command.end is None else scored.time_axis.parse_time(command.end)
    entry = revise_mark(mark, author, start=start, end=end, kind=kind, note=note, scope=scope)
    is_changed = (start, end, scope) != (mark.start, mark.end, mark.scope)
    if end < start or (is_changed and not is_planned_window(entry, scored.extent[1])):
        start, end = _snap_to_rows(scored, start, end)
        entry = replace(entry, start=start, end=end)
    return [] if has_same_content(entry, mark) else [entry]


def _snap_to_rows(scored: ScoredSeries, start: int, end: int) -> TimeSpan:
    """Return the times of the first and last row from `start` to `end`, or of the nearest row."""
    if end < start:
        raise InputError("The mark ends before it starts. Swap the two.")
    first, stop = scored.get_row_spans((start, end))[0]
    if stop > first:
        return int(scored.times[first]), int(scored.times[stop - 1])
    middle = (start + end) // 2
    adjacent_times = scored.times[max(0, first - 1) : first + 1].tolist()
    nearest = min(adjacent_times, key=lambda time: abs(time - middle))
    if abs(nearest - middle) > scored.sampling.pause:
        raise InputError("Nothing was marked: that stretch holds no data. Drag across the line.")
    return nearest, nearest


def _sanitize_note(note: str) -> str:
    """Truncate `note`, and replace unpaired surrogates, which the databases reject."""
    return note.strip()[:MAX_NOTE_LENGTH].encode(errors="replace").decode()
