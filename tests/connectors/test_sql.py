import hashlib

import pandas as pd
import pytest
import sqlalchemy as sa
from click.testing import CliRunner

from harness.alarms import simulate_readings
from harness.app import find_free_port
from harness.tables import simulate_noisy_table
from ldaad_core.cli import main
from ldaad_core.connectors import sql
from ldaad_core.errors import InputError
from ldaad_core.tables import limits
from ldaad_core.tables.reader import read_table
from tests.support.databases import postgres  # noqa: F401

TABLE = simulate_noisy_table(200)[0]


@pytest.fixture(params=["sqlite", "postgresql"])
def url(request, tmp_path, monkeypatch):
    """A database with the tables `parts` and `readings`."""
    monkeypatch.chdir(tmp_path)
    url = "sqlite:///source%25.db"
    if request.param == "postgresql":
        url = request.getfixturevalue("postgres").create_database()
    engine = sa.create_engine(
        url.replace("postgresql:", "postgresql+psycopg:"), poolclass=sa.NullPool
    )
    TABLE.to_sql("parts", engine, index=False)
    simulate_readings(0)[:400].to_sql("readings", engine, index=False)
    return url


def run_ldaad(*arguments, exit_code=0, **options):
    result = CliRunner().invoke(main, arguments, **options)
    assert result.exit_code == exit_code, result.output or result.exception
    return result.output


def test_a_query_gives_the_values_of_the_source(url, monkeypatch):
    monkeypatch.setattr(sql, "BATCH_ROW_COUNT", 64)
    query = """-- a comment
        SELECT *, CASE WHEN id > '00100' THEN CAST(2.125 AS NUMERIC) END AS late, flow,
        NULL AS empty
        FROM parts WHERE id LIKE '0%' AND site <> ':a;' ORDER BY id;"""
    frame = read_table(sql.fetch_query(url, query)).frame
    pd.testing.assert_frame_equal(frame[list(TABLE)], TABLE)
    assert frame["late"].sum() == 99 * 2.125 and frame["flow (2)"].equals(frame["flow"])


def test_a_query_cannot_write(url, tmp_path):
    def get_digest():
        return hashlib.sha256(sql.fetch_query(url, "SELECT * FROM parts ORDER BY id")).digest()

    digest, files = get_digest(), set(tmp_path.iterdir())
    for query in [
        "DELETE FROM parts RETURNING id",
        "SELECT 1; DELETE FROM parts",
        "SELECT 1; COMMIT; DROP TABLE parts",
        "WITH gone AS (DELETE FROM parts RETURNING id) SELECT * FROM gone",
        "WITH one AS (SELECT 1) DELETE FROM parts RETURNING id",
        "SELECT * INTO copy FROM parts",
        "SELECT lo_create(0), set_config('transaction_read_only', 'off', false)",
        "/* select */ VACUUM INTO 'copy.db'",
    ]:
        with pytest.raises(InputError):
            sql.fetch_query(url, query)
    assert (get_digest(), set(tmp_path.iterdir())) == (digest, files)


def test_failures_name_their_cause(url, monkeypatch):
    with pytest.raises(InputError, match="missing"):
        sql.fetch_query(url, "SELECT missing FROM parts")
    with pytest.raises(InputError, match="no rows"):
        sql.fetch_query(url, "SELECT * FROM parts WHERE 1 = 0")
    with pytest.raises(InputError, match="no such SQLite file"):
        sql.fetch_query("sqlite:///absent.db", "SELECT 1")
    monkeypatch.setattr(limits, "MAX_ROWS", 50_000)
    endless = "WITH RECURSIVE t(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM t) SELECT n FROM t"
    with pytest.raises(InputError, match="exceeds the limits"):
        sql.fetch_query(url, endless)


def test_commands_read_a_query_and_keep_no_url(url, tmp_path):
    output = run_ldaad("add", url, "--query", "SELECT * FROM parts", "--workspace", "w")
    assert "Added 200 rows" in output
    arguments = ["--query", "SELECT * FROM parts", "--label", "label", "--out", "a.csv"]
    output += run_ldaad("clean", *arguments, "--save", "m", env={"LDAAD_SOURCE_URL": url})
    assert pd.read_csv("a.csv")["flow"].equals(TABLE["flow"])
    if secret := sa.make_url(url).password:
        paths = [path for path in tmp_path.rglob("*") if path.is_file()]
        assert secret not in output and not any(
            secret.encode() in path.read_bytes() for path in paths
        )
    else:
        run_ldaad("detect", url, "--query", "SELECT * FROM readings", "--out", "b.csv")
        assert pd.read_csv("b.csv")["ldaad_score"].count() == 400


def test_no_error_shows_credentials(postgres, tmp_path, monkeypatch):  # noqa: F811
    monkeypatch.chdir(tmp_path)
    server, closed = f"127.0.0.1:{postgres.port}", f"127.0.0.1:{find_free_port()}"
    for url in [
        f"postgresql://alice:s3cret@{server}/postgres",
        f"postgresql://alice:s3cret@{closed}/postgres",
        f"postgresql://{server}/postgres?user=alice&password=s3cret&s3cret=1",
        f"postgresql://alice:s3@cret@{closed}/postgres",
        f"absent+driver://alice:s3cret@{closed}/postgres",
        f"postgresql:/alice:s3cret@{closed}/postgres",
        f"postgresql//alice:s3cret@{closed}/postgres",
    ]:
        for arguments in (
            ["add", url, "--query", "SELECT 1", "--workspace", "w"],
            ["clean", url, "--label", "a", "--out", "a.csv"],
            ["detect", url, url, "--out", "a.csv"],
            ["evaluate", url, "--label", "a"],
        ):
            output = run_ldaad(*arguments, exit_code=2)
            assert "cret" not in output and "alice" not in output
    query = f"SELECT CAST('{postgres.password}' AS integer)"
    output = run_ldaad("add", postgres.get_url("postgres"), "--query", query, exit_code=2)
    assert "invalid input" in output and postgres.password not in output
    assert not list(tmp_path.glob("w/datasets/*"))
