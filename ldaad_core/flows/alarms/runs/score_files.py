"""The files of a training run: a series' rows, with the trained model's scores."""

import hashlib
import json
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import TypedDict

import msgspec
import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from ldaad_core.errors import StorageError
from ldaad_core.flows.alarms.time_axis import (
    NANOSECONDS_PER_DAY,
    TimeAxis,
    TimeSpan,
    find_row_spans,
)
from ldaad_core.series.events.extraction import SamplingInterval
from ldaad_core.series.events.kinds import FaultKind
from ldaad_core.tables.roles.series_data import SeriesData

MODEL_DIRECTORY = "model"
SCORES_DIRECTORY = "scores"
METADATA_FILE = "about.json"
ARRAY_NAMES = ("times", "values", "score", "lower", "upper", "shares")
# Release 0.1.0 wrote none of these. `readings` is omitted if it equals `values`.
OPTIONAL_ARRAY_NAMES = ("is_scored", "kinds", "readings", "state_codes")


class ScoreMetadata(msgspec.Struct, frozen=True, kw_only=True):
    """The content of `about.json`. Files of earlier releases lack new fields: give each a default.

    Attributes
    ----------
    threshold, window, lookahead : those of the trained model.
    incidents : the [start, end] times of the incidents that the uploaded files list.
    notes : sentences on the data, on the model's guesses and on the rows without a score.
    state, state_names : the name of the state column, if there is one, and its distinct values.
    """

    channels: list[str]
    time_axis: TimeAxis = msgspec.field(name="clock")
    sampling: SamplingInterval = msgspec.field(name="pace")
    threshold: float
    window: int
    lookahead: int
    incidents: list[list[int]]
    notes: list[str]
    state: str | None = None
    state_names: list[str] = []


class ScoredSeries(ScoreMetadata, frozen=True, kw_only=True, eq=False):
    """A series with the trained model's outputs, memory-mapped. Marks do not change it.

    Attributes
    ----------
    times, score, is_scored : shape (rows,). `score` is 0 where `is_scored` is False.
    kinds : each row's `FaultKind`.
    states : each row's state; None without a state column.
    values, lower, upper : the data and its expected band, shape (channels, rows). `values` is NaN
        at range marks and sentinel values.
    readings : `values` with the range marks and sentinel values.
    shares : each channel's contribution to `score`, from 0 to 255, shape (channels, rows).
    """

    times: np.ndarray
    values: np.ndarray
    score: np.ndarray
    lower: np.ndarray
    upper: np.ndarray
    shares: np.ndarray
    is_scored: np.ndarray
    kinds: np.ndarray
    readings: np.ndarray
    states: pd.Categorical | None

    @property
    def extent(self) -> TimeSpan:
        return int(self.times[0]), int(self.times[-1])

    @property
    def rate_unit(self) -> str:
        return "a day" if self.time_axis.has_timestamps else "per 1,000 rows"

    def compute_rate(self, alarm_count: int, row_count: int | None = None) -> float:
        """Return alarms per `rate_unit` over `row_count` rows (default: all), excluding gaps."""
        duration = max(1, len(self.times) if row_count is None else row_count) * self.sampling.step
        period = NANOSECONDS_PER_DAY if self.time_axis.has_timestamps else 1000
        return alarm_count * period / duration

    def get_row_spans(self, time_spans: ArrayLike) -> np.ndarray:
        return find_row_spans(self.times, time_spans)

    def get_viewport(self, chart_range: tuple[float, float] | None) -> TimeSpan:
        """Return `chart_range` as times within `extent`; all of `extent` if that is empty."""
        first, last = self.extent
        start, end = (round(edge * self.time_axis.chart_scale) for edge in chart_range or (0, 0))
        start, end = max(start, first), min(end, last)
        return (start, end) if start < end else (first, max(last, first + 1))

    def to_frame(self, rows: slice | np.ndarray = slice(None)) -> pd.DataFrame:
        """Return the model's input at `rows`: `readings`, followed by any state column."""
        index = self.time_axis.to_index(self.times[rows])
        index = index.as_unit(self.time_axis.unit) if self.time_axis.has_timestamps else index
        frame = pd.DataFrame(self.readings[:, rows].T, index, self.channels, copy=False)
        if self.states is not None:
            frame[self.state] = self.states[rows]
        return frame

    def get_model_scores(self, rows: slice | np.ndarray = slice(None)) -> np.ndarray:
        """Return `score` at `rows` as the model computed it, with NaN where it is unscored."""
        return np.where(self.is_scored[rows], self.score[rows], np.nan)


