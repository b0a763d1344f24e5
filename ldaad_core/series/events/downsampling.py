"""Min-max downsampling for charts, which preserves spikes and gaps."""

import numpy as np


class TimeBins:
    """Bins of equal duration over the times `start` to `end`, plus one row on each side.

    A step longer than both `max_step` and a bin inserts a NaN bin, which breaks the plotted line.
    With at most `2 * bin_count` rows, each row is its own bin and `is_exact` is true.

    Examples
    --------
    >>> values = np.zeros(100_000)
    >>> values[777] = 9
    >>> bins = TimeBins(np.arange(100_000), 0, 99_999, bin_count=10, max_step=1.5)
    >>> bins.compute_maxima(values)[:3].tolist()
    [9.0, 0.0, 0.0]
    """

    def __init__(
        self, times: np.ndarray, start: int, end: int, bin_count: int, max_step: float
    ) -> None:
        first, stop = int(times.searchsorted(start)), int(times.searchsorted(end, "right"))
        self.rows = slice(max(0, first - 1), min(len(times), stop + 1))
        self.is_exact = stop - first <= 2 * bin_count
        if self.is_exact:
            edges = np.arange(self.rows.start, self.rows.stop)
        else:
            bounds = start + np.linspace(0, end - start, bin_count, endpoint=False).astype(np.int64)
            edges = np.unique(np.r_[self.rows.start, times.searchsorted(bounds), stop])
            edges = edges[edges < self.rows.stop]
            max_step = max(max_step, (end - start) / bin_count)
        self._edges = edges - self.rows.start
        self._gaps = 1 + np.flatnonzero(times[edges[1:]] - times[edges[1:] - 1] > max_step)
        self.times = np.insert(times[edges], self._gaps, times[edges[self._gaps] - 1])

    def compute_minima(self, values: np.ndarray) -> np.ndarray:
        return self._reduce_bins(np.fmin, values)

    def compute_maxima(self, values: np.ndarray) -> np.ndarray:
        return self._reduce_bins(np.fmax, values)

    def compute_sparse_maxima(self, rows: np.ndarray, values: np.ndarray) -> np.ndarray:
        """As `compute_maxima`, for a trace that equals `values` at `rows` and 0 elsewhere."""
        inside = (rows >= self.rows.start) & (rows < self.rows.stop)
        bin_values = np.zeros(len(self._edges))
        bin_indices = self._edges.searchsorted(rows[inside] - self.rows.start, "right") - 1
        np.maximum.at(bin_values, bin_indices, values[inside])
        return np.insert(bin_values, self._gaps, np.nan)

    def _reduce_bins(self, reducer: np.ufunc, values: np.ndarray) -> np.ndarray:
        bin_values = reducer.reduceat(values[self.rows], self._edges).astype(float)
        return np.insert(bin_values, self._gaps, np.nan)
