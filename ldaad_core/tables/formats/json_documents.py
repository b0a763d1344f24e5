"""Reads JSON arrays and JSON Lines."""

import json
import re
from typing import Any

from ldaad_core.errors import InputError
from ldaad_core.tables import limits
from ldaad_core.tables.formats.prometheus import read_prometheus
from ldaad_core.tables.formats.records import build_table_from_records
from ldaad_core.tables.options import ReadOptions
from ldaad_core.tables.source import FileContent
from ldaad_core.tables.table import Table

_JSON_START = re.compile(rb'(\s*(//|```).*\n)?\s*((\[\s*)?\{\s*(".*"\s*:|\})|\[\s*\]\s*$)')
_WHITESPACE = re.compile(r"\s*")


def is_json(data: FileContent) -> bool:
    return bool(_JSON_START.match(data[:4096]))


def parse_json(text: str) -> list[Any]:
    """Return the documents in a JSON or JSON Lines `text`."""
    decoder, documents, position = json.JSONDecoder(), [], 0
    try:
        while (whitespace := _WHITESPACE.match(text, position)) and whitespace.end() < len(text):
            document, position = decoder.raw_decode(text, whitespace.end())
            documents.append(document)
    except (ValueError, RecursionError) as error:
        raise InputError(f"The JSON is damaged: {error}. Correct it, or export it again.") from None
    return documents


def read_json(text: str, options: ReadOptions) -> Table:
    limits.check_shape(text.count("\n"), 1)
    records = parse_json(text)
    if len(records) == 1 and isinstance(records[0], list):
        records = records[0]
    elif len(records) == 1 and records[0].get("status") == "error" and "error" in records[0]:
        raise InputError(f"The query failed: {records[0]['error']}. Run it again.")
    elif len(records) == 1 and any(isinstance(part, dict | list) for part in records[0].values()):
        return read_prometheus(records[0], options)
    for row_number, record in enumerate(records, start=1):
        if not isinstance(record, dict):
            raise InputError(
                f"JSON row {row_number} is not an object. Give one object for each row."
            )
    return build_table_from_records(records)
