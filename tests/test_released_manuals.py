"""Programs that follow the manual of a release keep working."""

import json
import shlex
from pathlib import Path
from pkgutil import resolve_name

import numpy as np
import pandas as pd
import pytest

from harness.app import ROOT
from harness.tables import add_table, create_review_session, simulate_noisy_table
from ldaad_core import LDAAD, UnifiedVAE
from ldaad_core.cli import main
from ldaad_core.workspace.workspace import Workspace
from tests.support.releases import RELEASE_DIRECTORIES
from tests.support.releases.manual import get_flags, get_parameters
from tests.support.releases.snapshot import run_command


@pytest.fixture(params=RELEASE_DIRECTORIES, ids=lambda path: path.name)
def manual(request):
    return json.loads((request.param / "manual.json").read_text("utf-8"))


def test_python_examples_run(manual, example_files):
    assert manual["python"]
    for lines in manual["python"].values():
        exec("\n".join(lines), {})


def test_commands_run(manual, example_files, tmp_path, monkeypatch):
    monkeypatch.setenv("LDAAD_WORKSPACE", str(tmp_path / "workspace"))
    workspace = Workspace()
    create_review_session(
        workspace, add_table(workspace, simulate_noisy_table(300)[0], "links.csv")
    )
    for line in manual["commands"]:
        name, *arguments = shlex.split(line, comments=True)[1:]
        if name == "app":  # it would serve until killed, so only its arguments are parsed
            main.commands[name].make_context(name, arguments)
            continue
        run_command(name, *arguments)
        if "--out" in arguments:
            output_path = Path(arguments[arguments.index("--out") + 1])
            assert output_path.stat().st_size > 0
            output_path.unlink()
    assert [dataset.name for dataset in Workspace("new-dir").datasets.list_datasets()] == [
        "links.csv"
    ]


def test_flags_parameters_and_variables_exist(manual):
    flags, parameters = get_flags(), get_parameters()
    for command, expected in manual["flags"].items():
        assert set(expected) <= set(flags[command])
    for function, expected in manual["parameters"].items():
        assert [name for name in parameters[function] if name in expected] == expected
    sources = [*(ROOT / "ldaad_core").rglob("*.py"), ROOT / "harness" / "app.py"]
    source_text = "".join(path.read_text("utf-8") for path in sources)
    assert [name for name in manual["variables"] if f'"{name}"' not in source_text] == []


def test_fitted_attributes_exist(manual):
    table = simulate_noisy_table(300)[0]
    cleaner = LDAAD(random_state=0)
    cleaner.fit_resample(table[["flow", "torque"]], table["label"])
    series = pd.DataFrame({"load": np.random.default_rng(0).normal(size=300)})
    model = UnifiedVAE(random_state=0).fit(series)
    assert set(manual["attributes"]) <= {*dir(cleaner), *dir(model)}
    explanation = model.explain(series, 100, 120)
    assert {"expected", "lower", "upper", "contributions", "shares", "mark"} <= {*dir(explanation)}


@pytest.mark.parametrize(
    "path",
    [
        "errors:InputError",
        "errors:AmbiguousInput",
        "errors:Cancelled",
        "demo.sensor:simulate_sensor",
        "flows.cluster:on_cluster",
        "labels.gru:GRUClassifier",
        "labels.selection:build_report",
    ],
)
def test_documented_import_paths_exist(path):
    assert callable(resolve_name(f"ldaad_core.{path}"))
