"""Exports preserve raw cells, escape formulas, and round-trip through `read_table`."""

import csv
import io

import numpy as np
import openpyxl
import pandas as pd
import pytest

from ldaad_core.errors import InputError
from ldaad_core.tables.export.writer import (
    EXPORT_FORMATS,
    convert_labels_to_cells,
    infer_export_format,
    write_frame,
    write_table,
)
from ldaad_core.tables.reader import read_table

EMPTY_FRAME = pd.DataFrame()
GERMAN_CSV = (
    "Report\nid;mass;mass;;time;label\n"
    "007;1.710;1,50;−2 °C;31.01.2024 10:00;ok \n"
    '008;950;ERR;-3 °C;31.01.2024 11:00;"a ""b"", c"\n'
    "009;12;-2,25;4 °C;31.01.2024 12:00;None\n"
).encode()
FORMULAS = ["=1+1", "+A1", "-2+3", "@SUM(A1)", " =cmd|' /C calc'!A0", "{=1}", "-5", "+1.5e3"]


def parse_csv_rows(data):
    return list(csv.reader(io.StringIO(data.decode(), newline="")))


def test_cells_and_header_are_exported_unchanged():
    added = pd.DataFrame({"ldaad_score": [0.5, np.nan, 1.125]})
    assert parse_csv_rows(write_table(read_table(GERMAN_CSV), added, "csv")) == [
        ["id", "mass", "mass", "", "time", "label", "ldaad_score"],
        ["007", "1.710", "1,50", "−2 °C", "31.01.2024 10:00", "ok ", "0.5"],
        ["008", "950", "ERR", "'-3 °C", "31.01.2024 11:00", 'a "b", c', ""],
        ["009", "12", "-2,25", "4 °C", "31.01.2024 12:00", "None", "1.125"],
    ]


@pytest.mark.parametrize("format", EXPORT_FORMATS)
def test_an_export_reads_back_with_the_same_values(format):
    table = read_table(GERMAN_CSV)
    added = pd.DataFrame({"ldaad_score": [1.125, 2.375, 0.1 + 0.2], "ldaad_alarm": True})
    restored = read_table(write_table(table, added, format))
    pd.testing.assert_frame_equal(restored.frame, table.frame.join(added), check_exact=True)


@pytest.mark.parametrize("format", EXPORT_FORMATS)
def test_typed_columns_round_trip_in_every_format(format):
    frame = pd.DataFrame(
        {
            "time": pd.to_datetime(
                ["2024-01-31 10:00:00.123456789", "2024-02-01"], format="ISO8601"
            ),
            "zoned": pd.date_range("2024-01-31", periods=2, tz="Asia/Tokyo"),
            "big": [2**60 + 1, 5],
            "gappy": pd.array([1, None], "Int64"),
            "flag": [True, False],
            "kind": pd.Categorical(["a", "b"]),
        }
    )
    table = read_table(frame.to_parquet())
    exported = read_table(write_table(table, EMPTY_FRAME, format)).frame
    exported["zoned"] = exported["zoned"].dt.tz_convert("Asia/Tokyo")  # Text has only the offset.
    pd.testing.assert_frame_equal(exported, table.frame)


def test_added_columns_replace_earlier_ones_and_rows_can_be_chosen():
    table = read_table(b"a,ldaad_p,label\n1,0.1,x\n2,0.2,y\n3,0.3,z\n")
    added = pd.DataFrame({"ldaad_p": [7, 8, 9], "label": list("pqr")})
    expected = b"a,ldaad_p,label\n3,9,r\n1,7,p\n"
    assert write_table(table, added, "csv", rows=[2, 0]) == expected
    assert write_table(table, added.iloc[[2, 0]], "csv", rows=[2, 0]) == expected
    assert write_table(table, added, "csv", rows=[]) == b"a,ldaad_p,label\n"


def test_formulas_are_escaped_in_csv_once():
    first = write_frame(pd.DataFrame({"=name": FORMULAS, "n": range(8)}), "csv")
    escaped = [f"'{cell}" for cell in FORMULAS[:5]] + FORMULAS[5:]
    assert [row[0] for row in parse_csv_rows(first)] == ["'=name", *escaped]
    table = read_table(first)
    assert table.frame["=name"].tolist() == [cell.strip() for cell in FORMULAS]
    assert write_table(table, EMPTY_FRAME, "csv") == first


def test_formulas_are_typed_as_text_in_xlsx():
    source = pd.DataFrame({"=name": FORMULAS, "n": np.arange(8) - 1.5}).to_csv(index=False)
    data = write_table(read_table(source.encode()), EMPTY_FRAME, "xlsx")
    texts, numbers = openpyxl.load_workbook(io.BytesIO(data)).active.columns
    assert [(cell.value, cell.data_type) for cell in texts] == [
        (text, "s") for text in ["=name", *FORMULAS]
    ]
    assert [cell.value for cell in numbers[1:3]] == [-1.5, -0.5]


@pytest.mark.parametrize("format", ["parquet", "xlsx", "jsonl", "csv"])
def test_integer_labels_stay_integers(format):
    table = read_table(
        write_frame(pd.DataFrame({"a": [0.5, 1.5, 2.5], "label": [1, 5, 26]}), format)
    )
    cells = convert_labels_to_cells(table, "label", pd.Series(["26", "5", None]))
    stored = read_table(write_table(table, pd.DataFrame({"ldaad_label": cells}), "parquet")).cells
    assert stored["ldaad_label"].tolist() == [26, 5, pd.NA]


def test_an_unchanged_label_keeps_its_spelling():
    table = read_table(b"a,label\n1,fault \n2,Fault\n3,Fault\n4,ok\n5,\n6,ok\n")
    cells = convert_labels_to_cells(
        table, "label", pd.Series(["Fault", "ok", "Fault", "Fault", None, "new"])
    )
    assert cells.tolist() == ["fault ", "ok", "Fault", "Fault", "", "new"]


def test_format_is_inferred_from_the_extension():
    assert [infer_export_format(name) for name in ("a.b.CSV", "x/a.csv.gz", "a.xlsx")] == [
        "csv",
        "csv.gz",
        "xlsx",
    ]
    with pytest.raises(InputError, match=r"\.parquet"):
        infer_export_format("a.doc")


@pytest.mark.parametrize("format", EXPORT_FORMATS)
def test_an_empty_log_can_be_written(format):
    data = write_frame(pd.DataFrame({"when": pd.to_datetime([]), "who": []}), format)
    with pytest.raises(InputError, match=r"no rows|empty"):
        read_table(data)
