import subprocess
import sys

import pandas as pd
import pytest
from click.testing import CliRunner

from harness.app import ROOT
from harness.tables import add_table, create_review_session, simulate_noisy_table
from ldaad_core.cli import main
from ldaad_core.workspace.records import Decision
from ldaad_core.workspace.workspace import Workspace

TABLE, TRUTH = simulate_noisy_table()
RESULT_COLUMNS = ["risk", "proposed", "confidence", "p_wrong", "action", "label", "event"]


@pytest.fixture
def run_ldaad(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    TABLE.to_csv("in.csv", index=False)
    return lambda command_line: CliRunner().invoke(main, command_line.split())


def read_cells(path):
    return pd.read_csv(path, dtype=str, keep_default_na=False)


def test_clean_adds_its_columns_and_fixes_most_wrong_labels(run_ldaad):
    result = run_ldaad("clean in.csv --label label --out out.csv")
    assert result.exit_code == 0 and "Left out 'id'" in result.stderr
    output = read_cells("out.csv")
    assert list(output) == [*TABLE, *(f"ldaad_{name}" for name in RESULT_COLUMNS)]
    assert output[list(TABLE)].equals(read_cells("in.csv"))
    assert (output.ldaad_label != TRUTH).sum() < (TABLE.label != TRUTH).sum() / 3
    assert ((output.ldaad_label == "") == (output.ldaad_action == "drop")).all()


def test_a_spreadsheet_dialect_and_a_previous_export_give_the_same_result(run_ldaad, tmp_path):
    content = "Plant export\r\n\r\n" + TABLE.to_csv(index=False, sep=";", decimal=",")
    (tmp_path / "local.csv").write_bytes(content.encode("utf-16"))
    for source, output in (("in", "a"), ("local", "b"), ("a", "c")):
        assert run_ldaad(f"clean {source}.csv --label label --out {output}.csv").exit_code == 0
    first, second, third = (read_cells(f"{name}.csv") for name in "abc")
    assert first.ldaad_label.equals(second.ldaad_label) and first.equals(third)


@pytest.mark.parametrize(
    "arguments, cause",
    [
        ("in.csv --label nope --out out.csv", "no column 'nope'"),
        ("in.csv --label id --out out.csv", "not a label"),
        ("in.csv --label label --out out.doc", "which format"),
        ("in.csv --label label --out missing/out.csv", "does not exist"),
        ("in.csv --label label --out in.csv", "the input itself"),
        ("in.csv --label label --out out.csv --encoding nope", "encoding"),
        ("in.csv --label label --out out.csv --normal-class nope", "nope"),
        ("absent.csv --label label --out out.csv", "does not exist"),
    ],
)
def test_bad_input_ends_with_status_2_a_cause_and_no_file(run_ldaad, tmp_path, arguments, cause):
    result = run_ldaad(f"clean {arguments}")
    assert result.exit_code == 2 and cause in result.stderr
    assert [path.name for path in tmp_path.iterdir()] == ["in.csv"]


def test_an_ambiguous_file_names_the_option_that_resolves_it(run_ldaad):
    days = [f"0{1 + row % 7}/0{1 + row % 5}/2024" for row in range(len(TABLE))]
    TABLE.assign(day=days).to_csv("in.csv", index=False)
    result = run_ldaad("clean in.csv --label label --out out.csv")
    assert result.exit_code == 2 and "--date-order 'dmy'" in result.stderr
    assert run_ldaad("clean in.csv --label label --out out.csv --date-order dmy").exit_code == 0


def test_export_writes_a_workspace_s_decisions(run_ldaad):
    workspace = Workspace("team")
    session = create_review_session(workspace, add_table(workspace, TABLE))
    label = "jam" if TABLE.label[7] != "jam" else "ok"
    session.record_decisions([Decision(7, "relabel", "only", "first reviewer", label)])
    assert run_ldaad("export table.csv --workspace team --changes --out out.xlsx").exit_code == 0
    changes = pd.read_excel("out.xlsx", dtype=str, engine="openpyxl")
    columns = ["id", "ldaad_label", "ldaad_reviewer"]
    assert changes[columns].to_numpy().tolist() == [["00007", label, "first reviewer"]]
    assert "table.csv" in run_ldaad("export other --workspace team --out out.csv").stderr
    assert "no workspace" in run_ldaad("export --workspace typo --out out.csv").stderr


def test_add_keeps_the_file_s_bytes(run_ldaad, tmp_path):
    assert run_ldaad("add in.csv --workspace team --separator comma").exit_code == 0
    store = Workspace("team").datasets
    upload = store.list_uploads(store.list_datasets()[0].id)[0]
    assert store.get_upload_path(upload).read_bytes() == (tmp_path / "in.csv").read_bytes()
    assert upload.options == {"separator": "comma"}


def test_help_loads_no_heavy_library():
    command = [sys.executable, "-X", "importtime", "-m", "ldaad_core", "--help"]
    result = subprocess.run(command, capture_output=True, text=True, cwd=ROOT, check=True)
    imported_modules = {
        command_line.split("|")[-1].strip() for command_line in result.stderr.splitlines()
    }
    assert "clean" in result.stdout and not imported_modules & {
        "torch",
        "sklearn",
        "pandas",
        "streamlit",
    }
