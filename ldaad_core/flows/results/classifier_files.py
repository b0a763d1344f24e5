"""Stores a `TableClassifier` as JSON and safetensors, neither of which can hold code."""

import io
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

import msgspec
import safetensors.numpy
from safetensors import SafetensorError

from ldaad_core.errors import InputError
from ldaad_core.flows.results.classifier import InputSchema, TableClassifier
from ldaad_core.labels.prediction.forest import Forest
from ldaad_core.labels.preprocessing.encoding import ColumnState, TableEncoder
from ldaad_core.series.transaction import (
    list_committed_files,
    open_transaction,
    read_committed_file,
)
from ldaad_core.tables import limits
from ldaad_core.tables.messages import format_names
from ldaad_core.tables.options import ReadOptions

FORMAT_VERSION = 1
METADATA_NAME, FOREST_NAME = "classifier.json", "forest.safetensors"
_DECODE_ERRORS = (
    ValueError,
    TypeError,
    LookupError,
    RuntimeError,
    EOFError,
    msgspec.DecodeError,
    SafetensorError,
    zipfile.BadZipFile,
    zlib.error,
)


class _Version(msgspec.Struct, frozen=True):
    format: int


class _Metadata(_Version, frozen=True):
    classes: list[str]
    schema: InputSchema
    encoders: list[ColumnState]


def check_destination(directory: Path, *output_paths: Path) -> None:
    """Reject, before any work, a `directory` that no classifier can be saved to."""
    if not directory.resolve().parent.is_dir():
        raise InputError(f"The directory {directory.parent} does not exist. Choose another --save.")
    if any(path.resolve().is_relative_to(directory.resolve()) for path in output_paths):
        raise InputError(f"{directory} is for the classifier alone. Write --out elsewhere.")
    if other_names := sorted(list_committed_files(directory) - {METADATA_NAME, FOREST_NAME}):
        raise InputError(
            f"{directory} holds other files: {format_names(other_names, 3)}. "
            "Give --save a directory of its own."
        )


@contextmanager
def save_classifier(classifier: TableClassifier, directory: Path) -> Iterator[None]:
    """Stage `classifier` before the block, and commit it only if the block succeeds."""
    with open_transaction(directory) as transaction:
        transaction.stage_files(_encode_files(classifier))
        yield


def encode_zip(classifier: TableClassifier) -> bytes:
    output = io.BytesIO()
    with zipfile.ZipFile(output, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        for name, content in _encode_files(classifier).items():
            archive.writestr(name, content)
    return output.getvalue()


def load_classifier(path: Path) -> TableClassifier:
    """`path` is a directory, or the result of `encode_zip`. Its content is not trusted."""
    try:
        files = _read_files(path)
        if msgspec.json.decode(files[METADATA_NAME], type=_Version).format > FORMAT_VERSION:
            raise InputError("it comes from a newer LDAAD, so upgrade this one")
        metadata = msgspec.json.decode(files[METADATA_NAME], type=_Metadata)
        schema, conventions = metadata.schema, metadata.schema.conventions
        if not (metadata.classes and schema.features):
            raise ValueError("it names no class or no feature")
        for decimal in (conventions.decimal, *conventions.decimal_marks.values()):
            ReadOptions(decimal=decimal, time_zone=conventions.time_zone)
        encoder = TableEncoder.from_column_states(schema.features, metadata.encoders)
        forest = Forest(**safetensors.numpy.load(files[FOREST_NAME]))
        forest.validate(encoder.column_count, len(metadata.classes))
    except FileNotFoundError:
        raise InputError(
            f"{path} holds no classifier: it needs {METADATA_NAME} and {FOREST_NAME}. Use a "
            "directory from `ldaad clean --save`, or the Results page's download."
        ) from None
    except _DECODE_ERRORS as error:
        raise InputError(f"The classifier in {path} cannot be used: {error}.") from None
    return TableClassifier(schema, metadata.classes, encoder, forest)


def _encode_files(classifier: TableClassifier) -> dict[str, bytes]:
    states = classifier.encoder.get_column_states()
    metadata = _Metadata(FORMAT_VERSION, classifier.classes, classifier.schema, states)
    return {
        METADATA_NAME: msgspec.json.format(msgspec.json.encode(metadata)),
        FOREST_NAME: safetensors.numpy.save(vars(classifier.forest)),
    }


def _read_files(path: Path) -> dict[str, bytes]:
    names = (METADATA_NAME, FOREST_NAME)
    with ExitStack() as stack:
        root: Path | zipfile.Path = path
        if path.is_dir():
            if any((path / name).exists() and not (path / name).is_file() for name in names):
                raise FileNotFoundError
        else:
            archive = stack.enter_context(zipfile.ZipFile(path))
            limits.check_unpacked_size(sum(member.file_size for member in archive.infolist()))
            root = zipfile.Path(archive)
        return {name: read_committed_file(root, name) for name in names}
