"""The Start page's open work, and the sentence that opens the results."""

import numpy as np
import pytest

from harness import alarms
from harness.tables import add_table, create_review_session, simulate_noisy_table
from ldaad_core.demo.chillers import simulate_chillers
from ldaad_core.flows import demos, open_work
from ldaad_core.flows.review.events import EventDecision
from ldaad_core.flows.review.registry import ReviewRegistry
from ldaad_core.flows.review.run_records import CleaningOptions
from ldaad_core.reports import dataset_report
from ldaad_core.reports.sections import Summary
from ldaad_core.workspace.records import Decision


def get_review_summary(session):
    dataset = session.context.load_record()
    return dataset_report.build_review_sections(dataset, session.context, session.result)[0].summary


def test_a_table_is_listed_until_its_queue_is_empty(workspace):
    registry, dataset = (
        ReviewRegistry(workspace),
        add_table(workspace, simulate_noisy_table(200)[0]),
    )
    stages = [open_work.list_open_work(workspace)[0].stage]
    run = registry.open_context(dataset).add_cleaning_run(CleaningOptions(), 0, "tester")
    stages.append(open_work.list_open_work(workspace)[0].stage)
    workspace.runs.stop(run.id, "cancelled")
    stages.append(open_work.list_open_work(workspace)[0].stage)
    assert stages == ["unstarted", "running", "stopped"]

    session = create_review_session(workspace, dataset, registry)
    assert get_review_summary(session).text.startswith("Nothing has been reviewed or changed yet")
    (item,) = open_work.list_open_work(workspace)
    assert item.counts is None
    counts = open_work.count_work(registry, item)
    assert counts.row_count == session.count_progress().pending > 2
    assert open_work.list_open_work(workspace)[0].counts == counts

    first, second, *_ = session.ranker.iterate_open_rows()
    label = session.dataset.classes[session.result.alternative[first]]
    session.record_decisions(
        [
            Decision(first, "accept", "1", "tester", label),
            Decision(second, "exclude", "2", "tester"),
        ]
    )
    assert get_review_summary(session).text.startswith(
        "2 decisions changed 1 of the 200 labels and excluded 1 row, with "
    )
    (item,) = open_work.list_open_work(workspace)
    assert item.counts is None
    assert open_work.count_work(registry, item).row_count == counts.row_count - 2

    open_rows = np.flatnonzero(session.state.status == 0)
    session.record_bulk_decision(open_rows, Decision(0, "reject", "3", "tester", source="bulk"))
    assert open_work.count_work(registry, open_work.list_open_work(workspace)[0]).is_empty
    assert open_work.list_open_work(workspace) == []


@pytest.mark.parametrize("has_incident", [False, True])
def test_marks_update_the_open_alarms_and_a_silenced_incident_is_a_loss(workspace, has_incident):
    frame = alarms.simulate_readings()[: alarms.HISTORY_ROWS]
    if has_incident:
        frame = frame.assign(label=(abs(frame.index - alarms.SPIKES[-1]) <= 1).astype(int))
    dataset = alarms.add_series(workspace, alarms.encode_csv(frame))
    operator, registry = alarms.SimulatedOperator(workspace, dataset), ReviewRegistry(workspace)

    def count_alarms():
        (item,) = open_work.list_open_work(workspace)
        return (item.counts or open_work.count_work(registry, item)).alarm_count

    def get_summary():
        return dataset_report.build_series_sections(workspace, dataset)[0].summary

    operator.update_scores()
    assert get_summary() == Summary(
        "Nothing has been marked or silenced yet: the data has 8 alarms."
    )
    for row in alarms.SPIKES[-2:]:
        operator.add_mark(row, scope="always")
    assert count_alarms() == 8
    assert "not been applied yet" in get_summary().text
    operator.update_scores()
    assert count_alarms() == 1
    if has_incident:
        expected = "A loss: 2 marks silenced 1 of 1 known incident, and cut the alarms from 8 to 1."
        assert get_summary() == Summary(expected, "warning")
    else:
        assert get_summary().text.startswith("2 marks cut the alarms from 8 to 1, with no known")
    assert get_summary().text.encode() in dataset_report.build_report(registry, dataset.id)


def test_the_chiller_demo_counts_fixed_and_spoiled_labels_against_the_truth(workspace):
    data, dataset = simulate_chillers(), demos.load_demo(workspace, "chillers")
    assert (dataset.roles["group"], dataset.roles["time"]) == ("device", "time")
    session = create_review_session(workspace, dataset)
    is_wrong = (data.given_labels != data.true_labels).to_numpy()
    assert is_wrong[session.result.events > 0].mean() > 0.9

    rows = np.arange(5)
    decision = Decision(0, "relabel", "1", "tester", "bearing wear")
    session.record_decisions([EventDecision(decision, rows)])
    expected = f"1 decision fixed 0 of the {is_wrong.sum()} wrong labels, and spoiled 5 right ones."
    assert get_review_summary(session) == Summary(expected, "warning")
    (demo,) = demos.list_loaded_demos(workspace)
    assert (demo.decision_count, demo.appended_file_count) == (1, 0)
