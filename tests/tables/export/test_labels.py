"""Labels that differ only in spelling, such as 3.1 and 3.10, stay distinct in every export."""

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner

from harness.tables import add_table
from ldaad_core import read_table
from ldaad_core.cli import main
from ldaad_core.flows import datasets
from ldaad_core.flows.results.predictions import export_predictions
from ldaad_core.flows.review.exports import export_review
from ldaad_core.flows.review.registry import ReviewRegistry
from ldaad_core.jobs.worker import execute_run
from ldaad_core.tables.export.writer import write_table
from ldaad_core.workspace.records import Decision

pytestmark = pytest.mark.parametrize("file_format", ["xlsx", "parquet", "jsonl"])
LABEL_PAIRS = [("3.1", "3.10"), ("7", "007"), ("1000", "1e3"), ("3.2", "3.10")]


def make_table(labels):
    return pd.DataFrame(
        {
            "load": np.random.default_rng(0).normal(size=80) + np.tile([0, 9], 40),
            "label": [*labels] * 40,
        }
    )


def read_cells(content):
    return read_table(content).cells.astype(str)


@pytest.mark.parametrize("labels", LABEL_PAIRS)
def test_review_exports_keep_labels(workspace, labels, file_format):
    table = make_table(labels)
    context = ReviewRegistry(workspace).open_context(add_table(workspace, table))
    context.save_entries([Decision(1, "relabel", "action", "reviewer", label=labels[0])])
    cells = read_cells(export_review(context, "table", file_format))
    assert cells["label"].tolist() == cells["ldaad_given"].tolist() == table["label"].tolist()
    assert cells["ldaad_label"][:4].tolist() == [labels[0]] * 3 + [labels[1]]
    changes = read_cells(export_review(context, "changes", file_format))
    assert changes.loc[0, ["ldaad_label", "label"]].tolist() == [*labels]
    log = read_cells(export_review(context, "log", file_format))
    assert log.loc[0, ["label", "given"]].tolist() == [*labels]


def test_clean_keeps_labels(tmp_path, file_format):
    table, source, output = (
        make_table(("3.2", "3.10")),
        tmp_path / "in.csv",
        tmp_path / f"out.{file_format}",
    )
    table.to_csv(source, index=False)
    result = CliRunner().invoke(main, ["clean", str(source), "--label=label", f"--out={output}"])
    assert result.exit_code == 0, result.output
    for name in ("label", "ldaad_proposed", "ldaad_label"):
        assert read_cells(output)[name].tolist() == table["label"].tolist()


def test_predictions_keep_labels(workspace, file_format):
    table = make_table(("3.2", "3.10"))
    new = datasets.add_file(workspace, "new.csv", table.to_csv(index=False).encode())
    options = {"table": new.id, "automatic": False}
    run = workspace.runs.add(add_table(workspace, table).id, "predict", options, author="tester")
    execute_run(workspace, run)
    content = export_predictions(workspace, workspace.runs.get(run.id), file_format)
    cells = read_cells(content)
    assert cells["label"].tolist() == cells["ldaad_predicted"].tolist() == table["label"].tolist()


def test_colliding_codes_stay_text_and_measurements_become_numbers(file_format):
    table = read_table(b"firmware,load\n3.1,1.50\n3.10,2.25\n")
    cells = read_table(write_table(table, pd.DataFrame(), file_format)).cells
    assert cells.to_dict("list") == {"firmware": ["3.1", "3.10"], "load": [1.5, 2.25]}
