"""The newest rows of a series in memory, in whole chunks."""

import numpy as np

from ldaad_core.flows.monitoring.rows import (
    CHUNK_STEPS,
    concatenate_rows,
    create_rows,
    decode_chunks,
    encode_chunk,
    get_chunk_start,
)
from ldaad_core.flows.monitoring.sources import SampleBatch
from ldaad_core.workspace.feeds import FeedStore
from ldaad_core.workspace.live_records import MAX_TIME, Chunk, Feed, LiveSeries


class RowBuffer:
    """`rows` has every stored row from `_start` on, and the changes that `flush` returns."""

    def __init__(self, store: FeedStore, feed: Feed, series: LiveSeries) -> None:
        self._store, self._feed, self._series = store, feed, series
        self.rows = decode_chunks([], len(series.channels))
        self._start = MAX_TIME
        self._changed_chunk_starts: set[int] = set()

    def find_index(self, time: int) -> int:
        """The index of the first row at `time` or later."""
        return int(self.rows["time"].searchsorted(time))

    def get_chunk_start(self, index: int) -> int:
        return get_chunk_start(self._feed, self.rows["time"][max(0, index)])

    def load(self, time: int, preceding_row_count: int = 0) -> None:
        """Extend `rows` back to `time`, and to `preceding_row_count` rows before it."""
        self._load_from(get_chunk_start(self._feed, time))
        missing_count = preceding_row_count - self.find_index(time)
        if missing_count > 0 and self._start > 0:
            series_id = self._series.id
            self._load_from(self._store.find_chunk_start(series_id, self._start, missing_count))

    def add_samples(self, batch: SampleBatch, overwrite: bool) -> np.ndarray:
        """Return the times that were added. A stored time keeps its row, unless `overwrite`."""
        self.load(batch.times[0])
        new_rows = create_rows(batch.times, batch.values)
        first_index = self.find_index(batch.times[0])
        later_rows = self.rows[first_index:]
        if overwrite:
            later_rows = later_rows[~np.isin(later_rows["time"], batch.times)]
        else:
            new_rows = new_rows[~np.isin(batch.times, later_rows["time"])]
        if len(new_rows):
            merged = concatenate_rows(later_rows, new_rows)
            merged = merged[merged["time"].argsort()]
            self.rows = concatenate_rows(self.rows[:first_index], merged)
            self.mark_changed(new_rows["time"])
        return new_rows["time"]

    def mark_changed(self, times: np.ndarray) -> None:
        while len(times):
            self._changed_chunk_starts.add(start := get_chunk_start(self._feed, times[-1]))
            times = times[: times.searchsorted(start)]

    def flush(self, kept_index: int) -> list[Chunk]:
        """Return the changed chunks, and drop those before the one with the row `kept_index`."""
        chunks = []
        for start in sorted(self._changed_chunk_starts):
            stop = start + CHUNK_STEPS * self._feed.step
            rows = self.rows[self.find_index(start) : self.find_index(stop)]
            chunks.append(encode_chunk(start, rows))
        self._changed_chunk_starts.clear()
        if kept_index > 0 and (first_index := self.find_index(self.get_chunk_start(kept_index))):
            self._start = self.get_chunk_start(kept_index)
            self.rows = concatenate_rows(self.rows[first_index:])  # a copy, which frees the rest
        return chunks

    def _load_from(self, start: int) -> None:
        if start < self._start:
            chunks = self._store.read_chunks(self._series.id, start, self._start)
            earlier_rows = decode_chunks(chunks, len(self._series.channels))
            self.rows, self._start = concatenate_rows(earlier_rows, self.rows), start
