"""A series with a model of release 0.1.0 is trained again before it gets a new version."""

import shutil

import numpy as np
import pytest

from harness.alarms import (
    SPIKES,
    SimulatedOperator,
    encode_csv,
    get_event_status,
    simulate_readings,
)
from ldaad_core.errors import InputError
from ldaad_core.flows.alarms.view import AlarmView
from ldaad_core.workspace.workspace import Workspace
from tests.support.appends import append_file
from tests.support.releases import RELEASES_DIRECTORY


@pytest.fixture
def operator(tmp_path):
    """The series has marks, a threshold and a model with `window=16`."""
    shutil.unpack_archive(RELEASES_DIRECTORY / "0.1.0/workspace.zip", tmp_path)
    workspace = Workspace(tmp_path)
    [dataset] = [entry for entry in workspace.datasets.list_datasets() if entry.name == "pump.csv"]
    return SimulatedOperator(workspace, dataset)


def assert_is_upgraded(view):
    assert not view.series.is_legacy
    assert (view.threshold, view.scored.window) == (1, 16)
    assert get_event_status(view, SPIKES[0]) == "silenced"


def test_a_mark_upgrades_the_model_and_the_old_scores_stay_until_then(operator):
    before = AlarmView(operator.schedule_tuning())
    assert before.series.is_legacy and not operator.queue
    operator.add_mark(SPIKES[3], "incident")
    operator.schedule_tuning()
    waiting = AlarmView(operator.schedule_tuning())
    assert [run.kind for run in operator.queue] == ["train"]
    assert waiting.threshold == before.threshold == before.series.threshold
    np.testing.assert_array_equal(waiting.scores.suppressed, before.scores.suppressed)
    view = operator.update_scores()
    assert_is_upgraded(view)
    assert view.marks.keys() == waiting.marks.keys()
    assert "is not applied" in view.scored.notes[0]

    operator.send_command("restore", run=before.version.id)
    restored = operator.update_scores()
    assert_is_upgraded(restored)
    assert restored.series.origin.id == view.series.origin.id
    assert restored.marks.keys() == before.marks.keys()


def test_an_append_upgrades_the_model(operator):
    workspace, dataset, marks = operator.workspace, operator.dataset, operator.series.marks
    content = encode_csv(simulate_readings(zone="Europe/Berlin")[1600:2000].assign(anomaly=0))
    append_file(workspace, dataset, "new.csv", content)
    view = operator.update_scores()
    assert_is_upgraded(view)
    assert len(view.scored.times) == 2000 and view.marks == marks


def test_a_threshold_for_the_old_scores_is_rejected(operator):
    legacy_origin = operator.series.origin.id
    with pytest.raises(InputError, match="another scale"):
        operator.send_command("threshold", value=9, origin=legacy_origin)
    view = operator.update_scores()
    assert_is_upgraded(view)
    for origin in (legacy_origin, None):
        with pytest.raises(InputError, match="was not changed"):
            operator.send_command("threshold", value=9, origin=origin)
    operator.send_command("threshold", value=2, origin=view.series.origin.id)
    assert operator.update_scores().threshold == 2


def test_a_cancelled_upgrade_starts_again_only_on_retry(operator):
    operator.add_mark(SPIKES[3], "incident")
    operator.schedule_tuning()
    operator.workspace.runs.stop(operator.queue.pop().id, "cancelled")
    assert "cancelled" in operator.schedule_tuning().failure and not operator.queue
    operator.send_command("retry")
    assert_is_upgraded(operator.update_scores())
