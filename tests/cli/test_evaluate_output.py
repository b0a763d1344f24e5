import pytest
from click.testing import CliRunner

from harness.tables import simulate_noisy_table
from ldaad_core.cli import main


@pytest.mark.parametrize("name", ["table.csv", "table.html"])
@pytest.mark.parametrize("is_link", [False, True])
def test_evaluate_refuses_to_overwrite_its_input(tmp_path, name, is_link):
    source = output = tmp_path / name
    content = simulate_noisy_table(100)[0].to_csv(index=False).encode()
    source.write_bytes(content)
    if is_link:
        output = tmp_path / "link.html"
        output.hardlink_to(source)
    result = CliRunner().invoke(main, ["evaluate", str(source), "--label=label", f"--out={output}"])
    assert result.exit_code == 2
    assert "is the input itself" in result.stderr
    assert source.read_bytes() == content
