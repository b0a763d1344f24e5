"""Marks as Label Studio tasks."""

from collections import Counter
from collections.abc import Sequence
from typing import Any, NotRequired, TypedDict
from xml.etree import ElementTree

import pandas as pd
import pyarrow as pa

from ldaad_core.tables.inference.column_names import is_series_name
from ldaad_core.tables.marks.schema import (
    DEFAULT_SCOPE,
    KIND_TITLES,
    SCOPES,
    MarkRecord,
    MarkRecords,
    format_timestamps,
    list_mark_records,
)

_LABELS_TAG, _SERIES_TAG, _SCOPE_TAG, _NOTE_TAG = "label", "ts", "scope", "note"


def build_label_studio_config(channels: Sequence[str] = ("value",), has_times: bool = True) -> str:
    """Return the XML labelling config for exported tasks; `has_times=False` for row numbers."""
    view = ElementTree.Element("View")
    labels = ElementTree.SubElement(view, "TimeSeriesLabels", name=_LABELS_TAG, toName=_SERIES_TAG)
    for kind in KIND_TITLES:
        ElementTree.SubElement(labels, "Label", value=kind)
    tag = {"name": _SERIES_TAG, "value": "$series", "valueType": "json", "timeColumn": "time"}
    if has_times:
        tag |= {"timeFormat": "%Y-%m-%dT%H:%M:%S.%fZ", "timeDisplayFormat": "%Y-%m-%d %H:%M:%S"}
    series = ElementTree.SubElement(view, "TimeSeries", tag)
    for index, channel in enumerate(channels):
        ElementTree.SubElement(series, "Channel", column=f"channel_{index}", legend=channel)
    per_region = {"toName": _SERIES_TAG, "perRegion": "true"}
    scopes = ElementTree.SubElement(view, "Choices", per_region, name=_SCOPE_TAG)
    for scope in SCOPES:
        ElementTree.SubElement(scopes, "Choice", value=scope)
    ElementTree.SubElement(view, "TextArea", per_region, name=_NOTE_TAG, editable="true")
    ElementTree.indent(view)
    return ElementTree.tostring(view, encoding="unicode") + "\n"


class TaskAnnotation(TypedDict):
    result: list[Any]  # The schema of a result depends on its `type`.
    was_cancelled: NotRequired[bool]


class LabelStudioTask(TypedDict, total=False):
    data: dict[str, object]  # The keys are defined by the Label Studio project.
    annotations: list[TaskAnnotation]
    file_upload: str


def parse_tasks(tasks: list[LabelStudioTask]) -> MarkRecords:
    if not all("annotations" in task or "data" in task for task in tasks):
        raise ValueError("A Label Studio task requires `annotations` or `data`.")
    return {
        name: [
            record
            for annotation in task.get("annotations", [])
            if not annotation.get("was_cancelled")
            for record in _parse_results(annotation["result"])
        ]
        for name, task in zip(_get_task_names(tasks), tasks, strict=True)
    }


def _parse_results(results: list[Any]) -> list[MarkRecord]:
    """A region's scope and note are further results with the region's `id`."""
    values = {
        (result.get("id"), result.get("from_name")): result.get("value") for result in results
    }
    records = []
    for result in results:
        if result["type"] == "timeserieslabels":
            region, region_id = result["value"], result.get("id")
            scope = ", ".join(values.get((region_id, _SCOPE_TAG), {}).get("choices", []))
            note = "\n".join(values.get((region_id, _NOTE_TAG), {}).get("text", []))
            records += [
                MarkRecord(region["start"], region["end"], label, scope, note)
                for label in region["timeserieslabels"]
            ]
    return records


def _get_task_names(tasks: list[LabelStudioTask]) -> list[str]:
    """Return each task's first unique name candidate, or a name with its number."""
    candidates = [_list_name_candidates(task) for task in tasks]
    if candidates == [[]]:
        return [""]
    counts = Counter(name for names in candidates for name in set(names))
    return [
        next(
            (name for name in names if counts[name] == 1),
            f"{names[0]} (task {number})" if names else f"task {number}",
        )
        for number, names in enumerate(candidates, start=1)
    ]


def _list_name_candidates(task: LabelStudioTask) -> list[str]:
    """`file_upload` is last, because all tasks that were imported from one file share it."""
    data = task.get("data", {})
    values = [data[key] for key in sorted(data, key=lambda key: not is_series_name(key))]
    return [name for name in (*values, task.get("file_upload")) if name and isinstance(name, str)]


def build_task(marks: pd.DataFrame, name: str, frame: pd.DataFrame | None) -> LabelStudioTask:
    series: dict[str, list[object]] = {}
    if frame is not None:
        series["time"] = format_timestamps(frame.index.to_series())
        for index, (_, channel) in enumerate(frame.items()):
            series[f"channel_{index}"] = pa.array(channel, from_pandas=True).to_pylist()
    starts, ends = (format_timestamps(marks[column]) for column in ("start", "end"))
    results = [
        result
        for number, (start, end, record) in enumerate(
            zip(starts, ends, list_mark_records(marks), strict=True)
        )
        for result in _build_results(f"mark{number}", record._replace(start=start, end=end))
    ]
    return {"data": {"name": name, "series": series}, "annotations": [{"result": results}]}


def _build_results(region_id: str, record: MarkRecord) -> list[dict[str, object]]:
    controls = [(_LABELS_TAG, "timeserieslabels", "timeserieslabels", record.kind)]
    if record.scope != DEFAULT_SCOPE:
        controls.append((_SCOPE_TAG, "choices", "choices", record.scope))
    if record.note:
        controls.append((_NOTE_TAG, "textarea", "text", record.note))
    region = {"start": record.start, "end": record.end, "instant": record.start == record.end}
    return [
        {
            "id": region_id,
            "from_name": tag,
            "to_name": _SERIES_TAG,
            "type": result_type,
            "value": region | {key: [text]},
        }
        for tag, result_type, key, text in controls
    ]
