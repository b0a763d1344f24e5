"""Fixtures that run a test once on SQLite and once on PostgreSQL."""

import os

import pytest

from harness.postgres import NO_POSTGRES_MESSAGE, PostgresServer, find_postgres_directory
from ldaad_core.workspace.workspace import Workspace


@pytest.fixture(scope="session")
def postgres():
    if find_postgres_directory() is None:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(NO_POSTGRES_MESSAGE)
    with PostgresServer() as server:
        yield server


@pytest.fixture(params=["sqlite", "postgresql"])
def database_url(request):
    return (
        request.getfixturevalue("postgres").create_database() if request.param != "sqlite" else ""
    )


@pytest.fixture
def backend_workspace(tmp_path, database_url):
    """An empty workspace on each database backend."""
    workspace = Workspace(tmp_path / "workspace", database_url=database_url)
    yield workspace
    workspace.close()
