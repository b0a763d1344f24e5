"""The rules and the invariant for a fleet's files."""

from collections import Counter
from functools import partial

import numpy as np
import pandas as pd
import pytest
from hypothesis import strategies as st
from hypothesis.stateful import (
    invariant,
)

from harness.alarms import encode_csv
from ldaad_core.errors import InputError
from ldaad_core.flows.alarms.archives.archive import MODEL_FILES
from ldaad_core.flows.alarms.history import DatasetHistory
from ldaad_core.flows.alarms.runs import scheduling
from ldaad_core.flows.alarms.runs.pipeline import ScoringResult
from ldaad_core.flows.alarms.runs.schema import TRAIN_KIND
from ldaad_core.flows.alarms.runs.score_files import ModelOutputs
from tests.support.appends import append_file, remove_file
from tests.support.state_machine.base import (
    AUTHORS,
    BaseMachine,
    declare_rule,
    indices,
    select_option,
)

FLEET_FILENAME = "fleet.csv"
SERIES_NAMES = ("10.0.0.1", "10.0.0.2")
TIMES = pd.date_range("2026-01-13", periods=240, freq="5min", unit="ns")
HISTORY_ROW_COUNT, APPENDED_ROW_COUNT = 200, 15


def score_by_value(request, progress):
    """A stub for `score_series`. A row's score is its value, so a shifted score is detected."""
    values = request.frame.to_numpy().T
    shares = np.full(values.shape, 255, np.uint8)
    is_scored = np.ones(values.shape[1], bool)
    arrays = (values[0], values - 1, values + 1, shares, is_scored, 0 * shares[0], shares == 0)
    outputs = ModelOutputs(*arrays, threshold=1e9, window=8, lookahead=0, state=None, notes=[])
    return ScoringResult(request.model or dict.fromkeys(MODEL_FILES, b""), outputs)


def build_fleet_rows(file_number, first_row, row_count):
    """Every value is unique to its file, series and time."""
    rows = np.arange(first_row, first_row + row_count)
    return pd.concat(
        pd.DataFrame({"time": TIMES[rows], "host": name, "load": rows / 4 + offset})
        for offset, name in zip(200 * file_number + np.array([0, 100]), SERIES_NAMES, strict=True)
    )


def record_fleet_file(expected_by_name, filename, frame, replace_rows):
    for name, rows in frame.groupby("host"):
        values = dict(zip(rows["time"], rows["load"], strict=True))
        expected_by_name[name].files[filename] = values, replace_rows


class FleetMachine(BaseMachine):
    def find_fleet(self):
        fleet = self.datasets.get(FLEET_FILENAME)
        return fleet if fleet and fleet.has_run else None

    def list_appended_filenames(self):
        fleet = self.find_fleet()
        return list(fleet.expected[SERIES_NAMES[0]].files)[1:] if fleet else []

    def train_fleet(self, fleet):
        scheduling.ensure_trained(
            self.workspace, fleet.record.id, AUTHORS[0], self.queued_runs.append
        )
        for run in self.queued_runs:
            if run.kind == TRAIN_KIND:
                self.finish_run(run)
        self.queued_runs.clear()

    @declare_rule(find_fleet, first_offset=st.integers(-5, 25), replace_rows=st.booleans())
    def append_rows(self, first_offset, replace_rows):
        """The file can overlap stored rows, or leave a gap after them."""
        fleet, file_number = self.find_fleet(), next(self.file_numbers)
        filename = f"later-{file_number}.csv"
        frame = build_fleet_rows(file_number, HISTORY_ROW_COUNT + first_offset, APPENDED_ROW_COUNT)
        append = partial(
            append_file, self.workspace, fleet.record, filename, encode_csv(frame), replace_rows
        )
        stored_times = fleet.expected[SERIES_NAMES[0]].compute_values().index
        if frame["time"].isin(stored_times).all() and not replace_rows:
            with pytest.raises(InputError, match="a row for every time"):
                append()
            return
        append()
        record_fleet_file(fleet.expected, filename, frame, replace_rows)
        self.train_fleet(fleet)

    @declare_rule(list_appended_filenames, index=indices)
    def remove_appended_file(self, index):
        fleet, filename = self.find_fleet(), select_option(self.list_appended_filenames(), index)
        remove_file(self.workspace, fleet.record, filename)
        for expected in fleet.expected.values():
            del expected.files[filename]
        self.train_fleet(fleet)

    @invariant()
    def check_fleet(self):
        if not (fleet := self.find_fleet()):
            return
        history = DatasetHistory(self.workspace, fleet.record.id)
        for name, expected in fleet.expected.items():
            series, expected_values = history.get_series(name), expected.compute_values()
            marks = Counter(
                (
                    pd.Timestamp(mark.start),
                    pd.Timestamp(mark.end),
                    mark.kind,
                    mark.scope,
                    mark.author,
                )
                for mark in series.marks.values()
            )
            assert marks == expected.count_marks()
            assert series.scored.times.tolist() == [time.value for time in expected_values.index]
            assert series.scored.values[0].tolist() == expected_values.tolist()
            assert series.scored.score.tolist() == expected_values.tolist()
