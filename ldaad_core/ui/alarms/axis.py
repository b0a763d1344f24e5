"""Chart coordinates and tick labels. They are computed here, so the browser's zone is not used."""

import numpy as np
import pandas as pd

from ldaad_core.flows.alarms.time_axis import NANOSECONDS_PER_DAY, NANOSECONDS_PER_SECOND, TimeAxis
from ldaad_core.ui.alarms.protocol import Ticks

MAX_TICK_COUNT = 8
_FIXED_STEPS = [
    *(f"{n}{unit}" for unit in ("us", "ms") for n in (1, 2, 5, 10, 20, 50, 100, 200, 500)),
    *(f"{n}{unit}" for unit in ("s", "min") for n in (1, 2, 5, 10, 15, 30)),
    *(f"{n}h" for n in (1, 2, 3, 6, 12, 24, 48, 72, 168, 336)),
]
_MONTH_STEPS = (1, 2, 3, 6, 12, 24, 60, 120, 600, 1200)


def encode_span(time_axis: TimeAxis, start: int, end: int) -> tuple[float, float, tuple[str, str]]:
    """Return the fields of a `protocol.Span`."""
    return start / time_axis.chart_scale, end / time_axis.chart_scale, (str(start), str(end))


def build_ticks(time_axis: TimeAxis, start: int, end: int) -> Ticks:
    if not time_axis.has_timestamps:
        min_step = max(1, (end - start) / MAX_TICK_COUNT)
        steps = (digit * 10**power for power in range(19) for digit in (1, 2, 5))
        step = next(step for step in steps if step >= min_step)
        rows = range(-(-start // step) * step, end + 1, step)
        return Ticks(list(rows), [f"{row:,}" for row in rows])
    times, pattern = _select_tick_times(time_axis, start, end)
    labels = [
        label.removeprefix("0") if pattern[:2] == "%d" else label
        for label in times.strftime(pattern)
    ]
    if "%H" in pattern:
        days = [f"{time.day} {time:%b %Y}" for time in times]
        labels = [
            label if day == previous_day else f"{label}<br>{day}"
            for label, day, previous_day in zip(labels, days, ["", *days], strict=False)
        ]
    return Ticks((time_axis.to_integers(times) / time_axis.chart_scale).tolist(), labels)


def _select_tick_times(time_axis: TimeAxis, start: int, end: int) -> tuple[pd.DatetimeIndex, str]:
    """Return the tick times from `start` to `end`, and their `strftime` pattern."""
    min_step = (end - start) / MAX_TICK_COUNT
    first, last = pd.DatetimeIndex(time_axis.to_local_integers(np.array([start, end])))
    step = next((step for step in map(pd.Timedelta, _FIXED_STEPS) if step.value >= min_step), None)
    if step is None:
        months = next(n for n in _MONTH_STEPS if n * 31 * NANOSECONDS_PER_DAY >= min_step)
        local_times = pd.date_range(f"{first.year}-01-01", last, freq=f"{months}MS")
        pattern = "%b %Y"
    elif step > pd.Timedelta("1h"):
        local_times = pd.date_range(first.floor(step), last, freq=step)
        pattern = "%d %b %Y" if step.value >= NANOSECONDS_PER_DAY else "%H:%M"
    else:  # Stepped in UTC, so that the repeated hour at the end of DST has ticks both times.
        times = np.arange(start + (first.ceil(step) - first).value, end + 1, step.value)
        seconds = step.value / NANOSECONDS_PER_SECOND
        suffix = ":%S.%f" if seconds < 1 else ":%S" if seconds < 60 else ""
        return time_axis.to_index(times), f"%H:%M{suffix}"
    local_times = local_times[local_times >= first]
    index = local_times.tz_localize(time_axis.zone, ambiguous=True, nonexistent="NaT")
    return index.dropna(), pattern
