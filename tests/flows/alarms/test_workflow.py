import io
import json
import shutil
import subprocess
import sys
from contextlib import closing

import joblib
import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner

from harness.alarms import (
    FAULT,
    HISTORY_ROWS,
    LATER_SPIKE,
    SPIKES,
    SimulatedOperator,
    add_series,
    encode_csv,
    get_event_status,
    simulate_readings,
)
from ldaad_core.cli import main
from ldaad_core.errors import InputError
from ldaad_core.flows.alarms.exchange import exports, mark_import
from ldaad_core.flows.alarms.history import DatasetHistory
from ldaad_core.flows.alarms.results import list_series_results
from ldaad_core.flows.alarms.runs import scheduling, tuning
from ldaad_core.flows.alarms.runs.schema import ModelOptions, TrainOptions
from ldaad_core.flows.alarms.uploads.sources import read_sources
from ldaad_core.flows.alarms.view import AlarmView
from ldaad_core.tables.messages import format_count
from ldaad_core.workspace.workspace import Workspace
from tests.support.appends import append_file

DATA = simulate_readings(zone="Europe/Berlin").assign(label=0)
DATA.loc[FAULT - 4 : FAULT + 4, "label"] = 1
# The incident scores lower than the spikes, so that a raised threshold loses it.
DATA.loc[DATA["label"] == 1, "load"] = (DATA["load"] + 1.25).round(3)
OLD, NEW = DATA[:HISTORY_ROWS], DATA[HISTORY_ROWS:].drop(columns="label")


@pytest.fixture(scope="module")
def trained_workspace(tmp_path_factory):
    workspace = Workspace(tmp_path_factory.mktemp("trained"))
    dataset = add_series(workspace, encode_csv(OLD), options={"time_zone": "Europe/Berlin"})
    SimulatedOperator(workspace, dataset).update_scores()
    workspace.database.engine.dispose()
    return workspace.directory, dataset


@pytest.fixture
def operator(trained_workspace, tmp_path):
    directory, dataset = trained_workspace
    with closing(Workspace(shutil.copytree(directory, tmp_path / "workspace"))) as workspace:
        yield SimulatedOperator(workspace, dataset)


def parse_csv(content):
    return pd.read_csv(io.BytesIO(content))


def get_only_mark(operator):
    (mark,) = operator.series.marks.values()
    return mark


def append_frame(operator, frame):
    return append_file(operator.workspace, operator.dataset, "new.csv", encode_csv(frame))


def test_a_mark_silences_similar_events_until_it_is_removed(operator):
    initial = operator.update_scores()
    assert {get_event_status(initial, row) for row in [*SPIKES, FAULT]} == {"open"}
    operator.add_mark(SPIKES[0])
    view, mark = operator.update_scores(), get_only_mark(operator)
    assert {get_event_status(view, row) for row in SPIKES} == {"silenced"}
    assert set(view.events.query("status == 'silenced'")["mark"]) == {mark.id}
    assert get_event_status(view, FAULT) == "open"
    operator.send_command("remove", id=mark.id)
    np.testing.assert_array_equal(operator.update_scores().scores.suppressed, initial.scored.score)


def test_an_incident_mark_overrides_suppression_and_is_a_conflict(operator):
    operator.add_mark(SPIKES[0])
    operator.add_mark(SPIKES[3], "incident")
    view = operator.update_scores()
    assert get_event_status(view, SPIKES[3]) == "incident"
    assert view.version.result.conflicts


def test_similar_events_form_one_cluster(operator):
    cluster = operator.update_scores().cluster_open_events()[0]
    assert sorted(cluster["peak"]) == pytest.approx(SPIKES, abs=3)


def test_an_action_sent_twice_counts_once_even_after_an_undo(operator):
    action = operator.add_mark(SPIKES[0])
    operator.add_mark(SPIKES[0], action=action)
    assert len(operator.series.log) == 1
    operator.send_command("undo", target=action)
    operator.add_mark(SPIKES[0], action=action)
    assert not operator.series.marks


