"""Decodes a Parquet file within the limits. Its encodings can pack gigabytes into kilobytes."""

from collections import defaultdict

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from ldaad_core.tables import limits
from ldaad_core.tables.source import FileContent

# A list element costs its value, two levels, the decoder's spare capacity and its JSON text.
LIST_ELEMENT_BYTES = 32
# At the longest permitted cell, one column of a batch decodes to 32 MiB.
BATCH_ROW_COUNT = 1024


def decode_parquet(data: FileContent, leaves: list[int] | None, int96_unit: str) -> pa.Table:
    """Return the leaf columns at the indices `leaves`, with structs flattened, or all as they are.

    Text is returned as dictionaries. Raises `InputError` past a limit.
    """
    metadata = pq.read_metadata(pa.BufferReader(data))
    indices = list(range(metadata.num_columns)) if leaves is None else leaves
    limits.check_shape(metadata.num_rows, len(indices))
    groups = [metadata.row_group(index) for index in range(metadata.num_row_groups)]
    limits.check_unpacked_size(
        sum(group.column(index).total_uncompressed_size for group in groups for index in indices)
    )
    dictionary_paths, decoded_size = [], 0
    for index in indices:
        leaf, chunks = metadata.schema.column(index), [group.column(index) for group in groups]
        value_size = max(leaf.length or 0, LIST_ELEMENT_BYTES if leaf.max_repetition_level else 0)
        decoded_size += value_size * sum(chunk.num_values for chunk in chunks)
        # Arrow cannot decode the delta encodings into a dictionary.
        is_delta = any(name.startswith("DELTA") for chunk in chunks for name in chunk.encodings)
        if leaf.physical_type == "BYTE_ARRAY" and not is_delta:
            dictionary_paths.append(leaf.path)
    limits.check_unpacked_size(decoded_size)
    file = pq.ParquetFile(
        pa.BufferReader(data),
        read_dictionary=dictionary_paths,
        coerce_int96_timestamp_unit=int96_unit,
    )
    _check_unencoded_text(file, indices)
    # `ParquetFile.read` selects by dotted paths, which a name with a dot makes ambiguous.
    table = file.reader.read_all(column_indices=indices)
    table.validate(full=True)
    while leaves is not None and any(map(pa.types.is_struct, table.schema.types)):
        table = table.flatten()
    limits.check_unpacked_size(
        sum(
            _measure_column(name, column, refuse_long_cells=leaves is None)
            for name, column in zip(table.column_names, table.columns, strict=True)
        )
    )
    return table


def _check_unencoded_text(file: pq.ParquetFile, leaves: list[int]) -> None:
    """Measure, batch by batch, the text columns that are not decoded as dictionaries."""
    size = 0
    leaves_by_name = defaultdict(list)
    for index in leaves:
        leaves_by_name[file.reader.column_paths[index][0]].append(index)
    for field in file.schema_arrow:
        if _has_unencoded_text(field.type) and (indices := leaves_by_name[field.name]):
            row_groups = range(file.num_row_groups)
            for batch in file.reader.iter_batches(BATCH_ROW_COUNT, row_groups, indices):
                size += sum(int(_get_cell_sizes(column).sum()) for column in batch.columns)
                limits.check_unpacked_size(size)


def _has_unencoded_text(data_type: pa.DataType) -> bool:
    if isinstance(data_type, pa.BaseExtensionType):
        return _has_unencoded_text(data_type.storage_type)
    children = (data_type.field(index).type for index in range(data_type.num_fields))
    return _is_text_type(data_type) or any(map(_has_unencoded_text, children))


def _is_text_type(data_type: pa.DataType) -> bool:
    return str(data_type).removeprefix("large_").removesuffix("_view") in ("string", "binary")


def _measure_column(name: str, column: pa.ChunkedArray, refuse_long_cells: bool) -> int:
    """Return the decoded size in bytes; refuse a cell that is certain to exceed the limit."""
    if pa.types.is_primitive(column.type):
        return 0
    sizes = np.concatenate([np.zeros(0, np.int64), *map(_get_cell_sizes, column.chunks)])
    too_long = sizes > 4 * limits.MAX_CELL_LENGTH  # A character has at most 4 bytes in UTF-8.
    if refuse_long_cells and pa.types.is_nested(column.type) and too_long.any():
        raise limits.make_long_cell_error(
            f"The cell in column {name!r}, row {too_long.argmax() + 1}"
        )
    return int(sizes.sum())


def _get_cell_sizes(array: pa.Array) -> np.ndarray:
    """Return a lower bound of each cell's size as text, in bytes, without decoding it."""
    if isinstance(array, pa.ExtensionArray):
        return _get_cell_sizes(array.storage)
    if isinstance(array, pa.DictionaryArray):
        sizes = np.append(_get_cell_sizes(array.dictionary), 0)
        return sizes[array.indices.cast(pa.int64()).fill_null(-1).to_numpy()]
    if isinstance(array, pa.StructArray):
        key_size = sum(len(field.name) for field in array.type)
        return sum(map(_get_cell_sizes, array.flatten()), np.full(len(array), key_size))
    if isinstance(array, pa.MapArray):
        array = pa.ListArray.from_arrays(array.offsets, array.values)
    if pa.types.is_nested(array.type):
        ends = pc.list_value_length(array).fill_null(0).to_numpy().cumsum()
        totals = np.append(0, (_get_cell_sizes(array.flatten()) + 2).cumsum())
        return np.diff(totals[ends], prepend=0)
    if _is_text_type(array.type):
        return pc.binary_length(array.cast(pa.large_binary())).fill_null(0).to_numpy()
    return np.ones(len(array), np.int64)
