"""Converts a numeric column to the unit and scale of a first file."""

import pandas as pd

from ldaad_core.errors import InputError
from ldaad_core.tables.cells import match_cells, to_text_array
from ldaad_core.tables.inference.units import (
    DIMENSIONLESS,
    get_conversion_factor,
    get_header_unit,
    is_scalable,
)
from ldaad_core.tables.options import ReadConventions
from ldaad_core.tables.table import Table


def convert_unit(table: Table, name: str, conventions: ReadConventions) -> None:
    """Rescale `table.frame[name]` to the unit and scale that `conventions` give for it."""
    source_unit, target_unit = table.units.get(name, ""), conventions.units[name]
    source_scale, target_scale = table.scales.get(name, 1.0), conventions.scales.get(name, 1.0)
    column = table.frame[name]
    if (source_unit, source_scale) == (target_unit, target_scale) or not column.any():
        return
    if source_scale != 1 and name in table.decimal_marks and _has_percent_text(table.cells[name]):
        raise InputError(
            f"Column {name!r} mixes percentage cells with text such as '12%'. Store all as numbers."
        )
    factor = _get_unit_factor(table, name, source_unit, target_unit)
    if factor is None:
        table.notes.append(
            f"Column {name!r} has a unit in only one of this file and the first file "
            f"({source_unit or target_unit}); its numbers were taken to be on the same scale."
        )
        return
    factor *= target_scale / source_scale
    if factor != 1:
        table.frame[name] = column * factor
        table.notes.append(f"Column {name!r} was converted to the scale of the first file.")
    table.units[name], table.scales[name] = target_unit, target_scale


def _has_percent_text(cells: pd.Series) -> bool:
    return bool(match_cells(to_text_array(cells), r".*\d\s*%\s*").any())


def _get_unit_factor(table: Table, name: str, source_unit: str, target_unit: str) -> float | None:
    """Return the factor between the units; None if a missing unit is assumed to be the other."""
    source, target = (unit or get_header_unit(name) for unit in (source_unit, target_unit))
    factor = get_conversion_factor(source, target)
    if factor is not None and {source, target} != {"", "K"}:  # K is kelvin or a thousand.
        return factor
    if (not source and target != "K") or (not target and not is_scalable(source)):
        return None
    cell = table.describe_cell(name, int(table.frame[name].notna().argmax()))
    descriptions = {"": "no unit", DIMENSIONLESS: "plain numbers"}
    source, target = (descriptions.get(unit, f"the unit {unit}") for unit in (source, target))
    raise InputError(
        f"{cell} has {source}, but the first file has {target} in that column, so the values "
        "cannot be put on one scale. Write the column as the first file does."
    )
