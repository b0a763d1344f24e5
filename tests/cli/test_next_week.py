"""Tickets, appends, versions and the saved classifier, from the command line."""

import json
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import safetensors.numpy
from click.testing import CliRunner

from harness.tables import add_table, create_review_session, simulate_noisy_table
from ldaad_core.cli import main
from ldaad_core.flows.results.classifier import train_on_labels
from ldaad_core.flows.results.classifier_files import encode_zip, load_classifier
from ldaad_core.flows.results.predictions import export_classifier
from ldaad_core.flows.review.registry import ReviewRegistry
from ldaad_core.labels.evaluation.classifier import predict_class_probabilities
from ldaad_core.tables.reader import read_table
from ldaad_core.tables.roles.labelled import guess_roles
from ldaad_core.workspace.records import Decision
from tests.support.latencies import make_latency_table
from tests.support.tickets import simulate_ticketed_readings

TABLE = simulate_noisy_table()[0]


@pytest.fixture(autouse=True)
def in_temporary_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(scope="module")
def classifier_path(tmp_path_factory):
    """The directory that `clean --save` writes for `TABLE` in two files."""
    directory = tmp_path_factory.mktemp("classifier")
    TABLE[:100].to_csv(directory / "a.csv", index=False)
    TABLE[100:].to_parquet(directory / "b.parquet")
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(directory)
        output = run_ldaad("clean a.csv b.parquet --label label --out out.csv --save model")
    assert "600 rows" in output
    return directory / "model"


def run_ldaad(command_line, exit_code=0):
    result = CliRunner().invoke(main, command_line)
    assert result.exit_code == exit_code, result.output or result.exception
    return result.output


def test_clean_takes_tickets_and_writes_the_corrected_ones():
    readings, tickets, truth = simulate_ticketed_readings()
    readings.to_csv("readings.csv", index=False)
    tickets.to_csv("tickets.csv", index=False, sep=";")
    run_ldaad("clean readings.csv --intervals tickets.csv --out a.csv --out-intervals b.csv")
    cleaned = pd.read_csv("a.csv")
    assert cleaned[list(readings)].equals(pd.read_csv("readings.csv"))
    assert (cleaned["ldaad_given"] != truth).sum() == 20
    assert (cleaned["ldaad_proposed"] == truth).all()
    assert set(pd.read_csv("b.csv")["note"]) == set(tickets["note"])
    run_ldaad("add readings.csv --intervals b.csv --workspace w")
    run_ldaad("export --workspace w --out c.csv")
    assert pd.read_csv("c.csv")["ldaad_given"].equals(
        cleaned["ldaad_label"].fillna(cleaned["ldaad_given"])
    )
    run_ldaad("export --workspace w --intervals --out d.csv")
    assert Path("d.csv").read_bytes() == Path("b.csv").read_bytes()


def test_add_appends_and_makes_versions(workspace):
    session = create_review_session(workspace, add_table(workspace, TABLE[:200]))
    session.record_decisions([Decision(row, "exclude", str(row), "ana") for row in (1, 2)])
    TABLE[190:400].to_csv("new.csv", index=False)
    output = run_ldaad("add new.csv --append-to table.csv --workspace workspace")
    assert "Added 200 rows" in output and "Skipped 10 rows" in output and "new suspects" in output
    TABLE.drop(index=2)[::-1].to_csv("v2.csv", index=False)
    output = run_ldaad("add v2.csv --version-of table.csv --key id --workspace workspace")
    assert "1 decision matched no row" in output and "4,00002,excluded,,ana" in output
    run_ldaad("export 'table.csv (new version)' --changes --out c.csv --workspace workspace")
    assert pd.read_csv("c.csv", dtype=str)["id"].tolist() == ["00001"]
    output = run_ldaad("add c.csv --decisions-for table.csv --workspace workspace")
    assert "1 row had that decision already" in output


