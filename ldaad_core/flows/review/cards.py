"""Builds review cards: the text and numbers that describe one row."""

import numpy as np
import pandas as pd
from cachetools import LRUCache
from msgspec import structs

from ldaad_core.flows.review.class_names import abbreviate_pair
from ldaad_core.flows.review.cleaning_result import CleaningResult
from ldaad_core.flows.review.dataset import ReviewDataset
from ldaad_core.flows.review.identifiers import RowIdentifiers
from ldaad_core.flows.review.protocol import (
    Card,
    CellsView,
    FeatureView,
    NeighbourView,
    TimelineView,
)
from ldaad_core.labels.preprocessing.feature_space import FeatureSpace, NumericColumn
from ldaad_core.labels.review.evidence import RowEvidence, RowExplainer, format_short_number
from ldaad_core.tables.messages import truncate_text

MAX_TRUSTED_P_WRONG = 0.2
MAX_TIME_NEIGHBOURS_PER_SIDE = 20
MAX_CACHED_CARDS = 1000
MAX_DISPLAYED_CELLS = 1000


class CardBuilder:
    """Caches each row's evidence. `build_cards` requires the dataset's lock."""

    def __init__(self, dataset: ReviewDataset, result: CleaningResult, space: FeatureSpace) -> None:
        self._dataset, self._result, self._space = dataset, result, space
        self._explainer = RowExplainer(space, dataset.given, result.p_wrong < MAX_TRUSTED_P_WRONG)
        self._cache: LRUCache[int, Card] = LRUCache(MAX_CACHED_CARDS)
        self._feature_arrays = [column.array for _, column in dataset.data.X.items()]
        self._identifiers = RowIdentifiers(dataset)
        self._time_index = _create_time_index(dataset)

    def build_cards(self, rows: list[int], p_wrong: np.ndarray) -> list[Card]:
        """`p_wrong`, of shape (n_rows,), is the queue's current estimate."""
        cards = {row: self._cache[row] for row in rows if row in self._cache}
        if missing_rows := [row for row in rows if row not in cards]:
            for card in self._explain_rows(np.array(missing_rows)):
                cards[card.row] = self._cache[card.row] = card
        return [add_assessment(cards[row], self._result, [row], p_wrong) for row in rows]

    def build_cells(self, row: int) -> CellsView:
        table = self._dataset.table
        values = table.cells.iloc[row, :MAX_DISPLAYED_CELLS].astype(object).fillna("")
        return CellsView(row, list(zip(table.header, map(str, values), strict=False)))

    def _explain_rows(self, rows: np.ndarray) -> list[Card]:
        """Compare the alternative with the given label, or without one with the runner-up."""
        given, alternative = self._dataset.given[rows], self._result.alternative[rows]
        runner_up = np.argsort(self._result.probabilities[rows], axis=1)[:, -2]
        next_code = (alternative + 1) % len(self._dataset.classes)
        runner_up = np.where(runner_up == alternative, next_code, runner_up)
        pairs = np.column_stack([alternative, np.where(given < 0, runner_up, given)])
        evidence = self._explainer.explain_rows(rows, pairs)
        return list(map(self._build_card, rows.tolist(), pairs.tolist(), evidence, strict=True))

    def _build_card(self, row: int, pair: list[int], evidence: RowEvidence) -> Card:
        classes, file_rows, names = (
            self._dataset.classes,
            self._dataset.file_rows,
            self._space.names,
        )
        given = self._dataset.given[row]
        risk = "high" if self._result.is_high_risk[row] else "low"
        columns = [feature.column for feature in evidence.features] or list(
            range(min(4, len(names)))
        )
        short_names = abbreviate_pair(*(classes[code] for code in pair))
        return Card(
            row=row,
            file_row=int(file_rows[row]),
            caption=f"Row {file_rows[row]} · {risk} risk",
            given=classes[given] if given >= 0 else None,
            alternative=classes[pair[0]],
            class_pair=[classes[code] for code in pair],
            short_names=short_names,
            identifiers=self._identifiers.describe_row(row),
            reason=self._format_reason(row, pair, short_names, evidence),
            features=[
                FeatureView(
                    name=names[feature.column],
                    value=self._format_value(feature.column, row),
                    bin=feature.bin,
                    side=pair.index(feature.supported_class),
                    shares=[feature.profiles[code].shares for code in pair],
                    typical_values=[feature.profiles[code].typical_values for code in pair],
                )
                for feature in evidence.features
            ],
            columns=[names[column] for column in columns],
            values=[self._format_value(column, row) for column in columns],
            neighbours=[
                NeighbourView(
                    side=side,
                    file_row=int(file_rows[neighbour]),
                    values=[self._format_value(column, neighbour) for column in columns],
                )
                for side, code in enumerate(pair)
                for neighbour in evidence.neighbours[code]
            ],
            timeline=self._build_timeline(row, pair, columns),
        )

    def _format_reason(
        self, row: int, pair: list[int], short_names: list[str], evidence: RowEvidence
    ) -> str:
        alternative, given = (f"“{name}”" for name in short_names)
        names = [
            truncate_text(self._space.names[feature.column], 40)
            for feature in evidence.features
            if feature.supported_class == pair[0]
        ][:2]
        clauses = []
        if self._result.is_high_risk[row]:
            clauses.append(f"it is unusual among rows labelled {given}")
        if names:
            verb = "is" if len(names) == 1 else "are"
            clauses.append(f"its {' and '.join(names)} {verb} more typical of {alternative}")
        if evidence.nearest_class == pair[0]:
            clauses.append(f"its nearest trusted rows are {alternative}")
        if self._result.is_conflicting[row]:
            clauses.append("an identical row has another label")
        if not clauses:
            return f"No single feature speaks for {alternative}."
        *leading, last = clauses
        sentence = f"{', '.join(leading)}, and {last}" if leading else last
        return f"{sentence[0].upper()}{sentence[1:]}."

    def _build_timeline(self, row: int, pair: list[int], columns: list[int]) -> TimelineView | None:
        """Plot the first numeric feature of `columns`, or else of the table."""
        if self._time_index is None:
            return None
        for index in [*columns, *range(len(self._space.columns))]:
            if isinstance(column := self._space.columns[index], NumericColumn):
                break
        else:
            return None
        rows, format_time = self._time_index.find_neighbours(row), self._time_index.format_time
        return TimelineView(
            name=self._space.names[index],
            values=[float(value) if np.isfinite(value) else None for value in column.values[rows]],
            sides=[
                pair.index(code) if code in pair else None for code in self._dataset.given[rows]
            ],
            row_index=rows.tolist().index(row),
            time_range=(format_time(rows[0]), format_time(rows[-1])),
        )

    def _format_value(self, column_index: int, row: int) -> str:
        column = self._space.columns[column_index]
        if isinstance(column, NumericColumn):
            number = column.values[row]
            return format_short_number(number) if np.isfinite(number) else "empty"
        value = self._feature_arrays[column_index][row]
        return "empty" if pd.isna(value) else truncate_text(str(value), 40)


