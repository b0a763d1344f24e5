"""A cleaning run's stored per-row output, and the quantities derived from it."""

from functools import cached_property
from pathlib import Path

import numpy as np
import pandas as pd

from ldaad_core.flows.review.run_records import CleaningSummary
from ldaad_core.flows.serialization import decode_record
from ldaad_core.labels.events.timeline import NO_EVENT
from ldaad_core.labels.selection import Selection, build_report
from ldaad_core.workspace.records import Run

ROWS_FILE = "rows.parquet"
PROJECTION_FILE = "map.parquet"


class CleaningResult:
    """The output of the finished `run` in `directory`, for the class codes `given`.

    Attributes
    ----------
    probabilities : array of shape (n_rows, n_classes)
    is_judged, is_high_risk, is_conflicting, duplicate_groups : arrays of shape (n_rows,)
        The estimator's per-row output.
    events : array of shape (n_rows,)
        The id of the row's suspect event, from 1; NO_EVENT for none, and in runs without times.
    has_p_wrong, p_wrong : arrays of shape (n_rows,)
        The probability that the given label is wrong; 0 where `has_p_wrong` is False.
    alternative, alternative_confidence : arrays of shape (n_rows,)
        The likeliest class other than the given one, which "accept" sets, and its probability.
    is_alternative_likelier : array of shape (n_rows,)
        Whether `alternative` is likelier than the given label.
    """

    def __init__(self, run: Run, directory: Path, given: np.ndarray, class_count: int) -> None:
        self.run, self.summary = run, decode_record(run.summary, CleaningSummary)
        self._directory, self._given = directory, given
        columns = _extend_row_outputs(pd.read_parquet(directory / ROWS_FILE), given, class_count)
        self.probabilities = columns.filter(like="p_").to_numpy()
        self.is_high_risk = columns["high_risk"].to_numpy()
        self.is_judged = columns["judged"].to_numpy()
        self.is_conflicting = columns["conflicting"].to_numpy()
        self.duplicate_groups = columns["twins"].to_numpy()
        self.events = np.asarray(columns.get("event", np.full(len(columns), NO_EVENT, np.int32)))

        rows, codes = (np.arange(size) for size in self.probabilities.shape)
        self.has_p_wrong = (self.is_judged | columns["reviewed"].to_numpy()) & (given >= 0)
        p_given = self.probabilities[rows, given]
        self.p_wrong = np.where(self.has_p_wrong, 1.0 - p_given, 0.0).clip(0, 1)
        self.alternative = np.where(given[:, None] == codes, -1, self.probabilities).argmax(axis=1)
        self.alternative_confidence = self.probabilities[rows, self.alternative]
        self.is_alternative_likelier = (given < 0) | (
            self.alternative_confidence > 1 - self.p_wrong
        )
        self.normal_code = self.summary.selection.normal
        self.protected_codes = _get_protected_codes(self.summary, self.probabilities)
        self.is_paper_method = self.summary.selection.method == "paper"

    def build_report(self, selection: Selection) -> pd.DataFrame:
        """The five report columns on class codes, and `given`."""
        report = build_report(
            self.probabilities, self._given, self.is_high_risk, self.is_judged, selection
        )
        return report.assign(given=self._given)

    @cached_property
    def expected_confusion(self) -> np.ndarray:
        """Expected count of wrong labels, by given class (rows) and true class (columns)."""
        codes = range(self.probabilities.shape[1])
        masks = (self.is_judged & (self._given == code) for code in codes)
        counts = np.array([self.probabilities[mask].sum(0, dtype=float) for mask in masks])
        np.fill_diagonal(counts, 0)
        return counts

    @cached_property
    def projection(self) -> pd.DataFrame:
        """Columns `row`, `x` and `y` for a sample of the rows."""
        return pd.read_parquet(self._directory / PROJECTION_FILE)


def write_row_outputs(directory: Path, probabilities: np.ndarray, **columns: np.ndarray) -> None:
    frame = pd.DataFrame(probabilities).add_prefix("p_").assign(**columns)
    frame.to_parquet(directory / ROWS_FILE)


def _extend_row_outputs(columns: pd.DataFrame, given: np.ndarray, class_count: int) -> pd.DataFrame:
    """Add the classes and the rows that were appended after the run. Those rows are not judged."""
    names = [f"p_{code}" for code in range(class_count)]
    columns = columns.assign(**{name: np.float32(0) for name in names if name not in columns})
    if len(columns) == len(given):
        return columns
    new_given = given[len(columns) :]
    values: dict[str, object] = dict.fromkeys(columns, 0)
    for code, name in enumerate(names):
        values[name] = np.where(new_given < 0, 1 / class_count, new_given == code)
    values |= {"twins": np.arange(len(columns), len(given)), "event": NO_EVENT}
    new_rows = pd.DataFrame(values)[columns.columns].astype(columns.dtypes)
    return pd.concat([columns, new_rows], ignore_index=True)


def _get_protected_codes(summary: CleaningSummary, probabilities: np.ndarray) -> list[int]:
    """Return the protected classes as column indices of `probabilities`.

    A summary without `classes` was stored by release 0.1.0. Its codes count only the classes
    that had rows during the run, which are the columns with a nonzero probability.
    """
    codes = list(summary.selection.protected)
    if summary.classes is not None:
        return codes
    fitted_codes = np.flatnonzero(probabilities.any(axis=0))
    return [int(code) for index, code in enumerate(fitted_codes) if index in codes]
