"""Writes JSON Lines."""

import json
import math
from typing import Any

import pandas as pd

from ldaad_core.tables.cells import to_python_values


def write_json_lines(header: list[str], columns: list[pd.Series]) -> bytes:
    def stringify_infinity(value: Any) -> Any:
        return str(value) if isinstance(value, float) and math.isinf(value) else value

    encode = json.JSONEncoder(ensure_ascii=False, default=str).encode
    rows = zip(
        *(map(stringify_infinity, to_python_values(column)) for column in columns), strict=True
    )
    return "".join(encode(dict(zip(header, row, strict=True))) + "\n" for row in rows).encode()
