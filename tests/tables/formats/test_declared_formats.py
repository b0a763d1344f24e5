"""Formats that declare their names and types: Zeek, ARFF, InfluxDB, Prometheus and Parquet."""

import io
import json
import uuid
from datetime import datetime

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ldaad_core.errors import InputError
from ldaad_core.tables.conventions import get_conventions, read_table_like
from ldaad_core.tables.export.writer import write_table
from ldaad_core.tables.reader import read_table
from ldaad_core.tables.roles.classes import extract_classes
from ldaad_core.tables.roles.series import guess_series_roles
from ldaad_core.tables.roles.series_data import extract_series

ZEEK_LOG = (
    "#separator \\x09\n#set_separator\t,\n#empty_field\t(empty)\n#unset_field\t-\n#path\tconn\n"
    "#fields\tts\tuid\tduration\tservice\tseen\n#types\ttime\tstring\tinterval\tstring\ttime\n"
    '1706695200.250000\t12\t1.710\t"dns\t-\n'
    "1706695201.000001\t13\t950\t-\t1706695100.0\n"
    "1706695202.000000\t14\t-\t(empty)\t-\n#close\t2024-01-31-11-00-00\n"
)
ARFF_HEADER = """% Tool wear
@RELATION 'tool wear'

@ATTRIBUTE force REAL [0.0, 9.0]
@attribute 'run, time' integer % minutes
@attribute site{2, 1}
@attribute class {ok, 'worn out',
   broken}
@DATA
"""
INFLUX_BLOCK = """#group,false,false,false,false,true,true,true
#datatype,string,long,dateTime:RFC3339,{},string,string,string
#default,{},,,,,,01
,result,table,_time,_value,_field,_measurement,host
,,0,2024-01-31T10:00:00Z,{},{field},m,
,,0,2024-01-31T10:01:00Z,{},{field},m,

"""


def get_series_values(table):
    return {
        series.name: series.frame.to_numpy().ravel().tolist()
        for series in extract_series(table, guess_series_roles(table))
    }


def make_parquet(columns, **options):
    output = io.BytesIO()
    pq.write_table(pa.table(columns), output, **options)
    return output.getvalue()


@pytest.mark.parametrize("text", [ZEEK_LOG.replace("\n", end) for end in ("\n", "\r", " \r\n")])
def test_zeek_names_types_and_unset_fields(text):
    table = read_table(text.encode())
    frame = table.frame
    assert list(frame) == ["ts", "uid", "duration", "service", "seen"]
    assert frame["ts"][1] == pd.Timestamp("2024-01-31 10:00:01.000001", tz="UTC")
    assert frame["uid"].tolist() == ["12", "13", "14"]
    np.testing.assert_equal(frame["duration"].to_numpy(), [1.71, 950, np.nan])
    assert frame["service"].fillna("gap").tolist() == ['"dns', "gap", "gap"]
    assert frame["seen"].notna().tolist() == [False, True, False]
    assert table.file_rows.tolist() == [8, 9, 10]
    assert write_table(table, pd.DataFrame(), "csv").endswith(b",14,-,(empty),-\n")


def test_joined_zeek_logs_need_the_same_fields():
    assert len(read_table(2 * ZEEK_LOG.encode()).frame) == 6
    with pytest.raises(InputError, match="Row 17 starts a log with other fields"):
        read_table((ZEEK_LOG + ZEEK_LOG.replace("uid", "id")).encode())
    with pytest.raises(InputError, match="Row 9 has 4 cells"):
        read_table(ZEEK_LOG.replace("\t950", "").encode())


@pytest.mark.parametrize(
    "text",
    [
        "#fields\tsize\tparents   label\n#types\tcount\tset[string]   string\n5\t-   Benign\n",
        "#Version: 1.0\n#Fields: size parents label\n5 - Benign\n",
    ],
    ids=["labels after three spaces", "w3c"],
)
def test_other_logs_with_a_fields_line(text):
    frame = read_table(text.encode()).frame
    assert frame.dropna(axis=1).to_dict("list") == {"size": [5], "label": ["Benign"]}


