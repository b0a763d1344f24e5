"""Parallel execution of fits with ordered results, progress reporting and cancellation."""

from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import ContextDecorator, ExitStack
from threading import Lock
from typing import Any

import numpy as np
from joblib import Parallel
from sklearn.base import BaseEstimator, clone
from threadpoolctl import threadpool_limits

from ldaad_core.errors import Cancelled
from ldaad_core.progress import ProgressCallback

PROGRESS_INTERVAL_SECONDS = 0.5


class _SingleBlasThread(ContextDecorator):
    """Limit BLAS to one thread, so that its rounding does not depend on the number of cores.

    The limit is the process's, so it is lifted only when the last concurrent user exits.
    """

    def __init__(self) -> None:
        self._lock, self._user_count, self._limits = Lock(), 0, ExitStack()

    def __enter__(self) -> None:
        with self._lock:
            if not self._user_count:
                self._limits.enter_context(threadpool_limits(1, "blas"))
            self._user_count += 1

    def __exit__(self, *exception: object) -> None:
        with self._lock:
            self._user_count -= 1
            if not self._user_count:
                self._limits.close()


use_single_blas_thread = _SingleBlasThread()


def run_in_parallel(
    calls: Sequence[Any], n_jobs: int | None, progress: ProgressCallback, step: str
) -> Iterator[Any]:
    """Yield the results of joblib `delayed` calls in order; uses threads by default."""
    progress(0.0, step)
    results = Parallel(n_jobs=n_jobs, prefer="threads", return_as="generator")(calls)
    # A fit can take minutes. A second thread blocks on it, so that `progress` can still cancel.
    executor = ThreadPoolExecutor(1)
    try:
        for done_count in range(len(calls)):
            future = executor.submit(next, results)
            while not wait([future], PROGRESS_INTERVAL_SECONDS).done:
                progress(done_count / len(calls), step)
            progress((done_count + 1) / len(calls), step)
            yield future.result()
        executor.submit(list, results).result()
    finally:
        executor.submit(results.throw, Cancelled())
        executor.shutdown(wait=False)


def draw_seed(rng: np.random.Generator) -> int:
    """Draw a seed in the range that scikit-learn and torch accept."""
    return int(rng.integers(2**31 - 1))


def clone_with_seed(estimator: BaseEstimator, rng: np.random.Generator) -> BaseEstimator:
    """Clone `estimator` and seed every unset `random_state`, including nested ones."""
    unseeded_parameters = [
        name
        for name, value in estimator.get_params().items()
        if name.split("__")[-1] == "random_state" and value is None
    ]
    return clone(estimator).set_params(**{name: draw_seed(rng) for name in unseeded_parameters})
