"""Measures the learning queue and the audit with a simulated reviewer, on real label errors.

Each table in DATA/real_errors has features, a `label` column and a `truth` column.
"""

import argparse
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

from harness.tables import add_table, create_review_session
from ldaad_core.flows.review.decision_state import RowStatus
from ldaad_core.flows.review.ranking import MIN_REFIT_ACTIONS
from ldaad_core.flows.review.session import ReviewSession
from ldaad_core.labels.review import audit
from ldaad_core.workspace.records import Decision, generate_id
from ldaad_core.workspace.workspace import Workspace

DECISION_COUNT = 500


def simulate_review(session: ReviewSession, truth: np.ndarray) -> np.ndarray:
    """Decide the queue's cards by `truth`, and return their rows in order."""
    reviewed_rows: list[int] = []
    while len(reviewed_rows) < DECISION_COUNT:
        rows = [card.row for card in session.lease_cards("simulated", "simulated", "queue")[0]]
        if not rows:
            break
        reviewed_rows += rows[:MIN_REFIT_ACTIONS]
        session.record_decisions(
            Decision(row, "relabel", generate_id(), "simulated", str(truth[row]))
            for row in rows[:MIN_REFIT_ACTIONS]
        )
        session.ranker.refit()
    return np.array(reviewed_rows)


def measure_audit_coverage(is_wrong: np.ndarray, size: int, repeats: int) -> float:
    samples = (audit.draw_sample(is_wrong, size, seed) for seed in range(repeats))
    hit_counts, frequencies = np.unique([sample.sum() for sample in samples], return_counts=True)
    estimates = (
        audit.estimate_count(len(is_wrong), int(count), size - int(count)) for count in hit_counts
    )
    is_covered = [estimate.low <= is_wrong.sum() <= estimate.high for estimate in estimates]
    return float(frequencies @ is_covered / repeats)


def measure_table(path: Path, workspace: Workspace, repeats: int) -> dict[str, float]:
    table = pd.read_parquet(path)
    truth = table.pop("truth").to_numpy(int)
    is_wrong = table["label"].to_numpy(int) != truth
    session = create_review_session(workspace, add_table(workspace, table.astype({"label": int})))
    # Identical rows share a card, so both queues are counted in cards.
    fixed_queue_rows = session.duplicates.drop_duplicates(
        np.argsort(-session.result.p_wrong, kind="stable")
    )[:DECISION_COUNT]
    learning_queue_rows = simulate_review(session, truth)
    is_open_row_wrong = is_wrong[session.state.status == RowStatus.OPEN]
    return {
        "errors": is_wrong.sum(),
        "fixed_queue": is_wrong[fixed_queue_rows].sum(),
        "learning_queue": is_wrong[learning_queue_rows].sum(),
        "left": is_open_row_wrong.sum(),
        "covered_50": measure_audit_coverage(is_open_row_wrong, 50, repeats),
        "covered_200": measure_audit_coverage(is_open_row_wrong, 200, repeats),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--repeats", type=int, default=1000, help="audits on each table")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as directory:
        paths = sorted((arguments.data / "real_errors").glob("*.parquet"))
        rows = {
            path.stem: measure_table(path, Workspace(directory), arguments.repeats)
            for path in paths
        }
    table = pd.DataFrame.from_dict(rows, "index")
    print(table.to_string())
    gain = table["learning_queue"].sum() / table["fixed_queue"].sum() - 1
    print(f"{DECISION_COUNT} decisions find {gain:.1%} more errors than the fixed queue")


if __name__ == "__main__":
    main()