def test_undo_reverts_in_order_and_keeps_another_authors_change(operator):
    added = operator.add_mark(SPIKES[0], note="first")
    edited = operator.send_command(
        "edit", id=get_only_mark(operator).id, note="second", kind="incident"
    )
    removed = operator.send_command("remove", id=get_only_mark(operator).id)
    operator.send_command("undo", target=removed)
    assert get_only_mark(operator).note == "second"
    operator.send_command("undo", target=edited)
    assert (get_only_mark(operator).note, get_only_mark(operator).kind) == ("first", "false_alarm")
    colleague = SimulatedOperator(operator.workspace, operator.dataset, author="second operator")
    colleague.send_command("edit", id=get_only_mark(operator).id, kind="incident")
    with pytest.raises(InputError, match="a later change has replaced it"):
        operator.send_command("undo", target=added)
    assert get_only_mark(operator).author == "second operator"


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"start": "yesterday"}, "Write a time"),
        ({"start": "2026-10-25 02:30"}, "offset"),
        ({"end": "2020-01-01"}, "ends before"),
        ({"start": "2030-01-01", "end": "2030-01-02"}, "no data"),
    ],
)
def test_an_edit_with_an_invalid_span_is_rejected(operator, fields, message):
    operator.add_mark(SPIKES[0])
    with pytest.raises(InputError, match=message):
        operator.send_command("edit", id=get_only_mark(operator).id, **fields)


def test_a_mark_during_a_fine_tune_and_a_restart_lose_nothing(operator):
    operator.add_mark(SPIKES[0])
    operator.schedule_tuning()
    operator.add_mark(FAULT, "incident")
    operator.schedule_tuning()
    assert [run.state for run in operator.series.tuning_runs] == ["queued", "cancelled"]
    operator.queue.clear()
    operator.workspace.runs.interrupt_all()
    assert operator.update_scores().version.result.mark_count == 2


def test_a_fine_tune_interrupted_twice_is_reported_and_can_be_retried(operator):
    operator.add_mark(SPIKES[0])
    for _ in range(3):
        operator.schedule_tuning()
        operator.workspace.runs.interrupt_all()
    assert len(operator.series.tuning_runs) == 2 and "interrupted" in operator.series.failure
    operator.send_command("retry")
    assert get_event_status(operator.update_scores(), SPIKES[1]) == "silenced"


def test_any_version_can_be_restored_though_few_keep_files(operator):
    operator.add_mark(SPIKES[0])
    operator.send_command("threshold", value=1.2 * operator.series.scored.threshold)
    expected = operator.update_scores()
    suppressed = expected.scores.suppressed
    for row in SPIKES[1:5]:
        operator.add_mark(row, "incident")
        operator.update_scores()
    assert len(list(operator.workspace.directory.rglob("p.npz"))) == 3
    options = TrainOptions(fit=["load"], model=ModelOptions(window=32), end="2026-10-27")
    scheduling.start_training(
        operator.workspace, operator.dataset.id, "first operator", operator.queue.append, options
    )
    retrained = operator.update_scores()
    assert (retrained.scored.window, len(retrained.marks)) == (32, 5)
    assert retrained.threshold == retrained.scored.threshold

    operator.send_command("restore", run=expected.version.id)
    restored = operator.update_scores()
    assert (restored.marks.keys(), restored.threshold) == (
        expected.marks.keys(),
        expected.threshold,
    )
    np.testing.assert_array_equal(restored.scores.suppressed, suppressed)


def test_a_training_range_without_data_fails_and_keeps_the_model(operator):
    run = scheduling.start_training(
        operator.workspace,
        operator.dataset.id,
        "",
        operator.queue.append,
        TrainOptions(fit=["load"], end="2020-01"),
    )
    assert operator.update_scores().series.scoring_run.id < run.id
    assert operator.workspace.runs.get(run.id).state == "failed"


def append_long_history(operator):
    """Make the series several times the model's context. Return the middle copy's first row."""
    copies = [simulate_readings(seed) for seed in range(1, 6)]
    frame = pd.concat(copies, ignore_index=True)
    times = pd.date_range(NEW["time"].iloc[0], periods=len(frame), freq="5min")
    append_frame(operator, frame.assign(time=times))
    operator.update_scores()
    return HISTORY_ROWS + 2 * len(copies[0])


def test_the_viewport_is_scored_first_and_matches_the_full_run(operator, monkeypatch):
    offset = append_long_history(operator)
    rows = np.arange(1000, 1601) + offset
    monkeypatch.setattr(scheduling, "MAX_SINGLE_RUN_ROWS", 1000)
    operator.add_mark(SPIKES[0])
    operator.schedule_tuning(viewport=operator.series.scored.times[rows[[0, -1]]].tolist())
    full_run = operator.queue.pop()
    operator.execute_runs()
    partial_result = AlarmView(operator.series)
    assert [get_event_status(partial_result, offset + row) for row in SPIKES[2:5]] == [
        "silenced",
        "silenced",
        "open",
    ]
    operator.queue.append(full_run)
    final = operator.update_scores().scores.suppressed
    np.testing.assert_allclose(partial_result.scores.suppressed[rows], final[rows], atol=1e-3)