class ExplanationArrays(TypedDict):
    """The fields of `ScoredSeries` that come from `UnifiedVAE.explain`. The last axis is rows."""

    lower: np.ndarray
    upper: np.ndarray
    shares: np.ndarray
    kinds: np.ndarray


@dataclass(frozen=True, eq=False)
class ModelOutputs:
    """The fields of `ScoredSeries` that a model computes.

    `is_special` marks the range marks and sentinel values, shape (channels, rows).
    """

    score: np.ndarray
    lower: np.ndarray
    upper: np.ndarray
    shares: np.ndarray
    is_scored: np.ndarray
    kinds: np.ndarray
    is_special: np.ndarray
    threshold: float
    window: int
    lookahead: int
    state: str | None
    notes: list[str]


def get_series_directory(run_directory: Path, name: str) -> Path:
    """`name` is untrusted input, so the path contains only its hash."""
    return run_directory / hashlib.sha256(name.encode()).hexdigest()[:16]


def write_scored_series(directory: Path, series: SeriesData, outputs: ModelOutputs) -> None:
    time_axis = TimeAxis.from_index(series.frame.index)
    times = time_axis.to_integers(series.frame.index)
    directory.mkdir(parents=True)
    readings = series.frame.to_numpy().T
    arrays = vars(outputs) | {"times": times, "values": readings}
    if outputs.is_special.any():
        arrays |= {"values": np.where(outputs.is_special, np.nan, readings), "readings": readings}
    states = None if series.states is None else pd.Categorical(series.states)
    if states is not None:
        arrays["state_codes"] = states.codes
    for name in arrays.keys() & {*ARRAY_NAMES, *OPTIONAL_ARRAY_NAMES}:
        np.save(directory / name, np.ascontiguousarray(arrays[name]))
    starts, ends = (time_axis.to_integers(series.incidents[edge]) for edge in ("start", "end"))
    metadata = ScoreMetadata(
        channels=list(series.frame.columns),
        time_axis=time_axis,
        sampling=SamplingInterval.from_times(times, outputs.window),
        threshold=outputs.threshold,
        window=outputs.window,
        lookahead=outputs.lookahead,
        incidents=np.c_[starts, ends].tolist(),
        notes=[*series.notes, *outputs.notes],
        state=outputs.state,
        state_names=[] if states is None else list(states.categories),
    )
    # `json` keeps non-finite floats, which `msgspec.json` would write as null.
    document = msgspec.to_builtins(metadata, enc_hook=np.generic.item)
    (directory / METADATA_FILE).write_text(json.dumps(document))


@lru_cache(maxsize=4)
def read_scored_series(directory: Path) -> ScoredSeries:
    try:
        document = json.loads((directory / METADATA_FILE).read_bytes())
        metadata = msgspec.convert(document, ScoreMetadata)
        names = [name for name in OPTIONAL_ARRAY_NAMES if (directory / f"{name}.npy").exists()]
        arrays = {
            name: np.asarray(np.load(directory / f"{name}.npy", "r"))
            for name in (*ARRAY_NAMES, *names)
        }
    except (OSError, ValueError, EOFError) as error:
        raise create_read_error(error) from error
    arrays.setdefault("is_scored", np.broadcast_to(True, len(arrays["times"])))
    arrays.setdefault("kinds", np.broadcast_to(np.uint8(FaultKind.UNKNOWN), len(arrays["times"])))
    arrays.setdefault("readings", arrays["values"])
    codes = arrays.pop("state_codes", None)
    states = None if codes is None else pd.Categorical.from_codes(codes, metadata.state_names)
    return ScoredSeries(**{**msgspec.structs.asdict(metadata), **arrays}, states=states)


def create_read_error(cause: Exception) -> StorageError:
    return StorageError(
        f"The stored scores cannot be read ({cause}). Train again under Advanced; marks are kept."
    )
