"""Reads InfluxDB's annotated CSV: query results, and the extended form of `influx write`."""

import csv
import io
import re
from collections.abc import Iterator
from dataclasses import dataclass, field

import numpy as np

from ldaad_core.errors import InputError
from ldaad_core.tables import limits
from ldaad_core.tables.formats.influx_types import declare_column
from ldaad_core.tables.formats.records import build_table_from_records
from ldaad_core.tables.messages import format_count
from ldaad_core.tables.options import ReadOptions
from ldaad_core.tables.source import FileContent
from ldaad_core.tables.table import Table

_LEGACY_START = re.compile(rb"\s*(#group|#datatype|#default|,result,table),")
_ANNOTATION = re.compile(r"(?i)#(group|datatype|default|constant|timezone|concat)( |$)")
_LINE_START = r"(?im)(?:^|(?<=\r))"
_QUERY_HEADER = r'("")?[,;\t] ?"?result"?[,;\t] ?"?table\b'
_FIRST_LINE = re.compile(
    rf'{_LINE_START}("?#(group|datatype|default|constant|timezone|concat)\b|{_QUERY_HEADER})'
)
# A comment such as "#default settings" above another table is no annotation, so a type must follow.
_SIGNATURE = re.compile(
    rf'{_LINE_START}("?#(datatype|constant)[ ,;\t"]+(measurement|tag|string|double|long'
    rf'|unsignedLong|boolean|dateTime|field|ignored?)[,;:\t"]|{_QUERY_HEADER})'.encode()
)


@dataclass
class _Annotations:
    """What the annotations of all result tables declare, by column name."""

    types: dict[str, set[str]] = field(default_factory=dict)
    group_columns: set[str] = field(default_factory=set)
    utc_offset: str = "+0000"
    row_count: int = 0


def is_influx(data: FileContent, options: ReadOptions) -> bool:
    if options.is_legacy:
        return bool(_LEGACY_START.match(data))
    return bool(_SIGNATURE.search(data[:4096]))


def read_influx(text: str, options: ReadOptions) -> Table:
    """Read annotated CSV, in which each result table has its own annotations and header."""
    limits.check_shape(text.count("\n"), 1)
    annotations = _Annotations()
    records = dict(_parse_records(text, annotations, options.is_legacy))
    table = build_table_from_records(list(records.values()))
    table.cells, table.file_rows = table.cells.fillna("").astype("str"), np.array(list(records))
    table.notes.append(
        f"Read as InfluxDB CSV, with {format_count(annotations.row_count, 'annotation row')}."
    )
    if options.is_legacy:
        return table
    for raw_name, (name, cells) in zip(table.header, table.cells.items(), strict=True):
        types = annotations.types.get(raw_name, set())
        table.declared_columns[name] = declare_column(cells, types, annotations.utc_offset)
        is_group = raw_name in annotations.group_columns and types <= {"string"}
        is_result = name == "result" and cells.nunique() > 1  # One for each `yield`.
        if is_group or is_result or types & {"measurement", "tag"}:
            table.name_columns.insert(0 if "measurement" in types else len(table.header), name)
    return table


def _parse_records(
    text: str, annotations: _Annotations, is_legacy: bool
) -> Iterator[tuple[int, dict[str, str]]]:
    """Yield each data row's number and cells, and fill in `annotations`."""
    start = 0 if is_legacy or not (match := _FIRST_LINE.search(text)) else match.start()
    title_count, text = text.count("\n", 0, start), text[start:]
    delimiter = re.search(r"[,;\t]", text[text.rfind("#datatype", 0, 4096) + 1 :][:4096])
    rows = csv.reader(
        io.StringIO(text, newline=""),
        delimiter=delimiter[0] if delimiter and not is_legacy else ",",
        skipinitialspace=not is_legacy,
    )
    header: list[str] = []
    pending: list[list[str]] = []
    defaults: dict[str, str] = {}
    first_index = 0
    for row_number, row in enumerate(rows, start=title_count + 1):
        if not any(row):
            # Only a query's result, which has an annotation column, ends a table with a blank row.
            header = [] if first_index else header
        elif row[0].startswith("#"):
            if is_legacy or _ANNOTATION.match(row[0]):
                header, annotations.row_count = [], annotations.row_count + 1
                pending.append(row)
        elif not header or row[1:3] == ["result", "table"]:
            first_index = int(is_legacy or not row[0])
            header, defaults = _parse_header(row[first_index:], pending, annotations, is_legacy)
            pending = []
        elif len(row) - first_index != len(header):
            raise InputError(f"Row {row_number} does not match its header. Export the query again.")
        elif header == ["error", "reference"]:
            raise InputError(f"The query failed in row {row_number}: {row[-2]}. Run it again.")
        else:
            cells = zip(header, row[first_index:], strict=True)
            yield row_number, defaults | {name: cell for name, cell in cells if cell}


def _parse_header(
    labels: list[str], annotation_rows: list[list[str]], annotations: _Annotations, is_legacy: bool
) -> tuple[list[str], dict[str, str]]:
    """Return the column names, and the default of each column, constants included."""
    if is_legacy:
        default_rows = (row[1:] for row in annotation_rows[::-1] if row[0] == "#default")
        return labels, dict(zip(labels, next(default_rows, []), strict=False))
    parts = [[*label.split("|", 2), "", ""] for label in labels]  # name|type|default
    names = [part[0] for part in parts]
    types, defaults = ({part[0]: part[index] for part in parts} for index in (1, 2))
    for row in annotation_rows:
        keyword, _, first_value = row[0].partition(" ")
        values = [first_value, *row[1:]] if " " in row[0] else row[1:]
        declared = {name: value for name, value in zip(names, values, strict=False) if value}
        match keyword.lower(), values:
            case "#datatype", _:
                types |= declared
            case "#default", _:
                defaults |= declared
            case "#group", _:
                annotations.group_columns |= {name for name in declared if declared[name] == "true"}
            case "#timezone", [offset, *_]:
                annotations.utc_offset = offset
            case "#constant", [type_name, name, *rest]:
                # A measurement or a time needs no name.
                name, value = (name, rest[0]) if any(rest) else (type_name.partition(":")[0], name)
                types[name], defaults[name] = type_name, value
            case _:
                raise InputError(
                    f"The annotation {keyword} is not supported in this form. Write its result as "
                    "a column, or export the data with a query."
                )
    for name, type_name in types.items():
        annotations.types.setdefault(name, set()).update(filter(None, [type_name]))
    return names, defaults