def test_in_a_large_viewport_only_alarm_rows_are_scored_first(operator, monkeypatch):
    append_long_history(operator)
    monkeypatch.setattr(scheduling, "MAX_SINGLE_RUN_ROWS", 1000)
    monkeypatch.setattr(tuning, "MAX_VIEWPORT_ROWS", 100)
    operator.add_mark(SPIKES[0])
    operator.schedule_tuning(viewport=operator.series.scored.times[[0, 1200]].tolist())
    full_run = operator.queue.pop()
    operator.execute_runs()
    partial_result = AlarmView(operator.series).scores
    operator.queue.append(full_run)
    rows = np.flatnonzero(operator.series.scored.score[:1201] > operator.series.scored.threshold)
    assert partial_result.suppression.rows.tolist() == rows.tolist()
    final = operator.update_scores().scores.suppressed
    np.testing.assert_allclose(partial_result.suppressed[rows], final[rows], atol=1e-3)


def test_known_incidents_are_pending_and_counted_until_ignored(operator):
    view = operator.update_scores()
    assert (
        len(view.series.pending_incidents) == 1
        and not view.marks
        and view.compare_alarms().after.incidents == 1
    )
    accepted = operator.send_command("accept_known")
    assert (
        get_event_status(operator.update_scores(), FAULT) == "incident"
        and not operator.series.pending_incidents
    )
    operator.send_command("undo", target=accepted)
    operator.send_command("decline_known")
    assert operator.update_scores().compare_alarms().incident_count == 0


def test_appended_rows_are_scored_with_the_marks_and_exported_unchanged(operator):
    operator.add_mark(SPIKES[0])
    before = operator.update_scores().scored.score[:2000].copy()
    overlapping = DATA[HISTORY_ROWS - 10 :].drop(columns="label")[::-1]
    assert "Skipped 10 rows" in append_frame(operator, overlapping)[0]
    view = operator.update_scores()
    assert len(view.scored.times) == len(DATA) and get_event_status(view, LATER_SPIKE) == "silenced"
    np.testing.assert_allclose(view.scored.score[:2000], before, rtol=1e-4)
    exported = parse_csv(
        exports.export_scores(operator.dataset, operator.load_tuned_series(), "csv")
    )
    rows = [*OLD.index, *NEW.index[::-1]]
    assert exported["load"].tolist() == DATA["load"][rows].tolist()
    np.testing.assert_array_equal(exported["ldaad_suppressed"], view.scores.suppressed[rows])


@pytest.mark.parametrize(
    ("frame", "message"),
    [
        (OLD, "already"),
        (OLD[5:50], "every time"),
        (NEW.rename(columns={"load": "heat"}), "no column 'load'"),
        (NEW.assign(time=range(len(NEW))), "has times"),
    ],
)
def test_a_file_that_does_not_continue_the_series_is_rejected(operator, frame, message):
    with pytest.raises(InputError, match=message):
        append_frame(operator, frame)
    assert len(operator.workspace.datasets.list_uploads(operator.dataset.id)) == 1


def test_an_append_keeps_the_date_order_and_continues_row_numbers(workspace):
    dated = add_series(workspace, b"time,load\n30/01/2026,1\n31/01/2026,2\n")
    append_file(workspace, dated, "new.csv", b"time,load\n01/02/2026,3\n")
    assert str(read_sources(workspace, dated).series["load"].frame.index[-1])[:7] == "2026-02"
    numbered = add_series(workspace, b"load,label\n5,0\n7,0\n6,1\n")
    append_file(workspace, numbered, "new.csv", b"load,label\n9,1\n8,0\n")
    series = read_sources(workspace, numbered).series["load"]
    assert series.frame["load"].to_dict() == {0: 5, 1: 7, 2: 6, 3: 9, 4: 8}
    assert series.incidents["start"].tolist() == [2, 3]


