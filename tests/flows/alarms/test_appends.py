import io
import shutil
from contextlib import closing

import joblib
import numpy as np
import pandas as pd
import pytest

from harness.alarms import SimulatedOperator, add_series, encode_csv, simulate_readings
from ldaad_core.errors import InputError
from ldaad_core.flows.alarms.exchange import exports
from ldaad_core.flows.alarms.history import DatasetHistory
from ldaad_core.flows.alarms.runs import scheduling
from ldaad_core.flows.alarms.runs.schema import ModelOptions, TrainOptions
from ldaad_core.flows.alarms.uploads import appends
from ldaad_core.flows.alarms.uploads.sources import read_sources
from ldaad_core.flows.alarms.view import AlarmView
from ldaad_core.tables.reader import read_table
from ldaad_core.workspace.records import Mark
from ldaad_core.workspace.workspace import Workspace
from tests.support.appends import append_file, remove_file

DATA = simulate_readings()[:800]
FIRST, LATER = DATA[:600], DATA[600:]
WRONG = LATER.assign(load=LATER["load"] * 1000)


@pytest.fixture(scope="module")
def trained_workspace(tmp_path_factory):
    workspace = Workspace(tmp_path_factory.mktemp("trained"))
    dataset = add_series(workspace, encode_csv(FIRST))
    SimulatedOperator(workspace, dataset).update_scores()
    workspace.close()
    return workspace.directory, dataset


@pytest.fixture
def operator(trained_workspace, tmp_path):
    directory, dataset = trained_workspace
    with closing(Workspace(shutil.copytree(directory, tmp_path / "workspace"))) as workspace:
        yield SimulatedOperator(workspace, dataset)


def append_frame(operator, frame, filename="later.csv", replace_rows=False):
    return append_file(
        operator.workspace, operator.dataset, filename, encode_csv(frame), replace_rows
    )


def preview_frame(operator, frame):
    return appends.preview_append(
        operator.workspace, operator.dataset, "later.csv", encode_csv(frame)
    )


def export_scores(operator, file_format="csv"):
    operator.update_scores()
    content = exports.export_scores(operator.dataset, operator.load_tuned_series(), file_format)
    return read_table(content).frame


def get_values(workspace, dataset, name="load"):
    return read_sources(workspace, dataset).series[name].frame.iloc[:, 0]


def change_value(frame, row, value):
    return frame.assign(load=frame["load"].mask(frame.index == row, value))


def test_a_preview_counts_new_repeated_and_conflicting_rows_and_stores_nothing(operator):
    operator.add_mark(590)
    preview = preview_frame(operator, change_value(DATA[580:], 590, 9.0))
    counts = (preview.added_row_count, preview.repeated_row_count, preview.conflict_count)
    assert counts == (200, 19, 1)
    assert preview.period == (DATA["time"][580], DATA["time"][799])
    assert preview.series_period == (DATA["time"][0], DATA["time"][599])
    expected_difference = ["load", DATA["time"][590], "load", DATA["load"][590], 9.0]
    assert preview.differences.to_numpy().tolist() == [expected_difference]
    assert (preview.mark_count, preview.range_warnings) == (1, [])
    assert len(operator.workspace.datasets.list_uploads(operator.dataset.id)) == 1


def test_a_preview_names_a_channel_far_outside_its_stored_range(operator):
    (warning,) = preview_frame(operator, WRONG).range_warnings
    assert "'load'" in warning and "far outside" in warning


@pytest.mark.parametrize("replace_rows", [False, True])
def test_an_exported_row_has_the_score_of_its_own_value_or_none(operator, replace_rows):
    append_frame(operator, change_value(DATA[580:], 590, 9.0), replace_rows=replace_rows)
    exported = export_scores(operator)
    assert len(exported) == len(DATA) + 1
    stored, new = exported[exported["time"] == DATA["time"][590]].itertuples()
    assert (stored.load, new.load) == (DATA["load"][590], 9.0)
    used, unused = (new, stored) if replace_rows else (stored, new)
    assert pd.isna(unused.ldaad_score) and pd.isna(unused.ldaad_alarm)
    assert str(used.ldaad_alarm) == str(replace_rows)
    scored = operator.series.scored
    scored_rows = exported.dropna(subset="ldaad_score").sort_values("time")
    np.testing.assert_array_equal(scored_rows["load"], scored.values[0])
    np.testing.assert_allclose(scored_rows["ldaad_score"], scored.score)


