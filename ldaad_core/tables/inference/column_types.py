"""Infers each column's type. The decimal mark and the date order apply to the whole file."""

import unicodedata
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from datetime import tzinfo

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from ldaad_core.errors import AmbiguousInput
from ldaad_core.tables import limits
from ldaad_core.tables.cells import (
    TextArray,
    is_dominant,
    is_text,
    is_time,
    iter_data_buffers,
    match_cells,
    normalize_text,
    sample_cells,
    to_bool_mask,
    to_series,
    to_text_array,
)
from ldaad_core.tables.inference.column_names import is_date_name, is_time_name
from ldaad_core.tables.inference.date_order import infer_date_order, report_date_order_conflicts
from ldaad_core.tables.inference.decimal_marks import infer_decimal_marks
from ldaad_core.tables.inference.numbers import (
    NumberParseResult,
    apply_count_prefix,
    find_currency,
    is_numeric_sample,
    parse_numbers,
)
from ldaad_core.tables.inference.times import (
    DateParseResult,
    apply_time_zone,
    is_date_sample,
    is_time_of_day_sample,
    parse_date_candidates,
    parse_numeric_times,
)
from ldaad_core.tables.inference.units import DIMENSIONLESS
from ldaad_core.tables.messages import format_count
from ldaad_core.tables.options import ReadConventions, ReadOptions
from ldaad_core.tables.table import Guess, Table


def infer_column_types(table: Table, options: ReadOptions, conventions: ReadConventions) -> None:
    """Set `table.frame`, and append the corresponding guesses and notes."""
    declared = table.declared_columns
    sources = {name: entry.values for name, entry in declared.items() if entry.values is not None}
    if len(sources) < len(table.header):  # Otherwise the cells need not be loaded.
        sources = {str(name): column for name, column in table.cells.items()} | sources
    columns = {name: _convert_stored_type(column) for name, column in sources.items()}
    for name in sources.keys() & set(conventions.text_columns):
        columns[name] = None
        sources[name] = sources[name] if is_text(sources[name]) else table.cells[name]
    table.units |= {name: "s" for name, column in sources.items() if column.dtype.kind == "m"}
    untyped_names = [name for name, column in columns.items() if column is None]
    text_arrays = {name: to_text_array(sources[name]) for name in untyped_names}
    samples = {name: sample_cells(text) for name, text in text_arrays.items()}
    kinds = {name: entry.kind for name, entry in declared.items()}
    kinds |= dict.fromkeys(conventions.text_columns, "text")
    candidate_names = [name for name in text_arrays if kinds.get(name) != "text"]
    date_texts = {
        name: text_arrays[name] for name in candidate_names if is_date_sample(samples[name])
    }
    numeric_texts = {
        name: text_arrays[name]
        for name in candidate_names
        if name not in date_texts
        and (kinds.get(name) == "number" or is_numeric_sample(samples[name]))
    }
    columns |= _parse_number_columns(table, numeric_texts, samples, options, conventions)
    time_of_day_text = next(
        (text_arrays[name] for name in text_arrays if is_time_of_day_sample(samples[name])), None
    )
    results = _parse_date_columns(
        table, date_texts, time_of_day_text, options, conventions
    ) | _convert_typed_times(table, columns)
    stored_zones = {} if options.is_legacy else _get_stored_zones(sources, results)
    for name, result in results.items():
        times = _resolve_time_zone(table, name, result, options.time_zone)
        has_stored_zone = name in stored_zones and not options.time_zone
        columns[name] = times.dt.tz_convert(stored_zones[name]) if has_stored_zone else times
    if results or options.time_zone:
        has_zone = any(result.has_zone.any() for result in results.values())
        zone_names = (getattr(zone, "key", None) for zone in stored_zones.values())
        zone = next(filter(None, zone_names), "UTC" if has_zone else None)
        table.guesses.append(Guess("time_zone", options.time_zone or zone))
    text_names = [name for name, column in columns.items() if column is None]
    columns |= _map_columns_in_threads(
        lambda name: _parse_text_column(table, name, text_arrays[name]), text_names
    )
    table.frame = pd.DataFrame(columns, copy=False)


