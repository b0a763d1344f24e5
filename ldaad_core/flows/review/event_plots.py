"""Reduces a window of rows to the buckets, bands and channel curves that an event card draws."""

from collections.abc import Callable
from itertools import pairwise

import numpy as np

from ldaad_core.flows.review.protocol import BandView, ChannelView
from ldaad_core.labels.review.event_evidence import Window
from ldaad_core.labels.review.evidence import format_short_number

# The curves have integer values from 0 to this, which keeps a card small.
PLOT_HEIGHT = 100

# Returns a band's text, which is empty to omit the band, and its index into `Card.class_pair`.
type DescribeCode = Callable[[int], tuple[str, int | None]]


def find_bucket_edges(window: Window, bucket_count: int, *columns: np.ndarray) -> np.ndarray:
    """Ascending offsets from 0 to the row count, for about `bucket_count` buckets.

    The subject's ends are edges. So are the changes in each of `columns`, which are aligned with
    `window.rows`, unless that column changes more than `bucket_count` times.
    """
    edges = [np.linspace(0, len(window.rows), bucket_count + 1).round().astype(int)]
    changes = (np.flatnonzero(column[1:] != column[:-1]) + 1 for column in columns)
    edges += [offsets for offsets in changes if len(offsets) <= bucket_count]
    return np.unique(np.concatenate([*edges, [window.start, window.stop]]))


def build_bands(
    edges: np.ndarray, codes: np.ndarray, describe_code: DescribeCode
) -> list[BandView]:
    """Merge the buckets whose first rows have equal `codes`."""
    bucket_codes = codes[edges[:-1]]
    starts = np.flatnonzero(np.diff(bucket_codes, prepend=bucket_codes[0] - 1)).tolist()
    bands = (
        BandView(start, end, *describe_code(int(bucket_codes[start])))
        for start, end in pairwise([*starts, len(bucket_codes)])
    )
    return [band for band in bands if band.text]


def build_channel(
    name: str, values: np.ndarray, edges: np.ndarray, scale_values: np.ndarray
) -> ChannelView:
    """Each bucket's minimum, mean and maximum of `values`, on the range of `scale_values`."""
    finite_values = scale_values[np.isfinite(scale_values)]
    low, high = (finite_values.min(), finite_values.max()) if len(finite_values) else (0.0, 0.0)
    is_finite, starts = np.isfinite(values), edges[:-1]
    scaled = (values - low) / (high - low) if high > low else np.full(len(values), 0.5)
    scaled = np.where(is_finite, PLOT_HEIGHT * scaled, np.nan)
    counts = np.add.reduceat(is_finite, starts, dtype=int)
    means = np.add.reduceat(np.nan_to_num(scaled), starts) / counts.clip(1)
    lows, means_list, highs = (
        np.where(counts > 0, np.nan_to_num(curve).round().astype(int), None).tolist()
        for curve in (np.fmin.reduceat(scaled, starts), means, np.fmax.reduceat(scaled, starts))
    )
    return ChannelView(name, lows, means_list, highs, _format_range(low, high))


def _format_range(low: float, high: float) -> tuple[str, str]:
    """Uses more digits if the short forms are equal."""
    texts = format_short_number(low), format_short_number(high)
    return texts if texts[0] != texts[1] else (f"{low:.6g}", f"{high:.6g}")
