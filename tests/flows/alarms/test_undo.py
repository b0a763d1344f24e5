"""Undo, redo and resends of every action on a series."""

import shutil
from contextlib import closing

import pytest

from harness.alarms import (
    FAULT,
    SPIKES,
    SimulatedOperator,
    add_series,
    encode_csv,
    simulate_readings,
)
from ldaad_core.errors import InputError, StorageError
from ldaad_core.flows.alarms.actions.descriptions import describe_undo_targets
from ldaad_core.flows.alarms.exchange.mark_import import import_marks
from ldaad_core.flows.alarms.runs import scheduling
from ldaad_core.flows.alarms.runs.schema import ModelOptions, TrainOptions
from ldaad_core.workspace.records import generate_id
from ldaad_core.workspace.workspace import Workspace


@pytest.fixture(scope="module")
def template(tmp_path_factory):
    """A trained series with one known incident, one mark and a threshold of 9."""
    frame = simulate_readings().assign(label=0)
    frame.loc[FAULT - 4 : FAULT + 4, "label"] = 1
    with closing(Workspace(tmp_path_factory.mktemp("template"))) as workspace:
        operator = SimulatedOperator(workspace, add_series(workspace, encode_csv(frame)))
        operator.update_scores()
        operator.send_command("threshold", value=9)
        operator.add_mark(SPIKES[0], note="backup")
        operator.update_scores()
    return workspace.directory, operator.dataset


@pytest.fixture
def operator(template, tmp_path):
    directory, dataset = template
    with closing(Workspace(shutil.copytree(directory, tmp_path / "workspace"))) as workspace:
        yield SimulatedOperator(workspace, dataset)


@pytest.fixture
def colleague(operator):
    return SimulatedOperator(operator.workspace, operator.dataset, author="second operator")


def get_marks(operator):
    return sorted(operator.series.marks.values(), key=lambda mark: mark.start)


def get_state(operator):
    marks = [
        (mark.id, mark.start, mark.end, mark.kind, mark.note, mark.author)
        for mark in get_marks(operator)
    ]
    return marks, operator.series.threshold, operator.series.pending_incidents


def get_description(operator, direction):
    undo, redo = describe_undo_targets(operator.series, operator.author)
    return {"undo": undo, "redo": redo}[direction].description


def build_request(operator, action_type):
    times, mark_id = operator.series.scored.times, get_marks(operator)[0].id
    fields = {
        "mark": {"kind": "incident", "spans": [[str(times[12]), str(times[20])]]},
        "edit": {"id": mark_id, "note": "flush"},
        "remove": {"id": mark_id},
        "threshold": {"value": 12.5},
        "restore": {"run": operator.series.origin.id},
    }
    return {"type": action_type, "action": generate_id(), **fields.get(action_type, {})}


DESCRIPTIONS = {
    "mark": "real incident at 21 Oct 2026 08:00",
    "edit": "change to mark at 22 Oct 2026 08:20",
    "remove": "removal of mark at 22 Oct 2026 08:20",
    "accept_known": "marking 1 known incident",
    "decline_known": "ignoring known incidents",
    "threshold": "threshold 12.5",
    "restore": "restore of version 1",
}


@pytest.mark.parametrize("action_type", DESCRIPTIONS)
def test_each_action_is_named_undone_and_redone(operator, action_type):
    state_before = get_state(operator)
    operator.send_command(**build_request(operator, action_type))
    state_after = get_state(operator)
    assert state_after != state_before
    for _ in range(2):
        assert get_description(operator, "undo") == DESCRIPTIONS[action_type]
        operator.undo_action()
        assert get_state(operator) == state_before
        assert get_description(operator, "undo") == "false alarm at 22 Oct 2026 08:20"
        assert get_description(operator, "redo") == DESCRIPTIONS[action_type]
        operator.redo_action()
        assert get_state(operator) == state_after
        assert operator.find_undo_target("redo") is None


@pytest.mark.parametrize("action_type", DESCRIPTIONS)
def test_an_action_resent_after_a_restart_is_applied_once(operator, action_type):
    expected_state, request = get_state(operator), build_request(operator, action_type)
    operator.send_command(**request)
    operator.undo_action()
    with closing(Workspace(operator.workspace.directory)) as reopened:
        SimulatedOperator(reopened, operator.dataset).send_command(**request)
    assert get_state(operator) == expected_state


def test_a_resent_action_that_changed_nothing_does_not_take_effect_later(operator, colleague):
    action = operator.send_command("threshold", value=9)
    assert operator.find_undo_target("undo").type == "mark"
    colleague.send_command("threshold", value=11)
    operator.send_command("threshold", action, value=9)
    assert operator.series.threshold == 11


def test_undo_after_an_import_removes_only_the_imported_marks(operator):
    expected_state, times = get_state(operator), operator.series.scored.to_frame().index
    lines = [f"{times[row - 6]},{times[row + 6]},false_alarm" for row in SPIKES[:3]]
    content = "\n".join(["start,end,kind", *lines]).encode()
    import_marks(operator.workspace, operator.dataset, operator.name, content, operator.author)
    assert get_description(operator, "undo") == "import of 2 marks"
    operator.undo_action()
    assert get_state(operator) == expected_state


