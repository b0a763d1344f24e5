"""How a live series' tuned model interprets its marks, stored so that a page needs no torch."""

import json
from functools import lru_cache

import pandas as pd

from ldaad_core.flows.alarms.runs.version_files import INTERPRETATIONS_FILE, Interpretation
from ldaad_core.workspace.live_records import LiveSeries
from ldaad_core.workspace.workspace import Workspace


def serialize_interpretations(table: pd.DataFrame) -> dict[str, bytes]:
    """The model file for `table`, which is a tuned model's `interpretations_`."""
    rows = table[list(Interpretation._fields)].itertuples()
    document = {mark_id: values for mark_id, *values in rows}
    return {INTERPRETATIONS_FILE: json.dumps(document).encode()}


def read_interpretations(workspace: Workspace, series: LiveSeries) -> dict[str, Interpretation]:
    """By mark id, as of `series.marks_sequence`."""
    return _read_interpretations(workspace, series.id, series.model_id)


@lru_cache(maxsize=64)
def _read_interpretations(
    workspace: Workspace, series_id: str, _model_id: str | None
) -> dict[str, Interpretation]:
    content = workspace.feeds.read_model_files(series_id).get(INTERPRETATIONS_FILE, b"{}")
    return {mark_id: Interpretation(*values) for mark_id, values in json.loads(content).items()}
