import pandas as pd
from click.testing import CliRunner

from harness.tables import simulate_noisy_table
from ldaad_core.cli import main


def test_evaluate_prints_its_scores_and_writes_them_or_their_plot(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    simulate_noisy_table(400, noise=0)[0].to_csv("in.csv", index=False)
    for output_name in ("out.csv", "out.html"):
        command_line = f"evaluate in.csv --label label --ratio 0.3 --out {output_name}"
        result = CliRunner().invoke(main, command_line.split())
        assert result.exit_code == 0
    score = f"{pd.read_csv('out.csv').with_cleaning[0]:.3f}".rstrip("0")
    assert score in result.stdout and f"<td>{score}" in (tmp_path / "out.html").read_text("utf-8")
