"""`detect --save` replaces only the models of the series that it scored."""

import shutil
from pathlib import Path

import pandas as pd
import pytest

from ldaad_core.flows.alarms.archives.archive import read_archive
from tests.support.detect import create_fleet, read_tree, run_detect

pytestmark = pytest.mark.usefixtures("in_trained_directory")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("pump.csv --save models", "other files: 'fan/model.json'"),
        ("fleet.csv --save models", "other files"),
        ("pump.csv --save fleet", "holds the models of 's0', 's1'"),
        ("fleet.csv --model pump --save pump", "model of a single series"),
        ("fleet.csv --series s1 --time-zone Asia/Tokyo --save fleet", "expect the time zone"),
        ("watts.csv --series s1 --save fleet", "expect the units"),
        ("renamed.csv --series s1 --save fleet", "expect the channels"),
    ],
)
def test_a_save_that_would_lose_a_model_is_rejected(arguments, message):
    for name in ("pump", "fan"):
        shutil.copytree("pump", f"models/{name}")
    fleet = create_fleet("s0", "s1")
    fleet.assign(load=fleet["load"].map("{} W".format)).to_csv("watts.csv", index=False)
    fleet.rename(columns={"load": "heat"}).to_csv("renamed.csv", index=False)
    before = read_tree(".")
    assert message in run_detect(f"{arguments} --out out.csv", 2)
    assert read_tree(".") == before


@pytest.mark.parametrize(
    "arguments",
    [
        "s1.csv --model fleet --threshold 99",
        "fleet.csv --series s1 --model fleet --threshold 99",
        "fleet.csv --series s1 --seed 1",
        "short.csv --seed 1",
    ],
)
def test_the_models_of_other_series_are_kept(arguments):
    create_fleet("s1").to_csv("s1.csv", index=False)
    pd.concat([create_fleet("s0")[:5], create_fleet("s1")]).to_csv("short.csv", index=False)
    before = read_archive(Path("fleet"))
    run_detect(f"{arguments} --save fleet --out out.csv")
    after = read_archive(Path("fleet"))
    assert after.models["s0"] == before.models["s0"]
    assert after.models["s1"] != before.models["s1"]
    assert after.ranges == before.ranges


def test_new_series_are_added_beside_the_saved_ones():
    create_fleet("s2", "s3").to_csv("more.csv", index=False)
    before = read_archive(Path("fleet")).models
    run_detect("more.csv --save fleet --out out.csv")
    after = read_archive(Path("fleet")).models
    assert list(after) == ["s0", "s1", "s2", "s3"]
    assert {name: after[name] for name in before} == before


@pytest.mark.parametrize("directory", ["pump", "new"])
def test_a_failed_output_leaves_the_model_as_it_was(directory):
    before = read_tree(".")
    too_long_name = "x" * 300 + ".csv"
    arguments = f"pump.csv --model pump --threshold 99 --save {directory} --out {too_long_name}"
    assert "could not be written" in run_detect(arguments, 2)
    assert read_tree(".") == before


def test_a_save_that_was_killed_between_two_files_is_rolled_back():
    before = read_tree("fleet")
    Path("fleet/.previous/1").mkdir(parents=True)
    Path("fleet/1/model.json").rename("fleet/.previous/1/model.json")
    run_detect("fleet.csv --model fleet --series s1 --save fleet --out out.csv")
    assert read_tree("fleet") == before