@pytest.mark.parametrize("file_format", ["csv", "xlsx", "parquet", "jsonl"])
def test_every_format_exports_appended_rows_with_their_gaps_and_columns(operator, file_format):
    append_frame(operator, change_value(LATER, 700, np.nan).assign(remark="checked"))
    exported = export_scores(operator, file_format)
    np.testing.assert_array_equal(exported["load"], change_value(DATA, 700, np.nan)["load"])
    assert np.flatnonzero(exported["ldaad_score"].isna()).tolist() == [700]
    assert np.flatnonzero(exported["remark"] == "checked").tolist() == LATER.index.tolist()


def test_a_file_of_corrections_is_stored_only_to_replace_rows_and_its_removal_undoes_it(operator):
    workspace, dataset = operator.workspace, operator.dataset
    append_frame(operator, WRONG, "wrong.csv")
    with pytest.raises(InputError, match="Replace its rows"):
        append_frame(operator, LATER)
    assert "Replaced the values of 200 rows." in append_frame(operator, LATER, replace_rows=True)[0]
    assert get_values(workspace, dataset).tolist() == DATA["load"].tolist()
    remove_file(workspace, dataset, "later.csv")
    assert get_values(workspace, dataset)[600:].tolist() == WRONG["load"].tolist()


def test_an_empty_row_never_replaces_a_value_but_a_value_replaces_a_gap(workspace):
    dataset = add_series(workspace, encode_csv(change_value(DATA[:20], 19, np.nan)))
    content = encode_csv(change_value(DATA[15:30], 16, np.nan))
    append_file(workspace, dataset, "later.csv", content, replace_rows=True)
    assert get_values(workspace, dataset).tolist() == DATA["load"][:30].tolist()


def test_another_file_instead_of_a_removed_one_is_scored_with_the_same_model_and_marks(operator):
    operator.add_mark(310)
    append_frame(operator, WRONG, "wrong.csv")
    before = operator.update_scores()
    datasets = operator.workspace.datasets
    wrong_path = datasets.get_upload_path(datasets.list_uploads(operator.dataset.id)[1])
    remove_file(operator.workspace, operator.dataset, "wrong.csv")
    append_frame(operator, LATER)
    with pytest.raises(InputError, match="not been scored"):
        exports.export_scores(operator.dataset, operator.load_tuned_series(), "csv")
    after = operator.update_scores()
    assert after.scored.values[0].tolist() == DATA["load"].tolist()
    assert (after.marks, after.series.origin) == (before.marks, before.series.origin)
    assert not wrong_path.exists()


def test_a_model_trained_with_a_removed_file_is_trained_again_as_requested(operator):
    workspace, dataset = operator.workspace, operator.dataset
    append_frame(operator, WRONG, "wrong.csv")
    options = TrainOptions(fit=["load"], model=ModelOptions(window=16))
    scheduling.start_training(workspace, dataset.id, "", operator.queue.append, options)
    operator.add_mark(310)
    wrong_origin = operator.update_scores().series.origin
    upload_id = workspace.datasets.list_uploads(dataset.id)[1].id
    assert appends.preview_removal(workspace, dataset, upload_id).retrained_names == ["load"]
    remove_file(workspace, dataset, "wrong.csv")
    view = operator.update_scores()
    assert view.series.origin.id > wrong_origin.id
    assert (len(view.scored.times), view.scored.window, len(view.marks)) == (600, 16, 1)
    append_frame(operator, LATER)
    assert operator.update_scores().series.origin == view.series.origin


def test_a_series_from_a_removed_file_disappears_and_is_retrained_if_it_returns(workspace):
    def to_long_form(**frames):
        return encode_csv(pd.concat(frames, names=["sensor"]).reset_index(level=0))

    dataset = add_series(workspace, to_long_form(north=DATA[:300], south=DATA[300:600]))
    operator = SimulatedOperator(workspace, dataset, "north")

    def train_origins():
        with joblib.parallel_config("sequential"):
            operator.update_scores()
        all_series = DatasetHistory(workspace, dataset.id).list_series()
        return {series.name: series.origin.id for series in all_series}

    first_origins = train_origins()
    append_file(workspace, dataset, "wrong.csv", to_long_form(west=WRONG))
    wrong_origin = train_origins()["west"]
    remove_file(workspace, dataset, "wrong.csv")
    assert train_origins() == first_origins
    append_file(workspace, dataset, "later.csv", to_long_form(west=LATER))
    assert train_origins()["west"] > wrong_origin


