"""File formats, dialects, header detection and the removal of non-data rows."""

import gzip
import io
import json
from dataclasses import asdict

import numpy as np
import pandas as pd
import pytest
import xlsxwriter

from ldaad_core.errors import AmbiguousInput, InputError
from ldaad_core.tables.options import ReadOptions
from ldaad_core.tables.reader import read_table

EXPECTED_FRAME = pd.DataFrame(
    {
        "site": ["Köln", "north, yard", "café", "Köln"],
        "level": [1.5, -20.25, 1234.5, 0.125],
        "count": [3, 1710, 12, 7],
        "label": ["ok", "Störung", "ok", "ok"],
    }
)
CSV = EXPECTED_FRAME.to_csv(index=False, lineterminator="\n")
SEMICOLON_CSV = EXPECTED_FRAME.to_csv(index=False, sep=";", decimal=",", lineterminator="\n")
ROWS = [list(EXPECTED_FRAME), *EXPECTED_FRAME.to_numpy().tolist()]


def make_workbook(**sheets):
    output = io.BytesIO()
    with xlsxwriter.Workbook(output) as workbook:
        for name, rows in sheets.items():
            sheet = workbook.add_worksheet(name)
            for row_index, row in enumerate(rows):
                sheet.write_row(row_index, 0, row)
    return output.getvalue()


def assert_expected_frame(table):
    pd.testing.assert_frame_equal(table.frame, EXPECTED_FRAME)
    assert table.cells.shape == EXPECTED_FRAME.shape


FILE_VARIANTS = {
    "csv": CSV.encode(),
    "tsv": EXPECTED_FRAME.to_csv(index=False, sep="\t").encode(),
    "xlsx": make_workbook(data=ROWS),
    "parquet": EXPECTED_FRAME.to_parquet(),
    "json lines": EXPECTED_FRAME.to_json(orient="records", lines=True).encode(),
    "json array": EXPECTED_FRAME.to_json(orient="records", indent=2).encode(),
    "gzip": gzip.compress(CSV.encode()),
    "semicolons": SEMICOLON_CSV.encode(),
    "pipes": EXPECTED_FRAME.to_csv(index=False, sep="|").encode(),
    "sep line": f"sep=;\r\n{SEMICOLON_CSV}".encode(),
    "crlf": CSV.replace("\n", "\r\n").encode(),
    "cr": CSV.replace("\n", "\r").encode(),
    "mixed line ends": CSV.replace("\n", "\r\n", 2).encode(),
    "no final line end": CSV.strip().encode(),
    "byte-order mark": CSV.encode("utf-8-sig"),
    "utf-16": CSV.encode("utf-16"),
    "utf-16 big-endian": f"\ufeff{CSV}".encode("utf-16-be"),
    "windows-1252": CSV.encode("cp1252"),
    "all quoted": EXPECTED_FRAME.to_csv(index=False, quoting=1).encode(),
    "padded": SEMICOLON_CSV.replace(";", " ; ").encode(),
    "trailing separator": SEMICOLON_CSV.replace("\n", ";\n").encode(),
    "trailing separator in data": SEMICOLON_CSV.replace("\n", ";\n")
    .replace(";\n", "\n", 1)
    .encode(),
    "split accents": CSV.replace("ö", "o\u0308").encode(),
    "nul padding": CSV.replace("café", "café\0").encode(),
    "table offset from A1": make_workbook(data=[[], [], *([None, *row] for row in ROWS)]),
}


@pytest.mark.parametrize("data", FILE_VARIANTS.values(), ids=FILE_VARIANTS)
def test_every_variant_reads_as_the_expected_frame(data):
    assert_expected_frame(read_table(data))


def test_format_is_detected_from_content(tmp_path):
    path = tmp_path / "table.csv"
    path.write_bytes(FILE_VARIANTS["xlsx"])
    assert_expected_frame(read_table(path))
    assert_expected_frame(read_table(str(path)))


def test_guesses_are_valid_read_options():
    data = f"Title\n{SEMICOLON_CSV}".encode("cp1252")
    guesses = {guess.option: guess.value for guess in read_table(data).guesses}
    assert guesses == {"encoding": "cp1252", "separator": ";", "header_row": 2, "decimal": ","}
    assert_expected_frame(
        read_table(data, **{option: str(value) for option, value in guesses.items()})
    )


def test_options_override_the_guesses():
    assert read_table("a,b\nЖук,1\n".encode("cp1251"), encoding="cp1251").frame["a"][0] == "Жук"
    assert read_table(b"a:b\n1:2\n", separator=":").frame.to_dict("list") == {"a": [1], "b": [2]}
    assert read_table(b"7,9\n1,2\n", header_row="1").header == ["7", "9"]
    assert len(read_table(b"a,b\nc,d\n", header_row=0).frame) == 2


def test_options_round_trip_through_json():
    options = ReadOptions(separator="tab", header_row="2", decimal="comma", time_zone="utc")
    assert ReadOptions(**json.loads(json.dumps(asdict(options)))) == options
    assert (options.separator, options.header_row, options.decimal) == ("\t", 2, ",")