@pytest.mark.parametrize(
    "rows",
    [
        "1.710,0,2,ok\n% checked\n\n?, 007 ,1,'worn out'\n950,3,1,?\n",
        '1.710 0 2 ok % first\n?\t7\t1\t"worn out"\n950,3,1,?,{2}',
        "1.710,0,2,ok\r\n?,7,1,worn out\r\n950,3,1,?\r\n",
        "{0 1.710}\n{0 ?, 1 7, 2 1, 3 'worn out'}, {5}\n{0 950,1 3,2 1,3 ?}\n",
    ],
    ids=["dense", "spaces and a weight", "unquoted", "sparse"],
)
def test_arff_names_types_and_missing_values(rows):
    table = read_table((ARFF_HEADER + rows).encode())
    expected = {
        "force": [1.71, np.nan, 950],
        "run, time": [0, 7, 3],
        "site": ["2", "1", "1"],
        "class": ["ok", "worn out", None],
    }
    pd.testing.assert_frame_equal(table.frame, pd.DataFrame(expected))
    assert extract_classes(table, "class")[0].isna().tolist() == [False, False, True]


def test_arff_dates_follow_their_pattern_and_relations_are_named():
    table = read_table(
        b'@relation r\n@attribute at date "dd/MM/yy HH:mm"\n@attribute bag relational\n'
        b"@attribute x numeric\n@end bag\n@attribute iso date\n@data\n"
        b"'01/02/24 10:30',\"1\\n2\",2024-01-31T10:00:00\n"
    )
    assert table.frame.iloc[0].tolist() == [datetime(2024, 2, 1, 10, 30), datetime(2024, 1, 31, 10)]
    assert "'bag'" in table.notes[1]


@settings(derandomize=True, deadline=None, database=None, max_examples=25)
@given(st.lists(st.text("ab ,'\"\\%{}?\n", min_size=1), min_size=1, max_size=4))
def test_quoted_arff_strings_round_trip(cells):
    escapes = str.maketrans({"\\": "\\\\", "'": "\\'", "\n": "\\n"})
    rows = "".join(f"1,'{cell.translate(escapes)}'\n" for cell in cells)
    text = f"@relation r\n@attribute n numeric\n@attribute s string\n@data\n{rows}"
    assert read_table(text.encode()).cells["s"].tolist() == cells


@pytest.mark.parametrize(
    ("rows", "cause"),
    [("1,2,1\n", "Row 10 has 3 cells"), ("{9 1}\n", "Row 10 is not a valid"), ("", "no rows")],
)
def test_invalid_arff_rows_are_named(rows, cause):
    with pytest.raises(InputError, match=cause):
        read_table((ARFF_HEADER + rows).encode())


@pytest.mark.parametrize(("title", "separator"), [("", ","), ("Query 7\n\n", ";"), ("", ", ")])
def test_influx_types_defaults_and_results(title, separator):
    blocks = [
        INFLUX_BLOCK.format("double", "mean", "1.5", "2.5", field="load"),
        INFLUX_BLOCK.format("double", "max", "3.5", "4.5", field="load"),
    ]
    table = read_table((title + "".join(blocks).replace(",", separator)).encode())
    assert table.frame["host"].tolist() == ["01"] * 4
    assert get_series_values(table) == {"m load mean 01": [1.5, 2.5], "m load max 01": [3.5, 4.5]}


def test_influx_annotations_apply_with_carriage_returns():
    text = INFLUX_BLOCK.format("double", "", "1.5", "2.5", field="load").replace("\n", "\r")
    assert get_series_values(read_table(text.encode())) == {"m load 01": [1.5, 2.5]}


def test_influx_fields_of_several_types_stay_numeric():
    blocks = [
        INFLUX_BLOCK.format("double", "", "1.5", "2.5", field="load"),
        INFLUX_BLOCK.format("boolean", "", "true", "false", field="up"),
        INFLUX_BLOCK.format("string", "", "7 days", "booting", field="uptime"),
    ]
    values = get_series_values(read_table("".join(blocks).encode()))
    assert (values["m load 01"], values["m up 01"]) == ([1.5, 2.5], [1, 0])
    assert np.isnan(values.get("m uptime 01", np.nan)).all()


@pytest.mark.parametrize(
    "text",
    [
        "#datatype measurement,tag,double,dateTime:number\n#default cpu,7,,\nm,host,load,at\n"
        ",,1.5,1706695200000000000\n,8,2.5,1706695200000000000\n",
        '#constant measurement,cpu\n#timezone +0100\nhost|tag|7,"load|double:,.",'
        'at|dateTime:02/01/06 15:04\n,"1,5",31/01/24 11:00\n8,"2,5",31/01/24 11:00\n',
    ],
)
def test_extended_influx_annotations(text):
    table = read_table(text.encode())
    assert (table.frame["at"] == pd.Timestamp("2024-01-31 10:00", tz="UTC")).all()
    assert get_series_values(table) == {"cpu 7": [1.5], "cpu 8": [2.5]}


