"""Slow libraries are imported only when they are used."""

import pickle
import subprocess
import sys

import pytest

import ldaad_core
from harness import alarms
from harness.app import ROOT
from harness.tables import add_table, create_review_session, simulate_noisy_table

FIRST_PAGE_SCRIPT = """
from streamlit.testing.v1 import AppTest
from ldaad_core.server.access import read_access_config
from ldaad_core.ui.services import start_services

services = start_services(read_access_config("127.0.0.1"))
page = AppTest.from_file("pages/start.py", default_timeout=120).run()
services.job_queue.close()
assert page.title and not page.exception, page.exception
statuses = [element.proto.body for element in page.get("html")]
assert all(any(part in status for status in statuses) for part in ("left to review", "open alarms"))
"""


def list_imported_packages(*arguments):
    """The top-level packages that `python *arguments` imports, without its subprocesses'."""
    command = [sys.executable, "-X", "importtime", *arguments]
    result = subprocess.run(command, cwd=ROOT, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr[-2000:]
    lines = [line for line in result.stderr.splitlines() if line.startswith("import time:")]
    return {line.rpartition("|")[2].strip().partition(".")[0] for line in lines}


@pytest.mark.parametrize("command", [[], ["app"], ["clean"], ["detect"]], ids=str)
def test_help_imports_no_slow_library(command):
    packages = list_imported_packages("-m", "ldaad_core", *command, "--help")
    assert "click" in packages
    assert not packages & {"numpy", "pandas", "torch", "sklearn", "sqlalchemy", "streamlit"}


def test_the_first_page_imports_neither_torch_nor_scikit_learn(workspace, monkeypatch):
    create_review_session(workspace, add_table(workspace, simulate_noisy_table(100)[0]))
    series = alarms.add_series(workspace, alarms.encode_csv(alarms.simulate_readings()))
    alarms.SimulatedOperator(workspace, series).update_scores()
    monkeypatch.setenv("LDAAD_WORKSPACE", str(workspace.directory))
    packages = list_imported_packages("-c", FIRST_PAGE_SCRIPT)
    assert "streamlit" in packages
    assert not packages & {"torch", "sklearn"}


@pytest.mark.parametrize("name", ldaad_core.__all__)
def test_lazy_exports_resolve_and_can_be_pickled(name):
    export = getattr(ldaad_core, name)
    assert export.__name__ == name
    assert pickle.loads(pickle.dumps(export)) is export
