"""The records in a saved model's model.json. Their field names are the stored keys."""

import json
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

import msgspec
import numpy as np
import pandas as pd

type JsonScalar = bool | int | float | str


class Conflict(NamedTuple):
    """The labels of an incident mark and of a false-alarm mark that contradict each other."""

    incident: JsonScalar
    false_alarm: JsonScalar
    reason: Literal["overlaps", "resembles"]


class MissedIncident(NamedTuple):
    """The label of an incident mark, and its peak score, which does not exceed the threshold."""

    incident: JsonScalar
    score: float


class MarkedInterval(NamedTuple):
    """A mark's bounds, both inclusive."""

    start: JsonScalar
    end: JsonScalar
    mark_index: int = -1  # release 0.1.0 did not store it


class Interpretation(NamedTuple):
    """The scope that a mark was taken to have, and a phrase for it."""

    scope: str
    description: str


@dataclass
class TuningResult:
    """The results of a fine-tune other than tensors."""

    floor: float = 0.0  # the threshold under which the marks were read
    labels: list[JsonScalar] = field(default_factory=list)  # by mark index
    incidents: list[MarkedInterval] = field(default_factory=list)
    windows: list[MarkedInterval] = field(default_factory=list)  # silenced by time alone
    interpretations: list[Interpretation] = field(default_factory=list)  # by mark index
    conflicts: list[Conflict] = field(default_factory=list)
    missed: list[MissedIncident] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class LegacyMetadata:
    """The preprocessing parameters, other than arrays, of a model from release 0.1.0."""

    window: int
    step: float
    has_times: bool
    zone: str | None
    periods: list[float]


@dataclass(frozen=True)
class SeriesMetadata:
    """The state of a `SeriesEngine` other than arrays."""

    window: int
    step: float
    has_times: bool
    zone: str | None
    periods: list[float]
    states: list[str]  # empty without a state column
    sentinels: list[list[float]]  # by channel
    counter_indices: list[int]
    history_row_count: int
    history_end: float  # in sampling steps
    notes: list[str]


@dataclass(frozen=True)
class EngineMetadata:
    """`series` is set by the engine for series, `layout` by release 0.1.0, and neither for rows."""

    tuning: TuningResult
    layout: LegacyMetadata | None = None
    series: SeriesMetadata | None = None


@dataclass(frozen=True, kw_only=True)
class ModelMetadata(EngineMetadata):
    """The state of a fitted `UnifiedVAE` other than tensors."""

    network: str
    channels: list[JsonScalar]
    threshold: float
    seed: int
    state: JsonScalar | None = None

    @property
    def is_legacy(self) -> bool:
        return self.layout is not None and self.layout.window > 1


def is_legacy_model(model_json: bytes) -> bool:
    """Whether `model_json` describes a model that release 0.1.0 fitted with `window > 1`.

    False for invalid metadata, which `UnifiedVAE.load` reports.
    """
    try:
        return msgspec.convert(json.loads(model_json), ModelMetadata).is_legacy
    except ValueError, msgspec.ValidationError:
        return False


def to_json_scalar(value: object) -> JsonScalar:
    """Convert a label or an index value to JSON; a timestamp becomes an ISO 8601 string."""
    if isinstance(value, pd.Timestamp):
        return value.isoformat()
    value = value.item() if isinstance(value, np.generic) else value
    return value if isinstance(value, int | float | str) else str(value)
