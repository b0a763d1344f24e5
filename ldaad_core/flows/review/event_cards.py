"""Builds event cards: the plots of a period, and the rows that each part of it selects."""

from itertools import islice, pairwise
from typing import NamedTuple

import numpy as np
from cachetools import LRUCache

from ldaad_core.flows.review.cards import MAX_TRUSTED_P_WRONG, add_assessment
from ldaad_core.flows.review.class_names import abbreviate_pair
from ldaad_core.flows.review.cleaning_result import CleaningResult
from ldaad_core.flows.review.dataset import ReviewDataset
from ldaad_core.flows.review.decision_state import VERIFIED_STATUSES, DecisionState, RowStatus
from ldaad_core.flows.review.event_plots import (
    DescribeCode,
    build_bands,
    build_channel,
    find_bucket_edges,
)
from ldaad_core.flows.review.events import is_event_entry, list_action_rows
from ldaad_core.flows.review.identifiers import RowIdentifiers
from ldaad_core.flows.review.protocol import Card, EventView, ExampleView, PlotView
from ldaad_core.flows.review.row_ranges import encode_rows
from ldaad_core.labels.events.timeline import build_timeline
from ldaad_core.labels.preprocessing.feature_space import FeatureSpace, NumericColumn
from ldaad_core.labels.review.event_evidence import EventExplainer, Window
from ldaad_core.labels.selection import UNLABELLED
from ldaad_core.tables.messages import truncate_text
from ldaad_core.workspace.records import Decision

EVENT_BUCKET_COUNT = 200
EXAMPLE_BUCKET_COUNT = 60
MAX_CACHED_CARDS = 200
MAX_SEARCHED_ACTIONS = 50
# Codes of rows without a final class, and the texts of their bands.
UNDECIDED, EXCLUDED, UNSETTLED = UNLABELLED - 1, UNLABELLED - 2, UNLABELLED - 3
BAND_TEXTS = {UNLABELLED: "no label", UNDECIDED: "", EXCLUDED: "excluded", UNSETTLED: "not settled"}
# By whether the row before, and the row after, the event has the event's given label.
EXTENT_DESCRIPTIONS = {
    (False, False): "A whole period",
    (False, True): "The start of a period",
    (True, False): "The end of a period",
    (True, True): "A part of a period",
}


class _PlotStyle(NamedTuple):
    """The plotted `columns`, whose axes span their values on `scale_rows`."""

    columns: list[int]
    scale_rows: np.ndarray
    describe_code: DescribeCode


