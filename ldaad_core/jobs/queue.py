"""Dispatches runs to worker processes, so that they neither block a page nor end on a reload."""

import threading

from ldaad_core.jobs.process import WorkerProcess
from ldaad_core.jobs.tasks import LOW_PRIORITY_WORKERS, TASKS
from ldaad_core.workspace.records import Run
from ldaad_core.workspace.workspace import Workspace

CANCEL_TIMEOUT_SECONDS = 5


class JobQueue:
    """Owns the worker processes of one server, and holds the workspace's server lock."""

    def __init__(self, workspace: Workspace) -> None:
        self._workspace = workspace
        self._server_lock = workspace.acquire_server_lock()
        workspace.runs.interrupt_all()
        self._workers = {
            name: WorkerProcess(workspace, is_low_priority=name in LOW_PRIORITY_WORKERS)
            for name in {task.worker_name for task in TASKS.values()}
        }

    def submit(self, run: Run) -> None:
        self._get_worker(run.kind).submit(run)

    def warm_up(self, kind: str) -> None:
        """Start the worker for runs of `kind`, and import their modules in advance."""
        self._get_worker(kind).warm_up(kind)

    def cancel(self, run: Run) -> None:
        """Kills the worker if it is still executing `run` after `CANCEL_TIMEOUT_SECONDS`."""
        self._workspace.runs.stop(run.id, "cancelled")
        timer = threading.Timer(CANCEL_TIMEOUT_SECONDS, self._get_worker(run.kind).abort, [run])
        timer.daemon = True
        timer.start()

    def get_unrecorded_error(self, run: Run) -> str:
        """The error that ended `run` while the database is not writable; otherwise empty."""
        return self._get_worker(run.kind).unrecorded_errors.get(run.id, "")

    def restart(self, run: Run) -> Run:
        """Submit and return a new run with the parameters of `run`."""
        new_run = self._workspace.runs.add(
            run.dataset_id,
            run.kind,
            run.options,
            author=run.author,
            series=run.series,
            parent_id=run.parent_id,
            seed=run.seed,
        )
        self.submit(new_run)
        return new_run

    def close(self) -> None:
        for worker in self._workers.values():
            worker.close()
        self._server_lock.release()

    def _get_worker(self, kind: str) -> WorkerProcess:
        return self._workers[TASKS[kind].worker_name]
