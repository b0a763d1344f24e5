"""One call applies a request's commands, starts the fine-tune and returns the view."""

import pytest

from harness.alarms import SPIKES, SimulatedOperator, add_series, encode_csv, simulate_readings
from ldaad_core.flows.alarms.actions.commands import AddMarks, SetThreshold
from ldaad_core.flows.alarms.updates import update_alarms


@pytest.fixture
def operator(workspace):
    dataset = add_series(workspace, encode_csv(simulate_readings()[:400]))
    operator = SimulatedOperator(workspace, dataset)
    operator.update_scores()
    return operator


def send_request(operator, name, *commands):
    workspace, dataset_id = operator.workspace, operator.dataset.id
    return update_alarms(workspace, dataset_id, name, commands, "operator", operator.queue.append)


@pytest.mark.parametrize("name", ["load", None])
def test_a_request_acknowledges_each_command_and_starts_one_fine_tune(operator, name):
    start, end = operator.series.scored.times[[SPIKES[0] - 6, SPIKES[0] + 6]].tolist()
    commands = SetThreshold("a", "load", -1), AddMarks("b", "load", "false_alarm", [(start, end)])
    for _ in range(2):
        update = send_request(operator, name, *commands)
        assert "above 0" in update.acknowledgements["a"] and update.acknowledgements["b"] == ""
        series = update.view.series if name else update.view.series[0]
        assert len(series.marks) == 1 and series.is_tuning_pending
        assert [run.id for run in series.tuning_runs] == [run.id for run in operator.queue]
        assert len(operator.queue) == 1


def test_a_request_for_a_deleted_dataset_has_no_view(operator):
    operator.workspace.datasets.delete(operator.dataset.id)
    update = send_request(operator, "load", SetThreshold("a", "load", 5))
    assert update.is_deleted and update.view is None
    assert "has been deleted" in update.error and update.acknowledgements == {"a": update.error}
