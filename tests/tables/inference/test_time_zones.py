"""The named time zone of a series' index."""

import pandas as pd
import pytest

from ldaad_core.tables.conventions import get_conventions, read_table_like
from ldaad_core.tables.reader import read_table
from ldaad_core.tables.roles.series import guess_series_roles
from ldaad_core.tables.roles.series_data import extract_series


def make_times(zone, start="2026-01-01", day_count=365):
    return pd.date_range(start, periods=day_count * 2, freq="12h", tz=zone, unit="ns")


def make_csv(times, layout=None):
    cells = times.strftime(layout) if layout else [time.isoformat() for time in times]
    return pd.DataFrame({"time": cells, "load": 1.5}).to_csv(index=False).encode()


def load_series(table):
    return extract_series(table, guess_series_roles(table))[0]


@pytest.mark.parametrize(
    ("zone", "layout"),
    [
        ("Europe/Berlin", None),
        ("Europe/Berlin", "%d.%m.%Y %H:%M %Z"),
        ("Europe/London", None),
        ("America/New_York", "%Y-%m-%d %H:%M:%S%z"),
        ("America/St_Johns", None),
        ("Asia/Kolkata", None),
    ],
)
def test_zone_is_inferred_from_offsets_and_instants_are_kept(zone, layout):
    series = load_series(read_table(make_csv(make_times(zone), layout)))
    assert series.frame.index.equals(make_times(zone))
    assert any(zone in note for note in series.notes)


@pytest.mark.parametrize("zone", ["UTC", "Asia/Tokyo"])
def test_given_zone_overrides_the_offsets(zone):
    times = make_times("Europe/Berlin")
    series = load_series(read_table(make_csv(times), time_zone=zone))
    assert series.frame.index.equals(times.tz_convert(zone))


@pytest.mark.parametrize("layout", [None, "%Y-%m-%dT%H:%M:%SZ", "%Y-%m-%d %H:%M UTC"])
def test_utc_stays_utc_without_a_note(layout):
    series = load_series(read_table(make_csv(make_times("UTC"), layout)))
    assert (str(series.frame.index.tz), series.notes) == ("UTC", [])


def test_offsets_that_fit_no_zone_fall_back_to_utc():
    content = b"time,load\n2026-01-01T00:00+01:00,1\n,3\n2026-01-02T00:00-07:00,2\n"
    series = load_series(read_table(content))
    assert str(series.frame.index.tz) == "UTC"
    assert any("No time zone" in note for note in series.notes)


@pytest.mark.parametrize(
    ("stored", "expected"), [("Europe/Paris", "Europe/Paris"), ("+05:30", "Asia/Kolkata")]
)
def test_parquet_zone_is_kept(stored, expected):
    content = pd.DataFrame({"time": make_times(stored), "load": 1.5}).to_parquet()
    assert load_series(read_table(content)).frame.index.equals(make_times(expected))


@pytest.mark.parametrize(("zone", "has_warning"), [("Europe/Paris", False), ("Africa/Lagos", True)])
def test_later_file_takes_the_zone_of_the_first(zone, has_warning):
    first = read_table(make_csv(make_times(zone, day_count=10)))
    assert any("one UTC offset" in note for note in load_series(first).notes)
    times = make_times(zone, "2026-07-01", 10)
    later = load_series(read_table_like(make_csv(times), get_conventions(first)))
    assert later.frame.index.equals(times.tz_convert("Europe/Berlin"))
    assert any("do not fit" in note for note in later.notes) is has_warning
