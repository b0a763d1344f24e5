"""Predictions use the first table's units, and stale or missing results say so."""

from dataclasses import replace

import pytest

from harness.tables import add_table, create_review_session, simulate_noisy_table
from ldaad_core import read_table
from ldaad_core.flows import datasets
from ldaad_core.flows.results.inputs import find_changed_inputs
from ldaad_core.flows.results.predictions import export_predictions, get_predictions
from ldaad_core.flows.results.runs import ensure_comparison
from ldaad_core.flows.review.registry import ReviewRegistry
from ldaad_core.jobs.worker import execute_run
from ldaad_core.reports.dataset_report import build_report
from ldaad_core.workspace.records import Decision
from tests.support.latencies import make_latency_table


def perform_run(workspace, dataset, kind, **options):
    run = workspace.runs.add(dataset.id, kind, options, author="tester")
    execute_run(workspace, run)
    return workspace.runs.get(run.id)


def predict_labels(workspace, dataset, content, **options):
    new_dataset = datasets.add_file(workspace, "new.csv", content.encode())
    return perform_run(
        workspace, dataset, "predict", table=new_dataset.id, **{"automatic": False} | options
    )


def render_report(workspace, dataset):
    return build_report(ReviewRegistry(workspace), dataset.id)


def read_predicted_labels(workspace, run):
    content = export_predictions(workspace, run, "csv")
    return read_table(content).frame["ldaad_predicted"].tolist()


def test_a_new_table_is_read_in_the_units_of_the_first(workspace):
    run = predict_labels(workspace, add_table(workspace, make_latency_table()), "latency\n200 ms\n")
    assert read_predicted_labels(workspace, run) == ["ok"]
    assert b"200 ms,ok" in export_predictions(workspace, run, "csv")


def test_only_features_need_compatible_units(workspace):
    table = make_latency_table().assign(size=[f"{row % 7} kB" for row in range(200)])
    dataset = add_table(workspace, table, ignore=["size"])
    run = predict_labels(workspace, dataset, "latency,size\n3 s,2 kg\n")
    assert read_predicted_labels(workspace, run) == ["slow"]
    run = predict_labels(workspace, dataset, "latency,size\n3 kW,2 kB\n")
    assert run.state == "failed" and "has the unit kW" in run.message


def test_an_out_of_range_column_is_named_before_anything_is_labelled(workspace):
    dataset, content = add_table(workspace, make_latency_table()), "latency\n200\n"
    run = predict_labels(workspace, dataset, content)
    result = get_predictions(workspace, run)
    assert result.counts is None and list(workspace.runs.get_directory(run).iterdir()) == []
    assert result.range_warnings == [
        "Column 'latency' is typically 200, far outside the training range of 0.104 to 3.668."
    ]
    run = predict_labels(workspace, dataset, content, accepted_warnings=result.range_warnings)
    assert read_predicted_labels(workspace, run) == ["slow"]


@pytest.mark.parametrize("kind", ["predict", "evaluate", "compare"])
def test_a_result_is_stale_while_its_inputs_differ(workspace, kind):
    table = simulate_noisy_table(120)[0]
    dataset = add_table(workspace, table)
    options = {
        "predict": {"table": dataset.id, "automatic": False},
        "evaluate": {"noise": "symmetric", "ratios": [0.1]},
        "compare": {"normal": 2},
    }
    run = perform_run(workspace, dataset, kind, **options[kind])
    context = ReviewRegistry(workspace).open_context(dataset)
    context.save_entries([Decision(0, "comment", "first", "tester", comment="checked")])
    assert find_changed_inputs(context, run) == []
    assert b"Out of date" not in render_report(workspace, dataset)

    context.save_entries([Decision(0, "exclude", "second", "tester")])
    assert b"Out of date: the labels have changed" in render_report(workspace, dataset)
    context.save_entries([Decision(0, "undo", "third", "tester", undoes="second")])
    assert find_changed_inputs(context, run) == []

    datasets.confirm_table(workspace, dataset, replace(context.dataset.roles, features=("flow",)))
    assert b"Out of date: the column roles have changed" in render_report(workspace, dataset)


def test_the_comparison_restarts_only_when_its_inputs_change(workspace):
    dataset = add_table(workspace, simulate_noisy_table(120)[0])
    session, submitted = create_review_session(workspace, dataset), []

    def request_comparison(context):
        return ensure_comparison(context, session.result, "tester", submitted.append)

    execute_run(workspace, request_comparison(session.context))
    assert request_comparison(session.context).state == "done"
    dataset = datasets.confirm_table(
        workspace, dataset, replace(session.dataset.roles, group="site")
    )
    assert request_comparison(ReviewRegistry(workspace).open_context(dataset)).state == "queued"
    assert len(submitted) == 2


def test_a_run_without_recorded_inputs_is_never_shown_as_current(workspace):
    dataset = add_table(workspace, simulate_noisy_table(60)[0])
    curve = {
        "ratio": [0.1],
        "metric": ["accuracy"],
        "without_cleaning": [0.8],
        "with_cleaning": [0.9],
    }
    workspace.runs.add(
        dataset.id, "evaluate", {"noise": "symmetric"}, author="tester", summary={"curve": curve}
    )
    assert b"Possibly out of date" in render_report(workspace, dataset)
    decision = Decision(0, "exclude", "first", "tester", created="2999-01-01T00:00:00.000+00:00")
    ReviewRegistry(workspace).open_context(dataset).save_entries([decision])
    assert b"Out of date: the labels have changed" in render_report(workspace, dataset)


def test_the_report_names_unfinished_failed_and_missing_sections(workspace):
    dataset = add_table(workspace, simulate_noisy_table(60)[0])
    workspace.runs.add(dataset.id, "compare", {"normal": 2}, author="tester")
    predict_labels(workspace, dataset, "flow\n1.5\n")
    sections = render_report(workspace, dataset).decode().split("<h2>")[-3:]
    expected = ["had not finished", "has not been run", "failed. The new table lacks"]
    assert [text in section for text, section in zip(expected, sections, strict=True)] == [True] * 3
