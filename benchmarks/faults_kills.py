"""Kill the server repeatedly while simulated users write, and count the lost writes."""

import argparse
import tempfile
from pathlib import Path

from harness import drills
from harness.postgres import PostgresServer


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kills", type=int, default=100, help="on each database")
    parser.add_argument("--only", choices=["SQLite", "PostgreSQL"])
    arguments = parser.parse_args()
    kill_count = arguments.kills
    print("database    kills  decisions  marks  lost  errors")
    with tempfile.TemporaryDirectory() as directory, PostgresServer() as postgres:
        archive = drills.create_fixture_backup(
            Path(directory), row_count=max(1500, 200 * kill_count)
        )
        for name, url in (("SQLite", ""), ("PostgreSQL", postgres.create_database())):
            if arguments.only not in (None, name):
                continue
            workspace, table_id, operator = drills.restore_fixture_backup(
                archive, Path(directory), url
            )
            decision_count, mark_count, lost, errors = drills.kill_server_repeatedly(
                workspace, table_id, operator, kill_count
            )
            counts = f"{kill_count:>6} {decision_count:>10} {mark_count:>6}"
            counts += f" {len(lost):>5} {len(errors):>7}"
            print(f"{name:<10} {counts}", *set(errors), flush=True)


if __name__ == "__main__":
    main()