def test_prometheus_warnings_and_histograms_are_reported():
    results = [
        {"metric": {"__name__": "up"}, "values": [[1706695200, "1"]]},
        {
            "metric": {"__name__": "wait"},
            "histograms": [[1706695200, {"count": "4", "sum": "2.5"}]],
        },
    ]
    response = {"status": "success", "warnings": ["partial data"], "data": {"result": results}}
    table = read_table(json.dumps(response).encode())
    assert get_series_values(table) == {
        "up": [1],
        "histogram_count(wait)": [4],
        "histogram_sum(wait)": [2.5],
    }
    assert "partial data" in table.notes[0] and "histograms of 'wait'" in table.notes[1]
    with pytest.raises(InputError, match=r"no samples.*partial data"):
        read_table(json.dumps(response | {"data": {"result": []}}).encode())


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["870 req/s", "1.51K req/s", "2M req/s"], [870, 1510, 2e6]),
        (["1.5K ops/m", "2K ops/m"], [1500, 2000]),
        (["999M msg/s", "1.5B msg/s"], [999e6, 1.5e9]),
        (["$950", "$1.5K", "$2B"], [950, 1500, 2e9]),
        (["950 H/s", "1.5 kH/s"], [950, 1500]),
        (["512 B", "1.5 KiB"], [512, 1536]),
    ],
)
def test_grafana_prefixes_are_factors(cells, expected):
    table = read_table("\n".join(["n,rate", *(f"1,{cell}" for cell in cells)]).encode())
    assert table.frame["rate"].tolist() == pytest.approx(expected)
    later = read_table_like(f"n,rate\n1,{cells[1]}\n".encode(), get_conventions(table))
    assert later.frame["rate"].tolist() == pytest.approx(expected[1:2])


@pytest.mark.parametrize("zone", ["Europe/Berlin", "+05:30"])
def test_a_parquet_timestamp_keeps_its_zone(zone):
    times = pd.Series(pd.date_range("2024-03-31", periods=4, freq="h", tz=zone, unit="ns"))
    table = read_table(pd.DataFrame({"time": times, "load": 1.5}).to_parquet())
    assert table.frame["time"].dt.hour.tolist() == times.dt.hour.tolist()
    [series] = extract_series(table, guess_series_roles(table))
    assert series.frame.index.hour.tolist() == times.dt.hour.tolist()


def test_int96_times_do_not_wrap_around():
    times = [datetime(2024, 1, 31, 10, 0, 0, 5), datetime(9999, 12, 31)]
    content = make_parquet({"at": times}, use_deprecated_int96_timestamps=True, store_schema=False)
    table = read_table(content)
    assert table.frame["at"].tolist() == [times[0], pd.NaT]
    assert "9999-12-31" in table.notes[0]


@pytest.mark.parametrize("store_schema", [True, False])
def test_usable_parquet_columns_are_read_and_the_rest_named(store_schema):
    rng = np.random.default_rng(0)
    left_out = {
        "embedding": pa.array(list(rng.random((2, 4096))), pa.list_(pa.float32(), 4096)),
        "tokens": [[1] * 500, []],
        "digest": [b"\xff\x00", b"\x01"],
        "audio": [rng.bytes(50_000), None],
    }
    columns = left_out | {
        "image": [{"bytes": rng.bytes(50_000), "path": "a.png"}, None],
        "a.b": [1.5, 2.5],
        "site": [b"north", b"south"],
        "key": pa.array([uuid.UUID(int=1).bytes] * 2, pa.uuid()),
        "meta": [{"depth": 3, "gps": {"lat": 1.5}}, {"depth": 4, "gps": {"lat": 2.5}}],
    }
    table = read_table(make_parquet(columns, store_schema=store_schema))
    assert table.frame.iloc[0].to_dict() == {
        "image.path": "a.png",
        "a.b": 1.5,
        "site": "north",
        "key": str(uuid.UUID(int=1)),
        "meta.depth": 3,
        "meta.gps.lat": 1.5,
    }
    assert all(f"Left out '{name}'" in " ".join(table.notes) for name in [*left_out, "image.bytes"])
