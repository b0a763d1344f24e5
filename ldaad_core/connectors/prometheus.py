"""Range queries to Prometheus' HTTP API. Times are milliseconds since 1970."""

from urllib.parse import urlencode

import msgspec

from ldaad_core.connectors.http import ConnectorError, HttpClient

MAX_STEP_COUNT = 11_000


class QueryError(ConnectorError):
    """Prometheus cannot parse the query, so a retry cannot succeed."""


class RangeSeries(msgspec.Struct):
    """`values` has (seconds since 1970, number as text); a number may be "NaN" or "+Inf"."""

    metric: dict[str, str] = {}
    values: list[tuple[float, str]] = []
    histograms: list[msgspec.Raw] = []


class _Matrix(msgspec.Struct):
    result: list[RangeSeries] | None = None


class _Body(msgspec.Struct):
    status: str
    data: _Matrix | None = None
    error: str = ""
    warnings: list[str] | None = None


def query_range(
    client: HttpClient, query: str, start: int, end: int, step: int
) -> list[RangeSeries]:
    """Evaluate `query` from `start` to `end`, both inclusive, at up to MAX_STEP_COUNT steps."""
    form = {"query": query, "start": start / 1000, "end": end / 1000, "step": step / 1000}
    response = client.post(
        "/api/v1/query_range", urlencode(form).encode(), "application/x-www-form-urlencoded"
    )
    try:
        body = msgspec.json.decode(response.body, type=_Body)
    except msgspec.DecodeError:
        detail = "the body is not that of Prometheus' API." if response.status == 200 else ""
        raise client.create_status_error(response, detail) from None
    if response.status == 400:
        raise QueryError(f"Prometheus refuses the query: {client.sanitize_text(body.error)}")
    if response.status != 200 or body.status != "success" or body.data is None:
        raise client.create_status_error(response, body.error)
    if body.warnings:  # samples may be missing, and would never be requested again
        warning = client.sanitize_text(body.warnings[0])
        raise ConnectorError(f"{client.name} returned a result that may be partial: {warning}")
    result = body.data.result or []
    if any(series.histograms for series in result):
        raise QueryError(
            "The query returns native histograms. Wrap it in histogram_quantile or histogram_count."
        )
    return result
