"""Reads Weka's ARFF, dense or sparse, and KEEL's variant of it."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import batched

import numpy as np
import pandas as pd
import pyarrow as pa

from ldaad_core.errors import InputError
from ldaad_core.tables import limits
from ldaad_core.tables.cells import to_series
from ldaad_core.tables.formats.lines import make_field_count_error
from ldaad_core.tables.formats.records import build_table_from_columns
from ldaad_core.tables.inference.date_patterns import parse_java_dates
from ldaad_core.tables.messages import format_names, truncate_text
from ldaad_core.tables.source import FileContent
from ldaad_core.tables.table import DeclaredColumn, Table

_ARFF_START = re.compile(rb"(?i)(?:\s|%[^\r\n]*)*+@(?:relation|attribute)\s")
_QUOTED = r"""'(?:[^'\\]|\\.)*+'|"(?:[^"\\]|\\.)*+\""""
_ATTRIBUTE = re.compile(rf"(?i)@attribute\s+({_QUOTED}|[^\s{{]+)\s*(\{{.*\}}|[a-z]+)\s*(.*)")
_TOKEN = re.compile(rf"{_QUOTED}|%.*|[{{}}]|[^\s,{{}}]+")
# Weka needs quotes around a value with a space, but other writers omit them.
_FIELD = re.compile(rf"(?:^|,)\s*({_QUOTED}|[^,]*)")
_NEEDS_TOKENIZER = re.compile(r"""['"{%]""")
_ESCAPES = {"n": "\n", "r": "\r", "t": "\t"}
_NUMERIC_TYPES = ("numeric", "real", "integer")
_MISSING_TOKENS = ("?", "<null>")
_BATCH_CELL_COUNT = 200_000


@dataclass(frozen=True)
class _Attribute:
    name: str
    type_name: str
    sparse_default: str  # The value that a sparse row omits.
    date_pattern: str


def is_arff(data: FileContent) -> bool:
    return bool(_ARFF_START.match(data))


