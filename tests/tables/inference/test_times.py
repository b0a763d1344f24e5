"""Parsing of timestamp formats, date orders and time zones."""

import io

import numpy as np
import pandas as pd
import pytest

from ldaad_core.errors import AmbiguousInput, InputError
from ldaad_core.tables.reader import read_table
from ldaad_core.tables.roles.series import guess_series_roles
from ldaad_core.tables.roles.series_data import extract_series

TIMES = pd.DatetimeIndex(
    pd.date_range("2024-01-30 23:59", periods=30, freq="97min", unit="ns"), freq=None
)
MILLISECOND_TIMES = TIMES + pd.Timedelta("123ms")
SERIAL_DATES = (MILLISECOND_TIMES - pd.Timestamp("1899-12-30")) / pd.Timedelta(days=1)


def make_csv(**columns):
    frame = pd.DataFrame(columns)
    return frame.assign(value=np.arange(len(frame)) + 0.5).to_csv(index=False).encode()


def read_time_index(data, time=None, **options):
    table = read_table(data, **options)
    (series,) = extract_series(table, guess_series_roles(table, time=time))
    assert list(series.frame) == ["value"]
    return series.frame.index.rename(None)


@pytest.mark.parametrize(
    "pattern",
    [
        "%Y-%m-%d %H:%M:%S",
        "%Y-%m-%dT%H:%M:%S",
        "%Y/%m/%d %H:%M",
        "%d.%m.%Y %H:%M:%S",
        "%d/%m/%y %H:%M",
        "%m/%d/%Y %I:%M:%S %p",
        "%m/%d/%Y, %I:%M\u202f%p",
        "%d %b %Y %H:%M",
        "%d-%b-%y %H:%M:%S",
        "%A, %B %d, %Y %H:%M",
        "%Y%m%d%H%M%S",
        "%Y%m%dT%H%M%S",
    ],
)
def test_naive_time_formats_are_parsed(pattern):
    pd.testing.assert_index_equal(
        read_time_index(make_csv(time=TIMES.strftime(pattern))), TIMES, exact=True
    )


@pytest.mark.parametrize(
    "cells",
    [
        MILLISECOND_TIMES.strftime("%Y-%m-%dT%H:%M:%S.%fZ"),
        MILLISECOND_TIMES.strftime("%Y-%m-%d %H:%M:%S,%f UTC"),
        (MILLISECOND_TIMES + pd.Timedelta("5h30min")).strftime("%Y-%m-%d %H:%M:%S.%f+05:30"),
        (MILLISECOND_TIMES - pd.Timedelta("8h")).strftime("%d.%m.%Y %H:%M:%S.%f -0800"),
        MILLISECOND_TIMES.asi8 / 1e9,
        MILLISECOND_TIMES.asi8 // 10**6,
        MILLISECOND_TIMES.asi8 // 10**3,
        MILLISECOND_TIMES.asi8,
    ],
)
def test_zoned_times_and_epochs_are_parsed_as_utc(cells):
    content, expected = make_csv(timestamp=cells), MILLISECOND_TIMES.tz_localize("UTC")
    assert read_table(content).frame["timestamp"].dtype == expected.dtype
    pd.testing.assert_index_equal(read_time_index(content).tz_convert("UTC"), expected)


