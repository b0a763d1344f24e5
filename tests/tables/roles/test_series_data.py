"""Extraction of series from a table, and mapping of results to its rows."""

import json
from dataclasses import asdict

import numpy as np
import pandas as pd
import pytest

from ldaad_core.errors import InputError
from ldaad_core.tables.reader import read_table
from ldaad_core.tables.roles.series import SeriesRoles, guess_series_roles, is_series_table
from ldaad_core.tables.roles.series_data import extract_series, map_results_to_table_rows

TIMES = pd.date_range("2024-01-31", periods=12, freq="h", unit="ns")
VALUES = np.arange(12) * 1.5 + 0.25


def make_table(frame=None, **columns):
    return read_table(pd.DataFrame(frame or columns).to_csv(index=False).encode())


def load_series(table, **roles):
    return extract_series(table, guess_series_roles(table, **roles))


def map_first_channel_to_rows(table, series_list):
    """Map each series' first channel to the table's rows, as the result column `echo`."""
    results = [series.frame.iloc[:, :1].set_axis(["echo"], axis=1) for series in series_list]
    return map_results_to_table_rows(table, series_list, results)


@pytest.mark.parametrize("times", [{}, {"time": range(1, 13)}, {"t": range(12)}, {"": range(12)}])
def test_absent_or_counter_time_column_gives_row_numbers(times):
    (series,) = load_series(make_table({**times, "value": VALUES}))
    assert series.frame.index.tolist() == list(range(12))
    assert series.frame.to_dict("list") == {"value": VALUES.tolist()}


@pytest.mark.parametrize("order", [np.arange(12)[::-1], np.random.default_rng(0).permutation(12)])
def test_rows_are_sorted_for_the_model_and_results_return_in_the_files_order(order):
    table = make_table(time=TIMES[order], value=VALUES[order])
    (series,) = load_series(table)
    assert series.frame.index.equals(TIMES)
    assert series.frame["value"].tolist() == VALUES.tolist()
    assert map_first_channel_to_rows(table, [series])["echo"].tolist() == VALUES[order].tolist()


def test_repeated_times_lose_no_row_and_the_rule_is_stated():
    table = make_table(time=TIMES[[0, 1, 2, 1, 2, 3]], value=VALUES[:6])
    (series,) = load_series(table)
    assert series.frame["value"].tolist() == VALUES[[0, 1, 3, 2, 4, 5]].tolist()
    assert any("2 rows" in note and "all are kept" in note for note in series.notes)
    assert map_first_channel_to_rows(table, [series])["echo"].tolist() == VALUES[:6].tolist()


def test_empty_cells_and_missing_times_are_not_filled_in():
    (series,) = load_series(make_table(time=TIMES[[0, 1, 7]], value=[1.5, None, 2.5]))
    assert series.frame.index.equals(TIMES[[0, 1, 7]])
    np.testing.assert_equal(series.frame["value"].to_numpy(), [1.5, np.nan, 2.5])


def test_row_without_a_time_is_reported_and_keeps_its_index():
    table = make_table(time=[TIMES[0], None, TIMES[2]], value=VALUES[:3])
    (series,) = load_series(table)
    assert any("row 3" in note for note in series.notes)
    result = map_results_to_table_rows(table, [series], [pd.DataFrame({"alarm": [True, False]})])
    assert result["alarm"].tolist() == [True, pd.NA, False]


def create_results_without_alarms(series):
    return pd.DataFrame({"score": 0.0, "alarm": False}, index=series.frame.index)


def test_a_row_with_no_value_in_any_channel_has_null_results():
    table = make_table(time=TIMES[[2, 1, 0]], flow=[None, None, 2.5], heat=[None, 1.5, 3.5])
    (series,) = load_series(table)
    result = map_results_to_table_rows(table, [series], [create_results_without_alarms(series)])
    np.testing.assert_equal(result["score"].to_numpy(), [np.nan, 0.0, 0.0])
    assert result["alarm"].tolist() == [pd.NA, False, False]


