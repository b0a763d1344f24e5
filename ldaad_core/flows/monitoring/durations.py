"""Durations in Prometheus' notation, such as 1h30m, as nanoseconds."""

import re
from typing import Self

MILLISECOND = 10**6
SECOND = 1000 * MILLISECOND
MINUTE = 60 * SECOND
HOUR = 60 * MINUTE
DAY = 24 * HOUR
MAX_DURATION = 10 * 365 * DAY
_UNITS = {"y": 365 * DAY, "w": 7 * DAY, "d": DAY, "h": HOUR, "m": MINUTE, "s": SECOND}
_UNITS["ms"] = MILLISECOND
_PART = r"([0-9]{1,12})(ms|[ywdhms])"


class Duration(int):
    """Nanoseconds.

    Examples
    --------
    >>> Duration.parse("1m30s") == 90 * SECOND, format_duration(90 * SECOND)
    (True, '1m30s')
    """

    @classmethod
    def parse(cls, text: object) -> Self:
        if not (isinstance(text, str) and re.fullmatch(f"(?:{_PART})+", text)):
            raise ValueError(f'{text!r} is not a duration. Write one like "30s", "5m" or "14d"')
        duration = sum(int(count) * _UNITS[unit] for count, unit in re.findall(_PART, text))
        if duration > MAX_DURATION:
            raise ValueError(f"{text!r} is longer than {MAX_DURATION // _UNITS['y']} years")
        return cls(duration)


def format_duration(duration: int) -> str:
    text = ""
    for unit in ("d", "h", "m", "s", "ms"):
        count, duration = divmod(duration, _UNITS[unit])
        text += f"{count}{unit}" * bool(count)
    return text or "0s"
