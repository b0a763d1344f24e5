"""The JSON of a sensor's post and of its reply, as docs/inbox.md describes them."""

from collections import Counter
from datetime import UTC, datetime

import msgspec
import pandas as pd

from ldaad_core.errors import InputError
from ldaad_core.flows.monitoring.ingestion import MAX_CHANNEL_COUNT, MAX_ROW_COUNT
from ldaad_core.flows.monitoring.watcher import Watcher

# Later than 2100. Unix milliseconds of any time since 1970-02-17 exceed it.
MAX_UNIX_SECONDS = 2**32
EXAMPLE = '{"labels": {"sensor": "a"}, "rows": [{"time": "2027-01-31T23:59:00Z", "value": 1.5}]}'

type Row = dict[str, float | str | None]


class Post(msgspec.Struct, forbid_unknown_fields=True):
    """Each key of a row other than `time` is a channel."""

    rows: list[Row]
    labels: dict[str, str] = {}


def ingest_post(watcher: Watcher, feed_name: str, body: bytes) -> bytes:
    """Store all rows of `body` and return the reply, or raise `InputError` and store none."""
    try:
        post = msgspec.json.decode(body.removeprefix(b"\xef\xbb\xbf"), type=Post)
    except (msgspec.DecodeError, UnicodeDecodeError) as error:
        raise InputError(f"The body is invalid: {error}. Post UTF-8 JSON like {EXAMPLE}") from None
    result = watcher.ingest_rows(feed_name, post.labels, _build_frame(post.rows))
    scores, counts = result.scores, Counter(result.scores["status"])
    times = [time.isoformat() for time in scores.index.tz_convert(UTC)]
    reply = {
        "series": result.series_id,
        "has_model": result.has_model,
        **{f"{status}_count": counts[status] for status in ("stored", "duplicate", "conflict")},
        "rows": scores.assign(time=times)[["time", *scores]].to_dict("records"),
    }
    return msgspec.json.encode(reply)  # NaN becomes null


def _build_frame(rows: list[Row]) -> pd.DataFrame:
    channels = list(dict.fromkeys(name for row in rows for name in row if name != "time"))
    if not (1 <= len(rows) <= MAX_ROW_COUNT and 1 <= len(channels) <= MAX_CHANNEL_COUNT):
        raise InputError(
            f"Post 1 to {MAX_ROW_COUNT:,} rows with 1 to {MAX_CHANNEL_COUNT} channels beside time. "
            f"This post has {len(rows):,} and {len(channels):,}."
        )
    times = []
    for index, row in enumerate(rows):
        times.append(_parse_time(row.pop("time", None), f"rows[{index}].time"))
        for name, value in row.items():
            if isinstance(value, str):
                raise InputError(
                    f"rows[{index}].{name[:64]} is text. Send a number, or null for no reading; "
                    "put text in labels."
                )
    return pd.DataFrame(rows, pd.DatetimeIndex(times), channels, float)


def _parse_time(value: float | str | None, path: str) -> datetime:
    try:
        if isinstance(value, str):
            time = datetime.fromisoformat(value)
            if time.tzinfo and 0 <= time.timestamp() < MAX_UNIX_SECONDS:
                return time.astimezone(UTC)
        elif value is not None and 0 <= value < MAX_UNIX_SECONDS:
            return datetime.fromtimestamp(value, UTC)
    except ValueError:
        pass
    problem = "is missing" if value is None else f"is {str(value)[:40]!r}"
    raise InputError(
        f"{path} {problem}. Send a time with an offset, such as 2027-01-31T23:59:00Z, or Unix "
        "time in seconds (not milliseconds)."
    )
