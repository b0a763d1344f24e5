"""Protected classes keep their identity after a review has emptied another class."""

import shutil

import numpy as np
import pandas as pd
import pytest

from harness.tables import add_table, create_review_session
from ldaad_core.flows.review.registry import ReviewRegistry
from ldaad_core.workspace.records import Decision


@pytest.fixture
def context(workspace):
    """A run after the class "blip" was emptied. 40 of the "fault" rows look normal."""
    labels = np.repeat(["blip", "fault", "fault", "ok"], [6, 40, 260, 900])
    offsets = np.repeat([0, 0, 9, 0], [6, 40, 260, 900])
    values = np.random.default_rng(0).normal(size=(len(labels), 2)) + offsets[:, None]
    table = pd.DataFrame(values, columns=["flow", "torque"]).assign(label=labels)
    dataset = add_table(workspace, table)
    context = ReviewRegistry(workspace).open_context(dataset)
    context.save_entries(
        [Decision(row, "relabel", "bulk", "tester", label="ok") for row in range(6)]
    )
    return create_review_session(workspace, dataset).context


def test_a_rerun_protects_the_same_class(context):
    result = context.find_latest_result()
    classes, selection = context.dataset.classes, context.load_selection(result)
    assert [classes[code] for code in selection.protected] == ["fault"]
    assert classes[selection.normal] == "ok"
    assert set(context.build_report(result)["action"][6:46]) == {"keep"}


def test_codes_stored_by_release_0_1_0_are_remapped(workspace, context):
    source_run, dataset_id = context.find_latest_result().run, context.dataset.id
    selection = source_run.summary["selection"] | {"protected": [0]}
    summary = {"selection": selection}
    run = workspace.runs.add(dataset_id, "clean", {}, author="tester", summary=summary)
    shutil.copytree(workspace.runs.get_directory(source_run), workspace.runs.get_directory(run))
    result = context.find_latest_result()
    assert context.load_selection(result).protected == (1,)
    workspace.settings.set(dataset_id, f"thresholds:{run.id}", selection)
    assert set(context.build_report(result)["action"][6:46]) == {"keep"}
