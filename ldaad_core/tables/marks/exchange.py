"""Reads and writes marks as CSV, NAB windows, Label Studio tasks or Grafana annotations."""

import json
from collections.abc import Sequence
from itertools import accumulate, pairwise
from typing import Any, Unpack, cast

import pandas as pd

from ldaad_core.errors import InputError
from ldaad_core.tables.export.writer import write_frame
from ldaad_core.tables.formats.json_documents import is_json, parse_json
from ldaad_core.tables.inference.column_names import normalize_name
from ldaad_core.tables.marks.grafana import build_annotations, parse_annotations
from ldaad_core.tables.marks.label_studio import build_task, parse_tasks
from ldaad_core.tables.marks.nab import build_nab_windows, is_nab_document
from ldaad_core.tables.marks.schema import MARK_COLUMNS, MarkRecord, MarkRecords
from ldaad_core.tables.marks.tabular import get_series_names, parse_marks_table
from ldaad_core.tables.messages import format_names
from ldaad_core.tables.options import ReadOptionValues
from ldaad_core.tables.reader import read_table
from ldaad_core.tables.source import Source, convert_to_utf8, load_source, translate_memory_errors

MARK_FORMATS = ("csv", "grafana", "label_studio", "nab")


def read_marks(
    source: Source,
    index: pd.Index,
    name_columns: Sequence[str] = (),
    **options: Unpack[ReadOptionValues],
) -> dict[str, pd.DataFrame]:
    """Read a file's marks, grouped by the series name that the file gives them.

    Parameters
    ----------
    source : a path, or the file's bytes.
    index : a series' index. The marks take its type and time zone.
    name_columns : the columns that name a mark's series in a table with no `series` column.
    **options : those of `read_table`.

    Returns
    -------
    A frame with `start`, `end`, `kind`, `scope` and `note` for each name. Marks that name no series
    are under "". A NAB or Label Studio entry without marks has an empty frame.
    """
    with translate_memory_errors():
        data = load_source(source)[:]
    encoding = cast("str | None", options.get("encoding"))
    records = {} if _is_header_only(data) else _parse_json_marks(data, encoding)
    if records is None:
        table = read_table(data, **options)
        marks = parse_marks_table(table, index)
        return dict(list(marks.groupby(get_series_names(table, name_columns), sort=False)))
    rows = [record._asdict() for group in records.values() for record in group]
    if not rows:
        return dict.fromkeys(records, create_empty_marks(index))
    notes = [row.pop("note") for row in rows]  # `read_table` would strip and unescape them.
    table = read_table(
        json.dumps(rows).encode(),
        date_order=options.get("date_order"),
        time_zone=options.get("time_zone"),
    )
    marks = parse_marks_table(table, index).assign(note=notes)
    bounds = pairwise(accumulate(map(len, records.values()), initial=0))
    return {name: marks[start:stop] for name, (start, stop) in zip(records, bounds, strict=True)}


def create_empty_marks(index: pd.Index) -> pd.DataFrame:
    """Return an empty frame with the columns and types that `read_marks` returns."""
    text_columns = dict.fromkeys(["kind", "scope", "note"], pd.array([], "str"))
    return pd.DataFrame({"start": index[:0], "end": index[:0], **text_columns})


def write_marks(
    marks: pd.DataFrame, format: str, name: str = "series", frame: pd.DataFrame | None = None
) -> bytes:
    """Serialise `marks` in `format`. A Label Studio task embeds the series `frame`, if given."""
    match format:
        case "csv":
            extra_columns = [column for column in marks if column not in MARK_COLUMNS]
            return write_frame(marks[MARK_COLUMNS + extra_columns], "csv")
        case "grafana":
            document: Any = build_annotations(marks, name)
        case "label_studio":
            document = [build_task(marks, name, frame)]
        case "nab":
            document = {name: build_nab_windows(marks)}
        case _:
            raise InputError(
                f"There is no format {format!r}. Choose from {format_names(MARK_FORMATS)}."
            )
    return json.dumps(
        document, ensure_ascii=False, indent=None if frame is not None else 1
    ).encode()


def _is_header_only(data: bytes) -> bool:
    return data.startswith(b"start,end,kind") and b"\n" not in data.strip()


def _parse_json_marks(data: bytes, encoding: str | None) -> MarkRecords | None:
    """Return the marks in NAB, Label Studio or Grafana JSON; None for a plain table."""
    if data.startswith((b"PK", b"PAR1")) or not is_json(text := convert_to_utf8(data, encoding)[0]):
        return None
    document = parse_json(str(text, "utf-8"))[0]
    items = document if isinstance(document, list) else [document]
    try:
        if not items:
            return {}
        if is_nab_document(document):
            return {
                name: [MarkRecord(start, end, "incident") for start, end in windows]
                for name, windows in document.items()
            }
        if "start" in map(normalize_name, items[0]):
            return None
        # Grafana's API adds a `data` key to each annotation, so `time` is tested first.
        return parse_annotations(items) if "time" in items[0] else parse_tasks(items)
    except InputError:
        raise
    except LookupError, TypeError, ValueError, AttributeError, OverflowError:
        raise InputError(
            "The JSON holds neither NAB windows nor Label Studio tasks with time series labels. "
            "Export it again as JSON, or give a CSV with the columns start, end and kind."
        ) from None
