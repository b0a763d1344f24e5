"""Retraining, retention, changes of the config, and backups."""

from contextlib import closing

import numpy as np
import pandas as pd
import pytest

from harness.feeds import START
from ldaad_core.errors import InputError
from ldaad_core.flows.monitoring.durations import DAY, HOUR, MINUTE
from ldaad_core.flows.monitoring.views import list_marks
from ldaad_core.workspace.backup import create_backup, restore_backup
from tests.support.monitoring import Simulation


def test_retraining_leaves_out_incidents_and_keeps_the_marks(simulation):
    simulation.restart(retrain="12h")
    simulation.advance()
    false_alarm = simulation.add_fault(2)
    simulation.advance(100)
    incident = simulation.add_fault(30, offset=-30)
    simulation.advance(100)
    simulation.add_mark(false_alarm, scope="always")
    simulation.add_mark(incident, "incident")
    simulation.advance(1)
    onset, _ = simulation.add_fault(600, offset=50)
    assert [status for status, _, _ in simulation.advance(540, interval=180)] == ["firing"]
    _, history = simulation.training_frames
    assert onset - HOUR < history.index[-1].value < onset
    assert history["value"].min() > 90 and history["value"].max() < 130
    assert simulation.advance(30) == []
    assert [status for status, _, _ in simulation.advance(200)] == ["resolved"]
    simulation.add_fault(2)
    assert simulation.advance(3, interval=1) + simulation.advance(60) == []
    assert simulation.list_states() == ["silenced", "resolved", "resolved", "silenced"]


def test_retention_keeps_only_recent_and_marked_rows(backend_workspace, receiver, training_frames):
    simulation = Simulation(backend_workspace, receiver, training_frames)
    simulation.restart(retention="1d", retrain="1y")
    simulation.advance()
    span = simulation.add_fault(2)
    simulation.advance(1440)
    mark = simulation.add_mark(span)
    simulation.add_fault(2, offset=-20)
    simulation.advance(3 * 1440, interval=1440)
    times = simulation.read_series().rows["time"]
    assert np.isin(np.arange(START - HOUR, START + 8 * HOUR, MINUTE), times).all()
    assert np.isin(np.arange(START + 3 * DAY, START + 4 * DAY, MINUTE), times).all()
    assert not ((times > START + 12 * HOUR) & (times < START + 66 * HOUR)).any()
    assert [event.mark_id for event in backend_workspace.events.list_events()] == [mark.id]


def test_a_retired_series_is_deleted_after_its_retention(simulation):
    simulation.restart(retention="1d", retire_after="1h", retrain="1y")
    simulation.advance()
    simulation.add_fault(9999, np.nan)
    simulation.advance(3 * 1440, interval=720)
    assert simulation.workspace.feeds.list_series() == []


def test_a_changed_query_is_backfilled_and_trained_again(simulation):
    simulation.restart(prometheus=simulation.receiver.url, query="load")
    simulation.advance()
    mark = simulation.add_mark((START - HOUR, START - HOUR))
    simulation.source.offsets.append(("a", 0, START + DAY, 1000))
    simulation.restart(query="load + 1000")
    assert simulation.advance() + simulation.advance(5) == []
    assert simulation.read_series().get_samples()["value"].min() > 1000
    assert [it.id for it in list_marks(simulation.workspace, simulation.get_series())] == [mark.id]
    simulation.add_fault(2)
    assert simulation.advance(1) == [("firing", "spike", "a")]
    simulation.restart(step="30s")
    with pytest.raises(InputError, match="'api' has stored samples with step = \"1m\""):
        simulation.advance()


def test_a_longer_history_is_backfilled(simulation):
    simulation.restart(history="4h")
    simulation.advance()
    simulation.restart(history="1d")
    simulation.advance()
    assert [len(frame) for frame in simulation.training_frames] == [241, 1441]


def test_a_new_normal_silences_a_shift_until_the_level_returns(simulation):
    simulation.restart(retrain="8h")
    simulation.advance()
    start, _ = simulation.add_fault(900)
    assert len(simulation.advance(60)) == 1
    simulation.add_mark((start, simulation.source.now), "new_normal")
    assert [status for status, _, _ in simulation.advance(1)] == ["resolved"]
    assert simulation.list_states() == ["silenced"]
    assert simulation.read_series().rows["lower"][-1] > 110
    assert simulation.advance(800, interval=200) == []
    assert len(simulation.training_frames) == 2
    assert [status for status, _, _ in simulation.advance(60)] == ["firing"]


def test_a_restored_backup_continues_with_its_model_and_outbox(simulation, database_url, tmp_path):
    simulation.advance()
    simulation.receiver.status = 503
    simulation.add_fault(2)
    simulation.advance(1)
    scores = simulation.read_series().get_scores()
    create_backup(simulation.workspace, tmp_path / "backup.zip")
    simulation.receiver.status = 200
    with closing(restore_backup(tmp_path / "backup.zip", tmp_path / "new", database_url)) as copy:
        simulation.workspace = copy
        simulation.restart()
        pd.testing.assert_frame_equal(simulation.read_series().get_scores(), scores)
        assert simulation.advance(1) == [("firing", "spike", "a")]
        assert simulation.result.trained_count == 0
        assert copy.datasets.list_datasets() == []
