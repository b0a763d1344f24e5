"""Converts a series and its roles to a model's input, and describes the rows without a score."""

import json
from dataclasses import dataclass

import msgspec
import numpy as np
import pandas as pd

from ldaad_core.errors import InputError
from ldaad_core.flows.alarms.archives.archive import ModelFiles
from ldaad_core.readings import RANGE_MARK
from ldaad_core.series.metadata import ModelMetadata
from ldaad_core.tables.messages import format_count
from ldaad_core.tables.roles.series import SeriesRoles
from ldaad_core.tables.roles.series_data import SeriesData


@dataclass(frozen=True)
class InputOptions:
    """The arguments of `UnifiedVAE` that follow from the column roles."""

    state: str | None = None
    counters: list[str] | None = None
    sentinels: list[float] | None = None


def build_model_input(series: SeriesData, roles: SeriesRoles) -> tuple[pd.DataFrame, InputOptions]:
    """Return the channels followed by the state column, and the options for training on them."""
    frame = series.frame
    counters = _select_counters(list(frame), roles)
    if series.states is not None:
        if roles.state in frame:
            raise InputError(
                f"A series and the state column are both named {roles.state!r}. Rename the column."
            )
        frame = frame.copy(deep=False)
        frame[roles.state] = series.states.array  # Times can repeat, so do not align by index.
    return frame, InputOptions(roles.state, counters, roles.sentinels)


def decode_model_metadata(model: ModelFiles) -> ModelMetadata | None:
    """None for invalid metadata, which `UnifiedVAE.load` reports."""
    try:
        return msgspec.convert(json.loads(model["model.json"]), ModelMetadata)
    except ValueError, RecursionError:
        return None


def find_special_values(frame: pd.DataFrame, metadata: ModelMetadata) -> np.ndarray:
    """Return a mask of the range marks and sentinel values, shape (channels, rows)."""
    sentinels = metadata.series.sentinels if metadata.series else [[]] * len(metadata.channels)
    columns = (frame[str(name)].to_numpy() for name in metadata.channels)
    return np.array(
        [
            (np.abs(column) >= RANGE_MARK) | np.isin(column, values)
            for column, values in zip(columns, sentinels, strict=True)
        ]
    )


def describe_unscored_rows(
    frame: pd.DataFrame, score: np.ndarray, metadata: ModelMetadata
) -> list[str]:
    """Return a sentence with the row count for each cause of NaN in `score`, if there is any."""
    rows = frame[np.isnan(score)]
    if rows.empty:
        return []
    is_gap = ~np.isfinite(rows[[str(name) for name in metadata.channels]].to_numpy())
    causes = {
        "no value": is_gap.all(1),
        "only sentinel values": (is_gap | find_special_values(rows, metadata).T).all(1),
    }
    if series := metadata.series:
        if metadata.state is not None:
            is_known_state = rows[metadata.state].isin(series.states).to_numpy()
            causes["a state that is missing or was not learned"] = ~is_known_state
        if series.counter_indices:
            causes["a counter's first reading or reset, which has no rate"] = np.ones(
                len(rows), bool
            )
    row_causes = np.select(list(causes.values()), list(causes), "too few neighbouring rows")
    counts = pd.Series(row_causes).value_counts()
    details = "; ".join(f"{count:,} with {cause}" for cause, count in counts.items())
    return [f"{format_count(len(rows), 'row')} could not be scored: {details}."]


def _select_counters(channels: list[str], roles: SeriesRoles) -> list[str] | None:
    """Return those of a series' `channels` that come from the table columns `roles.counters`."""
    if roles.counters is None:
        return None
    if roles.split or not roles.names:
        return [name for name in channels if name in roles.counters]
    if len(roles.channels) == 1:
        return channels if roles.channels[0] in roles.counters else []
    # A channel of joined long-form data is named "<series name> <column>".
    columns = sorted(roles.channels, key=len, reverse=True)
    return [
        name
        for name in channels
        if next(column for column in columns if name.endswith(f" {column}")) in roles.counters
    ]
