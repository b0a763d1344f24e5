"""Writes Parquet files."""

import io

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from ldaad_core.tables.cells import to_text_array


def write_parquet(header: list[str], columns: list[pd.Series]) -> bytes:
    def to_arrow_array(column: pd.Series) -> pa.Array:
        try:
            return pa.array(column, from_pandas=True)
        except pa.ArrowException, OverflowError:  # Cells of several types.
            return to_text_array(column)

    output = io.BytesIO()
    pq.write_table(
        pa.Table.from_arrays([to_arrow_array(column) for column in columns], names=header), output
    )
    return output.getvalue()