def read_arff(data: FileContent) -> Table:
    """`?` becomes an empty cell, so that a missing class is unlabelled."""
    content = data[:]
    limits.check_shape(content.count(b"\n"), 1)
    stripped_lines = enumerate((line.decode().strip() for line in content.splitlines()), start=1)
    lines = (entry for entry in stripped_lines if entry[1].strip(",")[:1] not in ("", "%"))
    attributes = _parse_header(lines)
    data_lines = list(lines)
    limits.check_shape(len(data_lines), len(attributes))
    chunks: list[list[pa.Array]] = [[] for _ in attributes]
    for batch in batched(data_lines, _BATCH_CELL_COUNT // len(attributes), strict=False):
        rows = [_parse_row(number, line, attributes) for number, line in batch]
        for column_chunks, cells in zip(chunks, zip(*rows, strict=True), strict=True):
            column_chunks.append(pa.array(cells, pa.large_string()))
    used = [index for index, entry in enumerate(attributes) if entry.type_name != "relational"]
    table = build_table_from_columns(
        [attributes[index].name for index in used],
        [to_series(pa.chunked_array(chunks[index], pa.large_string())) for index in used],
    )
    table.file_rows = np.array([number for number, _ in data_lines])
    table.declared_columns = {
        name: _declare_column(attributes[index], cells)
        for index, (name, cells) in zip(used, table.cells.items(), strict=True)
    }
    table.notes.append("Read as ARFF, with the names and types of its attributes. '?' is a gap.")
    if skipped := [entry.name for entry in attributes if entry.type_name == "relational"]:
        table.notes.append(f"Left out {format_names(skipped)}: each cell holds a table.")
    if any(line.endswith("}") and line.rfind("{") > 0 for _, line in data_lines):
        table.notes.append("The rows' weights were ignored.")
    return table


def _parse_header(lines: Iterator[tuple[int, str]]) -> list[_Attribute]:
    """Consume `lines` up to `@data`."""
    attributes, declarations = [], []
    for number, line in lines:
        if line.lower().startswith("@data"):
            break
        if line.startswith("@"):
            declarations.append((number, line))
        else:  # A list of nominal values may span several lines.
            declarations[-1] = (declarations[-1][0], f"{declarations[-1][1]} {line}")
    is_nested = False
    for number, line in declarations:
        if line.lower().startswith("@end"):
            is_nested = False
        elif line.lower().startswith("@attribute") and not is_nested:
            attributes.append(_parse_attribute(number, line))
            is_nested = attributes[-1].type_name == "relational"
    if not attributes:
        raise InputError("The ARFF file declares no @attribute. Export it again.")
    return attributes


def _parse_attribute(row_number: int, line: str) -> _Attribute:
    match = _ATTRIBUTE.fullmatch(line)
    if match and match[2].startswith("{"):
        return _Attribute(
            _unquote_token(match[1]), "nominal", _unquote_token(_tokenize_line(match[2])[1]), ""
        )
    type_name = match[2].lower() if match else ""
    if not match or type_name not in (*_NUMERIC_TYPES, "string", "date", "relational"):
        raise InputError(
            f"Row {row_number} is not a valid attribute: {truncate_text(line)!r}. Give a name, in "
            "quotation marks if it has spaces, and numeric, string, date or a list in braces."
        )
    pattern = _unquote_token(next(iter(_tokenize_line(match[3])), ""))
    return _Attribute(
        _unquote_token(match[1]), type_name, "0" * (type_name in _NUMERIC_TYPES), pattern
    )


def _tokenize_line(line: str) -> list[str]:
    return [token for token in _TOKEN.findall(line) if not token.startswith("%")]


def _unquote_token(token: str) -> str:
    if token in _MISSING_TOKENS:
        return ""
    if len(token) < 2 or token[0] not in "'\"" or token[0] != token[-1]:
        return token
    return re.sub(r"\\(.)", lambda match: _ESCAPES.get(match[1], match[1]), token[1:-1])


def _parse_row(row_number: int, line: str, attributes: list[_Attribute]) -> list[str]:
    if not _NEEDS_TOKENIZER.search(line) and len(cells := line.split(",")) == len(attributes):
        return ["" if cell in _MISSING_TOKENS else cell for cell in map(str.strip, cells)]
    tokens = _tokenize_line(line)
    if len(tokens) > 3 and tokens[-3] == "{" and tokens[-1] == "}":  # The row's weight.
        tokens = tokens[:-3]
    if line.startswith("{"):
        return _expand_sparse_row(row_number, tokens, attributes)
    if len(tokens) != len(attributes):
        tokens = [field.strip() for field in _FIELD.findall(line)]
    if len(tokens) != len(attributes):
        raise make_field_count_error(row_number, line, len(tokens), len(attributes))
    return list(map(_unquote_token, tokens))


def _expand_sparse_row(
    row_number: int, tokens: list[str], attributes: list[_Attribute]
) -> list[str]:
    indices, values = tokens[1:-1:2], tokens[2:-1:2]
    if (
        tokens[-1] != "}"
        or len(indices) != len(values)
        or not all(re.fullmatch("[0-9]{1,9}", index) for index in indices)
        or max(map(int, indices), default=0) >= len(attributes)
    ):
        raise InputError(
            f"Row {row_number} is not a valid sparse row. Give pairs of an attribute's index, from "
            f"0 to {len(attributes) - 1}, and a value."
        )
    row = [attribute.sparse_default for attribute in attributes]
    for index, value in zip(indices, values, strict=True):
        row[int(index)] = _unquote_token(value)
    return row


def _declare_column(attribute: _Attribute, cells: pd.Series) -> DeclaredColumn:
    if attribute.type_name == "date":
        return DeclaredColumn("time", parse_java_dates(cells, attribute.date_pattern))
    return DeclaredColumn("number" if attribute.type_name in _NUMERIC_TYPES else "text")
