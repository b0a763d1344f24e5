"""Reads logs that declare their names in a `#fields` line: Zeek's, and W3C extended logs."""

import re

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from ldaad_core.errors import InputError
from ldaad_core.tables.cells import match_cells
from ldaad_core.tables.formats.lines import split_fields, split_lines
from ldaad_core.tables.formats.records import build_table_from_columns
from ldaad_core.tables.inference.times import convert_epoch_times
from ldaad_core.tables.messages import format_count
from ldaad_core.tables.source import FileContent
from ldaad_core.tables.table import DeclaredColumn, Table

_LOG_START = re.compile(rb"\s*(?:#(?!fields\b|Fields:)[^\r\n]*\s+)*+#(?:fields[ \t,;|]|Fields: )")
_DIRECTIVE = re.compile(r"#(\w+):?(.?)(.*)", re.DOTALL)
_NUMERIC_TYPES = ("count", "int", "double", "interval", "port")
# Labelled public logs, such as IoT-23, append their label columns after three spaces.
_LABEL_SEPARATOR = "   "


def is_zeek_log(data: FileContent) -> bool:
    return bool(_LOG_START.match(data[: 1 << 16]))


def read_zeek_log(data: FileContent) -> Table:
    """Read a log, or several concatenated logs with the same fields."""
    lines = pc.utf8_rtrim(split_lines(data), " ")
    is_directive = match_cells(lines, "#.*")
    row_numbers = np.flatnonzero(~is_directive & ~match_cells(lines, r"\s*")) + 1
    directives, separator = _parse_directives(lines, np.flatnonzero(is_directive))
    records = lines.take(row_numbers - 1)
    if separator == " ":  # CloudFront separates its names with spaces and its cells with tabs.
        has_tabs = match_cells(records[:1], ".*\t.*").any()
        directives = {key: "\t".join(value.split()) for key, value in directives.items()}
        separator = "\t"
        if not has_tabs:
            records = pc.replace_substring_regex(pc.utf8_trim_whitespace(records), " +", "\t")
    elif _LABEL_SEPARATOR in directives["fields"]:
        directives = {
            key: value.replace(_LABEL_SEPARATOR, separator) for key, value in directives.items()
        }
        records = pc.replace_substring(records, _LABEL_SEPARATOR, separator)
    header = directives["fields"].rstrip(separator).split(separator)
    width = directives["fields"].count(separator) + 1  # A spreadsheet pads every line alike.
    columns = split_fields(records, separator, width, row_numbers)
    table = build_table_from_columns(header, columns[: len(header)])
    table.file_rows = row_numbers
    missing_tokens = [
        directives.get("unset_field", "-").rstrip(separator),
        directives.get("empty_field", "(empty)").rstrip(separator),
    ]
    types = dict(zip(table.cells, directives.get("types", "").split(separator), strict=False))
    table.declared_columns = {
        name: _declare_column(cells.mask(cells.isin(missing_tokens)), types.get(name, ""))
        for name, cells in table.cells.items()
    }
    table.notes.append(
        f"Took the column names from the #fields line, and skipped "
        f"{format_count(int(is_directive.sum()), 'line')} that start with #. "
        f"{missing_tokens[0]!r} is a gap."
    )
    return table


def _parse_directives(lines: pa.Array, indices: np.ndarray) -> tuple[dict[str, str], str]:
    """Return the first value of each directive, and the separator that follows `#fields`."""
    directives: dict[str, str] = {}
    separator = " "
    for index, line in zip(indices, lines.take(indices).to_pylist(), strict=True):
        if not (match := _DIRECTIVE.fullmatch(line)):
            continue
        key, value = match[1].lower(), match[3]
        if key == "fields" and directives.get(key, value) != value:
            raise InputError(
                f"Row {index + 1} starts a log with other fields. Give each log its own file."
            )
        directives.setdefault(key, value)
        separator = match[2] if key == "fields" else separator
    if not separator or "fields" not in directives:
        raise InputError("The #fields line names no columns. Export the log again.")
    return directives, separator


def _declare_column(values: pd.Series, type_name: str) -> DeclaredColumn:
    if type_name == "time":
        return DeclaredColumn("time", convert_epoch_times(values, "s"))
    if type_name in _NUMERIC_TYPES:
        return DeclaredColumn("number", values)
    return DeclaredColumn("text" if type_name else None, values)
