"""Columns that are separated or aligned with spaces."""

import numpy as np
import pandas as pd
import pytest

from ldaad_core.errors import InputError
from ldaad_core.tables.reader import read_table

FRAME = pd.DataFrame(
    {
        "time": pd.date_range("2024-01-31 10:00", periods=12, freq="90s", unit="ns"),
        "level": np.arange(12) ** 3 - 20.25,
        "count": np.arange(12) * 37 % 101,
        "label": ["ok", "fault", "ok"] * 4,
    }
)
NUMBERS = FRAME[["level", "count"]]
GAPS = FRAME.assign(level=FRAME["level"].mask(FRAME.index.isin([2, 9])))
SPACES = FRAME.rename(columns={"level": "inlet level"}).replace("fault", "worn out")


def align_left(frame, padding=2):
    rows = [list(frame), *frame.astype("str").fillna("").to_numpy().tolist()]
    widths = [max(map(len, column)) + padding for column in zip(*rows, strict=True)]
    return "".join(
        "".join(map(str.ljust, row, widths, strict=True)).rstrip() + "\n" for row in rows
    )


CASES = {
    "right": (FRAME.to_string(index=False), FRAME),
    "left": (align_left(FRAME), FRAME),
    "crlf": (align_left(FRAME).replace("\n", "\r\n"), FRAME),
    "numbers": (NUMBERS.to_string(index=False), NUMBERS),
    "decimal commas": (NUMBERS.to_string(index=False, decimal=","), NUMBERS),
    "comment as header": (
        "# level count\n" + NUMBERS.to_string(index=False, header=False),
        NUMBERS,
    ),
    "title and rule": (
        "Boiler 2, hall 7\n\n" + align_left(FRAME).replace("\n", "\n----  ---- --- ---\n", 1),
        FRAME,
    ),
    "units": (align_left(NUMBERS).replace("\n", "\n#degC  pcs\n", 1), NUMBERS),
    "footer": (align_left(FRAME) + "\n(12 rows affected)\n", FRAME),
    "single spaces": (FRAME.to_csv(index=False, sep=" "), FRAME),
    "single spaces, gaps": (GAPS.to_csv(index=False, sep=" "), GAPS),
    "unquoted times": (FRAME.to_csv(index=False).replace(",", " "), FRAME),
    "gaps, right": (GAPS.to_string(index=False, na_rep=""), GAPS),
    "gaps, left": (align_left(GAPS), GAPS),
    "spaces in names and cells": (align_left(SPACES), SPACES),
    "spaces in names and cells, right": (SPACES.to_string(index=False), SPACES),
    "runs of tabs": (FRAME.to_csv(index=False, sep="\t").replace("\tok", "\t\tok"), FRAME),
    "only text": (align_left(FRAME[["label"]].assign(site="north")), None),
}


@pytest.mark.parametrize(("text", "expected"), CASES.values(), ids=CASES)
def test_aligned_columns_read_as_the_frame(text, expected):
    expected = FRAME[["label"]].assign(site="north") if expected is None else expected
    table = read_table(text.encode())
    pd.testing.assert_frame_equal(table.frame, expected)
    pinned = {guess.option: guess.value for guess in table.guesses}
    assert pinned["separator"] == " "
    assert read_table(text.encode(), **pinned).cells.equals(table.cells)


def test_row_numbers_without_a_name_do_not_shift_the_names():
    frame = read_table(FRAME.to_string().encode()).frame
    pd.testing.assert_frame_equal(frame.drop(columns="column 1"), FRAME)


@pytest.mark.parametrize("comments", ["", "# Measured by the lab\n" * 150])
def test_a_file_without_a_header_keeps_every_row(comments):
    text = comments + "".join(
        f"  {level:14.7e}  {count:14.7e}\n" for level, count in NUMBERS.to_numpy()
    )
    np.testing.assert_equal(read_table(text.encode()).frame.to_numpy(), NUMBERS.to_numpy())


def test_spaces_beside_a_tab_and_quoted_text():
    text = "".join(f'{index}.5   {index**3:<5} 1\t"model {index}"\n' for index in range(9))
    assert read_table(text.encode()).frame.iloc[8].tolist() == [8.5, 512, 1, "model 8"]


def test_a_missing_cell_that_no_position_identifies_is_refused():
    rows = "".join(f"{index**4}  {index}.5  {index**3}\n" for index in range(20))
    with pytest.raises(InputError, match="Row 22 has 2 cells"):
        read_table(f"a  b  c\n{rows}7  9\n{rows}".encode())


@pytest.mark.parametrize(
    "text",
    [
        "inlet temp\n13.6 °C\n14.1 °C\n15 °C\n",
        "full name\nAnn Lee\nBo Kim\nCy Poe\n",
        "time\n2024-01-31 10:00\n2024-01-31 11:00\n2024-01-31 12:00\n",
        "sum\n1 234.5\n2 345.5\n3 456.5\n",
    ],
)
def test_spaces_within_one_column_do_not_split_it(text):
    assert read_table(text.encode()).frame.shape == (3, 1)
