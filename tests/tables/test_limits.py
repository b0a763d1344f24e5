"""Input over a limit raises `InputError` before the memory is allocated."""

import gzip
import io
import subprocess
import sys

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import xlsxwriter

from ldaad_core.errors import InputError
from ldaad_core.tables import limits
from ldaad_core.tables.export.writer import EXPORT_FORMATS, write_frame
from ldaad_core.tables.reader import read_table

READ_WITH_MEMORY_LIMIT = """
import resource, sys
from ldaad_core.errors import InputError
from ldaad_core.tables.reader import read_table
read_table(b"a,b\\n1,2\\n")
used = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize()
resource.setrlimit(resource.RLIMIT_AS, (used + 300 * 2**20,) * 2)
for path in sys.argv[1:]:
    try:
        read_table(path)
    except InputError as error:
        print(error)
"""


def test_limits_allow_the_documented_sizes():
    for rows, columns in [(10_000_000, 2), (1_000_000, 50), (100_000, 1_000)]:
        limits.check_shape(rows, columns)
    wide = pd.DataFrame(np.arange(3000).reshape(3, -1) / 4).add_prefix("x")
    np.testing.assert_equal(read_table(write_frame(wide, "csv")).frame.to_numpy(), wide.to_numpy())


@pytest.mark.parametrize("format", EXPORT_FORMATS)
@pytest.mark.parametrize("limit", ["BYTES", "ROWS", "COLUMNS", "CELLS", "CELL_LENGTH"])
def test_each_limit_is_enforced_in_each_format(monkeypatch, format, limit):
    data = write_frame(pd.DataFrame([["seven77"] + [1.5] * 6] * 9).add_prefix("x"), format)
    monkeypatch.setattr(limits, f"MAX_{limit}", 5)
    with pytest.raises(
        InputError, match=f"limit of 5 {limit.lower().replace('cell_length', 'char')}"
    ):
        read_table(data)


@pytest.mark.parametrize("format", ["csv.gz", "xlsx", "parquet"])
def test_the_unpacked_size_is_limited(monkeypatch, format):
    data = write_frame(pd.DataFrame({"text": ["a" * 1000] * 100}), format)
    monkeypatch.setattr(limits, "MAX_UNPACKED_BYTES", 50_000)
    with pytest.raises(InputError, match="once unpacked"):
        read_table(data)


def make_workbook_with_distant_cell():
    output = io.BytesIO()
    with xlsxwriter.Workbook(output) as workbook:
        sheet = workbook.add_worksheet()
        sheet.write_row(0, 0, ["a", "b"])
        sheet.write(1_000_000, 4_000, "stray")
    return output.getvalue()


@pytest.mark.skipif(sys.platform != "linux", reason="caps memory as Linux does")
def test_oversized_input_is_rejected_within_a_memory_limit(tmp_path):
    with (tmp_path / "bytes").open("wb") as sparse:
        sparse.truncate(limits.MAX_BYTES + 1)
    repeated = pa.DictionaryArray.from_arrays(np.zeros(200_000, np.int8), ["a" * 30_000])
    pq.write_table(pa.table({"text": repeated}), tmp_path / "text", store_schema=False)
    files = {
        "rows": b"a,b\n" + b"1,2\n" * (limits.MAX_ROWS + 1),
        "columns": b"a," * 1_000_000,
        "far cell": make_workbook_with_distant_cell(),
        "memory": gzip.compress(b"1,2\n" * 2**20) * 100,
    }
    for name, data in files.items():
        (tmp_path / name).write_bytes(data)
    paths = [str(tmp_path / name) for name in ("bytes", "text", *files)]
    process = subprocess.run(
        [sys.executable, "-c", READ_WITH_MEMORY_LIMIT, *paths], capture_output=True, text=True
    )
    causes = ["bytes.", "unpacked", "rows", "columns", "cells", "memory"]
    assert process.returncode == 0, process.stderr
    for cause, message in zip(causes, process.stdout.splitlines(), strict=True):
        assert cause in message
