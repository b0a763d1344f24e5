"""Rank-scaled features, for distances between rows and for histograms."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

BIN_COUNT = 14
MISSING_BIN = BIN_COUNT
ROWS_PER_CLASS = 400


@dataclass(frozen=True)
class NumericColumn:
    """A numeric column scaled to quantile ranks in [0, 1], which are robust to heavy tails."""

    values: np.ndarray
    knots: np.ndarray
    ranks: np.ndarray

    def get_bins(self, rows: np.ndarray) -> np.ndarray:
        scaled = np.minimum(self._interpolate_ranks(rows) * BIN_COUNT, BIN_COUNT - 1)
        return np.nan_to_num(scaled, nan=MISSING_BIN).astype(int)

    def get_coordinates(self, rows: np.ndarray) -> np.ndarray:
        return np.nan_to_num(self._interpolate_ranks(rows), nan=-0.25)[:, None]

    def _interpolate_ranks(self, rows: np.ndarray) -> np.ndarray:
        values = self.values[rows]
        return np.where(np.isfinite(values), np.interp(values, self.knots, self.ranks), np.nan)


@dataclass(frozen=True)
class CategoricalColumn:
    """A categorical column: one bin per frequent value, and a last bin for all others."""

    codes: np.ndarray
    names: list[str]

    def get_bins(self, rows: np.ndarray) -> np.ndarray:
        return self.codes[rows].astype(int)

    def get_coordinates(self, rows: np.ndarray) -> np.ndarray:
        return 0.5 * (self.codes[rows, None] == np.arange(len(self.names)))


class FeatureSpace:
    """Column scales, fitted on ROWS_PER_CLASS rows of each class so that rare classes count."""

    def __init__(self, features: pd.DataFrame, given: np.ndarray) -> None:
        rng = np.random.default_rng(0)
        class_rows = (np.flatnonzero(given == code) for code in np.unique(given))
        sample = np.concatenate([rng.choice(rows, ROWS_PER_CLASS) for rows in class_rows])
        self.names = [str(name) for name in features.columns]
        self.columns = [_fit_column(column, sample) for _, column in features.items()]

    def get_bins(self, rows: np.ndarray) -> np.ndarray:
        return np.column_stack([column.get_bins(rows) for column in self.columns])

    def get_coordinates(self, rows: np.ndarray) -> np.ndarray:
        return np.hstack(
            [column.get_coordinates(rows) for column in self.columns], dtype=np.float32
        )


def compute_squared_distances(left: np.ndarray, right: np.ndarray) -> np.ndarray:
    squared_norms = np.square(left).sum(1)[:, None] + np.square(right).sum(1)
    return np.maximum(squared_norms - 2 * left @ right.T, 0)


def _fit_column(column: pd.Series, sample: np.ndarray) -> NumericColumn | CategoricalColumn:
    if pd.api.types.is_numeric_dtype(column) and not pd.api.types.is_bool_dtype(column):
        values = column.to_numpy(float, na_value=np.nan)
        finite_values = values[sample][np.isfinite(values[sample])]
        knots, counts = np.unique(
            finite_values if len(finite_values) else [0.0], return_counts=True
        )
        return NumericColumn(values, knots, (counts.cumsum() - counts / 2) / counts.sum())
    frequent_values = column.iloc[sample].value_counts().index[: BIN_COUNT - 1]
    codes = pd.Index(frequent_values).get_indexer(column)
    codes = np.where(column.isna(), MISSING_BIN, np.where(codes < 0, len(frequent_values), codes))
    return CategoricalColumn(codes.astype(np.int8), [*map(str, frequent_values), "other"])
