"""Builds a table from named columns, or from records that map column names to cells."""

import json
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from ldaad_core.errors import InputError
from ldaad_core.tables import limits
from ldaad_core.tables.inference.column_names import make_unique_names
from ldaad_core.tables.table import Table


def serialize_nested_cell(value: Any) -> Any:
    if isinstance(value, dict | list):
        return json.dumps(value, ensure_ascii=False, default=str)
    return value


def build_table_from_records(records: Sequence[Mapping[str, object]]) -> Table:
    header = list({name: None for record in records for name in record})
    limits.check_shape(len(records), len(header))
    columns = [[serialize_nested_cell(record.get(name)) for record in records] for name in header]
    return build_table_from_columns(header, [pd.Series(column, dtype=object) for column in columns])


def build_table_from_columns(header: list[str], columns: list[pd.Series]) -> Table:
    cells = pd.DataFrame(dict(zip(make_unique_names(header), columns, strict=True)), copy=False)
    if cells.empty:
        raise InputError("The file has no rows of data. Export it again with rows.")
    return Table(cells, header, file_rows=np.arange(1, len(cells) + 1))