def test_two_undo_requests_for_one_target_undo_one_step(operator):
    expected_state, target = get_state(operator), operator.add_mark(SPIKES[1])
    operator.send_command("undo", target=target)
    operator.send_command("undo", target=target)
    assert get_state(operator) == expected_state


def test_the_whole_stack_is_undone_and_redone_and_a_new_action_clears_redo(operator):
    for action_type in ("edit", "threshold", "decline_known", "mark", "restore"):
        operator.send_command(**build_request(operator, action_type))
    final_state = get_state(operator)
    for _ in range(7):
        operator.undo_action()
    assert get_state(operator) == ([], None, operator.series.scored.incidents)
    assert operator.find_undo_target("undo") is None
    for _ in range(7):
        operator.redo_action()
    assert get_state(operator) == final_state
    operator.undo_action()
    operator.add_mark(SPIKES[4])
    assert operator.find_undo_target("redo") is None


def test_a_colleague_cannot_undo_an_operators_action(operator, colleague):
    assert colleague.find_undo_target("undo") is None
    with pytest.raises(InputError, match="Only first operator can undo"):
        colleague.send_command("undo", target=operator.find_undo_target("undo").action)
    assert len(get_marks(operator)) == 1


def test_undo_skips_a_value_that_a_colleague_has_set_even_if_it_is_equal(operator, colleague):
    operator.undo_action()
    operator.send_command("threshold", value=10)
    colleague.send_command("threshold", value=9)
    assert operator.find_undo_target("undo") is None
    colleague.undo_action()
    assert get_description(operator, "undo") == "threshold 10.0"


def test_redo_does_not_overwrite_a_colleagues_edit(operator, colleague):
    mark_id = get_marks(operator)[0].id
    target = operator.send_command("edit", id=mark_id, note="first")
    operator.undo_action()
    colleague.send_command("edit", id=mark_id, note="second")
    with pytest.raises(InputError, match="Cannot redo"):
        operator.send_command("redo", target=target)
    assert get_marks(operator)[0].note == "second"


def test_a_colleagues_mark_on_the_same_span_survives_undo_with_its_note(operator, colleague):
    colleague.add_mark(SPIKES[0], note="also the cron job")
    operator.undo_action()
    assert [mark.note for mark in get_marks(operator)] == ["also the cron job"]


def test_an_edit_does_not_replace_a_note_that_its_author_has_not_seen(operator, colleague):
    mark_id = get_marks(operator)[0].id
    colleague.send_command("edit", id=mark_id, note="cron job", previous_note="backup")
    with pytest.raises(InputError, match=r"second operator .* note to “cron job”"):
        operator.send_command("edit", id=mark_id, note="flush", previous_note="backup")
    operator.send_command("edit", id=mark_id, kind="incident", previous_note="backup")
    assert (get_marks(operator)[0].kind, get_marks(operator)[0].note) == ("incident", "cron job")


def test_undo_of_a_restore_brings_back_the_trained_model(operator):
    first_origin = operator.series.origin.id
    options = TrainOptions(fit=["load"], model=ModelOptions(window=32))
    second_origin = scheduling.start_training(
        operator.workspace, operator.dataset.id, operator.author, operator.queue.append, options
    ).id
    operator.update_scores()
    with pytest.raises(InputError, match="another model"):
        operator.send_command("threshold", value=5, origin=first_origin)
    expected_state = get_state(operator)
    operator.send_command("restore", run=first_origin)
    operator.undo_action()  # while the restore's training run is still queued
    assert operator.update_scores().series.origin.id == second_origin
    assert get_state(operator) == expected_state
    operator.redo_action()
    assert operator.update_scores().series.origin.id == first_origin
    assert get_marks(operator) == []


def test_a_restore_that_cannot_be_stored_changes_nothing(operator):
    expected_state, request = get_state(operator), build_request(operator, "restore")
    trigger = "BEFORE UPDATE ON settings BEGIN SELECT RAISE(ABORT, 'disk is full'); END"
    with operator.workspace.database.begin_transaction() as connection:
        connection.exec_driver_sql(f"CREATE TRIGGER full {trigger}")
    with pytest.raises(StorageError):
        operator.send_command(**request)
    assert get_state(operator) == expected_state
    assert operator.find_undo_target("undo").type == "mark"


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"type": "decline_known", "incident_count": 2}, "have changed meanwhile"),
        ({"type": "mark", "kind": "incident"}, "spans"),
        ({"type": "mark", "kind": "other", "spans": []}, "kind"),
        ({"type": "threshold", "value": -1}, "above 0"),
    ],
)
def test_an_invalid_or_stale_action_is_rejected(operator, fields, message):
    with pytest.raises(InputError, match=message):
        operator.send_command(**fields)


def test_an_action_for_a_deleted_dataset_is_rejected(operator):
    request = build_request(operator, "threshold")
    operator.workspace.datasets.delete(operator.dataset.id)
    with pytest.raises(InputError, match="has been deleted"):
        operator.send_command(**request)
