"""Reads the files of one dataset with the conventions of the first. Tables and series share it."""

import json
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, fields
from functools import lru_cache
from pathlib import Path

from ldaad_core.errors import InputError
from ldaad_core.tables.conventions import get_conventions, read_table_like
from ldaad_core.tables.options import READER_VERSION, ReadOptions
from ldaad_core.tables.reader import read_table
from ldaad_core.tables.source import Source
from ldaad_core.tables.table import Table
from ldaad_core.workspace.records import JsonObject, Upload
from ldaad_core.workspace.workspace import Workspace

# In the options of every appended file, except those that release 0.1.0 stored.
REPLACE_ROWS_KEY = "replace_rows"


@dataclass(frozen=True)
class SourceFile:
    """A file that may or may not be stored. `options` are those of an `Upload`."""

    name: str
    content: Source
    options: JsonObject = field(default_factory=dict)
    reader_version: int = READER_VERSION

    @property
    def read_options(self) -> JsonObject:
        """The `options` that are fields of `ReadOptions`, without those that are None."""
        values = {option.name: self.options.get(option.name) for option in fields(ReadOptions)}
        return {name: value for name, value in values.items() if value is not None}


def get_source_file(workspace: Workspace, upload: Upload) -> SourceFile:
    return SourceFile(
        upload.filename,
        workspace.datasets.get_upload_path(upload),
        upload.options,
        upload.reader_version,
    )


def load_content(file: SourceFile) -> bytes:
    return file.content if isinstance(file.content, bytes) else Path(file.content).read_bytes()


def read_upload(workspace: Workspace, upload: Upload) -> Table:
    """Read `upload` on its own, without another file's conventions."""
    return _read_table_cached(
        workspace.datasets.get_upload_path(upload), json.dumps(upload.read_options, sort_keys=True)
    )


def read_later_files(first: Table, files: Sequence[SourceFile]) -> list[Table]:
    """Read `files` with the units, decimal mark, date order, zone and reader of `first`."""
    conventions = get_conventions(first) if files else first.conventions
    tables = []
    for file in files:
        with name_file_in_errors(file):
            tables.append(
                read_table_like(
                    file.content,
                    conventions,
                    **file.read_options,
                    reader_version=first.options.reader_version,
                )
            )
    return tables


def require_new_file(workspace: Workspace, uploads: Sequence[Upload], content: bytes) -> None:
    """Raise `InputError` if one of `uploads` has exactly `content`."""
    for upload in uploads:
        path = workspace.datasets.get_upload_path(upload)
        if path.stat().st_size == len(content) and path.read_bytes() == content:
            raise InputError(
                f"This file is part of the dataset already, as {upload.filename!r}. "
                "Choose one with new rows."
            )


@contextmanager
def name_file_in_errors(file: SourceFile) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        error.args = (f"{file.name}: {error}",)
        raise


@lru_cache(maxsize=4)
def _read_table_cached(path: Path, options_json: str) -> Table:
    return read_table(path, **json.loads(options_json))