def test_separate_series_have_null_results_at_their_own_gaps():
    table = make_table(time=TIMES[:4], flow=[1.5, None, 2.5, None], heat=[None, 3.5, None, 4.5])
    series_list = load_series(table, split=True)
    result = map_results_to_table_rows(
        table, series_list, list(map(create_results_without_alarms, series_list))
    )
    assert result["alarm_flow"].tolist() == [False, pd.NA, False, pd.NA]
    assert result["alarm_heat"].tolist() == [pd.NA, False, pd.NA, False]
    assert result["alarm_flow"].dtype == "boolean"


def test_constant_huge_and_tiny_channels_keep_their_values():
    columns = {"flat": [5.0] * 12, "huge": 1.7e12 + VALUES, "tiny": VALUES * 1e-9}
    (series,) = load_series(make_table(time=TIMES, **columns))
    pd.testing.assert_frame_equal(series.frame.reset_index(drop=True), pd.DataFrame(columns))


@pytest.mark.parametrize(
    ("name", "flag_values"), [("label", (0, 1)), ("is_anomaly", (False, True))]
)
def test_a_label_column_gives_incidents_not_a_channel(name, flag_values):
    flags = [flag_values[row in (2, 3, 11)] for row in range(12)]
    (series,) = load_series(make_table({"time": TIMES, "value": VALUES, name: flags}))
    assert list(series.frame) == ["value"]
    assert series.incidents.to_numpy().tolist() == [
        [TIMES[2], TIMES[3], "incident"],
        [TIMES[11], TIMES[11], "incident"],
    ]


def test_binary_column_is_a_channel_and_result_columns_are_not():
    table = make_table(time=TIMES, value=VALUES, pump_on=[0, 1] * 6, ldaad_score=VALUES)
    assert guess_series_roles(table).channels == ("value", "pump_on")


@pytest.mark.parametrize(
    ("column", "names"), [("series", "ab"), ("room", "ab"), ("sensor_id", "12")]
)
def test_long_form_gives_a_series_or_a_channel_for_each_name(column, names):
    table = make_table({column: list(names) * 6, "timestamp": TIMES[:6].repeat(2), "value": VALUES})
    first, second = load_series(table)
    assert (first.name, second.name) == tuple(names)
    assert second.frame["value"].tolist() == VALUES[1::2].tolist()
    assert map_first_channel_to_rows(table, [first, second])["echo"].tolist() == VALUES.tolist()
    (joined,) = load_series(table, split=False)
    assert list(joined.frame) == list(names)
    assert joined.frame.index.equals(TIMES[:6])
    assert joined.frame.to_numpy().ravel().tolist() == VALUES.tolist()
    assert (
        map_first_channel_to_rows(table, [joined])["echo"].tolist()
        == VALUES[::2].repeat(2).tolist()
    )


def test_joining_names_keeps_repeated_and_unshared_times():
    table = make_table(series=list("aaab"), time=TIMES[[0, 0, 1, 2]], value=VALUES[:4])
    (joined,) = load_series(table, split=False)
    assert joined.frame.index.equals(TIMES[[0, 0, 1, 2]])
    assert joined.frame.sum(axis=1).tolist() == VALUES[:4].tolist()


def test_a_wide_file_can_be_split_into_its_columns():
    table = make_table(time=TIMES, a=VALUES, b=-VALUES)
    result = map_first_channel_to_rows(table, load_series(table, split=True))
    assert result.to_dict("list") == {"echo_a": list(VALUES), "echo_b": list(-VALUES)}


def test_roles_round_trip_through_json():
    roles = guess_series_roles(make_table(series=list("ab") * 6, time=TIMES, value=VALUES))
    assert SeriesRoles(**json.loads(json.dumps(asdict(roles)))) == roles


def test_errors_name_the_column():
    table = make_table(time=TIMES, state=["on", "off"] * 6)
    with pytest.raises(InputError, match="'on' in column 'state', row 2"):
        load_series(table)
    with pytest.raises(InputError, match="'time', 'state'"):
        load_series(table, time="when")
    with pytest.raises(InputError, match="'week 1' in column 'time', row 2 is not a date"):
        load_series(make_table(time=["week 1", "week 2"], value=[1.5, 2.5]))


