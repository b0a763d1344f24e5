"""A stored feed with events, for tests of the inbox that need no model."""

import time
from dataclasses import replace

import numpy as np

from ldaad_core.flows.monitoring.durations import MINUTE
from ldaad_core.flows.monitoring.rows import CHUNK_STEPS, create_rows, encode_chunk
from ldaad_core.flows.monitoring.sources import compute_feed_id, compute_series_id
from ldaad_core.workspace.live_records import (
    EventChanges,
    Feed,
    LiveEvent,
    LiveSeries,
    SeriesUpdate,
)


class StoredFeed:
    """Writes what a watcher would. Each series has one chunk of rows, which ends near `now`."""

    def __init__(self, workspace, name="api"):
        chunk_span = CHUNK_STEPS * MINUTE
        self.workspace, self.now = workspace, time.time_ns() // chunk_span * chunk_span
        self.feed = Feed(compute_feed_id(name), name, "", MINUTE, "UTC", polled_at=self.now)
        workspace.feeds.add(self.feed)

    def add_event(self, instance, minutes_ago, severity=2.0, state="resolved", kind="spike"):
        labels, start = {"instance": instance}, self.now - minutes_ago * MINUTE
        series_id = compute_series_id(self.feed.id, labels)
        times = self.now - MINUTE * np.arange(CHUNK_STEPS, 0, -1)
        rows = create_rows(times, np.sin(np.arange(CHUNK_STEPS))[:, None])
        series = LiveSeries(series_id, self.feed.id, labels, ["value"], MINUTE)
        chunks = [encode_chunk(int(times[0]), rows)]
        update = SeriesUpdate(replace(series, last_time=int(times[-1])), chunks)
        event = LiveEvent(
            self.feed.id, series_id, kind, state, start, start + MINUTE, severity, kind, self.now
        )
        self.workspace.feeds.commit([update], EventChanges([event]), [])
        return event

    def change_state(self, event, state):
        """Takes one step of the feed."""
        self.now += MINUTE
        event = replace(event, state=state, changed_at=self.now)
        self.feed = replace(self.feed, polled_at=self.now)
        self.workspace.feeds.commit([], EventChanges([event]), [], self.feed)
        return event
