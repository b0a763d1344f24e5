"""The rows of a live series, as a structured array, and their storage in chunks."""

import zlib
from collections.abc import Iterable
from functools import cache

import numpy as np
import pandas as pd

from ldaad_core.flows.alarms.runs.score_files import ScoredSeries
from ldaad_core.flows.alarms.time_axis import TimeAxis
from ldaad_core.series.events.extraction import SamplingInterval
from ldaad_core.workspace.feeds import FeedStore
from ldaad_core.workspace.live_records import MAX_TIME, Chunk, Feed, LiveSeries

# A chunk spans this many steps of its feed. It is part of the stored format, as is the dtype.
CHUNK_STEPS = 128
DEFAULT_WINDOW = 64
SCORE_FIELDS = ("base_score", "score", "p_false_alarm")


@cache
def get_row_dtype(channel_count: int) -> np.dtype:
    """`base_score` is the untuned model's score. `kind` is a `FaultKind`; `shares` sum to 255."""
    by_channel = [(name, "<f8", (channel_count,)) for name in ("values", "lower", "upper")]
    scores = [(name, "<f4") for name in SCORE_FIELDS]
    return np.dtype(
        [("time", "<i8"), *by_channel, *scores, ("kind", "u1"), ("shares", "u1", (channel_count,))]
    )


def create_rows(times: np.ndarray, values: np.ndarray) -> np.ndarray:
    """Rows without scores."""
    rows = np.zeros(len(times), get_row_dtype(values.shape[1]))
    rows["time"], rows["values"] = times, values
    for name in ("lower", "upper", *SCORE_FIELDS):
        rows[name] = np.nan
    return rows


def concatenate_rows(*parts: np.ndarray) -> np.ndarray:
    """As bytes, because numpy copies structured arrays field by field."""
    return np.concatenate([part.view(np.uint8) for part in parts]).view(parts[0].dtype)


def compute_suppressed(rows: np.ndarray) -> np.ndarray:
    return (1 - rows["p_false_alarm"]) * rows["score"]


def get_chunk_start(feed: Feed, time: int) -> int:
    return int(time - time % (CHUNK_STEPS * feed.step))


def encode_chunk(start: int, rows: np.ndarray) -> Chunk:
    """Byte i of every row precedes byte i + 1, which compresses numbers far better."""
    planes = rows.view(np.uint8).reshape(len(rows), -1).T
    return Chunk(start, len(rows), zlib.compress(planes.tobytes(), 1))


def decode_chunks(chunks: Iterable[Chunk], channel_count: int) -> np.ndarray:
    dtype = get_row_dtype(channel_count)
    parts = [
        np.frombuffer(zlib.decompress(chunk.content), np.uint8).reshape(dtype.itemsize, -1).T
        for chunk in chunks
    ]
    content = np.concatenate([np.zeros((0, dtype.itemsize), np.uint8), *parts])
    return content.ravel().view(dtype)


def read_rows(
    store: FeedStore, feed: Feed, series: LiveSeries, start: int = 0, end: int = MAX_TIME - 1
) -> np.ndarray:
    """The stored rows from `start` to `end`, both inclusive."""
    chunks = store.read_chunks(series.id, get_chunk_start(feed, start), end + 1)
    rows = decode_chunks(chunks, len(series.channels))
    return rows[rows["time"].searchsorted(start) : rows["time"].searchsorted(end, "right")]


def get_time_axis(feed: Feed) -> TimeAxis:
    return TimeAxis("ns", feed.time_zone)


def get_sampling(series: LiveSeries) -> SamplingInterval:
    times = np.array([0, series.step])
    return SamplingInterval.from_times(times, series.window or DEFAULT_WINDOW)


def build_model_input(feed: Feed, series: LiveSeries, rows: np.ndarray) -> pd.DataFrame:
    index = get_time_axis(feed).to_index(np.ascontiguousarray(rows["time"]))
    return pd.DataFrame(rows["values"], index, series.channels)


def build_scored_series(feed: Feed, series: LiveSeries, rows: np.ndarray) -> ScoredSeries:
    """`rows` in the form that the functions of `flows.alarms` take."""
    values = rows["values"].T
    return ScoredSeries(
        channels=series.channels,
        time_axis=get_time_axis(feed),
        sampling=get_sampling(series),
        threshold=series.threshold,
        window=series.window or DEFAULT_WINDOW,
        lookahead=int(np.count_nonzero(rows["time"] >= series.provisional_from)),
        incidents=[],
        notes=[],
        times=np.ascontiguousarray(rows["time"]),
        values=np.where(np.isfinite(values), values, np.nan),
        score=np.nan_to_num(rows["score"]),
        lower=rows["lower"].T,
        upper=rows["upper"].T,
        shares=rows["shares"].T,
        is_scored=~np.isnan(rows["score"]),
        kinds=rows["kind"],
        readings=values,
        states=None,
    )
