"""The saved model format: a directory with model.json and weights.safetensors."""

import hashlib
import json
from dataclasses import asdict
from pathlib import Path

import msgspec
import safetensors.torch
from torch import Tensor

from ldaad_core.errors import InputError
from ldaad_core.series.metadata import ModelMetadata
from ldaad_core.series.transaction import open_transaction, read_committed_file

FORMAT_VERSION = 2
METADATA_FILE_NAME, WEIGHTS_FILE_NAME = "model.json", "weights.safetensors"


def write_model(directory: Path, metadata: ModelMetadata, tensors: dict[str, Tensor]) -> None:
    """Replaces both files in one transaction: a failure or a kill leaves the previous model."""
    weights = safetensors.torch.save(
        {name: tensor.cpu().contiguous() for name, tensor in tensors.items()}
    )
    body = {"format_version": FORMAT_VERSION, **asdict(metadata)}
    text = json.dumps({**body, "sha256": _compute_digest(body, weights)}, indent=1)
    with open_transaction(directory) as transaction:
        transaction.stage_files({WEIGHTS_FILE_NAME: weights, METADATA_FILE_NAME: text.encode()})


def read_model(directory: Path) -> tuple[ModelMetadata, dict[str, Tensor]]:
    """Return the metadata and the tensors, after checking the format version and the digest."""
    try:
        text, weights = (
            read_committed_file(directory, name) for name in (METADATA_FILE_NAME, WEIGHTS_FILE_NAME)
        )
    except OSError as error:
        raise InputError(
            f"{directory} holds no readable model ({error.strerror}). "
            f"Pass the directory that contains {METADATA_FILE_NAME} and {WEIGHTS_FILE_NAME}."
        ) from error
    corrupt_error = InputError(f"The model in {directory} is damaged. Save or download it again.")
    try:
        body = json.loads(text)
        version, digest = int(body["format_version"]), body.pop("sha256", None)
    except (KeyError, TypeError, ValueError) as error:
        raise corrupt_error from error
    if version > FORMAT_VERSION:
        raise InputError(
            f"The model in {directory} was saved by a newer LDAAD (format {version}; "
            f"this one reads {FORMAT_VERSION}). Upgrade LDAAD."
        )
    if digest != _compute_digest(body, weights):
        raise corrupt_error
    return msgspec.convert(body, ModelMetadata), safetensors.torch.load(weights)


def _compute_digest(body: dict[str, object], weights: bytes) -> str:
    return hashlib.sha256(json.dumps(body, sort_keys=True).encode() + weights).hexdigest()