class EventCardBuilder:
    """Caches each card until a row in its plot is decided. Requires the dataset's lock."""

    def __init__(
        self,
        dataset: ReviewDataset,
        result: CleaningResult,
        space: FeatureSpace,
        state: DecisionState,
    ) -> None:
        self._dataset, self._result, self._space, self._state = dataset, result, space, state
        # The run's columns define its events, also if the roles have changed since.
        table, group, time = dataset.table, result.summary.group, result.summary.time
        has_times = time is not None and table.frame[time].dtype.kind in "Mmiuf"
        times = table.frame[time] if has_times else dataset.file_rows
        timeline = build_timeline(table.frame[group] if group else None, times, dataset.row_count)
        is_trusted = result.has_p_wrong & (result.p_wrong < MAX_TRUSTED_P_WRONG)
        self._explainer = EventExplainer(space, timeline, dataset.given, is_trusted)
        time_cells = table.cells[time].array if has_times else dataset.file_rows
        # Joins Arrow's chunks once. Each `take` from a chunked array would copy the whole column.
        self._time_cells = time_cells.take(np.arange(dataset.row_count))
        self._device_cells = table.cells[group].array if group else None
        self._identifiers = RowIdentifiers(dataset)
        self._cache: LRUCache[tuple[int, bool], Card] = LRUCache(MAX_CACHED_CARDS)

    def build_card(self, row: int, rows: np.ndarray, p_wrong: np.ndarray, is_blind: bool) -> Card:
        """Return the card that selects `rows`, which include `row`.

        It can be extended to the adjacent open rows with the same given label. A blind card
        displays no decision.
        """
        window, state = self._explainer.find_window(rows), self._state
        status, is_selected = state.status[window.rows], np.isin(window.rows, rows)
        decided_codes = np.select(
            [
                is_selected | (status == RowStatus.OPEN),
                status == RowStatus.EXCLUDED,
                (status == RowStatus.UNSURE) | (status == RowStatus.CONFLICT),
            ],
            [UNDECIDED, EXCLUDED, UNSETTLED],
            state.final[window.rows],
        )
        key = hash((row, is_selected.tobytes(), decided_codes.tobytes())), is_blind
        if key not in self._cache:
            self._cache[key] = self._create_card(row, window, is_selected, decided_codes, is_blind)
        return add_assessment(self._cache[key], self._result, rows, p_wrong)

    def describe_period(self, rows: np.ndarray) -> str:
        """The device, and the first and last time, of `rows`."""
        first, last = self._explainer.find_window(rows).subject_rows[[0, -1]]
        period = " to ".join(self._format_times(np.array([first, last])))
        return ", ".join(filter(None, [self._format_device(first), period]))

    def _create_card(
        self,
        row: int,
        window: Window,
        is_selected: np.ndarray,
        decided_codes: np.ndarray,
        is_blind: bool,
    ) -> Card:
        dataset, rows = self._dataset, window.rows[is_selected]
        given = int(dataset.given[row])
        scores = self._result.probabilities[rows].sum(axis=0)
        alternative = int(np.where(np.arange(len(scores)) == given, -1, scores).argmax())
        names = [dataset.classes[alternative], self._get_label(given)]
        short_names = abbreviate_pair(*names)

        def describe_code(code: int) -> tuple[str, int | None]:
            if code not in (alternative, given):
                return self._get_label(code), None
            return short_names[code == given], int(code == given)

        is_given = dataset.given[window.rows] == given
        is_selectable = is_given & (decided_codes == UNDECIDED)
        is_selectable[window.start : window.stop] = is_selected[window.start : window.stop]
        edges = find_bucket_edges(
            window, EVENT_BUCKET_COUNT, dataset.given[window.rows], decided_codes
        )
        anomaly_codes = {alternative, given} - {self._result.normal_code, UNLABELLED}
        columns = self._explainer.select_channels(window, sorted(anomaly_codes))
        labels = dataset.given if is_blind else self._state.final
        verified = [] if is_blind else self._list_verified_entries(alternative)
        verified_rows = [list_action_rows(self._state, entry) for entry in verified]
        example, verified_index = self._explainer.find_example(
            window, alternative, columns, labels, verified_rows
        ) or (None, None)
        scale_rows, example_view = window.rows, None
        if example is not None:
            shares_scale = self._explainer.is_same_device(window, example)
            if shares_scale:
                scale_rows = np.concatenate([window.rows, example.rows])
            confirmer = "the model" if verified_index is None else verified[verified_index].author
            example_view = self._build_example(
                example,
                f"“{short_names[0]}”, confirmed by {confirmer}",
                _PlotStyle(columns, scale_rows if shares_scale else example.rows, describe_code),
                np.where(
                    labels[example.rows] < 0, dataset.given[example.rows], labels[example.rows]
                ),
            )
        start, end = np.searchsorted(edges, [window.start, window.stop]).tolist()
        selectable_rows = np.where(is_selectable, window.rows, -1).tolist()
        event = EventView(
            plot=self._build_plot(
                window,
                edges,
                dataset.given[window.rows],
                _PlotStyle(columns, scale_rows, describe_code),
            ),
            start=start,
            end=end,
            row_ranges=[
                encode_rows([row for row in selectable_rows[low:high] if row >= 0])
                for low, high in pairwise(edges.tolist())
            ],
            first_times=self._format_times(window.rows[edges[:-1]]),
            last_times=self._format_times(window.rows[edges[1:] - 1]),
            decided_bands=[] if is_blind else build_bands(edges, decided_codes, describe_code),
            example=example_view,
        )
        padded = np.pad(is_given, 1)
        extent = EXTENT_DESCRIPTIONS[bool(padded[window.start]), bool(padded[window.stop + 1])]
        return Card(
            row=row,
            file_row=int(dataset.file_rows[row]),
            caption=self._format_device(row),
            given=names[1] if given >= 0 else None,
            alternative=names[0],
            class_pair=names,
            short_names=short_names,
            identifiers=self._identifiers.describe_rows(rows),
            reason=f"{extent} labelled “{short_names[1]}”. Does it show “{short_names[0]}”?",
            event=event,
        )

    def _build_example(
        self, example: Window, title: str, style: _PlotStyle, codes: np.ndarray
    ) -> ExampleView:
        edges = find_bucket_edges(example, EXAMPLE_BUCKET_COUNT, codes)
        start, end = np.searchsorted(edges, [example.start, example.stop]).tolist()
        plot = self._build_plot(example, edges, codes, style)
        return ExampleView(plot, start, end, title, self.describe_period(example.subject_rows))

    def _build_plot(
        self, window: Window, edges: np.ndarray, codes: np.ndarray, style: _PlotStyle
    ) -> PlotView:
        """`codes` has the class of each of `window.rows`."""
        names, rows = self._space.names, window.rows
        channels = [
            build_channel(names[index], column.values[rows], edges, column.values[style.scale_rows])
            for index in style.columns
            if isinstance(column := self._space.columns[index], NumericColumn)
        ]
        return PlotView(edges.tolist(), build_bands(edges, codes, style.describe_code), channels)

    def _list_verified_entries(self, code: int) -> list[Decision]:
        """The recent event decisions that gave their rows the class `code`."""
        state = self._state
        return [
            entry
            for entry in islice(state.iterate_primary_entries(), MAX_SEARCHED_ACTIONS)
            if is_event_entry(entry) and state.status[entry.row] in VERIFIED_STATUSES
            if state.get_label_code(entry) == code == state.final[entry.row]
        ]

    def _get_label(self, code: int) -> str:
        return self._dataset.classes[code] if code >= 0 else BAND_TEXTS[code]

    def _format_device(self, row: int) -> str:
        return "" if self._device_cells is None else truncate_text(str(self._device_cells[row]))

    def _format_times(self, rows: np.ndarray) -> list[str]:
        return [truncate_text(str(cell), 40) for cell in self._time_cells[rows].tolist()]
