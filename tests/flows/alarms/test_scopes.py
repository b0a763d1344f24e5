"""Scopes, new normals, planned windows and marks on several series, with the real model."""

import io
import re
import shutil
from contextlib import closing

import joblib
import numpy as np
import pandas as pd
import pytest

from harness.alarms import SimulatedOperator, encode_csv, get_event_status
from ldaad_core.errors import AmbiguousInput, InputError
from ldaad_core.flows.alarms import marks as mark_functions
from ldaad_core.flows.alarms.actions.descriptions import describe_group_targets
from ldaad_core.flows.alarms.exchange import exports, mark_import
from ldaad_core.flows.alarms.fleet import copies, planned_windows
from ldaad_core.flows.alarms.history import DatasetHistory
from ldaad_core.flows.alarms.marks import MarkContent
from ldaad_core.flows.alarms.outcomes import Outcome
from ldaad_core.flows.alarms.runs.schema import decode_preview_run
from ldaad_core.reports.dataset_report import build_series_sections
from ldaad_core.ui.alarms import panels
from ldaad_core.workspace.workspace import Workspace
from tests.support import nightly_fleet
from tests.support.appends import append_file
from tests.support.nightly_fleet import AFTERNOON_ROW, JOB_ROWS, NEXT_DAY_ROWS, SHIFT_ROW, TIMES


@pytest.fixture(scope="module")
def trained_workspace(tmp_path_factory):
    with closing(Workspace(tmp_path_factory.mktemp("trained"))) as workspace:
        return workspace.directory, nightly_fleet.add_trained_fleet(workspace)


@pytest.fixture
def north(trained_workspace, tmp_path):
    directory, dataset = trained_workspace
    with (
        closing(Workspace(shutil.copytree(directory, tmp_path / "workspace"))) as workspace,
        joblib.parallel_config("sequential"),
    ):
        yield SimulatedOperator(workspace, dataset, "north")


def open_series(operator, name):
    other = SimulatedOperator(operator.workspace, operator.dataset, name)
    other.queue = operator.queue
    return other


def list_statuses(view, rows):
    return [get_event_status(view, row) for row in rows]


def build_summary(operator):
    return panels.build_summary(operator.update_scores(), 12, operator.author)


def count_marks(operator):
    history = DatasetHistory(operator.workspace, operator.dataset.id)
    return [len(series.marks) for series in history.list_series()]


def import_fleet_marks(operator, rows, **answers):
    content = encode_csv(pd.DataFrame(rows, columns=["start", "end", "kind", "scope", "series"]))
    arguments = (operator.workspace, operator.dataset, None, content, operator.author)
    return mark_import.import_marks(*arguments, **answers)


def test_a_mark_is_interpreted_and_its_scope_changes_in_one_undoable_action(north):
    north.add_mark(JOB_ROWS[0])
    meaning, rows = build_summary(north).latest_marks, [*JOB_ROWS[:2], AFTERNOON_ROW]
    assert re.fullmatch(r"Every day near (02:45|03:00): 4 repeats silenced", meaning.text)
    assert [choice.scope for choice in meaning.scopes if choice.is_current] == ["schedule"]
    north.send_command("scope", ids=meaning.ids, scope="always")
    assert list_statuses(north.update_scores(), rows) == ["silenced"] * 3
    north.send_command("scope", ids=meaning.ids, scope="once")
    assert list_statuses(north.update_scores(), rows) == ["silenced", "open", "open"]
    north.undo_action()
    north.undo_action()
    assert list_statuses(north.update_scores(), rows) == ["silenced", "silenced", "open"]


def test_an_alarm_that_comes_back_names_the_incident_mark(north):
    north.add_mark(JOB_ROWS[0])
    north.send_command("scope", ids=list(north.series.marks), scope="always")
    north.add_mark(JOB_ROWS[1], "incident", note="disk failure")
    view = north.update_scores()
    items = panels.build_event_items(view, view.events.query("status == 'open'"))
    expected = "Alarms because of the incident marked at 6 Mar 2026 01:30 (“disk failure”)"
    assert expected in [item.status_text for item in items]
    events = pd.read_csv(io.BytesIO(exports.export_events([view.series], "csv")))
    assert set(events["raised_by"].dropna()) == {"2026-03-06 01:30:00"}


def test_changed_scores_are_stored_and_exported_with_p(north):
    west = open_series(north, "west")
    west.add_mark(SHIFT_ROW + 40, "new_normal", radius=40)
    west.add_mark(300, "incident")
    view = west.update_scores()
    [mark] = view.series.list_marks("new_normal")
    assert view.events.query("status == 'silenced'")["mark"].tolist() == [mark.id]
    assert view.outcome == Outcome(1, 1, 1, 1, 1, 0)
    assert view.compare_alarms().before.alarms == 1
    assert view.scored.lower[0, SHIFT_ROW - 50] < 20 < 23 < view.scored.lower[0, SHIFT_ROW + 50]
    scores = pd.read_csv(io.BytesIO(exports.export_scores(west.dataset, [view.series], "csv")))
    assert scores["ldaad_score"][300] > view.threshold > view.scored.score[300]
    assert not scores["ldaad_alarm"][SHIFT_ROW:].any()
    expected = (1 - scores["ldaad_p_false_alarm"]) * scores["ldaad_score"]
    np.testing.assert_allclose(scores["ldaad_suppressed"], expected)


