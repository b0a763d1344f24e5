"""Validation of the arguments of `LDAAD.fit`, and their conversion to arrays."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from pandas.api import types

from ldaad_core.errors import InputError
from ldaad_core.labels.preprocessing.encoding import TableEncoder, convert_to_frame
from ldaad_core.labels.selection import UNLABELLED

MAX_CLASSES = 1000
# A smaller class has too few rows to fit an outlier detector or a classifier.
MIN_CLASS_ROWS = 10


@dataclass(frozen=True)
class Dataset:
    """Encoded `features` (n_rows, n_columns), `given` class codes and per-row metadata."""

    features: np.ndarray
    given: np.ndarray
    classes: pd.Index
    trusted: np.ndarray
    groups: np.ndarray | None
    """Group codes from 0. Rows of one group are assigned to the same fold."""
    is_time_ordered: bool
    """Whether the group codes are in chronological order."""
    originals: np.ndarray | None = None
    """Per row, the index of the row that it is a copy of, or its own. None if there is no copy."""

    @cached_property
    def is_original(self) -> np.ndarray:
        """Mask of the rows that are learned from: all but the copies."""
        rows = np.arange(len(self.given))
        return rows == (rows if self.originals is None else self.originals)

    @cached_property
    def is_labelled(self) -> np.ndarray:
        return self.given != UNLABELLED

    @cached_property
    def class_counts(self) -> np.ndarray:
        return np.bincount(self.given[self.is_labelled], minlength=len(self.classes))

    @property
    def is_judgeable(self) -> np.ndarray:
        """Mask of labelled, untrusted rows in classes of at least MIN_CLASS_ROWS rows."""
        return self.is_labelled & ~self.trusted & (self.class_counts >= MIN_CLASS_ROWS)[self.given]


def make_dataset(frame: pd.DataFrame, y: Any, groups: Any = None, trusted: Any = None) -> Dataset:
    """Validate the arguments, cheapest checks first, and encode `frame`."""
    if not frame.shape[1]:
        raise InputError(
            f"`X` has 0 feature(s) (shape={frame.shape}) while a minimum of 1 is required. "
            "Choose at least one feature column."
        )
    given, classes = _encode_labels(convert_to_column(y, len(frame), "y"))
    is_trusted = np.zeros(len(frame), bool)
    if trusted is not None:
        mask = convert_to_column(trusted, len(frame), "trusted")
        if not mask.isin([True, False]).all():
            raise InputError(
                f"`trusted` contains {mask[~mask.isin([True, False])].iloc[0]}. "
                "Use True or False for each row."
            )
        is_trusted = mask.to_numpy(bool) & (given != UNLABELLED)
    codes, is_time_ordered = None, False
    if groups is not None:
        codes, is_time_ordered = _encode_groups(
            convert_to_column(groups, len(frame), "groups"), given != UNLABELLED
        )
    return Dataset(
        TableEncoder().fit_transform(frame), given, classes, is_trusted, codes, is_time_ordered
    )


def convert_to_column(values: Any, n_rows: int, name: str) -> pd.Series:
    """Convert the argument `name` to a Series of length `n_rows`, ignoring any index alignment."""
    if np.ndim(values) == 2 and np.shape(values)[1] == 1:
        values = convert_to_frame(values).iloc[:, 0]
    if np.ndim(values) != 1:
        raise InputError(f"`{name}` has shape {np.shape(values)}. Pass a single column.")
    if len(values) != n_rows:
        raise InputError(
            f"`X` has {n_rows:,} rows but `{name}` has {len(values):,}. Pass one value per row."
        )
    return pd.Series(values)


def _encode_labels(labels: pd.Series) -> tuple[np.ndarray, pd.Index]:
    try:
        given, classes = pd.factorize(labels, sort=True)
    except TypeError as error:
        raise InputError("`y` has non-scalar values. Use one string or number per row.") from error
    n_labelled = int((given != UNLABELLED).sum())
    if len(classes) < 2:
        raise InputError(
            f"The labels (`y`) have {'only one class' if len(classes) else 'no values'}; "
            "at least two classes are required. Check the choice of label column."
        )
    if len(classes) > min(max(n_labelled / 2, 2), MAX_CLASSES):
        raise InputError(
            f"The labels (`y`) have {len(classes):,} distinct values in {n_labelled:,} rows, so "
            "they look like ids or measurements. Choose a column of classes as the label."
        )
    return given, classes


def _encode_groups(groups: pd.Series, is_labelled: np.ndarray) -> tuple[np.ndarray, bool]:
    is_time_ordered = types.infer_dtype(groups) in {"datetime", "datetime64", "date", "timedelta64"}
    codes, values = pd.factorize(groups, sort=True)
    if len(np.unique(codes[is_labelled])) < 2:
        raise InputError(
            "All labelled rows have one group or time in `groups`, so none can be held out. "
            "Choose another column, or none."
        )
    return np.where(codes < 0, len(values), codes), is_time_ordered
