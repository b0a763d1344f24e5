import shutil

import pytest

from tests.support.detect import create_fleet, run_detect


@pytest.fixture(scope="session")
def trained_directory(tmp_path_factory):
    """`fleet.csv` with its models in `fleet`, and `pump.csv` with its model in `pump`."""
    directory = tmp_path_factory.mktemp("trained")
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(directory)
        create_fleet("s0", "s1").to_csv("fleet.csv", index=False)
        create_fleet("s0")[["time", "load"]].to_csv("pump.csv", index=False)
        for name in ("fleet", "pump"):
            run_detect(f"{name}.csv --save {name} --out {name}-scores.csv")
    return directory


@pytest.fixture
def in_trained_directory(trained_directory, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(trained_directory, tmp_path / "trained"))