def test_epochs_are_detected_under_any_column_name():
    data = make_csv(when=TIMES.asi8 // 10**9)
    assert read_time_index(data).equals(TIMES.tz_localize("UTC"))
    assert str(read_time_index(data, time="when", time_zone="Asia/Tokyo").tz) == "Asia/Tokyo"


def test_serial_dates_and_date_cells_are_parsed():
    assert read_time_index(make_csv(time=SERIAL_DATES)).equals(MILLISECOND_TIMES)
    assert read_time_index(make_csv(date=[45322, 45323]))[0] == pd.Timestamp("2024-01-31")
    output = io.BytesIO()
    pd.DataFrame({"time": MILLISECOND_TIMES, "value": 1.5}).to_excel(output, index=False)
    assert read_time_index(output.getvalue()).equals(MILLISECOND_TIMES)


def test_a_duration_is_not_a_date():
    frame = read_table(make_csv(response_time=[45322.5, 45400.25])).frame
    assert frame["response_time"].tolist() == [45322.5, 45400.25]


@pytest.mark.parametrize("chosen", [None, "Date", "Time"])
@pytest.mark.parametrize(("day", "clock"), [("%d.%m.%Y", "%H:%M:%S"), ("%Y%m%d", "%I:%M %p")])
def test_date_and_time_columns_are_combined(day, clock, chosen):
    data = make_csv(Date=TIMES.strftime(day), Time=TIMES.strftime(clock))
    assert read_time_index(data, time=chosen).equals(TIMES)


def test_digit_only_date_and_time_columns_are_combined():
    data = make_csv(date=TIMES.strftime("%Y%m%d"), time=TIMES.strftime("%H%M%S"))
    assert read_time_index(data).equals(TIMES)


@pytest.mark.parametrize("day", ["%d/%m/%Y", "%m/%d/%Y"])
def test_regular_steps_determine_the_date_order(day):
    times = pd.date_range("2024-03-01", periods=72, freq="h")
    assert read_time_index(make_csv(time=times.strftime(f"{day} %H:%M"))).equals(times)
    assert read_time_index(make_csv(date=times.strftime(day), time=times.strftime("%H:%M"))).equals(
        times
    )


def test_undetermined_date_order_is_ambiguous():
    data = make_csv(date=["01/01/2024", "01/02/2024", "01/03/2024", "01/04/2024"])
    with pytest.raises(AmbiguousInput, match="'01/02/2024' in column 'date', row 3") as raised:
        read_table(data)
    assert (raised.value.option, raised.value.choices) == ("date_order", ("dmy", "mdy"))
    assert read_time_index(data, date_order="dmy")[1] == pd.Timestamp("2024-02-01")
    assert read_time_index(data, date_order="mdy")[1] == pd.Timestamp("2024-01-02")


def test_mixed_date_orders_raise_input_error():
    days = [f"{day}/01/2024" for day in range(13, 25)]
    with pytest.raises(InputError, match="'01/25/2024' in column 'date', row 14"):
        read_time_index(make_csv(date=[*days, "01/25/2024"]))


def test_invalid_date_is_named_in_the_error():
    with pytest.raises(InputError, match="'2024-02-30' in column 'date', row 4"):
        read_time_index(make_csv(date=["2024-02-27", "2024-02-28", "2024-02-30"]))


@pytest.mark.parametrize("step", ["15min", "1h"])
@pytest.mark.parametrize("direction", [1, -1])
def test_repeated_dst_hour_is_resolved_in_a_named_zone(step, direction):
    times = pd.date_range("2024-10-26 22:00", periods=30, freq=step, tz="Europe/Berlin")
    data = make_csv(time=times.strftime("%Y-%m-%d %H:%M")[::direction])
    assert read_time_index(data, time_zone="Europe/Berlin").equals(times.as_unit("ns"))
    assert len(read_time_index(data)) == 30


def test_offsets_that_change_are_the_same_instants():
    times = pd.date_range("2024-10-27", periods=6, freq="h", tz="Europe/Berlin", unit="ns")
    assert read_time_index(make_csv(time=times)).equals(times)


def test_mixed_naive_and_zoned_times_are_ambiguous():
    data = make_csv(time=["2024-01-01 10:00:00Z", "2024-01-01 12:00:00"])
    with pytest.raises(AmbiguousInput, match="row 3") as raised:
        read_table(data)
    assert raised.value.option == "time_zone"
    assert read_time_index(data, time_zone="Europe/Berlin").hour.tolist() == [11, 12]


@pytest.mark.parametrize("pattern", ["%Y-%m", "%b %Y", "%a %b %d %H:%M:%S %Y", "%d/%b/%Y:%H:%M:%S"])
def test_month_and_log_formats_are_parsed(pattern):
    months = pd.date_range("2023-11-01", periods=5, freq="MS")
    assert read_time_index(make_csv(when=months.strftime(pattern))).equals(months)