def test_a_removal_never_moves_other_rows_under_a_mark_on_row_numbers(workspace):
    dataset = add_series(workspace, b"load\n5\n7\n")
    append_file(workspace, dataset, "a.csv", b"load\n10\n12\n")
    append_file(workspace, dataset, "b.csv", b"load\n20\n22\n")
    remove_file(workspace, dataset, "a.csv")
    assert get_values(workspace, dataset).to_dict() == {0: 5, 1: 7, 4: 20, 5: 22}
    workspace.marks.append(dataset.id, [Mark("load", 4, 4, "false_alarm", "operator")])
    remove_file(workspace, dataset, "b.csv")
    append_file(workspace, dataset, "c.csv", b"load\n30\n32\n")
    assert get_values(workspace, dataset).to_dict() == {0: 5, 1: 7, 5: 30, 6: 32}


def test_row_numbers_continue_without_a_gap_after_the_removal_of_an_unmarked_last_file(workspace):
    dataset = add_series(workspace, b"load\n5\n7\n")
    append_file(workspace, dataset, "wrong.csv", b"load\n10\n12\n")
    remove_file(workspace, dataset, "wrong.csv")
    append_file(workspace, dataset, "later.csv", b"load\n6\n8\n")
    assert get_values(workspace, dataset).to_dict() == {0: 5, 1: 7, 2: 6, 3: 8}


def test_a_preview_is_rejected_once_the_uploads_have_changed(operator):
    workspace, dataset = operator.workspace, operator.dataset
    preview = preview_frame(operator, LATER)
    appends.commit_append(workspace, dataset, preview)
    with pytest.raises(InputError, match="after this preview"):
        appends.commit_append(workspace, dataset, preview)
    first, later = workspace.datasets.list_uploads(dataset.id)
    removal = appends.preview_removal(workspace, dataset, later.id)
    append_frame(operator, simulate_readings()[800:900], "latest.csv")
    with pytest.raises(InputError, match="after this preview"):
        appends.commit_removal(workspace, dataset, removal)
    with pytest.raises(InputError, match="appended files"):
        appends.preview_removal(workspace, dataset, first.id)
    assert len(list(workspace.directory.rglob("*.upload"))) == 3


@pytest.mark.parametrize(
    ("first_values", "later_value", "expected"),
    [(("104 ms", "3.66 s"), "200 ms", 0.2), (("1,5", "2,25"), "1,250", 1.25)],
)
def test_an_append_has_the_first_files_unit_and_decimal_mark(
    workspace, first_values, later_value, expected
):
    content = "time;load\n2026-01-01;{}\n2026-01-02;{}\n".format(*first_values)
    dataset = add_series(workspace, content.encode())
    append_file(workspace, dataset, "later.csv", f"time;load\n2026-01-03;{later_value}\n".encode())
    assert get_values(workspace, dataset).iloc[-1] == pytest.approx(expected)


def test_an_append_has_the_first_files_time_zone(workspace):
    content = b"time,load\n2026-01-01 10:00,1.5\n2026-01-01 11:00,2.5\n"
    dataset = add_series(workspace, content, options={"time_zone": "Europe/Berlin"})
    append_file(workspace, dataset, "later.csv", b"time,load\n2026-01-01 12:00,3.5\n")
    assert get_values(workspace, dataset).index[-1] == pd.Timestamp("2026-01-01 11:00Z")


def test_a_training_is_current_until_the_data_changes_or_the_dataset_is_deleted(operator):
    workspace, dataset = operator.workspace, operator.dataset
    changes = (
        lambda: append_frame(operator, LATER),
        lambda: remove_file(workspace, dataset, "later.csv"),
        lambda: scheduling.start_training(workspace, dataset.id, "", operator.queue.append),
        lambda: workspace.datasets.delete(dataset.id),
    )
    for apply_change in changes:
        training = scheduling.ensure_trained(workspace, dataset.id, "", operator.queue.append)
        assert scheduling.is_training_current(workspace, training)
        apply_change()
        assert not scheduling.is_training_current(workspace, training)


def test_a_mark_on_removed_rows_is_kept_and_applies_again_when_they_return(operator):
    append_frame(operator, LATER)
    operator.update_scores()
    operator.add_mark(720)
    expected = operator.update_scores().scores.suppressed
    remove_file(operator.workspace, operator.dataset, "later.csv")
    assert len(operator.update_scores().marks) == 1
    assert len(pd.read_csv(io.BytesIO(exports.export_marks([operator.series], "csv", "")))) == 1
    append_frame(operator, LATER)
    operator.update_scores()
    np.testing.assert_array_equal(AlarmView(operator.series).scores.suppressed, expected)
