"""Reads the JSON response to a Prometheus range query."""

from collections.abc import Iterator, Mapping
from typing import Any

from ldaad_core.errors import InputError
from ldaad_core.tables.formats.records import build_table_from_records
from ldaad_core.tables.messages import format_names, truncate_text
from ldaad_core.tables.options import ReadOptions
from ldaad_core.tables.table import Table

MAX_MESSAGE_COUNT = 20


def read_prometheus(response: Mapping[str, Any], options: ReadOptions) -> Table:
    """Return the columns `series`, `timestamp` and `value`. The server's warnings become notes."""
    try:
        results = response["data"]["result"]
        records = [
            {"series": name, "timestamp": time, "value": value}
            for result in results
            for name, time, value in _iter_samples(result, not options.is_legacy)
        ]
        histogram_names = [
            _format_metric_name(result["metric"]) for result in results if result.get("histograms")
        ]
        notes = [
            f"Prometheus {verb}: {truncate_text(str(message), 300)}"
            for key, verb in (("warnings", "warned"), ("infos", "noted"))
            for message in (response.get(key) or [])[:MAX_MESSAGE_COUNT]
        ]
    except LookupError, TypeError, ValueError, AttributeError:
        raise InputError(
            "The JSON is neither a table nor the answer to a Prometheus range query. Give one "
            "object for each row, or save the answer of /api/v1/query_range."
        ) from None
    if not records:
        raise InputError(" ".join(["The query returned no samples. Run another.", *notes]))
    if histogram_names:
        outcome = (
            "left out" if options.is_legacy else "read as their count and sum, without buckets"
        )
        notes.append(f"The histograms of {format_names(histogram_names)} were {outcome}.")
    table = build_table_from_records(records)
    table.notes, table.name_columns = notes, ["series"]
    return table


def _iter_samples(
    result: Mapping[str, Any], include_histograms: bool
) -> Iterator[tuple[str, float, str]]:
    """A result has `values`, `histograms` or both."""
    name = _format_metric_name(result["metric"])
    for time, value in result.get("values", ()) if "histograms" in result else result["values"]:
        yield name, time, value
    for field in ("count", "sum") if include_histograms else ():
        for time, histogram in result.get("histograms") or ():
            yield f"histogram_{field}({name})", time, histogram[field]


def _format_metric_name(metric: dict[str, str]) -> str:
    labels = ",".join(f'{key}="{metric[key]}"' for key in sorted(metric) if key != "__name__")
    return metric.get("__name__", "") + (f"{{{labels}}}" if labels else "") or "value"
