"""Writes this release's fixtures from simulated data, with simulated reviewers and operators."""

import gzip
import json
import shutil
import sys
import tempfile
from functools import partial
from pathlib import Path
from unittest.mock import patch

import numpy as np
import pandas as pd

from harness.alarms import SPIKES, SimulatedOperator, add_series, encode_csv, simulate_readings
from harness.tables import add_table, create_review_session, simulate_noisy_table
from ldaad_core import UnifiedVAE
from ldaad_core.flows import datasets
from ldaad_core.flows.alarms.exchange import exports as alarm_exports
from ldaad_core.flows.alarms.fleet.copies import start_preview
from ldaad_core.flows.alarms.marks import MarkContent
from ldaad_core.flows.alarms.runs import scheduling, tuning
from ldaad_core.flows.alarms.runs.schema import ModelOptions, TrainOptions
from ldaad_core.flows.results.runs import ensure_comparison
from ldaad_core.flows.review.run_records import CleaningOptions
from ldaad_core.jobs.worker import execute_run
from ldaad_core.workspace.backup import restore_backup
from ldaad_core.workspace.records import Decision, generate_id
from ldaad_core.workspace.workspace import Workspace
from tests.support.appends import append_file
from tests.support.releases import RELEASES_DIRECTORY, VERSION
from tests.support.releases.manual import extract_manual
from tests.support.releases.snapshot import (
    SPOT_CHECK_OPTIONS,
    run_command,
    snapshot_models,
    snapshot_workspace,
)

FIRST_REVIEWER, SECOND_REVIEWER = "first reviewer", "second reviewer"


def record_release(output_directory):
    output_directory.mkdir()
    (output_directory / "manual.json").write_text(json.dumps(extract_manual(), indent=1) + "\n")
    with tempfile.TemporaryDirectory() as name:
        temporary_directory = Path(name)
        workspace = Workspace(temporary_directory / "workspace", database_url="")
        _add_review(workspace)
        _add_single_series(workspace)
        fleet_operator = _add_fleet(workspace)
        _save_models(temporary_directory / "models", fleet_operator)
        workspace.close()
        run_command("backup", output_directory / "backup.zip", "--workspace", workspace.directory)
        for part in ("workspace", "models"):
            shutil.make_archive(str(output_directory / part), "zip", temporary_directory / part)
        restored = restore_backup(
            output_directory / "backup.zip", temporary_directory / "restored", ""
        )
        write_snapshot(output_directory / "backup.json.gz", snapshot_workspace(restored))
        model_scores = snapshot_models(temporary_directory / "models", temporary_directory)
        write_snapshot(output_directory / "models.json.gz", model_scores)


def write_snapshot(path, snapshot):
    path.write_bytes(gzip.compress(json.dumps(snapshot).encode()))


def _add_review(workspace):
    """Every verdict, source, run kind and final run state of a labelled table."""
    table, truth = simulate_noisy_table(400, noise=0.3)
    table = pd.concat([table, table.head(1)], ignore_index=True)
    dataset = add_table(workspace, table)
    session = create_review_session(workspace, dataset, method="paper", n_folds=2, n_repeats=1)

    def record_decision(row, verdict, author=FIRST_REVIEWER, **fields):
        session.record_decisions(
            [Decision(row, verdict, generate_id(), author, **{"label": "jam"} | fields)]
        )

    for row, verdict in enumerate(("accept", "reject", "relabel", "exclude", "unsure", "accept")):
        record_decision(row, verdict, confidence=0.75)
    session.undo_action(session.state.entries[-1:], FIRST_REVIEWER)
    record_decision(6, "comment", comment="=vérifié, «deux» fois")
    session = create_review_session(workspace, dataset)
    for row, second_label in ((7, "ok"), (8, "ok"), (9, "jam")):
        record_decision(row, "relabel")
        record_decision(row, "relabel", SECOND_REVIEWER, label=second_label, source="second")
    record_decision(8, "relabel", label="leak", source="settled", seen=len(session.state.entries))
    bulk = Decision(0, "accept", generate_id(), SECOND_REVIEWER, source="bulk")
    session.record_bulk_decision(np.arange(10, 14), bulk)

    session.context.save_thresholds(session.result, relabel_above=0.7)
    for kind, start_sample in {
        "audit": partial(session.samples.start_audit, size=30),
        "spot_check": partial(session.samples.start_spot_check, SPOT_CHECK_OPTIONS),
    }.items():
        start_sample(author=FIRST_REVIEWER, seed=0)
        for row in session.samples.find_latest(kind).rows[:20]:
            record_decision(row, "relabel", label=str(truth[row % len(truth)]), source=kind)

    execute_workspace_run = partial(execute_run, workspace)
    ensure_comparison(session.context, session.result, FIRST_REVIEWER, execute_workspace_run)
    new_rows = simulate_noisy_table(20, seed=1)[0].drop(columns="label")
    unlabelled = datasets.add_file(workspace, "new.csv", encode_csv(new_rows))
    for kind, options in {
        "predict": {"table": unlabelled.id, "automatic": True},
        "evaluate": {"noise": "symmetric", "ratios": [0.0, 0.2]},
    }.items():
        execute_workspace_run(workspace.runs.add(dataset.id, kind, options, author=FIRST_REVIEWER))
    for state in ("failed", "cancelled", "interrupted"):
        run = session.context.add_cleaning_run(CleaningOptions(), 1, FIRST_REVIEWER)
        workspace.runs.stop(run.id, state, f"Simulated: {state}.")
    workspace.settings.set("browser:first", "name", FIRST_REVIEWER)


