"""The server's handle on one worker process. `jobs.worker` is the other end of its pipes."""

import json
import os
import signal
import subprocess
import sys
import threading
import time
from contextlib import suppress
from pathlib import Path
from queue import SimpleQueue

from ldaad_core.errors import StorageError
from ldaad_core.workspace.records import Run
from ldaad_core.workspace.workspace import Workspace

WORKER_EXIT_MESSAGE = "Its worker process ended. The server may have run out of memory."
LOW_PRIORITY_NICE_INCREMENT = 10
RETRY_INTERVAL_SECONDS = 1
# The worker's working directory, so that it can import the package from an uninstalled checkout.
_PACKAGE_PARENT = Path(__file__).parents[2]


class WorkerProcess:
    """Executes one run at a time. The process starts on demand, and again after it has exited."""

    def __init__(self, workspace: Workspace, is_low_priority: bool) -> None:
        self.unrecorded_errors: dict[int, str] = {}  # by run id
        self._workspace, self._is_low_priority = workspace, is_low_priority
        # (kind, run) executes a run, (kind, None) only imports its task, None ends the thread.
        self._requests: SimpleQueue[tuple[str, Run | None] | None] = SimpleQueue()
        self._imported_kinds: set[str] = set()
        self._process: subprocess.Popen[bytes] | None = None
        self._current_run: Run | None = None
        self._is_closed = False
        self._lock = threading.Lock()
        self._thread = threading.Thread(target=self._dispatch_requests, daemon=True)
        self._thread.start()

    def submit(self, run: Run) -> None:
        self._requests.put((run.kind, run))

    def warm_up(self, kind: str) -> None:
        if kind not in self._imported_kinds:
            self._imported_kinds.add(kind)
            self._requests.put((kind, None))

    def abort(self, run: Run) -> None:
        """Kill the process if it is executing `run`."""
        with self._lock:
            if self._current_run and self._current_run.id == run.id:
                self._kill_process()

    def close(self) -> None:
        with self._lock:
            self._is_closed = True
            self._kill_process()
        self._requests.put(None)
        self._thread.join(timeout=10)

    def _dispatch_requests(self) -> None:
        while request := self._requests.get():
            kind, run = request
            error_message = self._send_request(kind, run)
            if run:
                self._finalize_run(run, error_message)

    def _send_request(self, kind: str, run: Run | None) -> str:
        """Block until the process responds or exits. Returns an error message, or ""."""
        try:
            with self._lock:
                if self._is_closed:
                    return ""
                if self._process is None or self._process.poll() is not None:
                    self._kill_process()
                    self._process = self._start_process()
                process, self._current_run = self._process, run
            assert process.stdin and process.stdout
            process.stdin.write(f"{kind} {run.id if run else ''}\n".encode())
            return str(json.loads(process.stdout.readline()))
        except OSError, ValueError:
            with self._lock:
                self._kill_process()
            return "" if self._is_closed else WORKER_EXIT_MESSAGE
        finally:
            self._current_run = None

    def _start_process(self) -> subprocess.Popen[bytes]:
        arguments = [str(self._workspace.directory), str(os.getpid())]
        process = subprocess.Popen(
            [sys.executable, "-m", "ldaad_core.jobs.worker", *arguments],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            bufsize=0,
            cwd=_PACKAGE_PARENT,
            env=os.environ | {"LDAAD_DATABASE_URL": self._workspace.database_url},
            start_new_session=True,
        )
        if self._is_low_priority and sys.platform != "win32":
            with suppress(OSError):
                niceness = os.nice(0) + LOW_PRIORITY_NICE_INCREMENT
                os.setpriority(os.PRIO_PROCESS, process.pid, niceness)
        return process

    def _kill_process(self) -> None:
        """Kill the process and its process group."""
        process, self._process = self._process, None
        if process:
            if sys.platform != "win32":
                with suppress(OSError):
                    os.killpg(process.pid, signal.SIGKILL)
            with process:  # closes its pipes and waits for it
                process.kill()

    def _finalize_run(self, run: Run, error_message: str) -> None:
        """Unless `run` is done, end it and delete its files. Retries until the database is up."""
        runs = self._workspace.runs
        while True:
            try:
                stored_run = runs.get(run.id)
                if stored_run is None or stored_run.state != "done":
                    runs.stop(run.id, "interrupted", error_message)
                    runs.discard_files(run)
                self.unrecorded_errors.clear()
                return
            except StorageError as error:
                self.unrecorded_errors[run.id] = error_message or str(error)
                if self._is_closed:
                    return
                time.sleep(RETRY_INTERVAL_SECONDS)
