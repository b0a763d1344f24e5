"""Save latency for one simulated reviewer and for twenty, during a cleaning run.

"page" is the round trip through the server: the write, the next cards and the response.
"save" is only the flow call that stores the decision, from twenty threads of this process.
"""

import itertools
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from harness import drills
from harness.postgres import PostgresServer
from harness.tab import ReviewTab
from ldaad_core.flows.review.registry import ReviewRegistry
from ldaad_core.workspace.workspace import Workspace

ROW_COUNT, REVIEWER_COUNT, ROUND_COUNT = 50_000, 20, 4
# The mode, the mean seconds between a client's decisions, and its decision count per round.
CASES = (("page", 2.0, 4), ("page", 1.0, 6), ("save", 1.0, 5), ("save", 0.1, 20), ("save", 0.0, 30))
SINGLE_CLIENT_DECISION_COUNT = 20


def measure_p95_latencies(
    clients: Sequence[Any], pause_seconds: float, decision_count: int
) -> tuple[float, float]:
    """Milliseconds for one client and for all. They alternate, to sample every stage of the run."""
    single, concurrent = [], []
    for _ in range(ROUND_COUNT):
        single.extend(
            drills.measure_save_latencies(
                clients[:1], SINGLE_CLIENT_DECISION_COUNT, min(pause_seconds, 0.15)
            )
        )
        concurrent.extend(drills.measure_save_latencies(clients, decision_count, pause_seconds))
    return 1000 * np.percentile(single, 95), 1000 * np.percentile(concurrent, 95)


def benchmark_database(name: str, workspace: Workspace, table_id: str) -> None:
    session = ReviewRegistry(workspace).open_session(workspace.datasets.get(table_id))
    assert session
    rows = itertools.cycle(range(ROW_COUNT))
    with drills.run_server(workspace) as server:
        clients_by_mode: dict[str, list[Any]] = {
            "page": [
                ReviewTab(server, table_id, f"tab {index}") for index in range(REVIEWER_COUNT)
            ],
            "save": [
                drills.DirectReviewer(session, f"direct {index}", rows)
                for index in range(REVIEWER_COUNT)
            ],
        }
        with drills.run_cleaning_continuously(workspace, server, table_id):
            for mode, pause_seconds, decision_count in CASES:
                clients = clients_by_mode[mode]
                single_ms, concurrent_ms = measure_p95_latencies(
                    clients, pause_seconds, decision_count
                )
                lost_count = len(drills.find_lost_decisions(workspace, table_id, clients))
                error_count = sum(len(client.errors) for client in clients)
                times = f"{single_ms:>7.1f} {concurrent_ms:>8.1f} {concurrent_ms / single_ms:>6.1f}"
                counts = f"{lost_count:>5} {error_count:>7}"
                print(f"{name:<11} {mode:<5} {pause_seconds:>7} {times} {counts}", flush=True)


def main() -> None:
    print("95th percentile of saving, in ms")
    print("database    timed pause/s     one   twenty  ratio  lost  errors")
    with tempfile.TemporaryDirectory() as directory, PostgresServer() as postgres:
        archive = drills.create_fixture_backup(Path(directory), ROW_COUNT)
        for name, url in (("SQLite", ""), ("PostgreSQL", postgres.create_database())):
            benchmark_database(
                name, *drills.restore_fixture_backup(archive, Path(directory), url)[:2]
            )


if __name__ == "__main__":
    main()
