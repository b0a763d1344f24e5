"""A temporary PostgreSQL server on loopback."""

import os
import secrets
import shutil
import subprocess
import tempfile
from pathlib import Path

lazy import psycopg

from harness.app import find_free_port

NO_POSTGRES_MESSAGE = (
    "These tests need PostgreSQL's server programs (Debian: apt-get install postgresql)."
)


def find_postgres_directory():
    """The directory of initdb and pg_ctl, or None. On Debian it is not on the PATH."""
    initdb_path = shutil.which("initdb") or max(
        Path("/usr/lib/postgresql").glob("*/bin/initdb"), default=""
    )
    return Path(initdb_path).resolve().parent if initdb_path else None


class PostgresServer:
    """A context manager that starts the server, and deletes its data on exit."""

    def __enter__(self):
        self.port, self.password = find_free_port(), secrets.token_hex(12)
        self._directory = Path(tempfile.mkdtemp(prefix="ldaad-postgres-"))
        (self._directory / "password").write_text(self.password)
        # PostgreSQL refuses to run as root.
        self._user = "postgres" if hasattr(os, "geteuid") and os.geteuid() == 0 else None
        if self._user:
            shutil.chown(self._directory, self._user)
            shutil.chown(self._directory / "password", self._user)
        login = ("--username=ldaad", "--pwfile=password", "--auth=scram-sha-256")
        self._run_program("initdb", *login, "--encoding=UTF8", "--no-locale", "--no-sync")
        with (self._directory / "data" / "postgresql.conf").open("a") as config_file:
            config_file.write(f"port={self.port}\nlisten_addresses='127.0.0.1'\n")
            config_file.write("unix_socket_directories=''\n")
        self.start()
        return self

    def __exit__(self, *_):
        self.start()
        self.crash()
        shutil.rmtree(self._directory)

    def start(self):
        if not (self._directory / "data" / "postmaster.pid").exists():
            self._run_program("pg_ctl", "start", "--wait", "--log=log")

    def crash(self):
        """Stop without a checkpoint, so that the next start runs crash recovery."""
        self._run_program("pg_ctl", "stop", "--wait", "--mode=immediate")

    def get_url(self, database):
        return f"postgresql://ldaad:{self.password}@127.0.0.1:{self.port}/{database}"

    def create_database(self):
        """The URL of an empty database."""
        name = f"test_{secrets.token_hex(6)}"
        with psycopg.connect(self.get_url("postgres"), autocommit=True) as connection:
            connection.execute(f"CREATE DATABASE {name}")
        return self.get_url(name)

    def _run_program(self, program, *arguments):
        command = [find_postgres_directory() / program, "--pgdata=data", *arguments]
        subprocess.run(
            command, cwd=self._directory, user=self._user, check=True, stdout=subprocess.DEVNULL
        )
