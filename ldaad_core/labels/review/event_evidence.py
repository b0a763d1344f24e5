"""Evidence for an event: its surrounding rows, the channels that matter, and an example."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ldaad_core.labels.events.timeline import Timeline
from ldaad_core.labels.preprocessing.feature_space import FeatureSpace, NumericColumn

CHANNEL_COUNT = 3
MIN_CONTEXT_ROWS = 40
# The context grows by up to this factor, to include the ends of a period with one given label.
MAX_CONTEXT_RATIO = 4
MAX_SAMPLE_ROWS = 100
MAX_EXAMPLES = 20
# Keeps the effect size of a constant channel finite, in units of quantile ranks.
MIN_RANK_DEVIATION = 0.02


@dataclass(frozen=True)
class Window:
    """Consecutive `rows` of one device. `rows[start:stop]` is the subject, the rest is context."""

    rows: np.ndarray
    start: int
    stop: int

    @property
    def subject_rows(self) -> np.ndarray:
        return self.rows[self.start : self.stop]

    @property
    def context_rows(self) -> np.ndarray:
        return np.concatenate([self.rows[: self.start], self.rows[self.stop :]])


class EventExplainer:
    """`given` holds class codes, and `is_trusted` masks the labels that the model confirms."""

    def __init__(
        self, space: FeatureSpace, timeline: Timeline, given: np.ndarray, is_trusted: np.ndarray
    ) -> None:
        self._timeline, self._given, self._is_trusted = timeline, given, is_trusted
        self._channels = {
            index: column
            for index, column in enumerate(space.columns)
            if isinstance(column, NumericColumn)
        }
        self._indices = np.full(len(given), -1, np.int32)
        self._indices[timeline.rows] = np.arange(len(timeline.rows))
        self._label_edges = _find_run_edges(timeline, given)
        edges = _find_run_edges(timeline, given, is_trusted)
        first_rows = timeline.rows[edges[:-1]]
        runs = np.column_stack([edges[:-1], edges[1:]])[is_trusted[first_rows]]
        self._trusted_runs = runs[np.argsort(runs[:, 0] - runs[:, 1], kind="stable")]
        self._trusted_codes = given[timeline.rows[self._trusted_runs[:, 0]]]
        self._trusted_devices = timeline.devices[self._trusted_runs[:, 0]]
        self._example_moments: dict[tuple[int, int], np.ndarray] = {}
        self._class_contrasts: dict[int, np.ndarray] = {}

    def find_window(self, rows: np.ndarray) -> Window:
        """The period of `rows` with context; without context if they are not on one timeline."""
        span = self._find_span(rows)
        if span is None:
            return Window(np.sort(rows), 0, len(rows))
        start, stop = span
        return self._build_window(start, stop, max(stop - start, MIN_CONTEXT_ROWS))

    def select_channels(self, window: Window, anomaly_codes: Sequence[int]) -> list[int]:
        """The column indices that set the subject, and the anomaly classes, apart from context."""
        context_rows = window.context_rows
        given = self._given[window.rows[window.start]]
        peer_rows = context_rows[
            (self._given[context_rows] == given) & self._is_trusted[context_rows]
        ]
        scores = self._measure_contrast(window.subject_rows, peer_rows)
        for code in anomaly_codes:
            scores = scores + self._get_class_contrast(code)
        columns = list(self._channels)
        return [columns[index] for index in np.argsort(-scores, kind="stable")[:CHANNEL_COUNT]]

    def find_example(
        self,
        window: Window,
        code: int,
        columns: list[int],
        final: np.ndarray,
        verified: Sequence[np.ndarray],
    ) -> tuple[Window, int | None] | None:
        """The period of class `code` that is nearest in `columns`, on the same device if possible.

        Candidates are the longest trusted runs and the `verified` arrays of rows, if most of their
        `final` codes are `code`. Also returns the index into `verified`, or None for a trusted run.
        """
        own_span = self._find_span(window.subject_rows) or (0, 0)
        devices, device = self._timeline.devices, self._timeline.devices[own_span[0]]
        is_class = self._trusted_codes == code
        runs = [
            *self._trusted_runs[is_class & (self._trusted_devices == device)][:MAX_EXAMPLES],
            *self._trusted_runs[is_class][:MAX_EXAMPLES],
        ]
        candidates: dict[tuple[int, int], int | None] = {(int(a), int(b)): None for a, b in runs}
        for index, span in enumerate(map(self._find_span, verified)):
            if span and (span[1] <= own_span[0] or span[0] >= own_span[1]):
                candidates[span] = index
        spans = [span for span in candidates if self._has_majority(span, final, code)]
        if not spans:
            return None
        length = window.stop - window.start
        moments = self._compute_moments(window.subject_rows)
        is_plotted = np.isin(list(self._channels), columns)

        def rank_candidate(span: tuple[int, int]) -> tuple[bool, bool, float]:
            is_short = 4 * (span[1] - span[0]) < min(length, MIN_CONTEXT_ROWS)
            distances = _compute_effect_size(moments, self._get_example_moments(*span))
            return is_short, bool(devices[span[0]] != device), float(distances[is_plotted].sum())

        start, stop = span = min(spans, key=rank_candidate)
        stop = min(stop, start + 2 * max(length, MIN_CONTEXT_ROWS))
        return self._build_window(start, stop, (stop - start + 3) // 4), candidates[span]

    def is_same_device(self, first: Window, second: Window) -> bool:
        return self._find_span(np.array([first.rows[0], second.rows[0]])) is not None

    def _has_majority(self, span: tuple[int, int], codes: np.ndarray, code: int) -> bool:
        sample = _sample_rows(self._timeline.rows[span[0] : span[1]])
        return 2 * np.count_nonzero(codes[sample] == code) > len(sample)

    def _find_span(self, rows: np.ndarray) -> tuple[int, int] | None:
        """Timeline indices [start, stop) of `rows`; None if they lack a time or a common device."""
        indices, devices = self._indices[rows], self._timeline.devices
        first, last = int(indices.min()), int(indices.max())
        return (first, last + 1) if first >= 0 and devices[first] == devices[last] else None

    def _build_window(self, start: int, stop: int, context: int) -> Window:
        """Add `context` rows on each side, or more to pass a near change of the given label."""
        run_index = np.searchsorted(self._label_edges, start, "right")
        run_start, run_stop = self._label_edges[run_index - 1 : run_index + 1].tolist()
        before, after = (
            max(context, distance + context // 2)
            if distance <= MAX_CONTEXT_RATIO * context
            else context
            for distance in (start - run_start, run_stop - stop)
        )
        devices = self._timeline.devices
        low, high = np.searchsorted(devices, [devices[start], devices[start] + 1]).tolist()
        low, high = max(low, start - before), min(high, stop + after)
        return Window(self._timeline.rows[low:high], start - low, stop - low)

    def _get_example_moments(self, start: int, stop: int) -> np.ndarray:
        if (start, stop) not in self._example_moments:
            rows = self._timeline.rows[start:stop]
            self._example_moments[start, stop] = self._compute_moments(rows)
        return self._example_moments[start, stop]

    def _get_class_contrast(self, code: int) -> np.ndarray:
        """The mean contrast between the class's longest trusted runs and adjacent other labels."""
        if code not in self._class_contrasts:
            contrasts = []
            for start, stop in self._trusted_runs[self._trusted_codes == code][:MAX_EXAMPLES]:
                window = self._build_window(start, stop, stop - start)
                other_rows = window.context_rows[self._given[window.context_rows] != code]
                contrasts.append(self._measure_contrast(window.subject_rows, other_rows))
            self._class_contrasts[code] = np.mean(contrasts or [0.0], axis=0)
        return self._class_contrasts[code]

    def _measure_contrast(self, rows: np.ndarray, other_rows: np.ndarray) -> np.ndarray:
        if not len(other_rows):
            return np.zeros(len(self._channels))
        return _compute_effect_size(self._compute_moments(rows), self._compute_moments(other_rows))

    def _compute_moments(self, rows: np.ndarray) -> np.ndarray:
        """Each channel's mean and deviation of quantile ranks, of shape (2, n_channels)."""
        sample = _sample_rows(rows)
        ranks = np.zeros((len(sample), len(self._channels)))
        for index, column in enumerate(self._channels.values()):
            ranks[:, index] = column.get_coordinates(sample)[:, 0]
        return np.array([ranks.mean(axis=0), ranks.std(axis=0) + MIN_RANK_DEVIATION])


def _sample_rows(rows: np.ndarray) -> np.ndarray:
    return rows[:: len(rows) // MAX_SAMPLE_ROWS + 1]


def _find_run_edges(timeline: Timeline, *columns: np.ndarray) -> np.ndarray:
    return np.append(np.flatnonzero(timeline.find_run_starts(*columns)), len(timeline.rows))


def _compute_effect_size(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """The standardised difference of the means, plus the log ratio of the deviations."""
    shift = np.abs(first[0] - second[0]) / np.hypot(first[1], second[1])
    return shift + np.abs(np.log(first[1] / second[1]))
