"""Operations on records: dataclasses whose fields are arrays or further records."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import fields, is_dataclass
from typing import Any

import numpy as np


def select_channels[Record](record: Record, channels: slice) -> Record:
    """For records whose arrays have the channels on the second axis from the end."""
    return _combine_records([record], lambda arrays: arrays[0][..., channels, :])


def select_rows[Record](record: Record, selection: np.ndarray) -> Record:
    """For records whose arrays all have the same first axis."""
    return _combine_records([record], lambda arrays: arrays[0][selection])


def concatenate_records[Record](records: Sequence[Record], axis: int) -> Record:
    return _combine_records(records, lambda arrays: np.concatenate(arrays, axis))


def flatten_record(record: Any, prefix: str) -> dict[str, np.ndarray]:
    """The arrays by their dotted field names."""
    if not is_dataclass(record):
        return {prefix: record}
    parts = (flatten_record(value, f"{prefix}.{name}") for name, value in vars(record).items())
    return {name: array for part in parts for name, array in part.items()}


def build_record(record_type: Any, arrays: Mapping[str, np.ndarray], prefix: str) -> Any:
    """The inverse of `flatten_record`."""
    if not (isinstance(record_type, type) and is_dataclass(record_type)):
        return arrays[prefix]
    return record_type(
        *(
            build_record(field.type, arrays, f"{prefix}.{field.name}")
            for field in fields(record_type)
        )
    )


def _combine_records(
    records: Sequence[Any], function: Callable[[Sequence[Any]], np.ndarray]
) -> Any:
    if isinstance(records[0], np.ndarray):
        return function(records)
    columns = zip(*(vars(record).values() for record in records), strict=True)
    return type(records[0])(*(_combine_records(column, function) for column in columns))
