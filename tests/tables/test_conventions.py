"""A later file is converted to the scale of the first file, or rejected."""

import io
import json
from dataclasses import asdict

import pandas as pd
import pytest
import xlsxwriter

from ldaad_core import read_table
from ldaad_core.errors import AmbiguousInput, InputError
from ldaad_core.tables.conventions import (
    describe_out_of_range_columns,
    get_column_ranges,
    get_conventions,
    read_table_like,
)
from ldaad_core.tables.options import ReadConventions


def make_csv(*cells, name="value", separator=";"):
    rows = [("site", name), *(("north", cell) for cell in cells)]
    return "".join(separator.join(row) + "\n" for row in rows).encode()


def make_workbook(*cells, number_format="0%"):
    output = io.BytesIO()
    with xlsxwriter.Workbook(output) as workbook:
        workbook.add_worksheet("cover")
        sheet = workbook.add_worksheet("data")
        sheet.write_column("B1", ["site", *["north"] * len(cells)])
        sheet.write("C1", "value")
        sheet.write_column("C2", cells, workbook.add_format({"num_format": number_format}))
    return output.getvalue()


def read_later_values(first, later, first_options=None, **options):
    conventions = get_conventions(read_table(first, **first_options or {}))
    restored = ReadConventions(**json.loads(json.dumps(asdict(conventions))))
    assert restored == conventions
    return read_table_like(later, restored, **options).frame.iloc[:, -1].tolist()


@pytest.mark.parametrize(
    ("first", "later", "expected"),
    [
        (make_csv("104 ms", "0.5 s", "3.668 s"), make_csv("200 ms"), [0.2]),
        (make_csv("104 ms", "950 ms"), make_csv("1.2 s"), [1200]),
        (make_csv("104 ms", "950 ms"), make_csv("300 ms", "2 min"), [300, 120_000]),
        (make_csv("104 ms", "950 ms"), make_csv("300"), [300]),
        (make_csv("512 B", "1.5 KiB"), make_csv("2 MiB"), [2 * 1024**2]),
        (make_csv("950", "1.2 K"), make_csv("1.5 K"), [1500]),
        (make_csv("950", "120"), make_csv("800", "1.5 K"), [800, 1500]),
        (make_csv("13.5", "14"), make_csv("15 °C"), [15]),
        (make_csv("104", name="delay (ms)"), make_csv("1.2 s", name="delay (ms)"), [1200]),
        (b"a;b\nV;[s]\n1;0.5\n2;1.5\n", b"a;b\nV;ms\n1;200\n2;300\n", [0.2, 0.3]),
        (make_workbook(0.1, 0.5), make_csv("12%"), [0.12]),
        (make_workbook(0.1, 0.5), make_workbook(0.12, 0.2), [0.12, 0.2]),
        (make_csv("10%", "50%"), make_workbook(0.12, 0.2, number_format="0.0%"), [12, 20]),
        (make_csv("10%", "50%"), make_workbook(12, 20, number_format='0"%"'), [12, 20]),
        (make_csv("2,5", "3,25"), make_csv("1,500", "950"), [1.5, 950]),
        (make_csv("2,5", "3,25"), make_csv("1.500"), [1500]),
        (make_csv("2.5", "3.25"), make_csv("1,500"), [1500]),
        (make_csv("2,5", "3,25"), make_csv("1.500", "2.25"), [1.5, 2.25]),
        (b"a;b;c\n1,5;2,5;0.5\n", b"a;b;c\n1,5;2,5;1.500\n", [1.5]),
    ],
    ids=lambda value: "file" if isinstance(value, bytes) else str(value),
)
def test_later_numbers_are_on_the_first_scale(first, later, expected):
    assert read_later_values(first, later) == pytest.approx(expected)