@pytest.mark.parametrize(
    ("columns", "expected"),
    [
        ({"time": TIMES, "value": VALUES}, True),
        ({"time": TIMES, "a": VALUES, "b": VALUES, "label": [0, 1] * 6}, True),
        ({"value": VALUES}, True),
        ({"a": VALUES, "b": VALUES, "label": [0, 1] * 6}, False),
        ({"time": TIMES, "a": VALUES, "label": ["ok", "fault"] * 6}, False),
    ],
)
def test_series_tables_are_distinguished_from_labelled_tables(columns, expected):
    assert is_series_table(make_table(columns)) is expected


@pytest.mark.parametrize(("encoding", "separator"), [("utf-8-sig", ","), ("utf-16", "\t")])
def test_grafana_csv_is_read(encoding, separator):
    rows = [
        ['"Time"', '"cpu {host=""a"", dc=""1""}"', '"latency"'],
        ["2024-01-31 00:00:00", "12.5%", "950 ms"],
        ["2024-01-31 01:00:00", "", "1.20 s"],
    ]
    (series,) = load_series(read_table("\r\n".join(map(separator.join, rows)).encode(encoding)))
    assert list(series.frame) == ['cpu {host="a", dc="1"}', "latency"]
    assert series.frame.index.equals(TIMES[:2])
    np.testing.assert_allclose(series.frame, [[12.5, 0.95], [np.nan, 1.2]])


def make_influx_csv(tags, rows, annotated):
    span = "2024-01-01T00:00:00Z,2024-02-01T00:00:00Z"
    annotations = [
        "#group,false,false,true,true,false,false,true,true" + ",true" * len(tags),
        "#datatype,string,long" + ",dateTime:RFC3339" * 3 + ",double" + ",string" * (2 + len(tags)),
        "#default,_result,,,,,,," + "," * len(tags),
    ]
    header = ",result,table,_start,_stop,_time,_value,_field,_measurement," + ",".join(tags)
    lines = [f",,0,{span},2024-01-31T0{hour}:00:00.000000001Z,{rest}" for hour, rest in rows]
    return "\r\n".join([*annotations * annotated, header, *lines, "", ""])


@pytest.mark.parametrize("annotated", [True, False])
def test_influxdb_csv_is_read(annotated):
    first = [(0, "1.5,used,mem,a"), (1, "2.5,used,mem,a"), (0, "7,used,mem,b")]
    text = make_influx_csv(["host"], first, annotated)
    text += make_influx_csv(["host", "core"], [(0, "1.125,idle,cpu,a,0")], annotated)
    series_list = load_series(read_table(text.encode()))
    assert {series.name: series.frame["_value"].tolist() for series in series_list} == {
        "mem used a": [1.5, 2.5],
        "mem used b": [7],
        "cpu idle a 0": [1.125],
    }
    assert series_list[0].frame.index[1] == pd.Timestamp("2024-01-31 01:00:00.000000001Z")


def test_prometheus_range_response_is_read():
    result = [
        {
            "metric": {"__name__": "load", "job": "web"},
            "values": [[1706659200.781, "1.125"], [1706659215.781, "NaN"]],
        },
        {"metric": {"job": "db"}, "values": [[1706659200.781, "+Inf"], [1706659215.781, "2"]]},
    ]
    response = {"status": "success", "data": {"resultType": "matrix", "result": result}}
    web, db = load_series(read_table(json.dumps(response).encode()))
    assert (web.name, db.name) == ('load{job="web"}', '{job="db"}')
    assert web.frame.index[0] == pd.Timestamp("2024-01-31 00:00:00.781Z")
    np.testing.assert_equal([*web.frame["value"], *db.frame["value"]], [1.125, np.nan, np.nan, 2])


def test_prometheus_error_response_raises_its_message():
    with pytest.raises(InputError, match="parse error"):
        read_table(b'{"status": "error", "errorType": "bad_data", "error": "parse error"}')
