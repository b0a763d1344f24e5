"""Infers a history's sampling step, states, counters and sentinel values."""

from collections.abc import Hashable, Sequence

import numpy as np

from ldaad_core.errors import InputError
from ldaad_core.readings import RANGE_MARK
from ldaad_core.series.metadata import SeriesMetadata
from ldaad_core.series.preprocessing import readings
from ldaad_core.series.preprocessing.grid import estimate_step
from ldaad_core.series.preprocessing.timeline import Timeline

MAX_STATES, MIN_STATE_ROWS = 100, 16


def guess_metadata(
    timeline: Timeline,
    spans: Sequence[slice],
    window: int,
    periods: list[float],
    counters: Sequence[Hashable] | None,
    sentinels: Sequence[float] | None,
) -> SeriesMetadata:
    """`counters` and `sentinels` replace the guesses, unless they are None."""
    names = [str(name) for name in timeline.frame.columns]
    columns = np.concatenate([timeline.read_values(span) for span in spans]).T
    step = estimate_step(np.concatenate([timeline.compute_steps(span) for span in spans]))
    given_sentinels = None if sentinels is None else _validate_sentinels(sentinels)
    sentinels_by_channel, counter_indices, notes = [], [], []
    for index, (name, column) in enumerate(zip(names, columns, strict=True)):
        values = readings.find_sentinels(column) if given_sentinels is None else given_sentinels
        sentinels_by_channel.append(values)
        is_sentinel = np.isin(column, values)
        if is_sentinel.any():
            codes = ", ".join(f"{value:.10g}" for value in np.unique(column[is_sentinel]))
            notes.append(
                f"In {name!r}, {codes} is read as a missing value ({is_sentinel.sum():,} rows)."
            )
        if counters is None and readings.is_counter(
            column[~is_sentinel & (np.abs(column) < RANGE_MARK)]
        ):
            counter_indices.append(index)
    if counters is not None:
        counter_indices = _find_channels(counters, names)
    notes += [
        f"{names[index]!r} is a counter, and is scored as its rate." for index in counter_indices
    ]
    return SeriesMetadata(
        window=window,
        step=step,
        has_times=timeline.has_times,
        zone=timeline.get_time_zone(),
        periods=periods,
        states=_find_states(timeline, spans),
        sentinels=sentinels_by_channel,
        counter_indices=counter_indices,
        history_row_count=columns.shape[1],
        history_end=float(timeline.compute_times(slice(-1, None))[0] / step),
        notes=notes,
    )


def _validate_sentinels(sentinels: Sequence[float]) -> list[float]:
    try:
        return np.array(sentinels, float).ravel().tolist()
    except (TypeError, ValueError) as error:
        raise InputError(f"sentinels is {sentinels!r}. Use numbers, or [] for none.") from error


def _find_channels(counters: Sequence[Hashable], names: list[str]) -> list[int]:
    requested = [str(name) for name in ([counters] if isinstance(counters, str) else counters)]
    if unknown := [name for name in requested if name not in names]:
        raise InputError(f"counters names {unknown[0]!r}, which is not a channel of the series.")
    return [index for index, name in enumerate(names) if name in requested]


def _find_states(timeline: Timeline, spans: Sequence[slice]) -> list[str]:
    """The states with enough rows to learn from; empty without a state column."""
    if not timeline.has_states:
        return []
    names = sorted(set(timeline.state_names))
    codes = np.concatenate([timeline.read_states(span, names) for span in spans])
    counts = np.bincount(codes[codes >= 0], minlength=len(names))
    states = [name for name, count in zip(names, counts, strict=True) if count >= MIN_STATE_ROWS]
    if not states or len(names) > MAX_STATES:
        raise InputError(
            f"The state column has {len(names):,} distinct values, {len(states):,} of them in at "
            f"least {MIN_STATE_ROWS} rows. Use a column with 1 to {MAX_STATES} recurring values."
        )
    return states
