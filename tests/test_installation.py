"""The Makefile's interpreter check, and the declared requirements."""

import subprocess
import tomllib

import pytest
from packaging.requirements import Requirement

from harness.app import ROOT

PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["project"]
PYTHON_VERSION = (ROOT / ".python-version").read_text("utf-8").strip()


@pytest.mark.parametrize("target", ["run", "test"])
@pytest.mark.parametrize("interpreter", ["python3", "venv/bin/python"])
def test_make_stops_with_another_python_version(target, interpreter, tmp_path):
    stub = tmp_path / interpreter
    stub.parent.mkdir(parents=True, exist_ok=True)
    stub.write_text("#!/bin/sh\necho 3.11\n")
    stub.chmod(0o755)
    files_before = set(tmp_path.rglob("*"))
    command = ["make", target, f"PYTHON={tmp_path / 'python3'}", f"VENV={tmp_path / 'venv'}"]
    result = subprocess.run(command, cwd=ROOT, capture_output=True, text=True)
    assert result.returncode == 2
    assert f"needs Python {PYTHON_VERSION}, but {stub} is 3.11" in result.stderr
    assert set(tmp_path.rglob("*")) == files_before


def test_every_dependency_is_pinned_within_its_range():
    assert PROJECT["requires-python"] == f">={PYTHON_VERSION}"
    lines = [
        line.partition("#")[0].strip()
        for name in ("requirements.txt", "requirements-dev.txt")
        for line in (ROOT / name).read_text("utf-8").splitlines()
    ]
    pins = {Requirement(line).name: line.partition("==")[2] for line in lines if "==" in line}
    extras = [line for extra in PROJECT["optional-dependencies"].values() for line in extra]
    for requirement in map(Requirement, [*PROJECT["dependencies"], *extras]):
        assert pins[requirement.name] in requirement.specifier, requirement
