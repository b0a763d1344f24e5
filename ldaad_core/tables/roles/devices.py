"""Guesses the time and device columns of a labelled table whose labels come in runs."""

import re

import numpy as np
import pandas as pd

from ldaad_core.label_runs import has_label_runs
from ldaad_core.tables.cells import is_number, is_text, is_time
from ldaad_core.tables.inference.column_names import is_id_name, is_time_name, normalize_name

MIN_MEAN_DEVICE_ROWS = 20
# Two devices that report in turn switch at every row; a state or mode switches rarely.
MIN_INTERLEAVED_SHARE = 0.25
_DEVICE_NAME = re.compile(
    r"(.* )?(device|machine|host|hostname|server|node|instance|sensor|asset|equipment|unit|engine"
    r"|pump|turbine|motor|vehicle|meter|station|well|link|cell|series|run|recording|experiment"
    r"|subject|patient|entity|serial|gerät|maschine|anlage)( ?(id|name|no|nr|num|number|code))?"
)
_STEP_NAME = re.compile(r"(time )?(step|cycle|sample|tick)|time( in)? (cycles?|steps?)|elapsed.*")


def guess_time_and_device(
    frame: pd.DataFrame,
    labels: pd.Series | None,
    candidates: list[str],
    time: str | None,
    device: str | None,
    guess_device: bool,
) -> tuple[str | None, str | None]:
    """Return `time` and `device`, each guessed among the columns `candidates` if it is None.

    A column of dates is always a time. A numeric time and a device are guessed only if `labels`
    come in runs along them: in a table of independent rows they are ordinary columns.
    """
    dates = [name for name in candidates if is_time(frame[name])]
    numbers = [name for name in candidates if _is_numeric_time(name, frame[name])]
    if labels is not None:
        codes = pd.factorize(labels)[0]
        for name in [time] if time else _sort_by_resolution(frame, dates + numbers):
            ranks = pd.factorize(frame[name], sort=True)[0]
            rows = np.flatnonzero((ranks >= 0) & (codes >= 0))
            rows = rows[np.argsort(ranks[rows], kind="stable")]
            sequence = _Sequence(rows, ranks[rows], codes[rows])
            if guess_device and not device:
                columns = frame[[other for other in candidates if other != name]]
                if guessed := _guess_device(columns, sequence):
                    return name, guessed
            if sequence.has_label_runs(sequence.encode_devices(frame[device] if device else None)):
                return name, device
    return time or next(iter(dates), None), device


class _Sequence:
    """The labelled `rows` in chronological order, with their time ranks and class codes."""

    def __init__(self, rows: np.ndarray, times: np.ndarray, labels: np.ndarray) -> None:
        self.rows, self.times, self.labels = rows, times, labels

    def encode_devices(self, column: pd.Series | None) -> np.ndarray:
        if column is None:
            return np.zeros(len(self.rows), np.intp)
        return pd.factorize(column, use_na_sentinel=False)[0][self.rows]

    def has_label_runs(self, devices: np.ndarray) -> bool:
        order = np.argsort(devices, kind="stable")
        return has_label_runs(devices[order], self.times[order], self.labels[order])

    def count_breaks(self, devices: np.ndarray) -> tuple[int, int]:
        """Count the label changes and the repeated times between consecutive rows of a device."""
        order = np.argsort(devices, kind="stable")
        is_pair = np.diff(devices[order]) == 0
        is_change, is_repeat = np.diff(self.labels[order]) != 0, np.diff(self.times[order]) == 0
        return int((is_pair & is_change).sum()), int((is_pair & is_repeat).sum())


def _guess_device(columns: pd.DataFrame, sequence: _Sequence) -> str | None:
    """Return the column that splits `sequence` into the most coherent recordings, if any."""
    row_count = len(sequence.rows)
    change_count, repeat_count = sequence.count_breaks(sequence.encode_devices(None))
    has_shared_times = repeat_count >= MIN_INTERLEAVED_SHARE * row_count
    costs = {}
    for name, column in columns.items():
        has_device_name = bool(_DEVICE_NAME.fullmatch(normalize_name(str(name))))
        is_named = has_device_name or is_id_name(str(name))
        if not (is_text(column) or (column.dtype.kind in "iu" and (is_named or has_shared_times))):
            continue
        devices = sequence.encode_devices(column)
        device_count, switch_count = len(pd.unique(devices)), np.count_nonzero(np.diff(devices))
        if not 2 <= device_count <= row_count / MIN_MEAN_DEVICE_ROWS:
            continue
        changes, repeats = sequence.count_breaks(devices)
        is_consecutive = switch_count < device_count and (is_named or is_text(column))
        is_interleaved = switch_count >= MIN_INTERLEAVED_SHARE * row_count and (
            changes <= change_count / 2 or (has_shared_times and repeats <= repeat_count / 50)
        )
        is_named_text = has_device_name and is_text(column)
        if (is_consecutive or is_interleaved or is_named_text) and sequence.has_label_runs(devices):
            costs[str(name)] = (changes + repeats) / (2 if is_named else 1)
    return min(costs, key=costs.__getitem__, default=None)


def _is_numeric_time(name: str, column: pd.Series) -> bool:
    is_named = is_time_name(name) or bool(_STEP_NAME.fullmatch(normalize_name(name)))
    return is_named and (is_number(column) or column.dtype.kind == "m")


def _sort_by_resolution(frame: pd.DataFrame, names: list[str]) -> list[str]:
    """Dates before numbers, then by descending count of distinct values."""
    return sorted(names, key=lambda name: (not is_time(frame[name]), -frame[name].nunique()))
