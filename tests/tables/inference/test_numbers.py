"""Parsing of number formats, and inference of the decimal mark."""

import io

import numpy as np
import pandas as pd
import pytest

from ldaad_core.errors import AmbiguousInput
from ldaad_core.tables.reader import read_table


def make_csv(separator=";", **columns):
    return pd.DataFrame(columns).to_csv(index=False, sep=separator).encode()


@pytest.mark.parametrize(
    ("cells", "values"),
    [
        (["1.234,5", "2,5"], [1234.5, 2.5]),
        (["1,234.5", "1,000,000"], [1234.5, 1e6]),
        (["1 234,5", "1\u202f000", "1'000"], [1234.5, 1000, 1000]),
        (["12,34,567.5", "2.5"], [1234567.5, 2.5]),
        (["−2.5", "–3", "(4.5)", "6-", "+7"], [-2.5, -3, -4.5, -6, 7]),
        (["13.6 °C", "-2°C", "4"], [13.6, -2, 4]),
        (["45%", "2.5 %"], [45, 2.5]),
        (["$1,200.50", "-$3.00"], [1200.5, -3]),
        (["1,5E+03", "2e-9"], [1500, 2e-9]),
        (["１２.５", ".5", "3."], [12.5, 0.5, 3]),
        (["950 ms", "1.2 s", "2 min"], [0.95, 1.2, 120]),
        (["512 B", "1.5 KiB", "2 MB"], [512, 1536, 2e6]),
        (["950", "1.2 K", "3 Mil"], [950, 1200, 3e6]),
    ],
)
@pytest.mark.parametrize("separator", ",;\t")
def test_number_formats_are_parsed(cells, values, separator):
    frame = read_table(make_csv(separator, name=["x"] * len(cells), level=cells)).frame
    np.testing.assert_allclose(frame["level"], values, rtol=1e-15)


@pytest.mark.parametrize(("other", "expected"), [("2,5", 1710), ("2.5", 1.71)])
def test_the_decimal_mark_is_chosen_for_the_file(other, expected):
    frame = read_table(make_csv(mass=["1.710", "950"], level=[other, "3"])).frame
    assert frame["mass"].tolist() == [expected, 950]


def test_one_unambiguous_cell_determines_the_decimal_mark():
    level = ["3"] * 5000
    level[777] = "2,5"
    assert read_table(make_csv(mass=["1.710"] * 5000, level=level)).frame["mass"][0] == 1710


@pytest.mark.parametrize(("separator", "cell"), [(";", "1.710"), ("\t", "1.710"), (",", "1,710")])
def test_undetermined_decimal_mark_is_ambiguous(separator, cell):
    data = make_csv(separator, name=["a", "b"], mass=["950", cell])
    with pytest.raises(AmbiguousInput, match=f"'{cell}' in column 'mass', row 3") as raised:
        read_table(data)
    assert (raised.value.option, raised.value.choices) == ("decimal", (".", ","))
    parsed_values = {read_table(data, decimal=mark).frame["mass"][1] for mark in ".,"}
    assert parsed_values == {1.71, 1710}


@pytest.mark.parametrize(
    "invalid_cell", ["ERR", "inf", "-Infinity", "#DIV/0!", "NaN", "ca. 5", "1e999"]
)
def test_invalid_number_becomes_nan_with_a_note(invalid_cell):
    table = read_table(make_csv(name=list("abcd"), level=["1.5", invalid_cell, "", "4"]))
    np.testing.assert_equal(table.frame["level"].to_numpy(), [1.5, np.nan, np.nan, 4])
    assert table.cells["level"][1] == invalid_cell
    (note,) = table.notes
    assert note.startswith("1 cell")
    assert f"{invalid_cell!r} in column 'level', row 3" in note


def test_a_sensor_that_is_often_offline_stays_numeric():
    cells = [f"{n}.5" if n % 2 else "offline" for n in range(40)]
    level = read_table(make_csv(row=range(40), level=cells)).frame["level"]
    assert (level.isna().sum(), level[1]) == (20, 1.5)


def test_infinity_in_parquet_becomes_nan():
    table = read_table(pd.DataFrame({"level": [1.0, np.inf]}).to_parquet())
    assert table.frame["level"].isna().tolist() == [False, True]
    assert table.cells["level"][1] == np.inf


def test_workbook_column_may_mix_numeric_and_text_cells():
    output = io.BytesIO()
    pd.DataFrame({"name": list("abcd"), "level": [1.234, "2,5", "ERR", 7]}).to_excel(
        output, index=False
    )
    level = read_table(output.getvalue()).frame["level"]
    np.testing.assert_equal(level.to_numpy(), [1.234, 2.5, np.nan, 7])


@pytest.mark.parametrize(
    "cells",
    [
        ["007", "012", "100"],
        ["10.0.0.1", "10.0.0.2", "10.0.0.3"],
        ["1.2.10", "1.3.11", "2.1.12"],
        ["1st", "2nd", "3rd"],
        ["0x1F", "0x20", "0x2A"],
        ["1", "low", "high"],
        ["None", "NA", "null"],
    ],
)
def test_codes_stay_text(cells):
    assert read_table(make_csv(n=[5, 6, 9], code=cells)).frame["code"].tolist() == cells


def test_large_integers_keep_every_digit():
    assert read_table(b"a,b\n9007199254740993,1\n5,2\n").frame["a"][0] == 9007199254740993