@pytest.mark.parametrize(
    "option", ["encoding", "separator", "header_row", "decimal", "date_order", "time_zone"]
)
def test_invalid_option_is_named_in_the_error(option):
    with pytest.raises(InputError, match=option.replace("_", " ")):
        read_table(CSV.encode(), **{option: "nonsense"})


@pytest.mark.parametrize("symbols", ["−2,5 kW", "5 µm ±", "13 °C", "½ – ¼", "日本", "😀"])
def test_utf8_is_not_detected_as_windows_1252(symbols):
    table = read_table(f"note;n\n{symbols};1\nplain;2\nplain;3\n".encode())
    assert table.cells["note"][0] == symbols


def test_non_ascii_byte_at_the_end_determines_the_encoding(tmp_path):
    path = tmp_path / "large.csv"
    path.write_bytes(b"site,n\n" + (b"a" * 200 + b",1\n") * 90_000 + "Köln,2\n".encode("cp1252"))
    assert read_table(path).frame.iloc[-1].tolist() == ["Köln", 2]


def test_titles_units_empty_rows_and_totals_are_skipped_and_listed():
    header, *rows = SEMICOLON_CSV.splitlines()
    lines = ["Plant report", "Exported;2024-01-31", "", header, ";°C;pcs;", *rows[:2], ";;;"]
    table = read_table("\n".join([*lines, *rows[2:], "", "Total;1215,875;1732;"]).encode())
    assert_expected_frame(table)
    for skipped in (
        "Plant report",
        "Exported",
        "°C pcs",
        "2 empty rows",
        "row 12, a row of totals",
    ):
        assert skipped in " ".join(table.notes)
    assert table.file_rows.tolist() == [6, 7, 9, 10]


def test_workbook_title_units_and_totals_are_skipped():
    rows = [["Report"], [], ROWS[0], ["", "[bar]", "[-]"], *ROWS[1:], ["Sum", 1215.875, 1732]]
    assert_expected_frame(read_table(make_workbook(data=rows)))


@pytest.mark.parametrize(
    "preamble",
    [
        "Boiler 2\n",
        "Device,boiler\nInterval,60\n",
        "# exported, with care; by hand\n",
        "Exported:,2024-01-31\nRows:,3\n\n",
        "Report, January\n",
        "a\nb\nc\nd\ne\nf\ng\nh\n",
    ],
)
@pytest.mark.parametrize("units", ["", "UTC,°C\n", ",kW\n"])
def test_metadata_above_a_two_column_table_is_skipped(preamble, units):
    rows = "".join(f"2024-01-0{day},{day}.5\n" for day in (1, 2, 3))
    frame = read_table(f"{preamble}time,heat\n{units}{rows}".encode()).frame
    assert list(frame) == ["time", "heat"]
    assert frame["heat"].tolist() == [1.5, 2.5, 3.5]


@pytest.mark.parametrize("first", ["ERR", "", "offline", "n/a"])
def test_first_row_with_a_missing_value_is_not_a_header(first):
    rows = "".join(f"pump {n},{n}.5\n" for n in range(8))
    frame = read_table(f"name,level\npump 9,{first}\n{rows}".encode()).frame
    assert list(frame) == ["name", "level"]
    assert frame["level"].isna().tolist() == [True] + [False] * 8


@pytest.mark.parametrize(
    ("text", "last"),
    [
        ("grade,score\nAverage,1\nGood,2\nAverage,3\n", ["Average", 3]),
        ("name,score\nAnn,1\nBo,2\nMax,3\n", ["Max", 3]),
    ],
)
def test_a_last_row_that_is_data_is_kept(text, last):
    assert read_table(text.encode()).frame.iloc[-1].tolist() == last


def test_unlabelled_totals_row_is_detected_by_its_sums():
    table = read_table(b"site,a,b\nx,1,2.5\ny,2,3.5\nx,4,1\n,7,7\n")
    assert table.frame["a"].tolist() == [1, 2, 4]


def test_comments_repeated_headers_and_a_footer_are_skipped():
    table = read_table(b"a,b,c\n1,2,3\n# restarted, twice\na,b,c\n4,5,6\nEnd of report\n")
    assert table.frame.to_numpy().tolist() == [[1, 2, 3], [4, 5, 6]]
    assert len(table.notes) == 3


def test_a_file_without_a_header_loses_no_row():
    table = read_table(b"1.5,3,ok\n2.5,9,bad\n3.5,4,ok\n")
    assert table.frame["column 1"].tolist() == [1.5, 2.5, 3.5]


@pytest.mark.parametrize("names", [[0, 1, 2], [0, 1, "label"], [0], ["id", 2020, 2021, 2022]])
def test_numbered_columns_are_a_header(names):
    frame = pd.DataFrame(np.arange(5 * len(names)).reshape(5, -1) * 1.5 + 0.25, columns=names)
    assert read_table(frame.to_csv(index=False).encode()).header == list(map(str, names))


