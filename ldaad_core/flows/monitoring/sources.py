"""Where samples come from: the interface of a source, and the one for Prometheus."""

import hashlib
import json
import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from ldaad_core.connectors.http import HttpClient
from ldaad_core.connectors.prometheus import query_range
from ldaad_core.flows.monitoring.config import FeedConfig
from ldaad_core.flows.monitoring.durations import MILLISECOND, SECOND

RETRY_DELAYS_SECONDS = (0.3, 1.0)
_STRING = r""""(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*'|`[^`]*`"""
_MATCHERS = rf"""\{{(?:{_STRING}|[^{{}}"'`#])*\}}"""
_SELECTOR = re.compile(rf"[a-zA-Z_:][\w:]*\s*(?:{_MATCHERS})?|{_MATCHERS}")


@dataclass(frozen=True)
class SampleBatch:
    """Rows of one series. `times` are ascending nanoseconds; `values` is rows x `channels`."""

    labels: dict[str, str]
    times: np.ndarray
    values: np.ndarray
    channels: tuple[str, ...] = ("value",)


class SampleSource(Protocol):
    def fetch_samples(self, start: int, end: int, step: int) -> list[SampleBatch]:
        """The samples from `start` to `end`, both inclusive and multiples of `step`.

        Raises `LdaadError` if it cannot return all of them.
        """


class PrometheusSource:
    def __init__(self, config: FeedConfig) -> None:
        assert config.prometheus and config.query
        self._query = config.query.strip()
        self.client = HttpClient(
            "prometheus",
            config.prometheus,
            config.read_token,
            config.username,
            config.timeout / SECOND,
            RETRY_DELAYS_SECONDS,
        )

    def fetch_samples(self, start: int, end: int, step: int) -> list[SampleBatch]:
        start, end, step = (time // MILLISECOND for time in (start, end, step))
        query = self._query
        if _SELECTOR.fullmatch(query):
            # A plain selector repeats a dead target's last sample for five minutes.
            query = f"last_over_time({query}[{step - 1}ms])"
        batches = []
        for series in query_range(self.client, query, start, end, step):
            if series.values:
                seconds, texts = zip(*series.values, strict=True)
                times = np.rint(np.array(seconds) * 1000).astype(np.int64) * MILLISECOND
                batches.append(SampleBatch(series.metric, times, np.array(texts, float)[:, None]))
        return batches


def compute_feed_id(name: str) -> str:
    return hashlib.sha256(f"feed/{name}".encode()).hexdigest()[:32]


def compute_series_id(feed_id: str, labels: Mapping[str, str]) -> str:
    """A series' identity is its whole label set."""
    return hashlib.sha256(json.dumps([feed_id, sorted(labels.items())]).encode()).hexdigest()[:32]
