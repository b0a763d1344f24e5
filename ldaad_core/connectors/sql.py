"""Runs one read-only SQL query, and returns its rows as the content of a Parquet file.

No message contains any part of the URL: in a malformed URL, any part can be the password.
"""

import io
import json
import re
import sqlite3
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from decimal import Decimal
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq
import sqlalchemy as sa

from ldaad_core.errors import InputError
from ldaad_core.tables import limits
from ldaad_core.tables.inference.column_names import make_unique_names

BATCH_ROW_COUNT = 20_000
CONNECT_TIMEOUT_SECONDS = 10
_QUERY_START = re.compile(r"(?is)(?>\s|\(|--[^\n]*|/\*.*?\*/)*+(select|with|values|table)\b")
_CONNECT_ERROR_MESSAGES = {
    "password": "it refused the user name or the password",
    "does not exist": "the server has no such database or user",
    "unable to open database file": "there is no such SQLite file",
}


def fetch_query(url: str, query: str) -> bytes:
    """Return the result of `query` on the database at the SQLAlchemy `url`, as Parquet.

    Raises `InputError` if the query fails, would write, or gives no rows or too many.
    """
    query = query.strip().rstrip("; \t\r\n")
    if not _QUERY_START.match(query):
        raise InputError("The query must be one SELECT statement. LDAAD only reads the database.")
    parsed_url = _parse_url(url)
    # These two refuse a second statement themselves.
    if ";" in query and parsed_url.get_backend_name() not in ("sqlite", "postgresql"):
        raise InputError("The query must be one statement, without a semicolon.")
    with _open_connection(parsed_url) as connection:
        try:
            if connection.dialect.name != "sqlite":
                connection.exec_driver_sql("SET TRANSACTION READ ONLY")
            options = {"stream_results": True, "no_parameters": True}
            with connection.exec_driver_sql(query, execution_options=options) as result:
                names = make_unique_names(list(result.keys()))
                columns = _fetch_columns(result, len(names))
        except sa.exc.DBAPIError as error:
            cause = _redact_credentials(str(error.orig).partition("\n")[0], parsed_url)
            raise InputError(f"The read-only query failed: {cause.rstrip('.')}.") from None
    output = io.BytesIO()
    pq.write_table(pa.Table.from_arrays(columns, names=names), output)
    return output.getvalue()


def _parse_url(url: str) -> sa.URL:
    try:
        parsed = sa.make_url(url)
    except sa.exc.ArgumentError, ValueError:
        parsed = None
    if parsed is None or "@" in (parsed.host or ""):
        raise InputError(
            "The database URL must be like postgresql://USER:PASSWORD@HOST/DATABASE or "
            "sqlite:///FILE, with special characters in the password percent-encoded."
        )
    if parsed.get_backend_name() in ("postgresql", "postgres"):
        # psycopg's server-side cursor takes exactly one statement, so none can end the transaction.
        query = {"connect_timeout": str(CONNECT_TIMEOUT_SECONDS)} | dict(parsed.query)
        return parsed.set(drivername="postgresql+psycopg", query=query)
    return parsed


@contextmanager
def _open_connection(url: sa.URL) -> Iterator[sa.Connection]:
    """The connection's transaction is never committed."""
    try:
        if url.get_backend_name() == "sqlite":
            engine = sa.create_engine(
                "sqlite://", creator=lambda: _open_sqlite(url), poolclass=sa.NullPool
            )
        else:
            engine = sa.create_engine(url, poolclass=sa.NullPool, isolation_level="READ COMMITTED")
        connection = engine.connect()
    except ImportError, sa.exc.NoSuchModuleError:
        raise InputError(
            "No driver for this kind of database is installed. For PostgreSQL, install LDAAD's "
            "postgres extra; for another, the driver that SQLAlchemy's manual names."
        ) from None
    except Exception as error:  # Drivers raise many types, with parts of the URL in the text.
        causes = (cause for text, cause in _CONNECT_ERROR_MESSAGES.items() if text in str(error))
        cause = next(causes, "check the URL, and that the server is running")
        raise InputError(f"Cannot connect to the database: {cause}.") from None
    with connection:
        yield connection


def _open_sqlite(url: sa.URL) -> sqlite3.Connection:
    path = Path(
        (url.database or "").removeprefix("file:") if "uri" in url.query else url.database or ""
    )
    return sqlite3.connect(f"{path.resolve().as_uri()}?mode=ro", uri=True)


def _redact_credentials(text: str, url: sa.URL) -> str:
    secrets = [
        *filter(None, [url.password, url.username]),
        *(
            value
            for key, values in url.normalized_query.items()
            if key != "connect_timeout"
            for value in values
        ),
    ]
    for secret in sorted(secrets, key=len, reverse=True):
        text = re.sub(rf"(?<!\w){re.escape(secret)}(?!\w)", "***", text)
    return text


def _fetch_columns(result: sa.CursorResult[Any], column_count: int) -> list[pa.ChunkedArray]:
    batches: list[list[pa.Array]] = []
    row_count, byte_count = 0, 0
    for rows in result.partitions(BATCH_ROW_COUNT):
        batches.append([_convert_values(values) for values in zip(*rows, strict=True)])
        row_count += len(rows)
        byte_count += sum(array.nbytes for array in batches[-1])
        try:
            limits.check_shape(row_count, column_count)
            limits.check_unpacked_size(byte_count)
        except InputError:
            raise InputError(
                f"The query's result exceeds the limits on a table after {row_count:,} rows. "
                "Select fewer rows or columns."
            ) from None
    if not batches:
        raise InputError("The query returned no rows. Check its conditions.")
    return [_concatenate_arrays(arrays) for arrays in zip(*batches, strict=True)]


def _convert_values(values: Sequence[Any]) -> pa.Array:
    """Values of several types, as SQLite allows, become text, which the reader then types."""
    types = set(map(type, values))
    if Decimal in types:
        values = [
            _convert_decimal(value) if isinstance(value, Decimal) else value for value in values
        ]
    if not types & {dict, list, bytes, memoryview}:
        try:
            array = pa.array(values)
            if not isinstance(array.type, pa.BaseExtensionType):
                return array
        except pa.ArrowException, OverflowError:
            pass
    return pa.array(map(_format_value, values), pa.string())


def _convert_decimal(value: Decimal) -> int | float:
    """A whole number may be an id that is too long for a float."""
    return int(value) if value.is_finite() and value == int(value) else float(value)


def _format_value(value: Any) -> str | None:
    if isinstance(value, dict | list):
        return json.dumps(value, ensure_ascii=False, default=str)
    if isinstance(value, bytes | memoryview):
        return value.hex()
    return None if value is None else str(value)


def _concatenate_arrays(arrays: Sequence[pa.Array]) -> pa.ChunkedArray:
    try:
        tables = [pa.table({"values": array}) for array in arrays]
        return pa.concat_tables(tables, promote_options="permissive")["values"]
    except pa.ArrowException:
        return pa.chunked_array([array.cast(pa.string()) for array in arrays])
