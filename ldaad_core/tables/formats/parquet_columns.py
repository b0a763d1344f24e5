"""Selects the columns of a Parquet file that a table can hold, from its metadata alone."""

from collections.abc import Iterator

import pyarrow as pa
import pyarrow.parquet as pq

from ldaad_core.tables import limits

# Means over the rows. Shorter lists are kept as JSON text.
MAX_LIST_LENGTH = 16
MAX_BINARY_BYTES = 1024


def select_leaves(file: pq.ParquetFile) -> tuple[list[int], dict[str, str]]:
    """Return the indices of the leaf columns to read, and why each other column is left out."""
    metadata = file.metadata
    groups = [metadata.row_group(index) for index in range(metadata.num_row_groups)]
    row_count = max(metadata.num_rows, 1)
    selected: list[int] = []
    reasons, start = {}, 0
    for name, data_type in _iter_flat_fields(list(file.schema_arrow), ""):
        leaf_types = list(_iter_leaf_types(data_type))
        indices = range(start, start := start + len(leaf_types))
        chunks = [group.column(index) for group in groups for index in indices]
        mean_length = sum(chunk.num_values for chunk in chunks) / row_count / len(indices)
        mean_size = sum(chunk.total_uncompressed_size for chunk in chunks) / row_count
        is_nested = pa.types.is_nested(_get_storage_type(data_type))
        if any(map(is_binary_type, leaf_types)) and (is_nested or mean_size > MAX_BINARY_BYTES):
            reasons[name] = "it holds binary data"
        elif is_nested and all(map(pa.types.is_floating, leaf_types)):
            reasons[name] = "it holds lists of numbers, such as embeddings"
        elif is_nested and (mean_length > MAX_LIST_LENGTH or mean_size > limits.MAX_CELL_LENGTH):
            reasons[name] = "it holds long lists"
        else:
            selected += indices
    return selected, reasons


def is_binary_type(data_type: pa.DataType) -> bool:
    return "binary" in str(data_type).partition("[")[0] and not pa.types.is_struct(data_type)


def _get_storage_type(data_type: pa.DataType) -> pa.DataType:
    is_wrapper = isinstance(data_type, pa.BaseExtensionType) and data_type != pa.uuid()
    return data_type.storage_type if is_wrapper else data_type


def _iter_flat_fields(fields: list[pa.Field], prefix: str) -> Iterator[tuple[str, pa.DataType]]:
    """Yield the columns that flattening the structs gives."""
    for field in fields:
        if pa.types.is_struct(field.type):
            yield from _iter_flat_fields(list(field.type), f"{prefix}{field.name}.")
        else:
            yield prefix + field.name, field.type


def _iter_leaf_types(data_type: pa.DataType) -> Iterator[pa.DataType]:
    data_type = _get_storage_type(data_type)
    if not data_type.num_fields:
        yield data_type
    for index in range(data_type.num_fields):
        yield from _iter_leaf_types(data_type.field(index).type)
