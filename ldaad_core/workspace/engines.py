"""Creates SQLite and PostgreSQL engines, and translates their errors to `StorageError`.

No message contains any part of a database URL: in a malformed URL, any part can be the password.
"""

import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import sqlalchemy as sa

from ldaad_core.errors import StorageError

# Without these, a write to an unreachable database would block for many minutes.
POSTGRES_TIMEOUT_OPTIONS = {
    "connect_timeout": "5",
    "keepalives_idle": "5",
    "keepalives_interval": "2",
    "keepalives_count": "3",
    "tcp_user_timeout": "10000",
}
ENGINE_OPTIONS = {"pool_size": 10, "max_overflow": 20, "hide_parameters": True}
LOGIN_ERROR_MESSAGES = {
    "password": "the database refused the user name or the password",
    "does not exist": "the database server has no such database or user",
    "pg_hba.conf": "the database does not admit this machine",
}


def create_sqlite_engine(path: Path) -> sa.Engine:
    engine = sa.create_engine(sa.URL.create("sqlite", database=str(path)), **ENGINE_OPTIONS)
    sa.event.listen(engine, "connect", _set_sqlite_pragmas)
    return engine


def create_postgres_engine(url: str) -> sa.Engine:
    invalid_url_error = StorageError(
        "LDAAD_DATABASE_URL must be like postgresql://USER:PASSWORD@HOST/DATABASE, with special "
        "characters in the password percent-encoded."
    )
    try:
        parsed = sa.make_url(url)
    except sa.exc.ArgumentError, ValueError:
        raise invalid_url_error from None
    if parsed.get_backend_name() not in ("postgresql", "postgres"):
        raise invalid_url_error
    query = POSTGRES_TIMEOUT_OPTIONS | dict(parsed.query) | {"client_encoding": "utf8"}
    try:
        return sa.create_engine(
            parsed.set(drivername="postgresql+psycopg", query=query),
            pool_pre_ping=True,
            **ENGINE_OPTIONS,
        )
    except ImportError:
        advice = "pip install '.[postgres]'"
        raise StorageError(f"PostgreSQL needs LDAAD's postgres extra: {advice}") from None


@contextmanager
def translate_database_errors(message_prefix: str) -> Iterator[None]:
    advice = "Check that the database is running and that its disk has room."
    try:
        yield
    except sa.exc.TimeoutError:
        raise StorageError(f"{message_prefix}: the database does not respond. {advice}") from None
    except sa.exc.DBAPIError as error:
        raise StorageError(f"{message_prefix}: {_describe_error(error)}. {advice}") from None


def _describe_error(error: sa.exc.DBAPIError) -> str:
    text = str(error.orig).partition("\n")[0]
    # psycopg gives a failure to connect no SQLSTATE, and puts parts of the URL in its text.
    if error.statement is None and getattr(error.orig, "sqlstate", "") is None:
        causes = (cause for marker, cause in LOGIN_ERROR_MESSAGES.items() if marker in text)
        return next(causes, "the database cannot be reached")
    if error.connection_invalidated:
        return "the connection to the database was lost"
    return "the disk is full or failing" if text == "disk I/O error" else text


def _set_sqlite_pragmas(connection: sqlite3.Connection, _record: object) -> None:
    for pragma in ("busy_timeout=30000", "foreign_keys=ON", "synchronous=FULL"):
        connection.execute(f"PRAGMA {pragma}")
