"""The wheel, installed outside the checkout, with the test environment's libraries."""

import os
import subprocess
import sys

import pandas as pd
import pytest
from playwright.sync_api import expect

from harness.app import ROOT, AppServer
from harness.tables import simulate_noisy_table
from ldaad_core.demo.sensor import simulate_sensor


@pytest.fixture(scope="module")
def install_directory(tmp_path_factory):
    directory = tmp_path_factory.mktemp("site")
    install = ["install", "--quiet", "--no-deps", "--no-build-isolation", "--no-index", "--target"]
    subprocess.run([sys.executable, "-m", "pip", *install, directory, ROOT], check=True)
    return directory


def test_only_the_package_is_installed(install_directory):
    names = {
        path.name for path in install_directory.iterdir() if not path.name.endswith(".dist-info")
    }
    assert names == {"ldaad_core", "bin"}


def test_the_three_commands_work(install_directory, page, tmp_path):
    executable, env = install_directory / "bin" / "ldaad", {"PYTHONPATH": str(install_directory)}
    simulate_noisy_table(300)[0].to_csv(tmp_path / "table.csv", index=False)
    simulate_sensor()[0].head(1500).to_csv(tmp_path / "series.csv", index=False)
    columns_by_command = {
        "clean table.csv --label label": "ldaad_label",
        "detect series.csv": "ldaad_alarm",
    }
    for line, column in columns_by_command.items():
        command = [executable, *line.split(), "--out", "out.csv"]
        subprocess.run(command, cwd=tmp_path, env=os.environ | env, check=True)
        assert column in pd.read_csv(tmp_path / "out.csv")

    server = AppServer(tmp_path / "workspace", env=env, command=[executable]).start(cwd=tmp_path)
    try:
        page.goto(server.url)
        demo_button = page.get_by_role("button", name="Try a real table")
        expect(page.get_by_role("button", name="Start with the pump")).to_have_css(
            "background-color", "rgb(11, 98, 164)"
        )
        demo_button.click()
        page.get_by_role("button", name="Review the suspects").click()
        expect(page.locator(".labels")).to_contain_text("malignant")
    finally:
        server.kill()
