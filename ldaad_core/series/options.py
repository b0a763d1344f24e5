"""Validates the parameters of `UnifiedVAE`, and derives their defaults from the history."""

import math
from collections.abc import Mapping, Sequence
from numbers import Integral, Real
from typing import Any

import numpy as np
import pandas as pd

from ldaad_core.errors import InputError
from ldaad_core.series.preprocessing.seasons import DAY_SECONDS, WEEK_SECONDS
from ldaad_core.series.preprocessing.timeline import Timeline

DEFAULT_WINDOW_ROWS = 64
MIN_ROWS = 64
MAX_TRAINING_CELLS = 4_000_000
MAX_TRAINING_ROWS = 400_000
TRAINING_SPAN_COUNT = 4


def select_training_spans(timeline: Timeline) -> list[slice]:
    """All ranks or, for a long history, TRAINING_SPAN_COUNT evenly spaced spans."""
    row_count = max(20_000, min(MAX_TRAINING_ROWS, MAX_TRAINING_CELLS // timeline.frame.shape[1]))
    if len(timeline) <= row_count:
        return [slice(0, len(timeline))]
    row_count //= TRAINING_SPAN_COUNT
    starts = np.linspace(0, len(timeline) - row_count, TRAINING_SPAN_COUNT).astype(int).tolist()
    return [slice(start, start + row_count) for start in starts]


def choose_window(window: Any, timeline: Timeline, spans: Sequence[slice]) -> int:
    if window is not None and not (isinstance(window, Integral) and int(window) >= 1):
        raise InputError(f"window is {window!r}. Use an integer row count of at least 1.")
    row_count = sum(int((~np.isnan(timeline.read_values(span))).any(1).sum()) for span in spans)
    min_row_count = max(MIN_ROWS, 2 * int(window or 0))
    if row_count < min_row_count:
        raise InputError(
            f"The history has {row_count} rows with values; window={window or 'None (automatic)'} "
            f"requires at least {min_row_count}."
        )
    return int(window or min(DEFAULT_WINDOW_ROWS, row_count // 8))


def choose_periods(seasons: Any, timeline: Timeline, window: int) -> list[float]:
    """The candidate season lengths, in seconds or, without times, in rows."""
    if seasons is None:
        return [DAY_SECONDS, WEEK_SECONDS] if timeline.has_times and window > 1 else []
    hint = "durations such as ['1D', '7D']" if timeline.has_times else "row counts such as [24]"
    try:
        season_list = [seasons] if np.ndim(seasons) == 0 else seasons
        if timeline.has_times and any(isinstance(season, Real) for season in season_list):
            raise ValueError("a number has no unit")
        periods = [
            pd.Timedelta(season).total_seconds() if timeline.has_times else season
            for season in season_list
        ]
        return [validate_positive("season", float(period)) for period in periods]
    except (TypeError, ValueError) as error:
        raise InputError(f"seasons is {seasons!r}. Use {hint}, or [] for none.") from error


def choose_scale(scaling: Any, channels: Sequence[Any]) -> np.ndarray | None:
    if scaling is None:
        return None
    if isinstance(scaling, Mapping | pd.Series):
        return np.array(
            [validate_positive(f"scaling['{name}']", scaling.get(name)) for name in channels]
        )
    return np.full(len(channels), validate_positive("scaling", scaling))


def validate_network(network: Any) -> None:
    if network not in ("dense", "lstm"):
        raise InputError(f"network is {network!r}. Use 'dense' or 'lstm'.")


def refuse_series_options(**options: object) -> None:
    if names := [name for name, value in options.items() if value is not None]:
        raise InputError(f"{names[0]} needs a series, but window=1 makes the rows independent.")


def choose_seed(random_state: Any) -> int:
    if random_state is None:
        return int(np.random.default_rng().integers(2**32))
    if not (isinstance(random_state, Integral) and 0 <= int(random_state) < 2**63):
        raise InputError(f"random_state is {random_state!r}. Use an integer from 0 to 2**63 - 1.")
    return int(random_state)


def validate_positive(name: str, value: Any) -> float:
    if not (isinstance(value, Real) and 0 < float(value) < math.inf):
        raise InputError(f"{name} is {value!r}. Use a number above 0.")
    return float(value)
