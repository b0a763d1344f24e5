"""A joblib backend for Dask that tolerates the loss of a worker.

joblib's own "dask" backend scatters each large argument to one worker, so its tasks cannot be
retried if that worker exits. Here each task is serialized with its arguments.
"""

from collections.abc import Callable
from concurrent.futures import CancelledError
from typing import Any

from joblib.parallel import ParallelBackendBase
lazy from distributed import Client, KilledWorker  # requires the dask extra

from ldaad_core.errors import LdaadError

CONNECT_TIMEOUT_SECONDS = 20


class DaskBackend(ParallelBackendBase):
    supports_retrieve_callback = True

    def __init__(self, scheduler: str) -> None:
        super().__init__(nesting_level=0)
        self._scheduler = scheduler
        self._client: Any = None
        self._futures: set[Any] = set()

    def effective_n_jobs(self, n_jobs: int | None) -> int:
        if n_jobs in (None, 1):  # too small to send, such as the trees of one forest
            return 1
        # With n_jobs=1, joblib would run the tasks in this process.
        return max(2, sum(self._get_client().nthreads().values()))

    def submit(self, func: Callable[[], Any], callback: Any = None) -> Any:
        future = self._get_client().submit(func, pure=False)
        self._futures.add(future)
        future.add_done_callback(callback)
        return future

    def retrieve_result_callback(self, future: Any) -> Any:
        self._futures.discard(future)
        try:
            return future.result()
        except KilledWorker as error:
            advice = "They may lack memory, or this version of LDAAD."
            raise LdaadError(f"One task ended several Dask workers. {advice}") from error
        except CancelledError as error:
            advice = "Check that it is running, then start again."
            raise LdaadError(
                f"The Dask scheduler was lost or dropped the work. {advice}"
            ) from error

    def abort_everything(self, ensure_ready: bool = True) -> None:
        for future in list(self._futures):
            future.cancel()

    def close(self) -> None:
        if self._client:
            self._client.close()

    def _get_client(self) -> Any:
        if self._client is None:
            try:
                self._client = Client(
                    self._scheduler, timeout=CONNECT_TIMEOUT_SECONDS, set_as_default=False
                )
                self._client.wait_for_workers(1, timeout=CONNECT_TIMEOUT_SECONDS)
            except (OSError, ValueError) as error:
                raise LdaadError(
                    "No Dask scheduler with a worker responds at LDAAD_DASK_SCHEDULER. Start one, "
                    "or unset the variable to work on this machine."
                ) from error
        return self._client
