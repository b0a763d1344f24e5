"""A review whose suspect events are exactly the wrong tickets, whatever bounds the model finds."""

import numpy as np
import pandas as pd

from harness.tables import add_table, create_review_session, simulate_ticket_table
from ldaad_core.flows.review.cleaning_result import ROWS_FILE
from ldaad_core.labels.events.timeline import NO_EVENT

TABLE, TRUTH = simulate_ticket_table()
WRONG_ROWS = {
    device: np.flatnonzero((TABLE.label != TRUTH) & (TABLE.device == device)).tolist()
    for device in ("pump-1", "pump-2", "pump-3")
}


def create_event_session(registry):
    """Runs LDAAD on TABLE, and replaces the stored probabilities and events with the truth."""
    workspace = registry.workspace
    record = add_table(workspace, TABLE, group="device", time="time")
    session = create_review_session(workspace, record, n_folds=2, n_repeats=1)
    path = workspace.runs.get_directory(session.result.run) / ROWS_FILE
    columns = pd.read_parquet(path).assign(judged=True, event=NO_EVENT)
    for code, name in enumerate(session.dataset.classes):
        columns[f"p_{code}"] = np.where(name == TRUTH, 0.98, 0.02)
    for event_id, rows in enumerate(WRONG_ROWS.values(), 1):
        columns.loc[rows, "event"] = event_id
    columns.to_parquet(path)
    return registry.open_session(record)
