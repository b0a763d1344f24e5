"""Formats the times, durations, scores and rates of a series for operators."""

from ldaad_core.flows.alarms.runs.score_files import ScoredSeries
from ldaad_core.flows.alarms.time_axis import NANOSECONDS_PER_DAY, NANOSECONDS_PER_SECOND

KIND_LABELS = {
    "false_alarm": "False alarm",
    "incident": "Real incident",
    "new_normal": "New normal",
}
SCOPE_LABELS = {"once": "Only this time", "schedule": "On this schedule", "always": "At any time"}
_DURATION_UNITS = {
    "days": NANOSECONDS_PER_DAY,
    "h": 3600 * NANOSECONDS_PER_SECOND,
    "min": 60 * NANOSECONDS_PER_SECOND,
}


def format_time(scored: ScoredSeries, time: int) -> str:
    """Format `time` with the precision that the series' sampling interval requires."""
    if not scored.time_axis.has_timestamps:
        return f"row {time:,}"
    timestamp, step = scored.time_axis.to_index([time])[0], scored.sampling.step
    pattern = "%b %Y"
    if step < NANOSECONDS_PER_DAY or timestamp != timestamp.normalize():
        pattern += " %H:%M:%S" if step < 59 * NANOSECONDS_PER_SECOND else " %H:%M"
        pattern += " %Z" if timestamp.tz else ""
    return f"{timestamp.day} {timestamp:{pattern}}"


def format_duration(scored: ScoredSeries, start: int, end: int) -> str:
    duration = end - start + scored.sampling.step
    if not scored.time_axis.has_timestamps:
        return f"{duration:,.0f} row{'s' * (duration > 1)}"
    for name, unit in _DURATION_UNITS.items():
        if duration >= 2 * unit:
            return f"{duration / unit:,.0f} {name}"
    return f"{duration / NANOSECONDS_PER_SECOND:.3g} s"


def format_score(score: float) -> str:
    return f"{score:,.0f}" if score >= 100 else f"{score:.1f}" if score >= 10 else f"{score:.2f}"


def format_rate(scored: ScoredSeries, alarm_count: int, row_count: int | None = None) -> str:
    return format_magnitude(scored.compute_rate(alarm_count, row_count))


def format_magnitude(value: float) -> str:
    """Format a non-negative `value` with at least two significant digits."""
    return f"{value:,.0f}" if value >= 10 else f"{value:.2g}"
