"""Infers whether a file's dates have the day, the month or the year first."""

import numpy as np
import pyarrow as pa

from ldaad_core.errors import AmbiguousInput
from ldaad_core.tables.cells import match_cells, normalize_text, to_text_array
from ldaad_core.tables.inference.times import DateParseResult, has_regular_steps, parse_times_of_day
from ldaad_core.tables.table import Table


def report_date_order_conflicts(
    table: Table, name: str, selected: DateParseResult, results_by_order: dict[str, DateParseResult]
) -> None:
    for order in ("dmy", "mdy"):
        if order in results_by_order:
            is_conflict = np.isnat(selected.times) & ~np.isnat(results_by_order[order].times)
            if (
                is_conflict.any()
                and np.isnat(results_by_order[order].times).sum() < np.isnat(selected.times).sum()
            ):
                cell = table.describe_cell(name, int(is_conflict.argmax()))
                table.notes.append(f"{cell} is a date only in the order {order}.")


def infer_date_order(
    table: Table,
    columns: dict[str, dict[str, DateParseResult]],
    time_of_day_text: pa.Array | None,
    inherited: str | None,
) -> str:
    """Return the order with the fewest failures; break ties by `inherited` or regular steps."""
    name, results = next(iter(columns.items()))
    has_short_years = match_cells(to_text_array(table.cells[name]), r"\d\d-\d\d-\d\d(\D.*)?").any()
    failure_counts = {
        order: sum(
            int(np.isnat(results_by_order[order].times).sum())
            for results_by_order in columns.values()
        )
        for order in ("dmy", "mdy", "ymd")[: 3 if has_short_years or inherited == "ymd" else 2]
    }
    best_orders = [
        order for order, count in failure_counts.items() if count == min(failure_counts.values())
    ]
    if len(best_orders) == 1:
        return best_orders[0]
    since_midnight = (
        np.timedelta64(0, "ns")
        if time_of_day_text is None
        else parse_times_of_day(normalize_text(time_of_day_text))
    )
    regular_orders = [
        order
        for order in best_orders
        if any(has_regular_steps(first[order].times + since_midnight) for first in columns.values())
    ]
    if inherited in (regular_orders or best_orders):
        return str(inherited)
    if len(regular_orders) == 1 and inherited not in best_orders:
        return regular_orders[0]
    for name, results in columns.items():
        first, last = (
            results[order].times.view(np.int64) for order in (best_orders[0], best_orders[-1])
        )
        if (first != last).any():
            raise AmbiguousInput(
                f"{table.describe_cell(name, int((first != last).argmax()))} could have the day or "
                "the month first. Say which date order the file uses.",
                option="date_order",
                choices=best_orders,
            )
    table.defaulted_options.add("date_order")
    return best_orders[0]
