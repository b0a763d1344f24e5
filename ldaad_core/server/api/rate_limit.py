"""A token bucket."""

import time
from collections.abc import Callable


class RateLimiter:
    """Allows `requests_per_minute` on average, and as many in one burst. Not thread-safe."""

    def __init__(
        self, requests_per_minute: int, clock: Callable[[], float] = time.monotonic
    ) -> None:
        self._capacity, self._clock = requests_per_minute, clock
        self._available, self._updated_at = float(requests_per_minute), clock()

    def acquire_request(self) -> float:
        """Return 0 if a request may proceed, and otherwise the seconds until one may."""
        now, rate = self._clock(), self._capacity / 60
        self._available = min(self._capacity, self._available + (now - self._updated_at) * rate)
        self._updated_at = now
        if self._available < 1:
            return (1 - self._available) / rate
        self._available -= 1
        return 0
