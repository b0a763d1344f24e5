"""Chooses which rows a fine-tune reads, so that its cost does not grow with the history."""

from collections.abc import Sequence

import numpy as np

from ldaad_core.series.feedback.marks import Mark

CHUNK_ROWS, MAX_CHUNKS_PER_SPAN = 2048, 16
# Beyond the marks' own chunks, for replay and for look-alikes.
MAX_EXTRA_CHUNKS, MAX_EXTRA_CELLS, MIN_EXTRA_CHUNKS = 16, 400_000, 3
PROBED_DAYS = (1, 2, 3, 7, 14)


def choose_spans(
    marks: Sequence[Mark], row_count: int, channel_count: int, rows_per_day: float | None
) -> list[slice]:
    """The marks' rows; then the same time on other days; then the rows nearest to the marks."""
    priorities = np.full(-(-row_count // CHUNK_ROWS), np.inf)
    for mark in marks:
        priorities[mark.ranks.start // CHUNK_ROWS : (mark.ranks.stop - 1) // CHUNK_ROWS + 1] = 0
    marked, chunks = np.flatnonzero(priorities == 0), np.arange(len(priorities))
    if not len(marked):
        return []
    after = marked.searchsorted(chunks).clip(max=len(marked) - 1)
    priorities = np.minimum(*(np.abs(chunks - marked[side]) for side in (after, after - 1))).astype(
        float
    )
    for days in PROBED_DAYS if rows_per_day else ():
        ranks = marks[-1].ranks.start + np.array([-days, days]) * (rows_per_day or 0)
        probed = ranks[(ranks >= 0) & (ranks < row_count)].astype(int) // CHUNK_ROWS
        priorities[probed] = np.minimum(priorities[probed], days / 100)
    by_cells = MAX_EXTRA_CELLS // (channel_count * CHUNK_ROWS)
    count = len(marked) + int(np.clip(by_cells, MIN_EXTRA_CHUNKS, MAX_EXTRA_CHUNKS))
    selected = np.sort(np.argsort(priorities, kind="stable")[:count])
    max_chunks = int(np.clip(2 * by_cells, 2, MAX_CHUNKS_PER_SPAN))
    return [
        slice(int(part[0]) * CHUNK_ROWS, min(row_count, int(part[-1] + 1) * CHUNK_ROWS))
        for run in np.split(selected, np.flatnonzero(np.diff(selected) > 1) + 1)
        for part in np.split(run, range(max_chunks, len(run), max_chunks))
    ]
