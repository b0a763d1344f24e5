"""The progress callback that every long-running function accepts."""

from collections.abc import Callable

type ProgressCallback = Callable[[float, str], None]
"""Receives the completed fraction (0 to 1) and the step name. May raise `Cancelled`."""


def ignore_progress(fraction: float, step: str) -> None:
    """The default callback, which never cancels."""


def scale_progress(progress: ProgressCallback, start: float, end: float) -> ProgressCallback:
    """Return a callback that maps a stage's fractions to the range [`start`, `end`]."""
    return lambda fraction, step: progress(start + (end - start) * fraction, step)