@pytest.mark.parametrize(
    ("first", "later", "message"),
    [
        ("104 ms", "3 kW", "'3 kW' in column 'value', row 2 has the unit kW.* the unit ms"),
        ("13 °C", "55 °F", "the unit °F.* the unit °C"),
        ("$3", "€3", "the unit €"),
        ("104", "1.2 s", "the first file has no unit"),
        ("0.5", "12%", "the first file has no unit"),
        ("1.2 K", "950", "has no unit"),
    ],
)
def test_incompatible_unit_is_rejected(first, later, message):
    with pytest.raises(InputError, match=message):
        read_later_values(make_csv(first), make_csv(later))


def test_percentage_cells_mixed_with_percent_text_are_rejected():
    with pytest.raises(InputError, match="mixes percentage cells"):
        read_later_values(make_csv("10%"), make_workbook(0.12, "20%", 0.3))


def test_the_first_file_keeps_its_values():
    assert read_table(make_workbook(0.1, 0.5)).frame["value"].tolist() == [0.1, 0.5]


def test_explicit_options_override_conventions():
    assert read_later_values(make_csv("2,5"), make_csv("1,500"), decimal=".") == [1500]


def test_a_text_column_stays_text():
    assert read_later_values(make_csv("007", "12"), make_csv("12", "30")) == ["12", "30"]


@pytest.mark.parametrize(
    ("first", "later", "expected"),
    [
        ("31/01/2024", "02/03/2024", "2024-03-02"),
        ("01/31/2024", "02/03/2024", "2024-02-03"),
        ("01/31/2024", "25/03/2024", "2024-03-25"),
        ("2024-01-31T10:00:00Z", "2024-02-01 10:00", "2024-02-01 10:00Z"),
        ("2024-01-31T10:00:00+01:00", "2024-07-01T10:00:00+02:00", "2024-07-01 08:00Z"),
    ],
)
def test_later_times_follow_the_first_file(first, later, expected):
    assert read_later_values(make_csv(first), make_csv(later)) == [pd.Timestamp(expected)]


def test_naive_times_are_in_the_zone_given_for_either_file():
    later, zone = make_csv("2024-07-01 10:00"), {"time_zone": "Europe/Berlin"}
    expected = [pd.Timestamp("2024-07-01 08:00Z")]
    assert read_later_values(make_csv("2024-01-31 10:00"), later, zone) == expected
    assert read_later_values(make_csv("2024-01-31T10:00+01:00"), later, **zone) == expected
    assert read_table_like(later, ReadConventions(**zone)).frame["value"].tolist() == expected


@pytest.mark.parametrize(
    ("first", "later", "option"),
    [
        (make_csv("2024-01-31T10:00:00+01:00"), make_csv("2024-07-01 10:00"), "time_zone"),
        (make_csv("01/01/2024"), make_csv("01/02/2024"), "date_order"),
        (
            make_csv("31/01/2024"),
            make_csv("03/01/2024 22:00", "03/01/2024 23:00", "03/02/2024 00:00"),
            "date_order",
        ),
        (make_csv("2,5"), make_csv("1.500", separator=","), "decimal"),
        (make_csv("950"), make_csv("1.500"), "decimal"),
    ],
)
def test_option_undetermined_by_first_file_is_ambiguous(first, later, option):
    with pytest.raises(AmbiguousInput) as raised:
        read_later_values(first, later)
    assert raised.value.option == option


@pytest.mark.parametrize(
    ("values", "is_reported"),
    [([0.2, 0.3], True), ([2e5, 3e5], True), ([90, 4000], False), ([200, 300, 1e9], False)],
)
def test_out_of_range_column_is_reported(values, is_reported):
    ranges = get_column_ranges(pd.DataFrame({"delay": [104, None, 3668], "site": list("abc")}))
    assert ranges == {"delay": (104, 3668)}
    messages = describe_out_of_range_columns(ranges, pd.DataFrame({"delay": values, "new": 1}))
    assert ["'delay'" in sentence for sentence in messages] == [True] * is_reported
