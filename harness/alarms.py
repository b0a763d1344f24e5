"""A small series with known events, and an operator that executes runs synchronously."""

from functools import partial

import numpy as np
import pandas as pd

from ldaad_core.flows import datasets
from ldaad_core.flows.alarms.actions.commands import decode_command
from ldaad_core.flows.alarms.actions.execution import execute_command
from ldaad_core.flows.alarms.actions.undo import UndoHistory
from ldaad_core.flows.alarms.history import load_series
from ldaad_core.flows.alarms.runs import scheduling
from ldaad_core.flows.alarms.view import AlarmView
from ldaad_core.jobs import worker
from ldaad_core.tables.roles.series import guess_series_roles
from ldaad_core.workspace.records import generate_id

SPIKES = [310, 720, 1090, 1530, 1880, 2240, 2610]
FAULT = 2400
LATER_SPIKE = 3150
HISTORY_ROWS = 2900


def simulate_readings(seed=0, zone=None):
    """Harmless spikes and one dip, with more rows to append. Berlin's DST ends at row 1080."""
    values = np.random.default_rng(seed).normal(20, 0.2, 3400)
    for row in [*SPIKES, LATER_SPIKE]:
        values[row - 1 : row + 2] += [4, 7, 4]
    values[FAULT - 4 : FAULT + 5] -= 3
    times = pd.date_range("2026-10-21 07:00", periods=len(values), freq="5min")
    times = times.tz_localize("UTC").tz_convert(zone) if zone else times
    return pd.DataFrame({"time": times, "load": values.round(3)})


def encode_csv(frame):
    return frame.to_csv(index=False).encode()


def add_series(workspace, content, name="pump.csv", options=None, **roles):
    dataset = datasets.add_file(workspace, name, content, options)
    guessed = guess_series_roles(datasets.read_dataset(workspace, dataset), **roles)
    return datasets.confirm_series(workspace, dataset, guessed)


class SimulatedOperator:
    """Calls the flows that the page calls. Runs stay in `queue` until `execute_runs`."""

    def __init__(self, workspace, dataset, name="load", author="first operator"):
        self.workspace, self.dataset, self.name, self.author = workspace, dataset, name, author
        self.queue = []

    @property
    def series(self):
        return load_series(self.workspace, self.dataset.id, self.name)

    def send_command(self, type, action=None, **fields):
        """Return the action id."""
        entry = {"type": type, "action": action or generate_id(), "series": self.name, **fields}
        command = decode_command(entry)
        execute_command(self.workspace, self.dataset.id, command, self.author, self.queue.append)
        return command.action

    def add_mark(self, row, kind="false_alarm", radius=6, **fields):
        times = self.series.scored.times
        span = [str(times[row - radius]), str(times[row + radius])]
        return self.send_command("mark", kind=kind, spans=[span], **fields)

    def find_undo_target(self, direction):
        """Return the record that the "undo" or "redo" button names, or None."""
        return UndoHistory(self.series).find_next_action(direction, self.author)

    def undo_action(self):
        return self.send_command("undo", target=self.find_undo_target("undo").action)

    def redo_action(self):
        return self.send_command("redo", target=self.find_undo_target("redo").action)

    def schedule_tuning(self, viewport=None):
        return scheduling.schedule_tuning(self.series, self.author, self.queue.append, viewport)

    def execute_runs(self):
        while self.queue:
            worker.execute_run(self.workspace, self.queue.pop(0))

    def update_scores(self):
        """Execute the training and the fine-tune that are due, and return the view."""
        scheduling.ensure_trained(self.workspace, self.dataset.id, self.author, self.queue.append)
        self.execute_runs()
        for _ in range(1 + self.series.is_legacy):  # A legacy model is upgraded first.
            self.schedule_tuning()
            self.execute_runs()
        series = self.series
        assert series.is_up_to_date, series.failure
        return AlarmView(series)

    def load_tuned_series(self, name=None):
        submit = partial(worker.execute_run, self.workspace)
        return scheduling.wait_for_tuning(
            self.workspace, self.dataset.id, name, self.author, submit
        )


def get_event_status(view, row):
    events = view.events
    matches = events[(events["first"] <= row) & (events["last"] >= row)]
    return matches["status"].item() if len(matches) else None