def add_assessment(
    card: Card, result: CleaningResult, rows: np.ndarray | list[int], queue_p_wrong: np.ndarray
) -> Card:
    """Add the headline and the confidence, which are means over `rows`."""
    confidence, initial_p_wrong, p_wrong = (
        float(values[rows].sum()) / len(rows)
        for values in (result.alternative_confidence, result.p_wrong, queue_p_wrong)
    )
    title = "Proposed"
    if result.is_paper_method:
        p_wrong = initial_p_wrong  # Vote shares are displayed unadjusted.
    elif initial_p_wrong > 0:
        confidence = min(confidence * p_wrong / initial_p_wrong, p_wrong)
    if card.given is None:
        headline = "This row has no label"
    elif not result.has_p_wrong[card.row]:
        headline, title = "The model cannot judge this label", "Runner-up"
    elif confidence <= 1 - p_wrong:
        headline = f"The given label is the most likely ({_format_probability(1 - p_wrong)})"
        title = "Runner-up"
    else:
        headline = f"Probably mislabelled ({_format_probability(p_wrong)})"
    unit = "of the votes" if result.is_paper_method else "confidence"
    title = f"{title}, {_format_probability(confidence)} {unit}"
    return structs.replace(card, confidence=confidence, headline=headline, alternative_title=title)


class _TimeIndex:
    """Rows sorted by group, then by time."""

    def __init__(self, times: pd.Series, cells: pd.Series, groups: np.ndarray) -> None:
        self._cells, self._groups = cells.array, groups
        self._sorted_rows = np.lexsort((pd.factorize(times, sort=True)[0], groups))
        self._ranks = np.argsort(self._sorted_rows)

    def find_neighbours(self, row: int) -> np.ndarray:
        """`row` and the adjacent rows of its group, in order of time."""
        rank, radius = self._ranks[row], MAX_TIME_NEIGHBOURS_PER_SIDE
        rows = self._sorted_rows[max(rank - radius, 0) : rank + radius + 1]
        return rows[self._groups[rows] == self._groups[row]]

    def format_time(self, row: int) -> str:
        return truncate_text(str(self._cells[row]), 30)


def _create_time_index(dataset: ReviewDataset) -> _TimeIndex | None:
    table, roles = dataset.table, dataset.roles
    if roles.time is None:
        return None
    groups = table.frame[roles.group] if roles.group else np.zeros(len(table.frame))
    return _TimeIndex(table.frame[roles.time], table.cells[roles.time], pd.factorize(groups)[0])


def _format_probability(probability: float) -> str:
    """Never "0%" or "100%", which would overstate an estimate's certainty."""
    if probability > 0.995:
        return ">99%"
    return "<1%" if probability < 0.005 else f"{probability:.0%}"
