"""Builds one table from a dataset's files: their rows in order, labelled by its tickets, if any."""

from collections.abc import Sequence
from contextlib import nullcontext
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from msgspec import Struct

from ldaad_core.errors import InputError
from ldaad_core.flows.serialization import decode_record, encode_record
from ldaad_core.flows.uploads import SourceFile, name_file_in_errors, read_later_files
from ldaad_core.tables.conventions import get_conventions, read_table_like
from ldaad_core.tables.joining.concatenation import (
    FILE_COLUMN,
    add_columns,
    concatenate_tables,
    list_source_columns,
    select_rows,
)
from ldaad_core.tables.options import ReadConventions
from ldaad_core.tables.reader import read_table
from ldaad_core.tables.table import Table
from ldaad_core.tables.tickets.columns import is_ticket_table
from ldaad_core.tables.tickets.labelling import TicketAssignment, label_readings

# Any value gives the same column names, so these avoid a question that a later read may settle.
_HEADER_READ_OPTIONS = {"date_order": "dmy", "decimal": ".", "time_zone": "UTC"}


class TicketOptions(Struct, frozen=True, omit_defaults=True):
    """Parameters of `label_readings`. Those of a dataset's last file of tickets apply."""

    device_column: str | None = None
    time_column: str | None = None
    skip_unknown_devices: bool = False


class JoinOptions(Struct, frozen=True, omit_defaults=True):
    """The keys of a later file's options that are not read options. They are stored.

    Attributes
    ----------
    tickets : None for a file of rows.
    skipped_rows : the half-open ranges of the file's rows that the table had already.
    classes : the table's class names before this file, whose codes and spellings must not change.
    """

    tickets: TicketOptions | None = None
    skipped_rows: list[tuple[int, int]] = []
    classes: list[str] = []


@dataclass(frozen=True, eq=False)
class AssembledTable:
    """`class_order` lists the classes that runs and decisions knew before the last append."""

    table: Table
    tickets: TicketAssignment | None = None
    class_order: Sequence[str] = ()


def get_join_options(file: SourceFile) -> JoinOptions:
    return decode_record(file.options, JoinOptions)


def set_join_options(file: SourceFile, **values: object) -> SourceFile:
    """Return `file` with `values`, which are fields of `JoinOptions`."""
    return replace(file, options=file.options | encode_record(values))


def is_ticket_file(file: SourceFile) -> bool:
    return get_join_options(file).tickets is not None


def mark_ticket_files(
    files: Sequence[SourceFile], options: TicketOptions, readings: Table | None = None
) -> list[SourceFile]:
    """Recognise the tickets among `files` by their columns, and return them after the others.

    Without stored `readings`, some file must be of another form for any to count as tickets.
    """
    is_ticket = []
    for file in files:
        with name_file_in_errors(file):
            table = read_table(file.content, **_HEADER_READ_OPTIONS | file.read_options)
        has_reading_columns = readings and set(list_source_columns(readings)) <= set(table.frame)
        is_ticket.append(is_ticket_table(table) and not has_reading_columns)
    if readings is None and all(is_ticket):
        return list(files)
    pairs = sorted(zip(is_ticket, files, strict=True), key=lambda pair: pair[0])
    return [set_join_options(file, tickets=options) if flag else file for flag, file in pairs]


def assemble_table(files: Sequence[SourceFile]) -> AssembledTable:
    return join_files(files, read_files(files))


def read_files(files: Sequence[SourceFile]) -> list[Table]:
    """A table for each of `files`, read like the first file of rows or the first of tickets."""
    row_indices, ticket_indices = split_indices(files)
    if not row_indices or row_indices[0]:
        raise InputError("Tickets need a file of readings. Add that file first.")
    with name_file_in_errors(files[0]) if len(files) > 1 else nullcontext():
        version = files[0].reader_version
        first = read_table(files[0].content, **files[0].read_options, reader_version=version)
    tables = [first, *read_later_files(first, [files[index] for index in row_indices[1:]])]
    if ticket_indices:
        file, *later_files = (files[index] for index in ticket_indices)
        conventions = ReadConventions(date_order=get_conventions(first).date_order)
        options = {
            "time_zone": first.options.time_zone,
            "reader_version": version,
        } | file.read_options
        with name_file_in_errors(file):
            tickets = read_table_like(file.content, conventions, **options)
        tables += [tickets, *read_later_files(tickets, later_files)]
    return [tables[position] for position in np.argsort([*row_indices, *ticket_indices])]


def join_files(files: Sequence[SourceFile], tables: Sequence[Table]) -> AssembledTable:
    """`tables` is the result of `read_files`."""
    row_indices, ticket_indices = split_indices(files)
    table = concatenate_files(files, tables, row_indices, has_file_column=True)
    class_order = get_join_options(files[-1]).classes
    if not ticket_indices:
        return AssembledTable(table, None, class_order)
    options = encode_record(get_join_options(files[ticket_indices[-1]]).tickets)
    tickets = concatenate_files(files, tables, ticket_indices)
    return AssembledTable(*label_readings(table, tickets, **options), class_order)


def split_indices(files: Sequence[SourceFile]) -> tuple[list[int], list[int]]:
    """The indices of the files of rows, and those of the files of tickets."""
    is_ticket = [is_ticket_file(file) for file in files]
    return (
        [index for index, flag in enumerate(is_ticket) if not flag],
        [index for index, flag in enumerate(is_ticket) if flag],
    )


def concatenate_files(
    files: Sequence[SourceFile],
    tables: Sequence[Table],
    indices: Sequence[int],
    has_file_column: bool = False,
) -> Table:
    """The rows of the `tables` at `indices`, without each file's skipped rows."""
    if len(indices) == 1:
        return tables[indices[0]]
    parts = []
    for file, table in ((files[index], tables[index]) for index in indices):
        if skipped_ranges := get_join_options(file).skipped_rows:
            is_kept = np.ones(len(table.frame), bool)
            for start, stop in skipped_ranges:
                is_kept[start:stop] = False
            table = select_rows(table, np.flatnonzero(is_kept))
        if has_file_column and FILE_COLUMN not in table.frame:
            names = pd.Series(file.name, table.frame.index, dtype="str")
            table = add_columns(table, {FILE_COLUMN: names})
        parts.append(table)
    return concatenate_tables(parts, [files[index].name for index in indices])
