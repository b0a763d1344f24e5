"""Deletes samples and events that are older than a feed's `retention`, except around marks."""

from collections import defaultdict

from ldaad_core.flows.monitoring.config import FeedConfig
from ldaad_core.flows.monitoring.rows import CHUNK_STEPS
from ldaad_core.workspace.live_records import Feed
from ldaad_core.workspace.workspace import Workspace

# A fine-tune scores a mark's rows again, which takes the detector's context before them and its
# lookahead after them.
ROWS_BEFORE_MARK, ROWS_AFTER_MARK = 4096, 512


def delete_expired_data(workspace: Workspace, feed: Feed, config: FeedConfig, now: int) -> None:
    """Removed marks keep their rows too, because a removal can be undone."""
    chunk_span = CHUNK_STEPS * feed.step
    marks = workspace.marks.read(feed.id)
    marked_series = workspace.feeds.find_series({mark.series for mark in marks})
    kept_spans: dict[str, list[tuple[int, int]]] = defaultdict(list)
    for mark in marks:
        step = marked_series[mark.series].step
        start = mark.start - ROWS_BEFORE_MARK * step - chunk_span
        kept_spans[mark.series].append((start, mark.end + ROWS_AFTER_MARK * step))
    cutoff = now - config.effective_retention - chunk_span
    workspace.feeds.delete_expired(feed.id, cutoff, kept_spans)
