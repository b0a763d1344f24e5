"""A watcher on a simulated feed and clock, which alerts a webhook on loopback."""

import uuid

import pandas as pd
import pytest

from harness.feeds import SimulatedSource, WebhookReceiver
from ldaad_core.flows.monitoring import training
from ldaad_core.flows.monitoring.config import parse_config
from ldaad_core.flows.monitoring.durations import MINUTE
from ldaad_core.flows.monitoring.inbox.commands import AddMark, SetScope
from ldaad_core.flows.monitoring.inbox.execution import execute_command
from ldaad_core.flows.monitoring.models import fit_model_files
from ldaad_core.flows.monitoring.views import list_marks, read_series
from ldaad_core.flows.monitoring.watcher import Watcher

_model_files_by_history = {}


class Simulation:
    """The feed "api" polls `source`, and the feed "sensors" takes posted rows."""

    def __init__(self, workspace, receiver, training_frames):
        self.workspace, self.receiver, self.training_frames = workspace, receiver, training_frames
        self.source, self.options = SimulatedSource(), {"history": "1d", "delay": "0s"}
        self.restart()

    def create_watcher(self):
        feeds = [{"name": name, **self.options} for name in ("api", "sensors")]
        config = parse_config({"feed": feeds, "alerts": {"webhook": self.receiver.url}})
        sources = {"api": self.source}
        return Watcher(self.workspace, config, clock=self.source.get_time, sources=sources)

    def restart(self, **options):
        self.options |= options
        self.watcher = self.create_watcher()

    def advance(self, minutes=0, interval=None):
        """Make a pass after each `interval` minutes. Returns the changes of alerts."""
        previous_count = len(self.receiver.alerts)
        for _ in range(minutes // interval if interval else 1):
            self.source.now += (interval or minutes) * MINUTE
            self.result = self.watcher.run_once()
        return self.receiver.list_changes()[previous_count:]

    def add_fault(self, minutes, offset=20, name="a"):
        """The fault starts with the next sample. Returns its first and last time."""
        self.source.add_offset(name, self.source.now + MINUTE, minutes, offset)
        return self.source.offsets[-1][1:3]

    def get_series(self, name="a"):
        all_series = self.workspace.feeds.list_series()
        return next(series for series in all_series if series.labels["instance"] == name)

    def read_series(self, name="a"):
        return read_series(self.workspace, self.get_series(name).id)

    def send_command(self, command_type, *fields):
        command = command_type(uuid.uuid4().hex, self.get_series().id, *fields)
        execute_command(self.workspace, command, "first operator", now=0)

    def add_mark(self, span, kind="false_alarm", scope=None):
        self.send_command(AddMark, *span, kind)
        marks = list_marks(self.workspace, self.get_series())
        mark = max(marks, key=lambda mark: mark.sequence)
        if scope:
            self.send_command(SetScope, [mark.id], scope)
        return mark

    def list_states(self):
        return [event.state for event in reversed(self.workspace.events.list_events())]


@pytest.fixture
def training_frames(monkeypatch):
    """Records each history that a watcher trains on. Equal histories share one real training."""
    frames = []

    def fit_once(request, progress):
        frames.append(request.frame)
        key = pd.util.hash_pandas_object(request.frame).sum()
        if key not in _model_files_by_history:
            _model_files_by_history[key] = fit_model_files(request, progress)
        return _model_files_by_history[key]

    monkeypatch.setattr(training, "fit_model_files", fit_once)
    monkeypatch.setattr("ldaad_core.series.detector.training.STEP_COUNT", 150)  # for speed
    return frames


@pytest.fixture
def receiver():
    with WebhookReceiver() as receiver:
        yield receiver


@pytest.fixture
def simulation(workspace, receiver, training_frames):
    return Simulation(workspace, receiver, training_frames)
