import pytest

from ldaad_core.flows.alarms.exchange.file_names import get_dataset_file_stem, get_series_file_stem
from ldaad_core.flows.datasets import add_file


def test_distinct_series_get_distinct_file_names():
    names = ["10.0.0.1", "10.0.0.2", "a b", "a/b", "a_b", "s0", "S0", "..", "?"]
    names += ["x" * 100 + "1", "x" * 100 + "2"]
    stems = [get_series_file_stem(name, names) for name in names]
    assert stems[:2] == ["10.0.0.1", "10.0.0.2"]
    assert len({stem.lower() for stem in stems}) == len(names)
    assert not any("/" in stem or stem.startswith(".") for stem in stems)


@pytest.mark.parametrize(
    ("name", "expected"),
    [("pump.csv", "pump"), ("10.0.0.1.CSV.gz", "10.0.0.1"), ("pump v1.2", "pump_v1.2")],
)
def test_a_dataset_name_loses_only_its_file_extension(workspace, name, expected):
    assert get_dataset_file_stem(add_file(workspace, name, b"")) == expected
