"""Marks as Grafana annotations."""

import json
import re
from typing import NotRequired, TypedDict

import pandas as pd

from ldaad_core.errors import InputError
from ldaad_core.tables.cells import is_time
from ldaad_core.tables.inference.column_names import normalize_name
from ldaad_core.tables.marks.schema import (
    DEFAULT_SCOPE,
    KIND_TITLES,
    KINDS_BY_NAME,
    MarkRecord,
    MarkRecords,
    list_mark_records,
)
from ldaad_core.tables.messages import format_names, truncate_text

_SCOPE_TAG_PREFIX = "scope:"
_NOTE_SEPARATOR = ": "
# A series name that contains `_NOTE_SEPARATOR` or starts with a quote is written as a JSON string.
_GRAFANA_TEXT = re.compile(
    rf"(?:{'|'.join(KIND_TITLES.values())}) in "
    rf"""(?:(?P<quoted>"(?:[^"\\]|\\.)*")|(?P<name>.*?))(?:{_NOTE_SEPARATOR}(?P<note>.*))?""",
    re.DOTALL,
)


class GrafanaAnnotation(TypedDict):
    time: int  # Epoch milliseconds.
    timeEnd: NotRequired[int]
    tags: NotRequired[list[str] | None]
    text: NotRequired[str]
    newState: NotRequired[str]  # Set where Grafana itself recorded an alert's change of state.


def parse_annotations(annotations: list[GrafanaAnnotation]) -> MarkRecords:
    """Annotations from `write_marks` name their series in `text`. Another's `text` is its note."""
    records: MarkRecords = {}
    # The API also lists alerts' changes of state, which are nobody's statement about an alarm.
    marks = [entry for entry in annotations if _find_kind(entry) or not entry.get("newState")]
    for annotation in marks or annotations:
        name, note = "", str(annotation.get("text") or "")
        if "ldaad" in (annotation.get("tags") or ()) and (match := _GRAFANA_TEXT.fullmatch(note)):
            name = json.loads(match["quoted"]) if match["quoted"] else match["name"]
            note = match["note"] or ""
        records.setdefault(name, []).append(_parse_annotation(annotation, note))
    return records


def _find_kind(annotation: GrafanaAnnotation) -> str | None:
    tags = annotation.get("tags") or ()
    return next((tag for tag in tags if normalize_name(tag) in KINDS_BY_NAME), None)


def _parse_annotation(annotation: GrafanaAnnotation, note: str) -> MarkRecord:
    start, end = (
        pd.Timestamp(int(milliseconds or annotation["time"]), unit="ms", tz="UTC")
        for milliseconds in (annotation.get("time"), annotation.get("timeEnd"))
    )
    tags = annotation.get("tags") or []
    if (kind := _find_kind(annotation)) is None:
        raise InputError(
            f"The annotation {truncate_text(note)!r} at {start:%Y-%m-%d %H:%M} UTC has no tag "
            f"that says its kind (it has {format_names(tags) or 'none'}). Tag it, or request only "
            "marks: /api/annotations?tags=false_alarm&tags=incident&tags=new_normal&matchAny=true"
        )
    scopes = (
        tag.removeprefix(_SCOPE_TAG_PREFIX) for tag in tags if tag.startswith(_SCOPE_TAG_PREFIX)
    )
    return MarkRecord(start.isoformat(), end.isoformat(), kind, ", ".join(scopes), note)


def build_annotations(marks: pd.DataFrame, name: str) -> list[GrafanaAnnotation]:
    if len(marks) and not is_time(marks["start"]):
        raise InputError("Grafana needs times, and this series has row numbers. Export as CSV.")
    if _NOTE_SEPARATOR in name or name.startswith('"'):
        name = json.dumps(name, ensure_ascii=False)
    return [
        {
            "time": start.value // 10**6,
            "timeEnd": -(-end.value // 10**6),
            "tags": ["ldaad", kind, *[_SCOPE_TAG_PREFIX + scope] * (scope != DEFAULT_SCOPE)],
            "text": f"{KIND_TITLES[kind]} in {name}{note and _NOTE_SEPARATOR + note}",
        }
        for start, end, kind, scope, note in list_mark_records(marks)
    ]
