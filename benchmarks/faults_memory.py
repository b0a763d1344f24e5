"""The memory of the server and its workers over 2,000 decisions and 100 fine-tunes."""

import argparse
import tempfile
from pathlib import Path

from harness import drills

DECISIONS_PER_STAGE, FINE_TUNES_PER_STAGE = 200, 10


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--stages", type=int, default=10, help="of 200 decisions and 10 fine-tunes")
    stage_count = parser.parse_args().stages
    with tempfile.TemporaryDirectory() as directory:
        workspace, table_id, operator = drills.restore_fixture_backup(
            drills.create_fixture_backup(Path(directory), row_count=20_000), Path(directory)
        )
        sizes = drills.measure_memory(
            workspace,
            table_id,
            operator,
            DECISIONS_PER_STAGE * stage_count,
            FINE_TUNES_PER_STAGE * stage_count,
            stage_count,
        )
    print("decisions  fine-tunes  server MB  workers MB")
    for stage, (server_mb, workers_mb) in enumerate(sizes, 1):
        decision_count, fine_tune_count = DECISIONS_PER_STAGE * stage, FINE_TUNES_PER_STAGE * stage
        print(f"{decision_count:>9} {fine_tune_count:>11} {server_mb:>10.0f} {workers_mb:>11.0f}")


if __name__ == "__main__":
    main()
