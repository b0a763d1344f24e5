"""The user-visible contents of a workspace or a saved model, as JSON values."""

import hashlib
import io
import json
from dataclasses import asdict

import pandas as pd
import pytest
from click.testing import CliRunner

from ldaad_core import UnifiedVAE
from ldaad_core.cli import main
from ldaad_core.flows.alarms.exchange import exports as alarm_exports
from ldaad_core.flows.alarms.history import DatasetHistory
from ldaad_core.flows.alarms.runs.scheduling import ensure_trained
from ldaad_core.flows.alarms.view import AlarmView
from ldaad_core.flows.results.predictions import export_predictions
from ldaad_core.flows.review.exports import export_review
from ldaad_core.flows.review.registry import ReviewRegistry
from ldaad_core.flows.review.run_records import SpotCheckOptions
from ldaad_core.flows.review.second_opinions import compute_agreement

RUN_KINDS = (
    *("clean", "compare", "predict", "evaluate", "audit", "spot_check"),
    *("train", "tune", "glance", "preview"),
)
SCORE_STRIDE = 7
SPOT_CHECK_OPTIONS = SpotCheckOptions(min_confidence=0.8, includes_normal=True)


def snapshot_workspace(workspace):
    snapshot = {
        dataset.id: _snapshot_dataset(workspace, dataset)
        for dataset in workspace.datasets.list_datasets()
    }
    snapshot["reviewer_name"] = workspace.settings.get("browser:first", "name")
    return json.loads(json.dumps(snapshot))


def snapshot_models(directory, output_directory):
    """Scores of each model in `directory`, on the CSV file that has the model's name."""
    snapshot = {}
    for series_path in sorted(directory.glob("*.csv")):
        name = series_path.stem
        if name.startswith("cli-"):
            [model_path] = set(directory.glob(f"{name}*")) - {series_path}
            output_path = output_directory / series_path.name
            run_command("detect", series_path, "--model", model_path, "--out", output_path)
            scores = pd.read_csv(output_path).filter(like="ldaad_")
        else:
            series = pd.read_csv(series_path, index_col=0)
            if series.index.name == "time":
                series.index = pd.to_datetime(series.index)
            scores = UnifiedVAE.load(directory / name).detect(series)
        snapshot[name] = _convert_frame(scores.round(5))
    return snapshot


def run_command(*arguments):
    result = CliRunner().invoke(main, list(map(str, arguments)))
    assert result.exit_code == 0, result.output


def assert_contains(actual, expected, path=""):
    """Mappings may have gained keys, and floats may differ by rounding. All else is equal."""
    if isinstance(expected, dict):
        assert expected.keys() <= actual.keys(), path
        for key, value in expected.items():
            assert_contains(actual[key], value, f"{path}/{key}")
    elif isinstance(expected, list):
        assert len(actual) == len(expected), path
        for index, (element, value) in enumerate(zip(actual, expected, strict=True)):
            assert_contains(element, value, f"{path}/{index}")
    elif isinstance(expected, float):
        assert actual == pytest.approx(expected, rel=1e-3, abs=1e-3, nan_ok=True), path
    else:
        assert actual == expected, path


def _snapshot_dataset(workspace, dataset):
    uploads = workspace.datasets.list_uploads(dataset.id)
    runs = [run for kind in RUN_KINDS for run in workspace.runs.list_runs(dataset.id, kind)]
    snapshot = {
        "dataset": asdict(dataset),
        "uploads": [*map(asdict, uploads)],
        "upload_hashes": [
            hashlib.sha256(workspace.datasets.get_upload_path(upload).read_bytes()).hexdigest()
            for upload in uploads
        ],
        "runs": {run.id: asdict(run) for run in runs},
        "decisions": [*map(asdict, workspace.decisions.read(dataset.id))],
        "marks": [*map(asdict, workspace.marks.read(dataset.id))],
    }
    if dataset.job == "labels":
        snapshot["review"] = _snapshot_review(workspace, dataset)
    elif dataset.job == "alarms":
        snapshot["alarms"] = _snapshot_alarms(workspace, dataset)
    return snapshot


def _snapshot_review(workspace, dataset):
    session = ReviewRegistry(workspace).open_session(dataset)
    context = session.context
    estimates = (
        session.samples.evaluate_audit(),
        session.samples.evaluate_spot_check(SPOT_CHECK_OPTIONS),
    )
    prediction_run = workspace.runs.find_latest(dataset.id, "predict")
    return {
        "table": _parse_csv(export_review(context, "table", "csv")),
        "changes": _parse_csv(export_review(context, "changes", "csv", apply_unreviewed=True)),
        "log": _parse_csv(export_review(context, "log", "csv")),
        "p_wrong": session.result.p_wrong.round(5).tolist(),
        "selection": asdict(session.context.load_selection(session.result)),
        "estimates": [
            estimate
            and [
                estimate.answered_count,
                estimate.hit_count,
                estimate.remaining.count,
                estimate.remaining.low,
                estimate.remaining.high,
            ]
            for estimate in estimates
        ],
        "second_opinions": compute_agreement(session.context),
        "predictions": prediction_run
        and _parse_csv(export_predictions(workspace, prediction_run, "csv")),
    }


def _snapshot_alarms(workspace, dataset):
    submitted_runs = []
    ensure_trained(workspace, dataset.id, "first operator", submitted_runs.append)
    history = DatasetHistory(workspace, dataset.id)
    all_series = history.list_series()
    scores = _parse_csv(alarm_exports.export_scores(dataset, all_series, "csv"))
    return {
        "submitted_run_count": len(submitted_runs),
        "untrained": history.untrained,
        "series": {series.name: _snapshot_series(series) for series in all_series},
        "scores": {name: values[::SCORE_STRIDE] for name, values in scores.items()},
        "events": _parse_csv(alarm_exports.export_events(all_series, "csv")),
        "marks": _parse_csv(alarm_exports.export_marks(all_series, "csv", dataset.name)),
    }


def _snapshot_series(series):
    view = AlarmView(series)
    return {
        "row_count": len(series.scored.times),
        "is_current": series.is_up_to_date,
        "threshold": view.threshold,
        "offered_incidents": view.series.pending_incidents,
        "version_ids": [run.id for run in series.tuning_runs],
    }


def _parse_csv(content):
    return _convert_frame(pd.read_csv(io.BytesIO(content)))


def _convert_frame(frame):
    return frame.astype(object).where(frame.notna(), None).to_dict("list")
