"""Conversion between typed records and the JSON values that are stored or sent to a browser."""

from typing import Any

import msgspec
import numpy as np

from ldaad_core.errors import InputError


def decode_record[Record](value: object, record_type: type[Record]) -> Record:
    """Validate the JSON `value`. Raises `InputError` with the path of the first invalid field."""
    try:
        return msgspec.convert(value, record_type)
    except (msgspec.ValidationError, UnicodeError) as error:
        raise InputError(f"Invalid {record_type.__name__}: {error}.") from None


def encode_record(record: object) -> Any:
    """Return a Struct or dataclass as JSON values."""
    return msgspec.to_builtins(record, enc_hook=_encode_numpy_scalar)


def _encode_numpy_scalar(value: object) -> object:
    if isinstance(value, np.generic):
        return value.item()
    raise TypeError(f"`value` has the type {type(value).__name__}, which has no JSON form.")
