"""Entry point: detects a file's format and reads it as a typed table."""

import csv
import mmap
import os
import re
from pathlib import Path
from typing import Unpack

from ldaad_core.errors import InputError
from ldaad_core.tables.formats.arff import is_arff, read_arff
from ldaad_core.tables.formats.delimited import read_delimited
from ldaad_core.tables.formats.influx import is_influx, read_influx
from ldaad_core.tables.formats.json_documents import is_json, read_json
from ldaad_core.tables.formats.parquet import read_parquet
from ldaad_core.tables.formats.typed_csv import read_clean_csv
from ldaad_core.tables.formats.workbook import read_workbook
from ldaad_core.tables.formats.zeek import is_zeek_log, read_zeek_log
from ldaad_core.tables.inference.column_types import infer_column_types
from ldaad_core.tables.inference.data_rows import drop_unlabelled_totals
from ldaad_core.tables.inference.long_form import parse_long_form_values
from ldaad_core.tables.options import ReadConventions, ReadOptions, ReadOptionValues
from ldaad_core.tables.source import (
    FileContent,
    Source,
    convert_to_utf8,
    load_source,
    translate_memory_errors,
)
from ldaad_core.tables.table import Table

_DOCUMENT_START = re.compile(rb"(?i)\s*(<!doctype|<html|<\?xml|%PDF-)")
_WORKBOOK_SIGNATURES = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")


def read_table(source: Source, **options: Unpack[ReadOptionValues]) -> Table:
    """Read CSV, TSV, a workbook, Parquet, JSON, ARFF or a Zeek log, as told by its content.

    Parameters
    ----------
    source : a path, or the file's bytes.
    **options : fields of `ReadOptions`. Whatever is not given is guessed.

    Raises
    ------
    AmbiguousInput
        If the file can be read in several ways. It names the option to set.
    InputError
        If the file cannot be read.

    Examples
    --------
    >>> read_table(b"Boiler 2\\n\\ntime;heat\\n31.01.2024 10:00;13,6 kW\\n").frame
                     time  heat
    0 2024-01-31 10:00:00  13.6
    """
    return parse_table(source, ReadOptions.from_values(options), ReadConventions())


def parse_table(source: Source, options: ReadOptions, conventions: ReadConventions) -> Table:
    """Read and type the cells. `conventions` are the fallback for ambiguous cells."""
    with translate_memory_errors():
        try:
            data = load_source(source)
            table = _read_clean_file(source, data, options, conventions) or _read_cells(
                data, options
            )
            table.options, table.conventions = options, conventions
            infer_column_types(table, options, conventions)
            if table.get_option("header_row") is not None:
                drop_unlabelled_totals(table)
            if not options.is_legacy:
                parse_long_form_values(table)
        except (UnicodeError, csv.Error) as error:
            raise InputError(f"The file holds damaged text ({error}). Export it again.") from None
    return table


def _read_clean_file(
    source: Source, data: FileContent, options: ReadOptions, conventions: ReadConventions
) -> Table | None:
    """Try the fast path, which needs a large uncompressed file with decimal points."""
    marks = (options.decimal, conventions.decimal, *conventions.decimal_marks.values())
    if isinstance(data, mmap.mmap) and isinstance(source, str | os.PathLike) and "," not in marks:
        return read_clean_csv(Path(source).absolute(), data, options)
    return None


def _read_cells(data: FileContent, options: ReadOptions) -> Table:
    if data[:4] == b"PAR1" and data.find(b"\0") >= 0:
        return read_parquet(data, options)
    if data[:4] in _WORKBOOK_SIGNATURES:
        return read_workbook(data[:], options)
    if _DOCUMENT_START.match(data):
        raise InputError("The file is a web page, XML or a PDF. Export its table as CSV or xlsx.")
    data, encoding = convert_to_utf8(data, options.encoding)
    if is_json(data):
        table = read_json(str(data, "utf-8"), options)
    elif is_influx(data, options):
        table = read_influx(str(data, "utf-8"), options)
    elif is_arff(data) and not options.is_legacy:
        table = read_arff(data)
    elif is_zeek_log(data) and not options.is_legacy:
        table = read_zeek_log(data)
    else:
        table = read_delimited(data, options)
    table.guesses.insert(0, encoding)
    if encoding.value == "cp1252" and not options.encoding:
        table.notes.append("Read as Windows-1252. If letters look wrong, set another encoding.")
    return table
