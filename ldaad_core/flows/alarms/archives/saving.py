"""Saves an archive to a directory. Only the models of the archive's own series are replaced."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from ldaad_core.errors import InputError
from ldaad_core.flows.alarms.archives.archive import MODEL_FILES, ModelArchive, read_index
from ldaad_core.flows.alarms.archives.index import INDEX_NAME, ArchiveIndex
from ldaad_core.series.transaction import list_committed_files, open_transaction
from ldaad_core.tables.messages import format_names


def check_destination(directory: Path, output_path: Path) -> None:
    """Reject, before the input is read, a `directory` that no archive can be saved to."""
    if not directory.resolve().parent.is_dir():
        raise InputError(f"The directory {directory.parent} does not exist. Choose another --save.")
    if output_path.resolve().is_relative_to(directory.resolve()):
        raise InputError(f"{directory} is for the model alone. Write --out elsewhere.")
    _read_existing_index(directory)


def check_compatibility(archive: ModelArchive, directory: Path) -> None:
    """Reject an `archive` that would delete or invalidate another series' model in `directory`."""
    if not list_committed_files(directory):
        return
    existing = _read_existing_index(directory)
    if existing is None or existing.is_single_series:
        if not archive.is_single_series:
            raise InputError(
                f"{directory} holds the model of a single series, and this run has a model for "
                f"each of {format_names(archive.models)}. Choose another --save."
            )
    elif archive.is_single_series:
        raise InputError(
            f"{directory} holds the models of {format_names(existing.series)}, and this file is "
            f"read as a single series. Add --model {directory} to update them, or choose another "
            "--save."
        )
    elif kept_names := [name for name in existing.series if name not in archive.models]:
        _require_same_input_format(archive, existing, f"{format_names(kept_names)} in {directory}")


@contextmanager
def save_archive(archive: ModelArchive, directory: Path) -> Iterator[None]:
    """Stage `archive` before the block, and commit it only if the block succeeds."""
    with open_transaction(directory) as transaction:
        check_compatibility(archive, directory)
        transaction.stage_files(archive.encode_files(read_index(directory)))
        yield


def _read_existing_index(directory: Path) -> ArchiveIndex | None:
    """The index of `directory`, which may hold the files of one archive and nothing else."""
    index, names = read_index(directory), list_committed_files(directory)
    subdirectories = index.series.values() if index else [""]
    model_names = {prefix + name for prefix in subdirectories for name in MODEL_FILES}
    is_archive = index is not None or names >= model_names
    if other_names := sorted(names - {INDEX_NAME, *model_names} if is_archive else names):
        raise InputError(
            f"{directory} holds other files: {format_names(other_names, 3)}. "
            "Give --save a directory of its own."
        )
    return index


def _require_same_input_format(
    archive: ModelArchive, existing: ArchiveIndex, kept_models: str
) -> None:
    """All models of a directory share one index, so one reading of a file must suit them all."""
    expected, actual = _get_input_format(existing), _get_input_format(archive.build_index())
    for aspect in expected:
        if aspect in actual and expected[aspect] != actual[aspect]:
            raise InputError(
                f"The models of {kept_models} expect the {aspect} {expected[aspect]}, but this "
                f"run has {actual[aspect]}. Train all series together, or choose another --save."
            )


def _get_input_format(index: ArchiveIndex) -> dict[str, object]:
    roles, conventions = index.roles, index.conventions
    aspects: dict[str, object] = {
        "time columns": [name for name in (roles.time, roles.clock) if name],
        "name columns": list(roles.names),
        "channels": list(roles.channels),
        "state columns": [roles.state] if roles.state else [],
    }
    if time_zone := index.reading.get("time_zone"):
        aspects["time zone"] = time_zone
    if conventions:
        aspects["time zone"] = conventions.time_zone
        aspects["units"] = [conventions.units.get(name, "") for name in roles.channels]
        aspects["scales"] = [conventions.scales.get(name, 1.0) for name in roles.channels]
    return aspects
