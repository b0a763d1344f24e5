"""A command's input: files, or the result of a SQL query."""

import os
import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import click

from ldaad_core.cli import shared
from ldaad_core.errors import InputError

# Lazy, so that `--help` and invalid input do not wait for pandas or SQLAlchemy.
lazy from ldaad_core.connectors.sql import fetch_query
lazy from ldaad_core.flows.table_updates.assembly import TicketOptions, set_join_options
lazy from ldaad_core.flows.uploads import SourceFile

URL_VARIABLE = "LDAAD_SOURCE_URL"
QUERY_NAME = "SQL query"
# How a file is laid out says nothing about the file of tickets beside it.
_TICKET_READ_OPTIONS = ("time_zone", "date_order")


class FileOrUrl(click.Path):
    """An existing file as a `Path`, or a database URL as a `str`."""

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        return value if re.match(r"[\w+]+://", str(value)) else super().convert(value, param, ctx)


FILE_OR_URL = FileOrUrl(exists=True, dir_okay=False, path_type=Path)
query_option = click.option(
    "--query",
    metavar="SQL",
    help="Read the result of this SELECT. Give a SQLAlchemy URL in place of the file, or in "
    f"{URL_VARIABLE}.",
)
intervals_option = click.option(
    "--intervals",
    type=shared.EXISTING_FILE,
    multiple=True,
    help="Label the readings with these tickets: device, start, end, label and any text. "
    "Readings in no ticket are normal.",
)
skip_unknown_devices_option = click.option(
    "--skip-unknown-devices", is_flag=True, help="Leave out tickets whose device has no readings."
)


def list_paths(sources: Sequence[Path | str | None]) -> list[Path]:
    return [source for source in sources if isinstance(source, Path)]


def load_sources(
    sources: Sequence[Path | str | None], query: str | None, options: Mapping[str, str | None]
) -> list[SourceFile]:
    """The files, or the result of `query`, with the read `options`. No URL is kept."""
    paths, urls = list_paths(sources), [source for source in sources if isinstance(source, str)]
    if query is None:
        if urls:
            raise InputError("A database URL needs --query, with a SELECT statement.")
        if not paths:
            raise click.UsageError("Missing argument: name a file, or give --query.")
        return [SourceFile(path.name, path, dict(options)) for path in paths]
    urls = urls or list(filter(None, [os.environ.get(URL_VARIABLE)]))
    if paths or len(urls) != 1:
        raise InputError(
            f"--query needs one database URL in place of the file, or in {URL_VARIABLE}."
        )
    return [SourceFile(QUERY_NAME, fetch_query(urls[0], query), dict(options))]


def load_tickets(
    paths: Sequence[Path],
    options: Mapping[str, str | None],
    skip_unknown_devices: bool,
    device_column: str | None = None,
    time_column: str | None = None,
) -> list[SourceFile]:
    read_options = {name: options.get(name) for name in _TICKET_READ_OPTIONS}
    tickets = TicketOptions(device_column, time_column, skip_unknown_devices)
    return [
        set_join_options(SourceFile(path.name, path, read_options), tickets=tickets)
        for path in paths
    ]
