"""Runs `ldaad detect` in the current directory, on small simulated series."""

from pathlib import Path

import joblib
import pandas as pd
from click.testing import CliRunner

from harness.alarms import simulate_readings
from ldaad_core.cli import main

ROW_COUNT = 800


def run_detect(arguments, exit_code=0):
    with joblib.parallel_config("sequential"):
        result = CliRunner().invoke(main, f"detect {arguments}")
    assert result.exit_code == exit_code, result.output or result.exception
    return result.output


def create_fleet(*names):
    """A long-form table with the name column `sensor`. Series `sN` has the seed N."""
    parts = {name: simulate_readings(int(name[1:]))[:ROW_COUNT] for name in names}
    return pd.concat(parts, names=["sensor"]).reset_index(level=0).reset_index(drop=True)


def read_tree(directory):
    paths = Path(directory).rglob("*")
    return {
        path.relative_to(directory).as_posix(): path.is_file() and path.read_bytes()
        for path in paths
    }
