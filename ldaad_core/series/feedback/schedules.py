"""The time of day and the days of the week to which a false alarm keeps."""

import calendar
from dataclasses import dataclass

import numpy as np
from scipy.special import bdtrc

DAY = 86_400.0
EPOCH_WEEKDAY = calendar.THURSDAY
# Bit i stands for weekday i, with Monday as 0.
EVERY_DAY, WORKING_DAYS = 0b1111111, 0b0011111
MIN_TOLERANCE, TOLERANCE_STEPS = 1800.0, 1.5
MAX_DRIFT, MIN_STATED_TOLERANCE = 4.5 * 3600, 2 * 3600
# The chance that events at random times would coincide as well.
MAX_P_VALUE = 0.06


@dataclass(frozen=True)
class Schedules:
    """Each array has a row for each schedule."""

    tolerances: np.ndarray  # in seconds around the prototype's time of day; infinite for any time
    day_offsets: np.ndarray  # bit i: due i days after the prototype, modulo a week

    def __getitem__(self, selection: np.ndarray) -> Schedules:
        return Schedules(self.tolerances[selection], self.day_offsets[selection])

    def find_due(self, clock: np.ndarray, prototype_clock: np.ndarray) -> np.ndarray:
        """Times x schedules."""
        is_due = np.ones((len(clock), len(prototype_clock)), bool)
        timed = np.flatnonzero(np.isfinite(self.tolerances))
        days, errors = _split_delays(clock[:, None] - prototype_clock[timed])
        is_due_day = (self.day_offsets[timed] >> (days % 7)) & 1 == 1
        is_due[:, timed] = is_due_day & (errors <= self.tolerances[timed])
        return is_due


def choose_tolerance(step: float) -> float:
    """In seconds, for a sampling step in seconds."""
    return max(MIN_TOLERANCE, TOLERANCE_STEPS * step)


def is_scheduled(delays: np.ndarray, tolerance: float, min_share: float, min_days: int) -> bool:
    """Whether events keep a marked one's time of day. `delays` are from it, and exclude it."""
    days, errors = _split_delays(delays)
    is_other = (days != 0) | (errors > tolerance)
    hit_count = len(np.unique(days[is_other & (errors <= tolerance)]))
    count = hit_count + np.count_nonzero(errors > tolerance)
    return bool(
        hit_count + 1 >= min_days
        and hit_count + 1 >= min_share * (count + 1)
        and bdtrc(hit_count - 1, count, min(1, 2 * tolerance / DAY)) <= MAX_P_VALUE
    )


def measure_drift(delays: np.ndarray, tolerance: float) -> float:
    """How far beyond `tolerance` the repeats spread, if many come a little early or late."""
    errors = _split_delays(delays)[1]
    drifting = errors[(errors > tolerance) & (errors <= MAX_DRIFT)]
    is_common = len(drifting) >= max(2, np.count_nonzero(errors <= tolerance) / 2)
    return float(drifting.max() - tolerance) if is_common else 0.0


def choose_weekdays(clock: float, delays: np.ndarray, tolerance: float) -> int:
    """The weekdays of a schedule, from the `delays` of the repeats of an event at `clock`."""
    days, errors = _split_delays(delays)
    days = np.unique(np.r_[0, days[errors <= tolerance]]) + int(clock // DAY) + EPOCH_WEEKDAY
    weekdays = np.unique(days % 7)
    spanned = np.arange(days[0], days[-1] + 1) % 7
    if len(days) >= 2 * len(weekdays):
        return int((1 << weekdays).sum())
    if weekdays.max() < calendar.SATURDAY and calendar.SUNDAY in spanned:
        return WORKING_DAYS
    return EVERY_DAY


def convert_to_offsets(weekdays: int, clock: float) -> int:
    """`weekdays`, counted from the day of `clock`."""
    weekday = (int(clock // DAY) + EPOCH_WEEKDAY) % 7
    return (weekdays >> weekday | weekdays << (7 - weekday)) & EVERY_DAY


def describe_schedule(clock: float, weekdays: int, tolerance: float) -> str:
    names = [calendar.Day(day).name.title() for day in range(7) if weekdays >> day & 1]
    listed = " and ".join(filter(None, [", ".join(names[:-1]), names[-1]]))
    days = {EVERY_DAY: "day", WORKING_DAYS: "weekday"}.get(weekdays, listed)
    hours, minutes = divmod(int(clock % DAY // 60), 60)
    nearness = (
        f"within {tolerance / 3600:.0f} hours of" if tolerance >= MIN_STATED_TOLERANCE else "near"
    )
    return f"Every {days} {nearness} {hours:02}:{minutes:02}"


def _split_delays(delays: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The nearest whole number of days, and the absolute remainder in seconds."""
    days = np.rint(delays / DAY)
    return days.astype(int), np.abs(delays - days * DAY)