def _add_single_series(workspace):
    """Every mark action, an append, a retraining, a restored version and a threshold."""
    frame = simulate_readings(zone="Europe/Berlin").head(1600).assign(anomaly=0)
    frame.loc[[500, 501, 900], "anomaly"] = 1
    dataset = add_series(workspace, encode_csv(frame.head(1200)))
    operator = SimulatedOperator(workspace, dataset)
    start_retraining = partial(
        scheduling.start_training, workspace, dataset.id, operator.author, operator.queue.append
    )
    start_retraining(options=TrainOptions(fit=["load"], model=ModelOptions(window=16)))
    operator.update_scores()
    operator.add_mark(SPIKES[0], note="the daily backup")
    operator.send_command("decline_known")
    operator.update_scores()
    first_version = operator.series.version
    start_retraining(
        seed=1,
        options=TrainOptions(
            fit=["load"], model=ModelOptions(window=8), end=str(frame["time"][800])
        ),
    )
    operator.add_mark(SPIKES[1])
    operator.update_scores()
    operator.send_command("restore", run=first_version.id)
    operator.update_scores()
    append_file(workspace, dataset, "later.csv", encode_csv(frame.tail(400)))
    operator.update_scores()
    operator.add_mark(SPIKES[2], "incident")
    operator.send_command("edit", id=operator.series.log[-1].id, note="a real surge")
    operator.send_command("undo", target=operator.add_mark(SPIKES[1]))
    operator.add_mark(100)
    operator.send_command("remove", id=operator.series.log[-1].id)
    operator.send_command("threshold", value=1.25 * operator.series.scored.threshold)
    with patch.object(scheduling, "MAX_SINGLE_RUN_ROWS", 100):
        operator.schedule_tuning(viewport=tuple(operator.series.scored.times[[200, 400]]))
    with patch.object(tuning, "MAX_VIEWPORT_FRACTION", 1):  # The context spans this short series.
        operator.update_scores()


def _add_fleet(workspace):
    """A long-form file with two trained series, one of them tuned, and one that is too short."""
    dataset = add_series(workspace, encode_csv(_simulate_fleet()), "fleet.csv")
    operator = SimulatedOperator(workspace, dataset, "north")
    scheduling.start_training(
        workspace,
        dataset.id,
        operator.author,
        operator.queue.append,
        options=TrainOptions(model=ModelOptions(window=8)),
    )
    operator.update_scores()
    operator.add_mark(SPIKES[0])
    operator.send_command("scope", ids=list(operator.series.marks), scope="always")
    marks = [MarkContent.from_mark(mark) for mark in operator.series.marks.values()]
    start_preview(workspace, dataset.id, marks, ["south"], operator.author, operator.queue.append)
    operator.update_scores()
    return operator


def _simulate_fleet():
    row_counts = {"north": 800, "south": 800, "short": 10}
    return pd.concat(
        simulate_readings(seed).head(row_count).assign(series=name)
        for seed, (name, row_count) in enumerate(row_counts.items())
    )


def _save_models(directory, fleet_operator):
    """Writes each model beside a CSV file of the same name, on which it is scored."""
    directory.mkdir()
    series = simulate_readings().head(800).set_index("time")
    edges = series.index[[SPIKES[0] - 6, SPIKES[0] + 6, 500, 510]]
    marks = pd.DataFrame(
        {"start": edges[::2], "end": edges[1::2], "kind": ["false_alarm", "incident"]}
    )
    rows = pd.DataFrame(np.random.default_rng(0).normal(size=(300, 20)).round(3)).add_prefix("x")
    rows.loc[[50, 150], "x0"] += 12
    row_marks = pd.DataFrame({"start": [50], "end": [50], "kind": ["false_alarm"]})
    cycle = np.sin(np.arange(1000) * 2 * np.pi / 288).round(3)
    seasonal = (
        simulate_readings()
        .head(1000)
        .set_index("time")
        .assign(heat=lambda f: f["load"] + 5 * cycle)
    )
    dense = UnifiedVAE(random_state=0).fit(series)
    independent = UnifiedVAE(window=1, random_state=0).fit(rows)
    for name, (model, frame) in {
        "dense": (dense, series),
        "tuned": (dense.fine_tune(series, marks), series),
        "seasonal": (UnifiedVAE(window=16, random_state=0).fit(seasonal), seasonal),
        "lstm": (UnifiedVAE(window=8, network="lstm", random_state=0).fit(series), series),
        "window-1": (independent, rows),
        "window-1-tuned": (independent.fine_tune(rows, row_marks), rows),
    }.items():
        model.save(directory / name)
        frame.to_csv(directory / f"{name}.csv")

    _simulate_fleet().to_csv(directory / "cli-fleet.csv", index=False)
    fleet_zip = alarm_exports.export_model(
        fleet_operator.dataset, fleet_operator.load_tuned_series()
    )
    (directory / "cli-fleet.zip").write_bytes(fleet_zip)
    series.to_csv(directory / "cli-saved.csv")
    run_command(
        *("detect", directory / "cli-saved.csv", "--time-zone", "Europe/Berlin"),
        *("--model", directory / "tuned", "--save", directory / "cli-saved"),
        *("--out", directory.parent / "scores.csv"),
    )


if __name__ == "__main__":
    record_release(Path(sys.argv[1]) if sys.argv[1:] else RELEASES_DIRECTORY / VERSION)
