"""A real Dask scheduler and its worker processes, on loopback."""

import os
import subprocess
import sys

from harness.app import ROOT, find_free_port
from tests.support.network import build_offline_environment

LOOPBACK_FLAGS = ["--host=127.0.0.1", "--no-dashboard", "--dashboard-address=127.0.0.1:0"]


class DaskCluster:
    def __init__(self, directory):
        self.port = find_free_port()
        self.address = f"tcp://127.0.0.1:{self.port}"
        self._directory, self.workers = directory, []
        # Dask looks for its own address by opening a socket towards a public one.
        self.env = build_offline_environment(directory / "contacts")
        self.scheduler = self._start_process("scheduler", f"--port={self.port}")

    def add_worker(self):
        options = ("--no-nanny", "--nthreads=1", f"--local-directory={self._directory}")
        self.workers.append(self._start_process("worker", self.address, *options))

    def close(self):
        for process in (*self.workers, self.scheduler):
            process.kill()
            process.wait()

    def _start_process(self, role, *arguments):
        command = [sys.executable, "-m", "dask", role, *arguments, *LOOPBACK_FLAGS]
        with (self._directory / f"{role}.log").open("ab") as log:
            env = os.environ | self.env | {"OMP_NUM_THREADS": "1"}
            return subprocess.Popen(command, cwd=ROOT, env=env, stdout=log, stderr=log)