def _get_stored_zones(sources: dict[str, pd.Series], names: Iterable[str]) -> dict[str, tzinfo]:
    return {
        name: zone for name in names if is_time(sources[name]) and (zone := sources[name].dt.tz)
    }


def _map_columns_in_threads[T](function: Callable[[str], T], names: Iterable[str]) -> dict[str, T]:
    with ThreadPoolExecutor(pa.cpu_count()) as pool:
        return dict(zip(names, pool.map(function, names), strict=True))


def _convert_stored_type(column: pd.Series) -> pd.Series | None:
    """Return `column` in the type that the file stores; None if it must be parsed from text."""
    if column.dtype == object:
        inferred_type = pd.api.types.infer_dtype(column)
        if inferred_type not in ("integer", "floating", "mixed-integer-float", "decimal"):
            return None
        if inferred_type != "floating" and column.dropna().abs().max() >= 2**63:
            return None  # Parsed from text, an out-of-range number becomes NaN.
        column = pd.to_numeric(column)
    if is_text(column) or column.dtype == object:
        return None
    if column.dtype.kind == "m":
        return column.dt.total_seconds()
    if column.dtype.kind in "iufb" and not isinstance(column.dtype, np.dtype):
        column = column.astype(float if column.hasnans else column.dtype.numpy_dtype)
    return column


def _check_cell_lengths(table: Table, name: str, text: TextArray) -> None:
    if (pc.max(pc.binary_length(text)).as_py() or 0) > limits.MAX_CELL_LENGTH:
        is_too_long = to_bool_mask(pc.greater(pc.utf8_length(text), limits.MAX_CELL_LENGTH))
        if is_too_long.any():
            raise limits.make_long_cell_error(table.describe_cell(name, int(is_too_long.argmax())))


def _parse_text_column(table: Table, name: str, text: TextArray) -> pd.Series:
    _check_cell_lengths(table, name, text)
    text = normalize_text(text)
    if (
        match_cells(text[:100], "(?i)true|false").all()
        and match_cells(text, "(?i)true|false").all()
    ):
        return pd.Series(match_cells(text, "(?i)true"))
    column = to_series(text)
    is_ascii = all(raw.max(initial=0) < 128 for raw in iter_data_buffers(text))
    if (
        not is_ascii
        and (has_combining_marks := match_cells(text, r"(?s).*[\x{300}-\x{36f}].*")).any()
    ):
        column[has_combining_marks] = [
            unicodedata.normalize("NFC", cell) for cell in column[has_combining_marks]
        ]
    return column


def report_invalid_cells(
    table: Table, name: str, invalid_indices: np.ndarray, expected: str
) -> None:
    if len(invalid_indices):
        _check_cell_lengths(table, name, to_text_array(table.cells[name]))
        table.notes.append(
            f"{format_count(len(invalid_indices), 'cell')} that held no {expected} became "
            f"{'a gap' if len(invalid_indices) == 1 else 'gaps, the first'}: "
            f"{table.describe_cell(name, int(invalid_indices[0]))}."
        )


