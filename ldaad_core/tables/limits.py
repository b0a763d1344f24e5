"""Input size limits. Each check runs before the memory is allocated."""

from ldaad_core.errors import InputError

MAX_BYTES = 2 * 1024**3
MAX_UNPACKED_BYTES = 2 * 1024**3
MAX_ROWS = 20_000_000
MAX_COLUMNS = 5_000
MAX_CELLS = 200_000_000
MAX_CELL_LENGTH = 32_767  # The xlsx cell limit, so every table can be exported.
MAX_CLASSES = 200
MAX_SERIES = 1_000


def check_file_size(size: int) -> None:
    _check_limit(size, MAX_BYTES, "bytes", "Split it, or save it as Parquet.")


def check_unpacked_size(size: int) -> None:
    _check_limit(size, MAX_UNPACKED_BYTES, "bytes once unpacked", "Split it into smaller files.")


def check_shape(row_count: int, column_count: int) -> None:
    _check_limit(column_count, MAX_COLUMNS, "columns", "Keep only the columns that you need.")
    _check_limit(row_count, MAX_ROWS, "rows", "Split it into smaller files.")
    _check_limit(row_count * column_count, MAX_CELLS, "cells", "Keep fewer rows or columns.")


def make_long_cell_error(location: str) -> InputError:
    return InputError(
        f"{location} is longer than the limit of {MAX_CELL_LENGTH:,} characters. "
        "Shorten it, or look there for a quotation mark that is never closed."
    )


def _check_limit(count: int, limit: int, unit: str, advice: str) -> None:
    if count > limit:
        raise InputError(f"The file has more than the limit of {limit:,} {unit}. {advice}")
