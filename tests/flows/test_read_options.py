from dataclasses import replace

import pytest

from harness.alarms import add_series, encode_csv, simulate_readings
from ldaad_core.errors import AmbiguousInput, InputError
from ldaad_core.flows import datasets, read_options
from ldaad_core.tables.roles.labelled import Roles, guess_roles
from ldaad_core.tables.roles.series import SeriesRoles
from tests.support.workbooks import ROW_COUNT, create_two_sheet_workbook


def add_finished_run(workspace, dataset):
    return workspace.runs.add(dataset.id, "train", {}, author="operator", summary={})


def confirm_labelled_file(workspace, content, options=None):
    dataset = datasets.add_file(workspace, "table", content, options)
    roles = guess_roles(datasets.read_dataset(workspace, dataset), "label")
    return datasets.confirm_table(workspace, dataset, roles)


def change_options(workspace, dataset, **changes):
    change = read_options.plan_read_change(workspace, dataset, changes)
    read_options.apply_read_change(workspace, dataset, change)
    return change


@pytest.fixture
def series_dataset(workspace):
    return add_series(workspace, encode_csv(simulate_readings()[:50]))


@pytest.mark.parametrize(
    "changes",
    [{"separator": ","}, {"decimal": "."}, {"header_row": None}, {"encoding": "cp1252"}],
)
def test_an_option_that_changes_nothing_keeps_everything(workspace, series_dataset, changes):
    run = add_finished_run(workspace, series_dataset)
    workspace.settings.set(series_dataset.id, "threshold", 2.5)
    assert not change_options(workspace, series_dataset, **changes).changes_table
    assert workspace.runs.get(run.id) == run
    assert workspace.datasets.get(series_dataset.id).roles == series_dataset.roles
    assert workspace.settings.get(series_dataset.id, "threshold") == 2.5


@pytest.mark.parametrize("has_epoch_times", [False, True])
def test_another_time_zone_deletes_the_runs_and_keeps_the_roles(workspace, has_epoch_times):
    frame = simulate_readings()[:50]
    if has_epoch_times:
        frame = frame.assign(time=frame["time"].dt.as_unit("s").astype("int64"))
    dataset = add_series(workspace, encode_csv(frame))
    run = add_finished_run(workspace, dataset)
    change = read_options.plan_read_change(workspace, dataset, {"time_zone": "Asia/Tokyo"})
    assert change.changes_table and workspace.runs.get(run.id) == run
    read_options.apply_read_change(workspace, dataset, change)
    assert workspace.runs.get(run.id) is None
    assert workspace.datasets.get(dataset.id).roles == dataset.roles


def test_roles_that_no_longer_fit_are_cleared(workspace, series_dataset):
    assert not change_options(workspace, series_dataset, header_row="0").keeps_roles
    assert workspace.datasets.get(series_dataset.id).job is None


def test_an_invalid_option_is_refused(workspace, series_dataset):
    with pytest.raises(InputError, match="time zone"):
        change_options(workspace, series_dataset, time_zone="Nowhere")
    assert workspace.datasets.get(series_dataset.id) == series_dataset


def test_another_sheet_gets_its_own_header_row(workspace):
    dataset = confirm_labelled_file(workspace, create_two_sheet_workbook(), {"sheet": "January"})
    assert change_options(workspace, dataset, sheet="February").keeps_roles
    table = datasets.read_dataset(workspace, dataset)
    assert (len(table.frame), table.header) == (ROW_COUNT, ["size", "weight", "label"])


def test_a_header_row_chosen_for_one_sheet_is_not_applied_to_another(workspace):
    dataset = datasets.add_file(
        workspace, "table", create_two_sheet_workbook(), {"header_row": "5"}
    )
    read_options.set_unconfirmed_option(workspace, dataset, "sheet", "February")
    assert len(datasets.read_dataset(workspace, dataset).frame) == ROW_COUNT


def test_an_explicit_header_row_is_kept_when_the_encoding_changes(workspace):
    rows = [f"{i}.5,{i % 7},{'ab'[i % 2]}" for i in range(40)]
    content = "\n".join(["größe,weight,label", *rows[:4], "x,y,label", *rows[4:]])
    dataset = confirm_labelled_file(workspace, content.encode(), {"header_row": "6"})
    change = change_options(workspace, dataset, encoding="cp1252")
    assert change.table.header == ["x", "y", "label"] and change.options["header_row"] == "6"


def test_a_date_order_guessed_from_rows_that_are_left_out_is_asked_again(workspace):
    header = "day,size,label"
    rows = [f"0{1 + i % 7}/0{1 + i % 5}/2024,{i}.5,{'ab'[i % 2]}" for i in range(40)]
    content = "\n".join([header, "31/01/2024,1.5,a", header, *rows]).encode()
    dataset = confirm_labelled_file(workspace, content)
    with pytest.raises(AmbiguousInput) as raised:
        change_options(workspace, dataset, header_row="3")
    assert raised.value.option == "date_order"


def test_only_roles_that_change_the_meaning_of_runs_require_a_redefinition(
    workspace, series_dataset
):
    series_roles = SeriesRoles(**series_dataset.roles)
    assert not datasets.requires_redefinition(series_dataset, series_roles)
    assert datasets.requires_redefinition(series_dataset, replace(series_roles, time=None))
    table_dataset = confirm_labelled_file(
        workspace, create_two_sheet_workbook(), {"sheet": "January"}
    )
    assert not datasets.requires_redefinition(table_dataset, Roles("label", ["size"]))
    assert datasets.requires_redefinition(table_dataset, Roles("weight", ["size"]))
    assert datasets.requires_redefinition(table_dataset, series_roles)