def test_predict_has_learned_the_cleaned_labels(classifier_path):
    new_rows, truth = simulate_noisy_table(100, seed=1)
    pd.concat([TABLE, new_rows]).drop(columns="label").iloc[:, ::-1].to_csv("new.csv", index=False)
    run_ldaad(f"predict new.csv --model {classifier_path} --out out.csv")
    output, cleaned = pd.read_csv("out.csv"), pd.read_csv(classifier_path.parent / "out.csv")
    assert list(output)[4:] == ["ldaad_predicted", "ldaad_confidence"]
    predicted, is_relabelled = output["ldaad_predicted"], cleaned["ldaad_action"] == "relabel"
    assert is_relabelled.any()
    assert (predicted[:600] == cleaned["ldaad_label"])[is_relabelled].all()
    assert (predicted[600:] == truth).mean() >= 0.97
    TABLE.drop(columns="flow").to_csv("new.csv", index=False)
    assert "lacks 'flow'" in run_ldaad(f"predict new.csv --model {classifier_path} --out a.csv", 2)


def test_the_download_reads_a_new_table_in_the_training_units(workspace):
    context = ReviewRegistry(workspace).open_context(add_table(workspace, make_latency_table()))
    Path("model.zip").write_bytes(export_classifier(context, apply_unreviewed=False))
    Path("new.csv").write_text("latency\n200 ms\n")
    assert "1 'ok'" in run_ldaad("predict new.csv --model model.zip --out out.csv")


@pytest.mark.parametrize("seed", range(2))
def test_a_stored_forest_gives_scikit_learns_probabilities(seed):
    frame = simulate_noisy_table(200, 0.3, seed)[0]
    frame = frame.mask(np.random.default_rng(seed).random(frame.shape) < 0.1)
    table = read_table(frame.to_csv(index=False).encode())
    roles, labels = guess_roles(table, "label"), table.frame["label"]
    Path("model.zip").write_bytes(encode_zip(train_on_labels(table, roles, labels, seed)))
    classifier, features = load_classifier(Path("model.zip")), table.frame[list(roles.features)]
    codes = pd.factorize(labels, sort=True)[0]
    np.testing.assert_allclose(
        classifier.forest.predict_probabilities(classifier.encoder.transform(features)),
        predict_class_probabilities(features, codes, features, 3, seed),
        atol=1e-6,
    )


@pytest.mark.parametrize(
    "corrupt",
    [
        lambda metadata, arrays: arrays["children"].fill(0),
        lambda metadata, arrays: arrays["features"].fill(10**6),
        lambda metadata, arrays: arrays["roots"].fill(10**9),
        lambda metadata, arrays: arrays["leaves"].fill(np.nan),
        lambda metadata, arrays: arrays.pop("thresholds"),
        lambda metadata, arrays: metadata["classes"].pop(),
        lambda metadata, arrays: metadata["encoders"].pop(),
        lambda metadata, arrays: metadata["schema"]["conventions"].update(decimal="("),
        lambda metadata, arrays: metadata.update(format=2),
    ],
)
def test_a_corrupt_classifier_is_refused(classifier_path, corrupt):
    directory = Path(shutil.copytree(classifier_path, "model"))
    metadata = json.loads((directory / "classifier.json").read_text())
    arrays = safetensors.numpy.load_file(directory / "forest.safetensors")
    arrays = {name: array.copy() for name, array in arrays.items()}
    corrupt(metadata, arrays)
    (directory / "classifier.json").write_text(json.dumps(metadata))
    safetensors.numpy.save_file(arrays, directory / "forest.safetensors")
    TABLE.to_csv("new.csv", index=False)
    assert "cannot be used" in run_ldaad("predict new.csv --model model --out out.csv", 2)
    assert not Path("out.csv").exists()


def test_save_and_model_refuse_a_directory_of_other_files():
    Path("notes").mkdir()
    TABLE.to_csv("notes/in.csv", index=False)
    command = "clean notes/in.csv --label label --out out.csv --save notes"
    assert "holds other files" in run_ldaad(command, 2)
    assert "no classifier" in run_ldaad("predict notes/in.csv --model notes --out out.csv", 2)
    assert "cannot be used" in run_ldaad("predict notes/in.csv --model notes/in.csv --out a.csv", 2)
