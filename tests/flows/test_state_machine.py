"""Two users interleave all flows. No acknowledged action may be lost, moved or applied twice.

For speed, `LDAAD` is fitted once for each table, the alarm detector is a stub, and fine-tunes are
not executed. No assertion depends on the quality of a model.
"""

import pytest
from hypothesis import HealthCheck, Phase, settings
from hypothesis.stateful import (
    run_state_machine_as_test,
)
from joblib import parallel_config

from tests.support.state_machine.base import (
    AUTHORS,
    RULE_PRECONDITIONS,
)
from tests.support.state_machine.datasets import FlowMachine
from tests.support.state_machine.fleet import (
    score_by_value,
)
from tests.support.state_machine.tables import (
    MemoizedCleaner,
)

MACHINE_SETTINGS = settings(
    derandomize=True,
    deadline=None,
    phases=[Phase.generate],  # Shrinking a failure would take minutes.
    max_examples=13,
    stateful_step_count=40,
    report_multiple_bugs=False,
    suppress_health_check=list(HealthCheck),
)


@pytest.fixture(autouse=True)
def replace_models(monkeypatch):
    monkeypatch.setattr("ldaad_core.flows.alarms.runs.tasks.score_series", score_by_value)
    monkeypatch.setattr("ldaad_core.flows.review.clean_task.LDAAD", MemoizedCleaner)
    with parallel_config(backend="sequential"):  # A joblib worker would not have the stub.
        yield


def test_a_scripted_sequence_reaches_every_rule():
    """Hypothesis disables rules at random, so a generated sample can miss one."""
    first, second = ({"author": author, "index": 0} for author in AUTHORS)
    steps = [
        ("decide_card", first | {"verdict": "accept", "label": "ok"}),
        ("decide_in_bulk", second | {"label": None}),
        ("start_run", second),
        ("decide_card", first | {"verdict": "relabel", "label": "jam"}),  # causes a conflict
        ("undo_decision", {"index": 1}),
        ("undo_colleagues_decision", {"index": 0}),
        ("reopen_workspace", {}),
        ("redo_decision", {"index": 0}),
        ("resend_command", {"index": 0}),
        ("start_audit", first),
        ("decide_card", second | {"verdict": "reject", "label": "ok"}),
        ("append_table_rows", {"index": 0}),
        ("decide_event", second | {"label": "leak"}),
        ("append_rows", {"first_offset": -5, "replace_rows": True}),
        ("add_mark", first | {"kind": "incident"}),
        ("import_marks_file", second | {"kind": "incident"}),
        ("undo_colleagues_marks", {"index": 1}),
        ("undo_marks", {"index": 0}),
        ("resend_command", {"index": 4}),  # the mark that has been undone
        ("remove_appended_file", {"index": 0}),
        ("redo_marks", {"index": 0}),
        ("add_mark", first | {"kind": "false_alarm", "index": 4}),
        ("change_scope", {"index": 0, "scope": "schedule"}),
        ("import_fleet_marks", first | {"scope": "always"}),
        ("copy_mark", first | {"scope": "once"}),
        ("plan_window", {"author": AUTHORS[0]}),
        ("remove_window", {"index": 0}),
        *[("undo_marks", {"index": 0})] * 5,
        *[("redo_marks", {"index": 0})] * 3,
        ("delete_dataset", first),
        ("upload_file", {"index": 0}),
        ("confirm_dataset", {"index": 0}),
        ("start_run", first),
    ]
    assert {name for name, _ in steps} == RULE_PRECONDITIONS.keys()
    machine = FlowMachine()
    try:
        machine.create_datasets()
        for name, arguments in steps:
            assert RULE_PRECONDITIONS[name](machine), name
            getattr(machine, name)(**arguments)
            machine.check_datasets()
            machine.check_tables()
            machine.check_fleet()
    finally:
        machine.teardown()


def test_no_acknowledged_action_is_lost_or_moved():
    run_state_machine_as_test(FlowMachine, settings=MACHINE_SETTINGS)
