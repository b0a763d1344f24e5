"""Reads and encodes a model archive: a zip file, or a directory with the same files.

The model of a single series is at the root, where `UnifiedVAE.load` reads it. The models of several
series are in numbered subdirectories. `series.json` lists them, and how their data was read.
"""

import io
import zipfile
import zlib
from dataclasses import dataclass, field
from itertools import count
from pathlib import Path

from ldaad_core.errors import InputError
from ldaad_core.flows.alarms.archives.index import (
    INDEX_NAME,
    ArchiveIndex,
    ChannelRanges,
    InheritedOptions,
    decode_index,
    encode_index,
)
from ldaad_core.series.transaction import read_committed_file
from ldaad_core.tables.conventions import get_column_ranges, get_conventions
from ldaad_core.tables.options import ReadConventions
from ldaad_core.tables.roles.series import SeriesRoles
from ldaad_core.tables.roles.series_data import extract_series
from ldaad_core.tables.table import Table

MODEL_FILES = ("model.json", "weights.safetensors")
MAX_UNPACKED_BYTES = 2**30
type ModelFiles = dict[str, bytes]


@dataclass(frozen=True)
class ModelArchive:
    """`models` by series name. With `is_single_series`, the one model applies to any name.

    The other fields are those of `ArchiveIndex`. A model from `UnifiedVAE.save` has no `roles`.
    """

    models: dict[str, ModelFiles]
    is_single_series: bool
    roles: SeriesRoles | None = None
    reading: InheritedOptions = field(default_factory=dict)
    conventions: ReadConventions | None = None
    ranges: dict[str, ChannelRanges] | None = None

    def get_model(self, name: str) -> ModelFiles | None:
        return next(iter(self.models.values())) if self.is_single_series else self.models.get(name)

    def get_ranges(self, name: str) -> ChannelRanges:
        """The training ranges of the model for the series `name`; empty if they are unknown."""
        return (self.ranges or {}).get(
            next(iter(self.models)) if self.is_single_series else name, {}
        )

    def build_index(self, existing: ArchiveIndex | None = None) -> ArchiveIndex:
        """The index of `models`, and of the other series in an `existing` multi-series index."""
        assert self.roles is not None
        subdirectories, ranges, conventions = {}, {}, self.conventions
        if existing and not self.is_single_series and existing.series.keys() - self.models.keys():
            ranges, conventions = dict(existing.ranges or {}), conventions or existing.conventions
        if existing and not self.is_single_series:
            subdirectories = dict(existing.series)
        used = set(subdirectories.values())
        unused = (f"{number}/" for number in count(1) if f"{number}/" not in used)
        for name in self.models:
            if name not in subdirectories:
                subdirectories[name] = "" if self.is_single_series else next(unused)
            ranges[name] = self.get_ranges(name)
        return ArchiveIndex(
            subdirectories, self.roles, self.reading, conventions, ranges if conventions else None
        )

    def encode_files(self, existing: ArchiveIndex | None = None) -> dict[str, bytes]:
        index = self.build_index(existing)
        return {INDEX_NAME: encode_index(index)} | {
            index.series[name] + file: content
            for name, model in self.models.items()
            for file, content in model.items()
        }

    def encode_zip(self) -> bytes:
        buffer = io.BytesIO()
        with zipfile.ZipFile(buffer, "w") as zip_file:
            for name, content in self.encode_files().items():
                zip_file.writestr(name, content)
        return buffer.getvalue()


def build_archive(models: dict[str, ModelFiles], roles: SeriesRoles, table: Table) -> ModelArchive:
    """Return an archive of `models` with the conventions and ranges of their training `table`."""
    ranges = {
        series.name: get_column_ranges(series.frame)
        for series in extract_series(table, roles)
        if series.name in models
    }
    return ModelArchive(models, not roles.split, roles, {}, get_conventions(table), ranges)


def read_model_files(directory: Path | zipfile.Path, subdirectory: str = "") -> ModelFiles:
    return {name: read_committed_file(directory, subdirectory + name) for name in MODEL_FILES}


def write_files(directory: Path, files: dict[str, bytes]) -> None:
    for name, content in files.items():
        (directory / name).parent.mkdir(parents=True, exist_ok=True)
        (directory / name).write_bytes(content)


def read_archive(path: Path) -> ModelArchive:
    """`path` is a zip file, an archive directory or a directory from `UnifiedVAE.save`."""
    try:
        if path.is_dir():
            return _read_archive_root(path)
        with zipfile.ZipFile(path) as zip_file:
            if sum(member.file_size for member in zip_file.infolist()) > MAX_UNPACKED_BYTES:
                raise InputError(f"{path} unpacks to over 1 GB. Unpack it and name the directory.")
            return _read_archive_root(zipfile.Path(zip_file))
    except InputError:
        raise
    except (OSError, LookupError, ValueError, zipfile.BadZipFile, zlib.error) as error:
        raise InputError(
            f"{path} holds no readable model. Name the zip file from the Alarms page, the "
            "directory it unpacks to, or a directory written by --save."
        ) from error


def read_index(root: Path | zipfile.Path) -> ArchiveIndex | None:
    """The validated `series.json` under `root`, or None if there is none."""
    try:
        return decode_index(read_committed_file(root, INDEX_NAME), root)
    except FileNotFoundError:
        return None


def _read_archive_root(root: Path | zipfile.Path) -> ModelArchive:
    index = read_index(root)
    if index is None:
        return ModelArchive({"": read_model_files(root)}, is_single_series=True)
    models = {name: read_model_files(root, prefix) for name, prefix in index.series.items()}
    return ModelArchive(
        models, index.is_single_series, index.roles, index.reading, index.conventions, index.ranges
    )
