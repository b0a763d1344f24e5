"""Joins the rows that several files hold of one series, and resolves their overlaps."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from ldaad_core.errors import InputError
from ldaad_core.flows.alarms.time_axis import TimeAxis
from ldaad_core.tables.messages import format_names
from ldaad_core.tables.roles.series_data import SeriesData


@dataclass(frozen=True)
class FileRows:
    """One file's rows of a series.

    With `replace_rows`, they take precedence over earlier files' rows at the same time. In a series
    without times they are numbered after the preceding file's, from `min_row_number` at least.
    """

    data: SeriesData
    replace_rows: bool = False
    min_row_number: int = 0


@dataclass(frozen=True, eq=False)
class SeriesPart:
    """One file's rows in the joined series. Each array has an element per row of `data.frame`.

    Attributes
    ----------
    data : the file's own values, with the series' channel order, zone and row numbers.
    positions : the row of the joined series that has the same time.
    is_duplicate : an earlier file has the same values at that time.
    is_overridden : the joined series has other values at that time.
    """

    data: SeriesData
    positions: np.ndarray
    is_duplicate: np.ndarray
    is_overridden: np.ndarray


def concatenate_series(files: Sequence[FileRows]) -> tuple[SeriesData, list[SeriesPart]]:
    """Return the joined series, and a part for each of `files`."""
    aligned_files = _align_files(files)
    first = aligned_files[0]
    if len(aligned_files) == 1:
        flags = np.zeros(len(first.frame), bool)
        return first, [SeriesPart(first, np.arange(len(flags)), flags, flags)]
    frame = pd.concat([data.frame for data in aligned_files])
    row_counts = [len(data.frame) for data in aligned_files]
    # A time that repeats within a file is a row of its own; across files it is the same row.
    repeats = np.concatenate(
        [data.frame.groupby(level=0).cumcount().to_numpy() for data in aligned_files]
    )
    keys = pd.DataFrame({"time": frame.index, "repeat": repeats})
    positions = keys.groupby(["time", "repeat"]).ngroup().to_numpy()
    values = frame.to_numpy()

    selected = np.unique(positions, return_index=True)[1]
    # A row without any value must not erase a stored value.
    is_replacement = np.repeat([file.replace_rows for file in files], row_counts)
    replacements = np.flatnonzero(is_replacement & np.isfinite(values).any(axis=1))
    np.maximum.at(selected, positions[replacements], replacements)

    overlapping = np.flatnonzero(np.bincount(positions)[positions] > 1)
    is_duplicate, is_overridden = np.zeros((2, len(frame)), bool)
    compared = pd.DataFrame(values[overlapping]).assign(position=positions[overlapping])
    is_duplicate[overlapping] = compared.duplicated()
    selected_values = values[selected[positions[overlapping]]]
    is_overridden[overlapping] = find_differences(values[overlapping], selected_values).any(axis=1)

    states = [data.states for data in aligned_files if data.states is not None]
    joined = replace(
        first,
        frame=frame.iloc[selected],
        states=pd.concat(states).iloc[selected] if states else None,
        incidents=pd.concat([data.incidents for data in aligned_files]).drop_duplicates(),
        notes=list(dict.fromkeys(note for data in aligned_files for note in data.notes)),
    )
    boundaries = np.cumsum(row_counts)[:-1]
    arrays = (np.split(array, boundaries) for array in (positions, is_duplicate, is_overridden))
    return joined, list(map(SeriesPart, aligned_files, *arrays, strict=True))


def find_differences(left: np.ndarray, right: np.ndarray) -> np.ndarray:
    """Elementwise inequality, with NaN equal to NaN."""
    return (left != right) & ~(np.isnan(left) & np.isnan(right))


def _align_files(files: Sequence[FileRows]) -> list[SeriesData]:
    aligned_files, next_row_number = [], 0
    for file in files:
        row_offset = max(next_row_number, file.min_row_number)
        aligned_files.append(_align_data(files[0].data, file.data, row_offset))
        next_row_number = row_offset + len(file.data.frame)
    return aligned_files


def _align_data(first: SeriesData, data: SeriesData, row_offset: int) -> SeriesData:
    """Return `data` with the channel order and zone of `first`, numbered from `row_offset`."""
    if data is first and not row_offset:
        return data
    expected_axis, actual_axis = (
        TimeAxis.from_index(first.frame.index),
        TimeAxis.from_index(data.frame.index),
    )
    if expected_axis.has_timestamps != actual_axis.has_timestamps:
        index_type = "times" if expected_axis.has_timestamps else "row numbers"
        raise InputError(
            f"The series has {index_type}, and the new file does not. Export it as before."
        )
    if bool(expected_axis.zone) != bool(actual_axis.zone):
        raise InputError(
            "Only one of the series and the new file gives its times a zone, so they cannot be "
            "aligned. Export the new rows as the first ones were."
        )
    if different_channels := set(first.frame.columns) ^ set(data.frame.columns):
        raise InputError(
            f"The series and the new file differ in the channels "
            f"{format_names(sorted(different_channels))}. Export the same channels as before."
        )

    def align_index(times: ArrayLike) -> pd.Index:
        return expected_axis.to_index(
            actual_axis.to_integers(times) + (0 if expected_axis.has_timestamps else row_offset)
        )

    edges = {edge: align_index(data.incidents[edge]) for edge in ("start", "end")}
    frame = data.frame[first.frame.columns].set_axis(align_index(data.frame.index))
    states = None if data.states is None else data.states.set_axis(frame.index)
    return replace(data, frame=frame, states=states, incidents=data.incidents.assign(**edges))
