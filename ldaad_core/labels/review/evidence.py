"""Per-row evidence for each of two candidate labels, at a cost independent of the row count."""

from dataclasses import dataclass

import numpy as np

from ldaad_core.labels.preprocessing.feature_space import (
    BIN_COUNT,
    MISSING_BIN,
    FeatureSpace,
    NumericColumn,
    compute_squared_distances,
)

MAX_REFERENCE_ROWS = 2000
NEIGHBOUR_COUNT = 2
FEATURES_PER_CLASS = 2
MIN_LOG_RATIO = 0.4


@dataclass(frozen=True)
class FeatureProfile:
    """Distribution of one feature in one class's trusted rows: bin shares and a text summary."""

    shares: list[float]
    typical_values: str


@dataclass(frozen=True)
class FeatureEvidence:
    """A feature whose `bin` on this row is more frequent in `supported_class` than in the other."""

    column: int
    bin: int
    supported_class: int
    profiles: dict[int, FeatureProfile]


@dataclass(frozen=True)
class RowEvidence:
    """Discriminative features, nearest rows by class code, and the nearer class (None on a tie)."""

    features: list[FeatureEvidence]
    neighbours: dict[int, list[int]]
    nearest_class: int | None


class _ClassSample:
    """Histograms and coordinates of a sample of one class's trusted rows."""

    def __init__(self, space: FeatureSpace, rows: np.ndarray) -> None:
        self.rows, self.coordinates, self._space = rows, space.get_coordinates(rows), space
        counts = [np.bincount(column, minlength=BIN_COUNT + 1) for column in space.get_bins(rows).T]
        self.shares = np.array(counts) / max(len(rows), 1)
        # Additive smoothing bounds the log ratio for an empty bin of a small class.
        self.log_shares = np.log(self.shares + 0.5 / max(len(rows), BIN_COUNT) + 0.005)
        self._profiles: dict[int, FeatureProfile] = {}

    def get_profile(self, column: int) -> FeatureProfile:
        if column not in self._profiles:
            shares = self.shares[column].round(3).tolist()
            self._profiles[column] = FeatureProfile(shares, self._format_typical_values(column))
        return self._profiles[column]

    def _format_typical_values(self, index: int) -> str:
        column, modal_bin = self._space.columns[index], int(self.shares[index].argmax())
        if not len(self.rows):
            return "unknown"
        if modal_bin == MISSING_BIN:
            return "empty"
        if not isinstance(column, NumericColumn):
            return column.names[modal_bin]
        values = column.values[self.rows]
        low, high = map(format_short_number, np.quantile(values[np.isfinite(values)], [0.1, 0.9]))
        return low if low == high else f"{low} to {high}"


class RowExplainer:
    """Compares rows with the `trusted` rows of each class; `given` holds class codes."""

    def __init__(self, space: FeatureSpace, given: np.ndarray, trusted: np.ndarray) -> None:
        self._space, self._given, self._trusted = space, given, trusted
        self._class_samples: dict[int, _ClassSample] = {}

    def explain_rows(self, rows: np.ndarray, pairs: np.ndarray) -> list[RowEvidence]:
        """Compare each of `rows` with the two class codes in its row of `pairs` (n_rows, 2)."""
        bins, coordinates = self._space.get_bins(rows), self._space.get_coordinates(rows)
        return [
            self._explain_row(*arguments)
            for arguments in zip(rows, bins, coordinates, pairs.tolist(), strict=True)
        ]

    def _explain_row(
        self, row: int, bins: np.ndarray, point: np.ndarray, pair: list[int]
    ) -> RowEvidence:
        class_samples = {code: self._get_class_sample(code) for code in pair}
        columns = np.arange(len(bins))
        log_shares = [class_samples[code].log_shares[columns, bins] for code in pair]
        log_ratios = log_shares[0] - log_shares[1]
        features = [
            FeatureEvidence(
                int(column),
                int(bins[column]),
                code,
                {key: sample.get_profile(column) for key, sample in class_samples.items()},
            )
            for code, sign in zip(pair, (1, -1), strict=True)
            for column in _select_top_columns(sign * log_ratios, 2 * FEATURES_PER_CLASS)
        ]
        neighbours, mean_distances = {}, {}
        for code, class_sample in class_samples.items():
            distances = compute_squared_distances(point[None], class_sample.coordinates)[0]
            ranked = np.argsort(distances)[: NEIGHBOUR_COUNT + 1]
            nearest = ranked[class_sample.rows[ranked] != row][:NEIGHBOUR_COUNT]
            neighbours[code] = class_sample.rows[nearest].tolist()
            mean_distances[code] = distances[nearest].mean() if len(nearest) else np.inf
        is_tie = mean_distances[pair[0]] == mean_distances[pair[1]]
        return RowEvidence(
            _balance_features(features),
            neighbours,
            None if is_tie else min(pair, key=mean_distances.__getitem__),
        )

    def _get_class_sample(self, code: int) -> _ClassSample:
        if code not in self._class_samples:
            rows = np.flatnonzero((self._given == code) & self._trusted)
            sample = np.random.default_rng(0).permutation(rows)[:MAX_REFERENCE_ROWS]
            self._class_samples[code] = _ClassSample(self._space, sample)
        return self._class_samples[code]


def format_short_number(value: float) -> str:
    return f"{value:,.0f}" if 1000 <= abs(value) < 1e12 else f"{value:.3g}"


def _select_top_columns(log_ratios: np.ndarray, count: int) -> np.ndarray:
    top_columns = np.argsort(-log_ratios, kind="stable")[:count]
    return top_columns[log_ratios[top_columns] > MIN_LOG_RATIO]


def _balance_features(features: list[FeatureEvidence]) -> list[FeatureEvidence]:
    """Select FEATURES_PER_CLASS features per class; unused slots go to the other class."""
    class_ranks = [
        sum(other.supported_class == feature.supported_class for other in features[:i])
        for i, feature in enumerate(features)
    ]
    selected = sorted(np.argsort(class_ranks, kind="stable")[: 2 * FEATURES_PER_CLASS])
    return [features[index] for index in selected]