def _parse_number_columns(
    table: Table,
    text_columns: dict[str, TextArray],
    samples: dict[str, TextArray],
    options: ReadOptions,
    conventions: ReadConventions,
) -> dict[str, pd.Series]:
    if not (text_columns or table.decimal_marks):
        return {}
    marks = infer_decimal_marks(table, text_columns, samples, options.decimal, conventions)

    def parse_column(name: str) -> NumberParseResult | None:
        has_mixed_types = name not in table.declared_columns and table.cells[name].dtype == object
        text = (
            to_text_array(table.cells[name], marks[name]) if has_mixed_types else text_columns[name]
        )
        parsed = parse_numbers(text, marks[name])
        return parsed if parsed is None or options.is_legacy else apply_count_prefix(parsed)

    columns = {}
    for name, parsed in _map_columns_in_threads(parse_column, text_columns).items():
        if parsed is None:
            continue
        columns[name] = pd.Series(parsed.values, copy=False)
        report_invalid_cells(table, name, parsed.invalid_indices, "finite number")
        table.decimal_marks[name] = marks[name]
        if parsed.unit or parsed.is_rescaled:
            table.units[name] = parsed.unit or DIMENSIONLESS
        elif currency := find_currency(samples[name]):
            table.units[name] = currency
        if parsed.is_rescaled:
            unit = parsed.unit or "plain numbers"
            table.notes.append(f"Column {name!r} mixes units; all were converted to {unit}.")
        elif parsed.unit:
            table.notes.append(f"Column {name!r} is in {parsed.unit}.")
    return columns


def _parse_date_columns(
    table: Table,
    text_columns: dict[str, TextArray],
    time_of_day_text: pa.Array | None,
    options: ReadOptions,
    conventions: ReadConventions,
) -> dict[str, DateParseResult]:
    text_columns = {name: normalize_text(text) for name, text in text_columns.items()}
    candidates = {name: parse_date_candidates(text) for name, text in text_columns.items()}
    ambiguous_columns = {
        name: results_by_order
        for name, results_by_order in candidates.items()
        if "" not in results_by_order
    }
    order = ""
    if ambiguous_columns:
        order = options.date_order or infer_date_order(
            table, ambiguous_columns, time_of_day_text, conventions.date_order
        )
        table.guesses.append(Guess("date_order", order, ("dmy", "mdy", "ymd")))
    results = {}
    for name, results_by_order in candidates.items():
        result = results_by_order.get("") or results_by_order[order]
        report_date_order_conflicts(table, name, result, results_by_order)
        invalid_indices = np.flatnonzero(
            np.isnat(result.times) & to_bool_mask(text_columns[name].is_valid())
        )
        nonempty_count = len(text_columns[name]) - text_columns[name].null_count
        if is_dominant(nonempty_count - len(invalid_indices), nonempty_count):
            results[name] = result
            report_invalid_cells(table, name, invalid_indices, "date")
    return results


def _convert_typed_times(
    table: Table, columns: dict[str, pd.Series | None]
) -> dict[str, DateParseResult]:
    """Convert stored timestamps and numeric columns with a time name; mask infinities."""
    results = {}
    for name, column in columns.items():
        if column is None:
            continue
        if is_time(column):
            has_zone = column.dt.tz is not None
            naive = column.dt.tz_convert(None) if has_zone else column
            naive = naive.where(naive.dt.year.between(1678, 2261)).dt.as_unit("ns")
            report_invalid_cells(
                table, name, np.flatnonzero(naive.isna() & column.notna()), "usable date"
            )
            results[name] = DateParseResult(naive.to_numpy(), np.full(len(column), has_zone))
        elif is_time_name(name) and (parsed := parse_numeric_times(column, is_date_name(name))):
            results[name], format_name = parsed
            table.notes.append(f"Column {name!r} was read as {format_name}.")
        elif column.dtype.kind == "f" and np.isinf(column.to_numpy()).any():
            report_invalid_cells(table, name, np.flatnonzero(np.isinf(column)), "finite number")
            columns[name] = column.mask(np.isinf(column))
    return results


def _resolve_time_zone(
    table: Table, name: str, result: DateParseResult, zone: str | None
) -> pd.Series:
    is_naive = ~result.has_zone & ~np.isnat(result.times)
    if zone is None and is_naive.any() and result.has_zone.any():
        raise AmbiguousInput(
            f"{table.describe_cell(name, int(is_naive.argmax()))} names no time zone, though other "
            "rows do. Say which time zone such rows are in.",
            option="time_zone",
            choices=("UTC",),
        )
    return apply_time_zone(result, zone)
