"""A dataset's sections, built from the workspace's current state for the page or the report."""

from dataclasses import replace

from ldaad_core.flows import demo_scores
from ldaad_core.flows.alarms.history import DatasetHistory
from ldaad_core.flows.alarms.results import SeriesResult, list_series_results
from ldaad_core.flows.alarms.runs.scheduling import is_training_current
from ldaad_core.flows.review.cleaning_result import CleaningResult
from ldaad_core.flows.review.context import ReviewContext
from ldaad_core.flows.review.registry import ReviewRegistry
from ldaad_core.reports import alarms, labels, summaries
from ldaad_core.reports.run_sections import build_run_sections
from ldaad_core.reports.sections import Section, render_html_report
from ldaad_core.tables.messages import format_names
from ldaad_core.workspace.records import Dataset
from ldaad_core.workspace.workspace import Workspace


def build_review_sections(
    dataset: Dataset, context: ReviewContext, result: CleaningResult | None
) -> list[Section]:
    score = demo_scores.score_labels(dataset.demo, context, result) if result else None
    first, *others = [
        *([labels.build_score_section(score)] if score else []),
        labels.build_changes_section(context),
    ]
    return [replace(first, summary=summaries.summarize_review(context, result, score)), *others]


def build_series_sections(workspace: Workspace, dataset: Dataset) -> list[Section]:
    """Return no section if no series has been scored."""
    series = list_series_results(workspace, dataset)
    if not series:
        return []
    score = demo_scores.score_sensor(series[0].events) if dataset.demo == "sensor" else None
    has_marks = any(result.mark_count for result in series)
    sections: list[Section] = [
        *([alarms.build_score_card(score)] if score else []),
        replace(
            alarms.build_overview(series),
            warning=_describe_missing_scores(workspace, dataset, series),
        ),
        *([alarms.build_threshold_comparison(series)] if has_marks else []),
        *([alarms.build_series_table(series)] if len(series) > 1 else []),
    ]
    return [replace(sections[0], summary=summaries.summarize_alarms(series, score)), *sections[1:]]


def build_report(registry: ReviewRegistry, dataset_id: str) -> bytes:
    """Return the HTML report for the state at the time of the call."""
    workspace = registry.workspace
    dataset = workspace.datasets.get(dataset_id)
    if dataset.job == "labels":
        context = registry.open_context(dataset)
        sections = build_review_sections(dataset, context, context.find_latest_result())
        return render_html_report(dataset.name, sections + build_run_sections(context))
    empty_section = Section("Alarms", warning="Not included: no series has been scored.")
    return render_html_report(
        dataset.name, build_series_sections(workspace, dataset) or [empty_section]
    )


def _describe_missing_scores(
    workspace: Workspace, dataset: Dataset, series: list[SeriesResult]
) -> str:
    history, warnings = DatasetHistory(workspace, dataset.id), []
    training = workspace.runs.find_latest(dataset.id, "train")
    if training and not (training.state == "done" and is_training_current(workspace, training)):
        warnings.append("Out of date: the newest data or training has not been scored yet.")
    if not all(result.is_up_to_date for result in series):
        warnings.append("Out of date: the newest marks have not been applied yet.")
    scored_names = {result.name for result in series}
    if unscored_names := [name for name in history.names if name not in scored_names]:
        warnings.append(f"Not included, for lack of scores: {format_names(unscored_names)}.")
    return "\n".join(warnings)
