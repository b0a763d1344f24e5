"""Sends alerts to Alertmanager or to a webhook."""

from collections.abc import Sequence
from datetime import datetime
from typing import Literal

import msgspec

from ldaad_core.connectors.http import HttpClient


class Alert(msgspec.Struct, frozen=True, rename="camel"):
    """`labels` are the identity. Alertmanager ignores `status`, and compares `ends_at` with now."""

    status: Literal["firing", "resolved"]
    labels: dict[str, str]
    annotations: dict[str, str]
    starts_at: datetime
    ends_at: datetime
    generator_url: str = msgspec.field(name="generatorURL")
    fingerprint: str


def send_to_alertmanager(client: HttpClient, alerts: Sequence[Alert]) -> None:
    response = client.post("/api/v2/alerts", msgspec.json.encode(alerts), "application/json")
    if response.status != 200:
        detail = response.body.decode(errors="replace") if response.status in (400, 422) else ""
        raise client.create_status_error(response, detail)


def send_to_webhook(client: HttpClient, alerts: Sequence[Alert]) -> None:
    """The body has the fields `version`, `status` and `alerts` of Alertmanager's own webhook."""
    status = "firing" if any(alert.status == "firing" for alert in alerts) else "resolved"
    body = {"version": "4", "status": status, "alerts": alerts}
    response = client.post("", msgspec.json.encode(body), "application/json")
    if not 200 <= response.status < 300:
        raise client.create_status_error(response)
