import doctest
import importlib
import re
import shlex

import pytest
from click.testing import CliRunner

from harness.app import ROOT
from ldaad_core.cli import main
from tests.support.releases.manual import MANUAL_PAGES, extract_code_blocks

DOCTEST_MODULES = [
    ".".join(path.relative_to(ROOT).with_suffix("").parts)
    for path in sorted((ROOT / "ldaad_core").rglob("*.py"))
    if ">>>" in path.read_text("utf-8")
]


@pytest.mark.parametrize("name", ["README.md", "docs/python.md", "docs/formats.md"])
def test_python_examples_run(name, example_files):
    examples = extract_code_blocks(ROOT / name, "python")
    assert examples
    exec("\n".join(examples), {})


def test_readme_commands_run(example_files, tmp_path):
    lines = "".join(extract_code_blocks(ROOT / "README.md", "sh")).splitlines()
    commands = [shlex.split(line, comments=True)[1:] for line in lines if line.startswith("ldaad ")]
    assert {"clean", "detect"} <= {command[0] for command in commands}
    for command in commands:
        if command[0] != "app":
            assert CliRunner().invoke(main, command).exit_code == 0
            assert (tmp_path / command[command.index("--out") + 1]).exists()


@pytest.mark.parametrize("module", DOCTEST_MODULES)
def test_docstring_examples_run(module):
    result = doctest.testmod(importlib.import_module(module))
    assert result.attempted and not result.failed


def test_every_command_and_option_is_documented():
    manual = (ROOT / "docs" / "cli.md").read_text("utf-8")
    for name, command in main.commands.items():
        assert f"ldaad {name}" in manual
        flags = [flag for option in command.params for flag in option.opts if flag.startswith("--")]
        assert [flag for flag in flags if flag not in manual] == []


@pytest.mark.parametrize("page", MANUAL_PAGES, ids=lambda page: page.name)
def test_relative_links_resolve(page):
    targets = re.findall(r"\]\((?!https?:|#)([^)#]+)", page.read_text("utf-8"))
    assert [target for target in targets if not (page.parent / target).exists()] == []