@pytest.mark.parametrize("file_format", ["csv", "grafana", "label_studio", "nab"])
def test_marks_survive_export_and_import_across_the_clock_change(operator, file_format):
    operator.add_mark(1082, "incident", radius=1, note="=1+1")
    mark = get_only_mark(operator)
    content = exports.export_marks([operator.series], file_format, operator.dataset.name)
    operator.send_command("remove", id=mark.id)
    for count in ("1 mark", "0 marks"):
        notes = mark_import.import_marks(
            operator.workspace, operator.dataset, operator.name, content, "importer"
        )
        assert notes[0] == f"Imported {count}."
    imported = get_only_mark(operator)
    assert (imported.start, imported.end, imported.kind) == (mark.start, mark.end, mark.kind)
    assert imported.note == ("" if file_format == "nab" else "=1+1")


def test_imported_marks_outside_the_data_are_counted(operator):
    windows = json.dumps({"a/pump.csv": [["2020-01-01", "2020-01-02"]], "b.csv": []}).encode()
    notes = mark_import.import_marks(
        operator.workspace, operator.dataset, operator.name, windows, "importer"
    )
    assert notes == ["Imported 0 marks.", "Skipped 1 mark where this series has no data."]


@pytest.mark.parametrize("is_unpacked", [False, True])
def test_the_downloaded_model_gives_the_scores_of_the_page(operator, tmp_path, is_unpacked):
    operator.add_mark(SPIKES[0])
    operator.send_command("threshold", value=0.6 * operator.series.scored.threshold)
    model, source, output_path = (tmp_path / name for name in ("model.zip", "pump.csv", "out.csv"))
    model.write_bytes(exports.export_model(operator.dataset, operator.load_tuned_series()))
    if is_unpacked:
        shutil.unpack_archive(model, model := tmp_path / "model")
    source.write_bytes(encode_csv(OLD))
    result = CliRunner().invoke(main, f"detect {source} --model {model} --out {output_path}")
    assert result.exit_code == 0, result.output
    assert output_path.read_bytes() == exports.export_scores(
        operator.dataset, operator.load_tuned_series(), "csv"
    )
    events = parse_csv(exports.export_events(operator.load_tuned_series(), "csv"))
    silenced = events["silenced_by"].notna().sum()
    assert f"{format_count(len(events) - silenced, 'alarm')}, {silenced} silenced" in result.output


def test_results_need_neither_torch_nor_streamlit(operator):
    operator.add_mark(SPIKES[1])
    operator.update_scores()
    (result,) = list_series_results(operator.workspace, operator.dataset, bin_count=100)
    assert result.overall.before.alarms - result.overall.after.alarms == len(SPIKES)
    assert (
        result.after_last_mark.before.alarms - result.after_last_mark.after.alarms
        == len(SPIKES) - 2
    )
    assert (result.after_last_mark.after.incidents, result.after_last_mark.raised.incidents) == (
        1,
        0,
    )
    assert result.rate_before == pytest.approx(len(result.events) * 288 / HISTORY_ROWS)
    assert result.scores["score"].max() == result.events["score"].max()
    imports = "ldaad_core.flows.alarms.results, ldaad_core.flows.alarms.exchange.exports, sys"
    check = f"import {imports}; assert not {{'torch', 'streamlit'}} & set(sys.modules)"
    subprocess.run([sys.executable, "-c", check], check=True)


def test_a_fleet_has_a_model_per_series_and_reports_untrained_ones(workspace):
    parts = {
        "north": simulate_readings(1)[:1200],
        "../south": simulate_readings(2)[:1200],
        "new": simulate_readings(3)[:9],
    }
    long_form = pd.concat(parts, names=["sensor"]).reset_index(level=0)
    operator = SimulatedOperator(workspace, add_series(workspace, encode_csv(long_form)), "north")
    with joblib.parallel_config("sequential"):
        operator.update_scores()
    operator.add_mark(SPIKES[0])
    history = DatasetHistory(workspace, operator.dataset.id)
    assert history.names == list(parts) and "at least" in history.untrained["new"]

    all_scores = parse_csv(
        exports.export_scores(operator.dataset, operator.load_tuned_series(), "csv")
    )
    alarms = all_scores.groupby("sensor")["ldaad_p_false_alarm"].max()
    assert alarms["north"] > 0.5 and alarms["../south"] == 0 and np.isnan(alarms["new"])
    series_scores = parse_csv(
        exports.export_scores(operator.dataset, operator.load_tuned_series("../south"), "csv")
    )
    assert series_scores["load"].tolist() == parts["../south"]["load"].tolist()
