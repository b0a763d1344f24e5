"""The entry point of a worker process.

Each line on stdin is a request: a `Run.kind` and an optional run id. Each response is a line with
a JSON string: the error that prevented recording the run's final state, or "".
"""

import json
import logging
import os
import signal
import sys
import threading
import time
from contextlib import suppress
from functools import cached_property
from pkgutil import resolve_name

import psutil

from ldaad_core.errors import Cancelled, LdaadError, StorageError
from ldaad_core.flows.cluster import on_cluster
from ldaad_core.jobs.tasks import TASKS
from ldaad_core.progress import ProgressCallback
from ldaad_core.workspace.records import Run
from ldaad_core.workspace.workspace import Workspace

PROGRESS_INTERVAL_SECONDS = 0.3
SERVER_POLL_SECONDS = 0.25


def execute_run(workspace: Workspace, run: Run) -> None:
    """Execute `run` in this process, and store its final state."""
    try:
        progress = _create_progress_callback(workspace, run)
        progress(0.0, "Starting")
        task_function = resolve_name(TASKS[run.kind].function_path)
        with on_cluster(), workspace.runs.stage_directory(run) as output_directory:
            summary = task_function(workspace, run, output_directory, progress)
        workspace.runs.finish(run.id, summary)
    except Cancelled:
        pass
    except StorageError as error:  # the run itself is valid, so it can be restarted
        workspace.runs.stop(run.id, "interrupted", str(error))
    except LdaadError as error:
        workspace.runs.stop(run.id, "failed", str(error))
    except MemoryError:
        workspace.runs.stop(run.id, "failed", "The server ran out of memory. Try fewer columns.")
    except Exception:
        logging.getLogger(__name__).exception("Run %s failed", run.id)
        workspace.runs.stop(run.id, "failed", "Something went wrong. The server's log says what.")


def _create_progress_callback(workspace: Workspace, run: Run) -> ProgressCallback:
    next_report_time = 0.0

    def record_progress(fraction: float, step: str) -> None:
        nonlocal next_report_time
        if time.monotonic() >= next_report_time:
            with suppress(StorageError):  # a short database outage must not end the run
                if not workspace.runs.record_progress(run.id, float(fraction), step):
                    raise Cancelled
            next_report_time = time.monotonic() + PROGRESS_INTERVAL_SECONDS

    return record_progress


def _exit_with_server(server_pid: int) -> None:
    """Kill this process group when process `server_pid` has exited.

    It polls, because on Windows a thread that blocks on stdin can deadlock another's imports.
    """
    with suppress(psutil.NoSuchProcess):
        server = psutil.Process(server_pid)
        while server.is_running() and server.status() != psutil.STATUS_ZOMBIE:
            time.sleep(SERVER_POLL_SECONDS)
    _kill_process_group()


def _kill_process_group() -> None:
    if sys.platform != "win32":
        os.killpg(0, signal.SIGKILL)
    for child in psutil.Process().children(recursive=True):
        with suppress(psutil.NoSuchProcess):
            child.kill()
    os._exit(0)


class _RequestHandler:
    """Owns the worker's `Workspace`. If opening it fails, the next request tries again."""

    def __init__(self, directory: str) -> None:
        self._directory = directory

    @cached_property
    def _workspace(self) -> Workspace:
        return Workspace(self._directory, create=False)

    def handle_request(self, request: bytes) -> str:
        kind, *run_ids = request.decode().split()
        resolve_name(TASKS[kind].function_path)
        try:
            workspace = self._workspace
            for run_id in run_ids:
                if run := workspace.runs.get(int(run_id)):
                    execute_run(workspace, run)
        except StorageError as error:
            return str(error)
        return ""


def main(directory: str, server_pid: int) -> None:
    response_descriptor = os.dup(1)
    os.dup2(2, 1)  # keeps library output out of the responses
    threading.Thread(target=_exit_with_server, args=(server_pid,), daemon=True).start()
    handler = _RequestHandler(directory)
    # Only the main thread reads stdin, and only between runs.
    for request in sys.stdin.buffer:
        os.write(response_descriptor, json.dumps(handler.handle_request(request)).encode() + b"\n")
    _kill_process_group()


if __name__ == "__main__":
    main(sys.argv[1], int(sys.argv[2]))
