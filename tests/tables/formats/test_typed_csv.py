"""The fast path for large files gives the general reader's table."""

import numpy as np
import pandas as pd
import pytest

from ldaad_core.errors import InputError
from ldaad_core.tables import source
from ldaad_core.tables.conventions import ReadConventions, get_conventions, read_table_like
from ldaad_core.tables.formats import typed_csv
from ldaad_core.tables.reader import read_table

ROW_COUNT = 100  # More than the reader inspects before it chooses the fast path.
RNG = np.random.default_rng(0)
TEXT = pd.DataFrame(
    {
        "site": RNG.choice(["Köln", "north, yard"], ROW_COUNT),
        "time": pd.date_range("2024-01-31", periods=ROW_COUNT, freq="min"),
        "level": RNG.normal(size=ROW_COUNT),
        "count": RNG.integers(-5, 999, ROW_COUNT),
        "valid": RNG.random(ROW_COUNT) < 0.5,
        "label": RNG.choice(["None", "NA"], ROW_COUNT),
    }
).to_csv(index=False, lineterminator="\n")
ROW = "Köln,2024-02-01 00:00:00,1.50,7,True,NA\n"
LATE_ROWS = [
    ROW.replace("Köln", "a\0b"),
    ROW.replace("Köln", '5" pipe'),
    *("", "\n", "# restarted\n", "Köln,2024-02-01 00:00:00,1.5\n", "End of report\n"),
    *(TEXT.partition("\n")[0] + "\n", ROW.replace("Köln", "Total"), ROW.replace("Köln", '"a\nb"')),
    *(ROW.replace("1.50", cell) for cell in ("", "ERR", "inf", "nan", '"1,234.5"', " 2 ", "1e400")),
    *(ROW.replace(",7,", f",{cell},") for cell in ("", "007", "+7", "7.0", "9" * 20)),
]


@pytest.fixture
def path(tmp_path, monkeypatch):
    monkeypatch.setattr(source, "MIN_MAPPED_BYTES", 0)
    return tmp_path / "table.csv"


@pytest.mark.parametrize("late_row", LATE_ROWS)
def test_a_path_and_its_bytes_give_the_same_table(path, monkeypatch, late_row):
    is_last = late_row.startswith(("Total", "End"))
    if not ("007" in late_row or "+7" in late_row):  # These are found in a sample only.
        monkeypatch.setattr(typed_csv, "_WINDOW_BYTES", 30)
    content = (TEXT + late_row + ("" if is_last else ROW)).encode()
    path.write_bytes(content)
    table, expected = read_table(path), read_table(content)
    pd.testing.assert_frame_equal(table.frame, expected.frame, check_exact=True)
    pd.testing.assert_frame_equal(table.cells, expected.cells)
    assert (table.notes, table.guesses) == (expected.notes, expected.guesses)
    assert table.file_rows.tolist() == expected.file_rows.tolist()
    assert get_conventions(table) == get_conventions(expected)


def test_codes_of_a_later_file_keep_their_spelling(path):
    path.write_bytes((TEXT + ROW).encode())
    table = read_table_like(path, ReadConventions(text_columns=["level"]))
    assert table.frame["level"].iloc[-1] == "1.50"


def test_cells_survive_deletion_and_never_come_from_other_content(path):
    path.write_bytes((TEXT + ROW).encode())
    table = read_table(path)
    path.unlink()
    assert table.cells["level"].iloc[-1] == "1.50"
    path.write_bytes(TEXT.encode())
    table = read_table(path)
    path.write_bytes(b"a,b\n1,2\n")
    with pytest.raises(InputError, match="has changed since it was read"):
        table.describe_cell("level", 0)