def test_a_fault_after_a_new_normal_is_an_alarm_of_its_own(north):
    west = open_series(north, "west")
    west.add_mark(SHIFT_ROW + 40, "new_normal", radius=40)
    later = pd.read_csv(io.BytesIO(nightly_fleet.encode_next_day())).query("host == 'west'")
    later.loc[later.index[40:], "load"] += 5
    append_file(west.workspace, west.dataset, "next.csv", encode_csv(later))
    view = west.update_scores()
    assert view.events["status"].tolist() == ["silenced", "open"]
    assert view.events["first"][1] == pytest.approx(nightly_fleet.HISTORY_ROW_COUNT + 40, abs=24)
    assert view.describe_faults(view.events)[1].description.startswith("5")


def test_a_silenced_known_incident_is_a_loss_and_no_saved_alarm(north):
    south = open_series(north, "south")
    south.add_mark(JOB_ROWS[0])
    summary = build_summary(south)
    assert summary.headline.startswith("1 known incident lost, 4 alarms silenced, 1 remains")
    assert summary.latest_marks.text.endswith("3 repeats silenced, and 1 within a known incident")
    assert (south.series.version.result.silenced_count, south.series.version.result.lost_count) == (
        4,
        1,
    )
    metrics = build_series_sections(south.workspace, south.dataset)[0].metrics
    assert [metrics[name] for name in ("Alarms saved", "Incidents caught", "Incidents lost")] == [
        "4",
        "0 of 1",
        "1",
    ]


def test_a_copy_does_what_its_preview_says_and_is_one_undo_step(north):
    north.add_mark(JOB_ROWS[0], note="backup")
    marks = [MarkContent.from_mark(mark) for mark in north.series.marks.values()]
    names, workspace, submit = ["north", "south", "west"], north.workspace, north.queue.append
    run = copies.start_preview(workspace, north.dataset.id, marks, names, north.author, submit)
    north.execute_runs()
    preview = decode_preview_run(workspace.runs.get(run.id))
    assert [row.is_applicable for row in preview.result.series] == [False, True, True]
    assert count_marks(north) == [1, 0, 0]
    with pytest.raises(InputError, match="preview"):
        copies.copy_marks(workspace, preview, names, north.author, submit)

    copies.copy_marks(workspace, preview, names[1:], north.author, submit)
    south = open_series(north, "south")
    assert south.update_scores().outcome == preview.result.series[1].outcome
    assert [MarkContent.from_mark(mark) for mark in south.series.marks.values()] == marks
    undo, _ = describe_group_targets(DatasetHistory(workspace, north.dataset.id), north.author)
    assert undo.description == "mark on 2 series"
    south.undo_action()
    assert count_marks(north) == [1, 0, 0]
    open_series(north, "west").redo_action()
    assert count_marks(north) == [1, 1, 1]


def test_a_planned_window_silences_its_rows_when_they_arrive(north):
    def add_window(start, end):
        arguments = (north.workspace, north.dataset.id, ["north"], start, end, "maintenance")
        planned_windows.add_planned_window(*arguments, north.author, north.queue.append)

    for start, end, message in [
        ("1 Mar 2026", "2 Mar 2026", "is over"),
        ("16 Mar 2026 09:00", "16 Mar 2026 06:00", "after it starts"),
        ("tomorrow", "16 Mar 2026", "Write a time"),
    ]:
        with pytest.raises(InputError, match=message):
            add_window(start, end)
    add_window("16 Mar 2026 06:00", "16 Mar 2026 08:00")
    north.send_command("edit", id=next(iter(north.series.marks)), end="16 Mar 2026 09:00")
    [window] = planned_windows.list_planned_windows([north.series])
    assert pd.Timestamp(window.end) == pd.Timestamp("2026-03-16 09:00")
    assert not build_summary(north).warnings
    append_file(north.workspace, north.dataset, "next.csv", nightly_fleet.encode_next_day())
    assert list_statuses(north.update_scores(), NEXT_DAY_ROWS) == ["silenced", "open"]
    assert not planned_windows.list_planned_windows([north.series])


def test_the_fleet_import_asks_about_names_and_keeps_scopes(north):
    span, future = TIMES[[10, 20]], TIMES[-2:]
    rows = [
        (*span, "false_alarm", "schedule", "north"),
        (*future, "false_alarm", "once", "south"),
        (*span, "incident", "", "east"),
        (*span, "new_normal", "", ""),
    ]
    answers = {}
    for option, answer in {"name": mark_import.SKIP_CHOICE, "series": "west"}.items():
        with pytest.raises(AmbiguousInput) as raised:
            import_fleet_marks(north, rows, **answers)
        assert raised.value.option == option and count_marks(north) == [0, 0, 0]
        answers[option] = answer
    assert import_fleet_marks(north, rows, **answers)[0] == "Imported 3 marks on 3 series."
    assert [(mark.series, mark.scope) for mark in north.workspace.marks.read(north.dataset.id)] == [
        ("north", "schedule"),
        ("south", "once"),
        ("west", "auto"),
    ]


def test_marks_beyond_the_limit_are_refused_before_any_is_stored(north, monkeypatch):
    monkeypatch.setattr(mark_functions, "MAX_MARK_COUNT", 2)
    names = ["north", "south", "south", "south"]
    rows = [(TIMES[row], TIMES[row], "incident", "", name) for row, name in enumerate(names)]
    with pytest.raises(InputError, match="'south' would have 3, and the limit is 2"):
        import_fleet_marks(north, rows)
    assert count_marks(north) == [0, 0, 0]
    north.add_mark(100)
    north.add_mark(200)
    with pytest.raises(InputError, match="the limit is 2"):
        north.add_mark(300)