def test_single_column_keeps_missing_values_and_decimal_commas():
    np.testing.assert_equal(
        read_table(b"level\n1,5\n2,25\n\n4\n").frame["level"].to_numpy(), [1.5, 2.25, np.nan, 4]
    )


def test_the_table_is_found_on_a_later_sheet():
    table = read_table(
        make_workbook(cover=[["Report"], ["Made on", "Monday"]], empty=[], data=ROWS)
    )
    assert_expected_frame(table)
    assert table.get_option("sheet") == "data"


def test_two_sheets_with_tables_are_ambiguous():
    data = make_workbook(first=[ROWS[0], *ROWS[:0:-1]], second=ROWS)
    with pytest.raises(AmbiguousInput) as raised:
        read_table(data)
    assert (raised.value.option, raised.value.choices) == ("sheet", ("first", "second"))
    assert_expected_frame(read_table(data, sheet="second"))
    assert_expected_frame(read_table(data, sheet="2"))
    with pytest.raises(InputError, match="'first', 'second'"):
        read_table(data, sheet="third")


def test_duplicate_and_empty_names_are_made_unique():
    table = read_table(b",a,a,a (2)\n007,1,2,3\n008,4,5,6\n")
    assert table.header == ["", "a", "a", "a (2)"]
    assert list(table.frame) == ["column 1", "a", "a (3)", "a (2)"]
    assert table.frame.iloc[0].tolist() == ["007", 1, 2, 3]


def test_short_rows_are_padded_in_place():
    table = read_table(b"a,b,c\n1,2,x\n3,4\n\n5,6,y\n7,8,z\n")
    assert table.cells.to_dict("list")["c"] == ["x", "", "y", "z"]
    assert any("fewer cells" in note and "row 3" in note for note in table.notes)


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (b"", "empty"),
        (b"a,b\n", "no rows"),
        (b"a,b\n1,2\n3,4,5\n6,7\n", "Row 3 has 3 cells"),
        (b"time,level\n2024-01-01,1,5\n2024-01-02,2,5\n", "Row 2 has 3 cells"),
        (b'a,b\n1,x\n2,"y\n3,z\n4,w\n', "column 2, row 3"),
        (b'a,b,c\n1,"x,1\n2,y,2\n3,z",3\n4,w,4\n', "column 2, row 2"),
        (b"\x89PNG\r\n\x1a\n" + bytes(range(32)) * 9, "not a table"),
        (b"<!DOCTYPE html>\n<p>Sign in</p>", "web page"),
        (b'{"a": 1}\n{"a": \n', "JSON is damaged"),
        (b'```\n{"a": 1}\n{"a": 2}\n```', "JSON is damaged"),
        (FILE_VARIANTS["gzip"][:-9], "cut short"),
        (FILE_VARIANTS["xlsx"][:-99], "workbook"),
        (FILE_VARIANTS["parquet"][:-9], "Parquet"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_corrupt_file_raises_an_error_with_the_cause(data, cause):
    with pytest.raises(InputError, match=cause):
        read_table(data)


def test_missing_file_raises_input_error(tmp_path):
    with pytest.raises(InputError, match=r"absent\.csv"):
        read_table(tmp_path / "absent.csv")


@pytest.mark.parametrize(
    "head",
    [
        "Site,north,Unit,7\nOperator,x,Shift,2\n\ntime,a,b,c",
        "time,a,b,c\nTS,Grad Celsius,Umdrehungen,Stück",
        "TOA5,mast,logger,123\ntime,a,b,c\nTS,RN,Deg C,%\n,,Avg,Smp",
        "when,inlet,inlet,outlet\ntime,a,b,c",
    ],
)
def test_header_is_detected_among_several_text_rows(head):
    rows = "".join(f"\n2024-01-0{day},{day},2.5,40" for day in range(1, 9))
    table = read_table((head + rows).encode())
    assert (table.header, len(table.frame)) == (["time", "a", "b", "c"], 8)


@pytest.mark.parametrize("header", ["1m,5m,15m", "400,450,500", "400.5,390.5,label"])
def test_names_that_look_like_values_are_a_header(header):
    last = "ok" if "label" in header else "0.5"
    table = read_table(f"{header}\n1.5,3.25,{last}\n2.5,3.5,{last}\n".encode())
    assert (table.header, len(table.frame)) == (header.split(","), 2)


def test_first_table_is_kept_when_a_second_follows():
    table = read_table(b"day,a\n2024-01-01,1\n2024-01-02,2\n\nday,b\n2024-01-01,7\n2024-01-02,8\n")
    assert table.frame["a"][:2].tolist() == [1, 2]


def test_parquet_lists_and_datetime_index_are_read():
    frame = pd.DataFrame({"tags": [["a"], []]}, index=pd.date_range("2024-01-31", periods=2))
    assert read_table(frame.to_parquet()).frame.iloc[0].tolist() == ['["a"]', frame.index[0]]
