"""Parses the value column of a long-form table, in which some series report words."""

import numpy as np
import pandas as pd

from ldaad_core.tables.cells import is_text, is_time, match_cells, normalize_text, to_text_array
from ldaad_core.tables.inference.column_names import is_source_name, is_value_name
from ldaad_core.tables.inference.column_types import report_invalid_cells
from ldaad_core.tables.inference.range_marks import parse_readings
from ldaad_core.tables.table import Table

# Fewer distinct numbers are as likely codes among other states.
MIN_DISTINCT_NUMBER_COUNT = 5
_STARTS_AS_NUMBER = r"[+\-−]?[.,]?\d[^:]*"
_PLAIN_NUMBER = r"[+\-]?[\d.]+([eE][+\-]?\d+)?"  # A database writes no units.
_SWITCH_VALUES = {"on": 1.0, "true": 1.0, "off": 0.0, "false": 0.0}


def parse_long_form_values(table: Table) -> None:
    """Make a value column numeric however many words, such as `unavailable`, it has.

    Words become gaps, except that a series without any number has 1 for `on` and 0 for `off`.
    """
    keys = [name for name in table.frame if name in table.name_columns or is_source_name(name)]
    value_names = [name for name in table.frame if is_value_name(name)]
    if not keys and any(is_time(column) for _, column in table.frame.items()):
        keys = [name for name in table.frame if is_text(table.frame[name])]
    keys = [name for name in keys if name not in value_names]
    for name in value_names if keys else ():
        column = table.frame[name]
        if not (column.hasnans or is_text(column)) or name in table.conventions.text_columns:
            continue
        declared = table.declared_columns.get(name)
        if declared and declared.kind:
            continue
        text = normalize_text(to_text_array(table.cells[name]))
        is_number = match_cells(text, _PLAIN_NUMBER if table.name_columns else _STARTS_AS_NUMBER)
        has_numbers = pd.Series(is_number).groupby([table.frame[key] for key in keys], dropna=False)
        switches = text.to_pandas().str.lower().map(_SWITCH_VALUES)
        switches = switches.mask(has_numbers.transform("any")).astype(float)
        if is_text(column):
            is_expected = table.name_columns or name in table.conventions.units
            if len(text.filter(is_number).unique()) < MIN_DISTINCT_NUMBER_COUNT and not is_expected:
                continue
            readings = parse_readings(table, name, column.index[~is_number])
            if is_text(readings.frame[name]):
                continue
            table.frame[name] = readings.frame[name]
            table.units |= readings.units
            table.decimal_marks |= readings.decimal_marks
            is_invalid = table.frame[name].isna() & column.notna() & switches.isna()
            report_invalid_cells(table, name, np.flatnonzero(is_invalid), "finite number")
        if switches.count():
            table.frame[name] = table.frame[name].fillna(switches)
            table.notes.append(
                f"In column {name!r}, a series without numbers has 1 for on or true, and 0 for off "
                "or false."
            )
