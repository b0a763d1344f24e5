"""Small files that decode to gigabytes, stray cells, and a full temporary directory."""

import io
import json
import os
import subprocess
import sys

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import xlsxwriter

from harness.tables import simulate_noisy_table
from ldaad_core import read_table
from ldaad_core.errors import InputError
from ldaad_core.tables import limits

LONG_TEXT = "a" * 30_000
REPEATED_TEXT = pa.DictionaryArray.from_arrays(np.zeros(2000, np.int8), [LONG_TEXT])
UNPACKED_LIMIT = 20 * 2**20
MAIN_WITH_FILE_SIZE_LIMIT = """
import resource, sys
from ldaad_core.cli import main
resource.setrlimit(resource.RLIMIT_FSIZE, (int(sys.argv.pop(1)),) * 2)
main()
"""


def make_parquet(column, **options):
    output = io.BytesIO()
    pq.write_table(pa.table({"value": column}), output, compression="zstd", **options)
    return output.getvalue()


def make_lists(values, row_count):
    return pa.ListArray.from_arrays(np.linspace(0, len(values), row_count + 1).astype(int), values)


@pytest.mark.parametrize(
    "make_content",
    [
        lambda: make_parquet(make_lists(np.zeros(10_000_000), 10_000)),
        lambda: make_parquet(make_lists(REPEATED_TEXT, 2000), store_schema=False),
        lambda: make_parquet(pa.StructArray.from_arrays([REPEATED_TEXT], ["text"])),
        lambda: make_parquet(pa.array([LONG_TEXT.encode()] * 2000, pa.binary(len(LONG_TEXT)))),
        lambda: make_parquet(pa.array([LONG_TEXT] * 2000, pa.json_())),
        lambda: make_parquet(
            [LONG_TEXT] * 2000, use_dictionary=False, column_encoding="DELTA_BYTE_ARRAY"
        ),
    ],
    ids=["list", "list of text", "struct", "fixed length", "json", "delta encoding"],
)
def test_the_decoded_size_of_parquet_is_limited(monkeypatch, make_content):
    content = make_content()
    monkeypatch.setattr(limits, "MAX_UNPACKED_BYTES", UNPACKED_LIMIT)
    with pytest.raises(InputError, match=r"once unpacked|no column of numbers"):
        read_table(content)


def test_list_of_300_million_values_is_rejected_before_decoding(tmp_path):
    group = pa.table({"value": make_lists(np.zeros(3_000_000), 1)})
    with pq.ParquetWriter(tmp_path / "lists", group.schema, compression="zstd") as writer:
        for _ in range(100):
            writer.write_table(group)
    with pytest.raises(InputError, match="Left out 'value'"):
        read_table(tmp_path / "lists")
    with pytest.raises(InputError, match="once unpacked"):
        read_table(tmp_path / "lists", reader_version=1)


def test_a_list_that_exceeds_a_cell_is_named():
    with pytest.raises(InputError, match="'value': it holds long lists"):
        read_table(make_parquet([[1], [0] * 100_000]))


@pytest.mark.parametrize(
    ("cell", "data_type"),
    [
        ([1, None], pa.list_(pa.int8(), 2)),
        ([["a"], None, []], pa.large_list(pa.list_(pa.string()))),
        ([{"a": "x", "b": [1.5]}], None),
        ([["key", 1]], pa.map_(pa.string(), pa.int8())),
    ],
)
def test_small_nested_cells_are_read_as_json(cell, data_type):
    value = list(map(tuple, cell)) if isinstance(data_type, pa.MapType) else cell
    cells = read_table(make_parquet(pa.array([value, None, value], data_type))).cells["value"]
    assert cells.fillna("").tolist() == [json.dumps(cell), "", json.dumps(cell)]


def test_delta_encoded_text_is_read():
    content = make_parquet(["ab", "ac"], use_dictionary=False, column_encoding="DELTA_BYTE_ARRAY")
    assert read_table(content).frame["value"].tolist() == ["ab", "ac"]


@pytest.mark.parametrize("stray_cell", ["XFD1048576", "EZ1048576", "XFD9"])
def test_a_stray_cell_is_named_as_the_cause(stray_cell):
    output = io.BytesIO()
    with xlsxwriter.Workbook(output) as workbook:
        sheet = workbook.add_worksheet("readings")
        sheet.write_column("A1", ["load", 1.5, 2.5])
        sheet.write(stray_cell, "x")
    with pytest.raises(InputError, match=r"'readings'.*stray cell.*Ctrl\+End") as raised:
        read_table(output.getvalue())
    assert "password" not in str(raised.value)


@pytest.mark.skipif(sys.platform == "win32", reason="uses RLIMIT_FSIZE")
@pytest.mark.parametrize(("row_count", "size_limit"), [(1000, 20_000), (12, 6000)])
def test_xlsx_export_fails_cleanly_without_temporary_space(tmp_path, row_count, size_limit):
    source, output, temporary = (tmp_path / name for name in ("in.csv", "out.xlsx", "temporary"))
    simulate_noisy_table(row_count)[0].to_csv(source, index=False)
    output.write_text("earlier export")
    temporary.mkdir()
    command = [sys.executable, "-B", "-c", MAIN_WITH_FILE_SIZE_LIMIT, str(size_limit)]
    result = subprocess.run(
        [*command, "clean", source, "--label", "label", "--out", output],
        capture_output=True,
        text=True,
        env=os.environ | {"TMPDIR": str(temporary)},
    )
    assert result.returncode == 2, result.stderr
    assert "temporary directory" in result.stderr
    assert "Traceback" not in result.stderr and "Exception ignored" not in result.stderr
    assert output.read_text() == "earlier export"
    assert list(temporary.iterdir()) == []
