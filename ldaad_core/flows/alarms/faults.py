"""Names the kind of fault and the channel of each alarm event."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from ldaad_core.flows.alarms.formatting import format_duration, format_magnitude
from ldaad_core.flows.alarms.runs.score_files import ScoredSeries
from ldaad_core.series.events.kinds import FaultKind

# A row's weight is its deviation in half-widths of the band, clipped to 1 ... MAX_ROW_WEIGHT, so
# that the ordinary rows beside a short fault do not determine its kind.
MAX_ROW_WEIGHT = 10
# A shape or level event is a spike if SPIKE_ROW_COUNT rows have over SPIKE_SHARE of its weight.
SPIKE_ROW_COUNT, SPIKE_SHARE = 3, 0.75
# A level event needs this mean sign of its deviations. Otherwise it is a shape, or noise if the
# sign changes at more than MIN_NOISE_CROSSING_RATE of its rows.
MIN_LEVEL_SIGN, MIN_NOISE_CROSSING_RATE = 0.4, 0.3
# A level within this factor of the expected one is described as a difference.
MIN_LEVEL_RATIO = 1.5
_FIXED_DESCRIPTIONS = {
    FaultKind.SHAPE: "unusual shape",
    FaultKind.MORE_NOISE: "more noise",
    FaultKind.LESS_NOISE: "less noise",
    FaultKind.SPIKE: "spike",
    FaultKind.RELATION: "disagrees with the other channels",
    FaultKind.OUT_OF_RANGE: "out of range",
}


@dataclass(frozen=True)
class Fault:
    """`channel` is an index. `description` starts with its name if the series has several."""

    kind: FaultKind = FaultKind.UNKNOWN
    channel: int | None = None
    description: str = ""


def describe_faults(
    scored: ScoredSeries, events: pd.DataFrame, suppressed: np.ndarray, threshold: float
) -> list[Fault]:
    """Return a fault for each of `events`; an empty one if none of its rows has a kind.

    An alarm is described by its rows with `suppressed` over `threshold`, and a silenced event by
    those with `scored.score` over it.
    """
    event_indices, rows = _list_alarming_rows(scored, events, suppressed, threshold)
    faults = [Fault()] * len(events)
    if not len(rows):
        return faults
    row_kinds, row_channels = scored.kinds[rows], scored.shares[:, rows].argmax(0)
    values, lower, upper = (
        array[row_channels, rows].astype(float)
        for array in (scored.values, scored.lower, scored.upper)
    )
    expected = (lower + upper) / 2
    with np.errstate(divide="ignore", invalid="ignore"):
        deviations = np.abs(values - expected) / (upper - expected)
    weights = np.fmin(np.fmax(deviations, 1), MAX_ROW_WEIGHT)

    kinds = _find_weighted_modes(event_indices, row_kinds, weights)
    has_kind = row_kinds == kinds[event_indices]
    channels = _find_weighted_modes(event_indices, row_channels, weights * has_kind)
    is_short = _compute_top_shares(event_indices, weights) > SPIKE_SHARE
    kinds[is_short & np.isin(kinds, [FaultKind.SHAPE, FaultKind.LEVEL])] = FaultKind.SPIKE

    is_selected = has_kind & (row_channels == channels[event_indices])
    columns = {"time": scored.times[rows], "value": values, "expected": expected, "lower": lower}
    signs = np.sign(values - expected)
    columns |= {"sign": signs, "is_crossing": np.diff(signs, prepend=signs[0]) != 0}
    groups = pd.DataFrame(columns)[is_selected].groupby(event_indices[is_selected])
    means = groups[["sign", "is_crossing"]].mean()
    two_sided = means[
        (kinds[means.index] == FaultKind.LEVEL) & ~(means["sign"].abs() >= MIN_LEVEL_SIGN)
    ]
    is_noise = two_sided["is_crossing"] > MIN_NOISE_CROSSING_RATE
    kinds[two_sided.index] = np.where(is_noise, FaultKind.MORE_NOISE, FaultKind.SHAPE)

    summaries = groups[["value", "expected", "lower"]].median()
    summaries = summaries.assign(start=groups["time"].first(), end=groups["time"].last())
    for index, value, usual, lower_bound, start, end in summaries.itertuples():
        kind, channel = FaultKind(kinds[index]), int(channels[index])
        if kind == FaultKind.STUCK:
            text = f"stuck {'at 0 ' * (value == 0)}for {format_duration(scored, start, end)}"
        elif kind == FaultKind.LEVEL:
            text = _describe_level(value, usual, is_band_positive=lower_bound > 0)
        else:
            text = _FIXED_DESCRIPTIONS[kind]
        prefix = f"{scored.channels[channel]}: " * (len(scored.channels) > 1)
        faults[index] = Fault(kind, channel, prefix + text)
    return faults


def _list_alarming_rows(
    scored: ScoredSeries, events: pd.DataFrame, suppressed: np.ndarray, threshold: float
) -> tuple[np.ndarray, np.ndarray]:
    """Return the ascending event indices and the rows, for the alarming rows that have a kind."""
    first_rows = events["first"].to_numpy()
    lengths = events["last"].to_numpy() + 1 - first_rows
    event_indices = np.arange(len(events)).repeat(lengths)
    rows = np.arange(lengths.sum()) + (first_rows + lengths - lengths.cumsum())[event_indices]
    is_alarm = events["alarm"].to_numpy()[event_indices]
    scores = np.where(is_alarm, suppressed[rows], scored.score[rows])
    is_kept = (scores > threshold) & (scored.kinds[rows] != FaultKind.UNKNOWN)
    return event_indices[is_kept], rows[is_kept]


def _find_weighted_modes(
    event_indices: np.ndarray, labels: np.ndarray, weights: np.ndarray
) -> np.ndarray:
    """Return, by event index, the label with the largest sum of `weights`."""
    totals = np.zeros((event_indices[-1] + 1, int(labels.max()) + 1), np.float32)
    np.add.at(totals, (event_indices, labels), weights.astype(np.float32))
    return totals.argmax(1)


def _compute_top_shares(event_indices: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Return, by event index, the share of `weights` in the SPIKE_ROW_COUNT largest."""
    descending_weights = weights[np.lexsort((-weights, event_indices))]
    ranks = np.arange(len(weights)) - event_indices.searchsorted(event_indices)
    top_totals = np.bincount(event_indices, descending_weights * (ranks < SPIKE_ROW_COUNT))
    return top_totals / np.bincount(event_indices, weights).clip(min=1)


def _describe_level(value: float, expected: float, is_band_positive: bool) -> str:
    """A ratio requires a positive `value` and a band that excludes 0."""
    if value == 0 and expected > 0:
        return "dropped to 0"
    if (
        is_band_positive
        and value > 0
        and max(value / expected, expected / value) >= MIN_LEVEL_RATIO
    ):
        return f"level {format_magnitude(value / expected)}× the usual"
    difference = value - expected
    return f"{format_magnitude(abs(difference))} {'above' if difference > 0 else 'below'} the usual"
