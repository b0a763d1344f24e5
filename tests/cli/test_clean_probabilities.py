"""`ldaad clean --pred-probs`."""

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner

from ldaad_core.cli import main

RNG = np.random.default_rng(0)
IS_FAULT, IS_WRONG = RNG.random(400) < 0.3, np.arange(400) % 20 == 0
P_FAULT = np.where(IS_FAULT, 0.9, 0.1) + RNG.uniform(-0.08, 0.08, 400).round(3)
# The only feature is noise, so only the probabilities can reveal the wrong labels.
TABLE = pd.DataFrame(
    {
        "noise": RNG.normal(size=400),
        "P(fault)": P_FAULT,
        "P(no fault)": 1 - P_FAULT,
        "label": np.where(IS_FAULT != IS_WRONG, "Fault", "no fault"),
    }
)


@pytest.fixture
def run_clean(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def run(table, *columns):
        table.to_csv("in.csv", index=False)
        options = [f"--pred-probs={column}" for column in columns]
        arguments = ["clean", "in.csv", "--label", "label", "--out", "out.csv", *options]
        return CliRunner().invoke(main, arguments)

    return run


@pytest.mark.parametrize(
    ("table", "columns"),
    [
        (TABLE, ["P(no fault)", "P(fault)"]),
        (TABLE.drop(columns="noise"), ["P(*"]),
        (TABLE.drop(columns="P(no fault)").rename(columns={"P(fault)": "score"}), ["fault=score"]),
    ],
)
def test_probability_columns_rank_the_wrong_labels_first(run_clean, table, columns):
    assert run_clean(table, *columns).exit_code == 0
    top_rows = pd.read_csv("out.csv").ldaad_p_wrong.nlargest(20).index
    assert IS_WRONG[top_rows].all()


@pytest.mark.parametrize(
    ("table", "columns", "message"),
    [
        (TABLE, ["noise"], "CLASS=noise"),
        (TABLE.assign(not_fault=0.5), ["not_fault"], "CLASS=not_fault"),
        (TABLE, ["proba_*"], "There is no column 'proba_*'"),
        (TABLE, ["leak=P(fault)"], "no row is labelled"),
        (TABLE, ["P(fault)", "fault=P(no fault)"], "another column already"),
        (TABLE.assign(score=100 * P_FAULT), ["fault=score"], "a probability from 0 to 1"),
        (TABLE.assign(score=pd.Series(P_FAULT).drop(4)), ["fault=score"], "no value in row 6"),
        (TABLE.assign(label=np.where(IS_WRONG, "leak", TABLE.label)), ["P(*"], "for 'leak'"),
    ],
)
def test_unusable_probability_columns_are_refused(run_clean, table, columns, message):
    result = run_clean(table, *columns)
    assert result.exit_code != 0 and message in result.stderr
