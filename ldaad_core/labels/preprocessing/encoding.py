"""Encoding of numeric, text and datetime columns with missing values as a float32 matrix."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd
from pandas.api import types

from ldaad_core.errors import InputError

MAX_INDICATORS = 8
MAX_SAMPLE_ROWS = 5000
# In units of a column's scale. Far below the float32 maximum, so squares and sums stay finite.
MAX_SCALED_VALUE = 1e12
_NUMERIC_TYPES = {"integer", "floating", "mixed-integer-float", "decimal", "boolean"}
_DATETIME_TYPES = {"datetime", "datetime64", "date"}
# The parameters of a numeric column, or the categories of a text column.
type ColumnState = _NumericEncoder | list[str | None]


def convert_to_frame(table: Any) -> pd.DataFrame:
    """Convert an array, nested list or sparse matrix to a DataFrame; return a DataFrame as is."""
    if isinstance(table, pd.DataFrame):
        return table
    if hasattr(table, "toarray"):
        table = table.toarray()
    if np.ndim(table) != 2:
        raise InputError(f"`X` has shape {np.shape(table)}. Pass a table with two dimensions.")
    return pd.DataFrame(table, copy=False).infer_objects()


class TableEncoder:
    """Encode a table as a finite float32 matrix, and later tables with the same columns.

    Numbers and times are centred and scaled. Missing values get the median and an indicator column.
    Text becomes its frequency rank, plus indicators for the MAX_INDICATORS most frequent values.

    Examples
    --------
    >>> table = pd.DataFrame({"load": [1.0, None, 3.0, 2.0], "link": ["a", "b", "a", "b"]})
    >>> TableEncoder().fit_transform(table).shape
    (4, 3)
    """

    def fit(self, table: Any) -> Self:
        """Learn each column's type, scale and categories."""
        frame = convert_to_frame(table)
        self.column_names_ = list(frame.columns)
        self.column_encoders_ = [_fit_column_encoder(column) for _, column in frame.items()]
        return self

    def transform(self, table: Any) -> np.ndarray:
        """Encode a table that has the fitted columns, in any order."""
        frame = self._select_fitted_columns(convert_to_frame(table))
        matrix = np.empty((self.column_count, len(frame)), np.float32)
        start = 0
        for encoder, (_, column) in zip(self.column_encoders_, frame.items(), strict=True):
            encoder.encode_column(column, matrix[start : start + encoder.column_count])
            start += encoder.column_count
        return np.ascontiguousarray(matrix.T)

    def fit_transform(self, table: Any) -> np.ndarray:
        """Fit, then encode the same table."""
        frame = convert_to_frame(table)
        return self.fit(frame).transform(frame)

    @property
    def column_count(self) -> int:
        """The width of the encoded matrix."""
        return sum(encoder.column_count for encoder in self.column_encoders_)

    def get_column_states(self) -> list[ColumnState]:
        """The fitted state. Saved classifiers store it, so its meaning must not change."""
        return [
            encoder
            if isinstance(encoder, _NumericEncoder)
            else [None if pd.isna(value) else value for value in encoder.values]
            for encoder in self.column_encoders_
        ]

    @classmethod
    def from_column_states(cls, names: list[str], states: list[ColumnState]) -> Self:
        """Raises `ValueError` unless each of `names` has one state."""
        encoder = cls()
        encoder.column_names_ = names
        encoder.column_encoders_ = [
            _CategoryEncoder(pd.Index(state, dtype="str").unique())
            if isinstance(state, list)
            else state
            for _, state in zip(dict.fromkeys(names), states, strict=True)
        ]
        return encoder

    def _select_fitted_columns(self, frame: pd.DataFrame) -> pd.DataFrame:
        if list(frame.columns) == self.column_names_:
            return frame
        missing = [str(name) for name in self.column_names_ if name not in frame.columns]
        if missing:
            raise InputError(f"`X` lacks the fitted columns: {', '.join(missing)}. Add them.")
        return frame[self.column_names_]


@dataclass(frozen=True)
class _NumericEncoder:
    is_time: bool
    centre: float
    scale: float
    low: float
    high: float
    has_missing: bool

    @property
    def column_count(self) -> int:
        return 1 + self.has_missing

    def encode_column(self, column: pd.Series, out: np.ndarray) -> None:
        values = _convert_to_floats(column, self.is_time)
        with np.errstate(over="ignore"):
            scaled = (values - self.centre) / self.scale
        if not np.isfinite(scaled).all():
            np.nan_to_num(scaled, copy=False, posinf=self.high + 1, neginf=self.low - 1)
        out[0] = scaled.clip(-MAX_SCALED_VALUE, MAX_SCALED_VALUE, out=scaled)
        if self.has_missing:
            out[1] = np.isnan(values)


@dataclass(frozen=True)
class _CategoryEncoder:
    values: pd.Index

    @property
    def column_count(self) -> int:
        return 1 + (min(len(self.values), MAX_INDICATORS) if len(self.values) > 2 else 0)

    def encode_column(self, column: pd.Series, out: np.ndarray) -> None:
        codes, unique_values = pd.factorize(column.astype("str"), use_na_sentinel=False)
        ranks = self.values.get_indexer(unique_values)
        out[0] = np.where(ranks < 0, len(self.values), ranks)[codes]
        out[1:] = out[0] == np.arange(self.column_count - 1)[:, None]
        out[0] /= max(len(self.values) / 2, 1)


def _fit_column_encoder(column: pd.Series) -> _NumericEncoder | _CategoryEncoder:
    inferred_type = types.infer_dtype(column, skipna=True)
    if (
        inferred_type in _NUMERIC_TYPES
        or inferred_type in _DATETIME_TYPES
        or types.is_timedelta64_dtype(column)
    ):
        return _fit_numeric_encoder(
            _convert_to_floats(column, inferred_type in _DATETIME_TYPES),
            inferred_type in _DATETIME_TYPES,
        )
    counts = column.astype("str").value_counts(dropna=False).sort_index()
    # Values that occur once share a code: an id column would only leak the row order.
    return _CategoryEncoder(counts[counts > 1].sort_values(ascending=False, kind="stable").index)


def _fit_numeric_encoder(values: np.ndarray, is_time: bool) -> _NumericEncoder:
    finite, has_missing = values[np.isfinite(values)], bool(np.isnan(values).any())
    if not len(finite):
        return _NumericEncoder(is_time, 0.0, 1.0, 0.0, 0.0, has_missing)
    sample = np.sort(finite[:: len(finite) // MAX_SAMPLE_ROWS + 1])
    centre, low, high = float(sample[len(sample) // 2]), float(finite.min()), float(finite.max())
    distances = np.sort(np.abs(sample[sample != centre] - centre))
    scale = float(distances[len(distances) // 2]) if len(distances) else (high - low or 1.0)
    low, high = (low - centre) / scale, (high - centre) / scale
    return _NumericEncoder(is_time, centre, scale, low, high, has_missing)


def _convert_to_floats(column: pd.Series, is_time: bool) -> np.ndarray:
    if is_time:
        column = pd.to_datetime(column, utc=True, errors="coerce") - pd.Timestamp(0, tz="UTC")
    if types.is_timedelta64_dtype(column):
        column = column.dt.total_seconds()
    if not types.is_numeric_dtype(column):
        column = pd.to_numeric(column, errors="coerce")
    return column.to_numpy(np.float64, na_value=np.nan)
