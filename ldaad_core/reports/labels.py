"""The sections of a labelled table's results."""

import numpy as np
import pandas as pd
import plotly.graph_objects as go

from ldaad_core.flows.demo_scores import LabelScore
from ldaad_core.flows.results.counts import count_changes_by_class, count_changes_by_reviewer
from ldaad_core.flows.results.run_records import ComparisonSummary
from ldaad_core.flows.review.context import ReviewContext
from ldaad_core.flows.review.decision_state import RowStatus
from ldaad_core.reports import colours
from ldaad_core.reports.charts import apply_layout
from ldaad_core.reports.sections import Section

COMPARISON_TITLE = "A classifier, before and after"
NOISE_TEST_TITLE = "With errors injected"
LABEL_SET_STYLES = {
    "given": ("Given labels", colours.GIVEN, "dot"),
    "reviewed": ("After review", colours.CONFIRMED, "solid"),
    "cleaned": ("After review and automatic cleaning", colours.RELABEL, "dash"),
}


def build_score_section(score: LabelScore) -> Section:
    return Section(
        "Score card",
        f"The data is simulated, so the truth is known: {score.error_count} labels were wrong. "
        f"Your decisions spoiled {score.corrupted_count} right ones. The last two figures are for "
        "applying the proposals that nobody has reviewed as well.",
        {
            "Top suspects that are truly wrong": (
                f"{score.top_ranked_error_count} of {score.error_count}"
            ),
            "Wrong labels that you fixed": f"{score.corrected_count}",
            "Wrong labels after automatic cleaning": (
                f"{score.error_count} → {score.error_count_after_cleaning}"
            ),
            "Real faults that it would lose": f"{score.lost_fault_count} of {score.fault_count}",
        },
    )


def build_changes_section(context: ReviewContext) -> Section:
    counts, reviewer_counts = context.state.status_counts, count_changes_by_reviewer(context)
    return Section(
        "What the review changed",
        "Only people's decisions count here."
        if len(reviewer_counts)
        else "Nobody has decided a row yet.",
        {
            "Rows": f"{context.dataset.row_count:,}",
            "Relabelled": f"{counts[RowStatus.RELABELLED]:,}",
            "Confirmed": f"{counts[RowStatus.CONFIRMED]:,}",
            "Excluded": f"{counts[RowStatus.EXCLUDED]:,}",
        },
        [count_changes_by_class(context), *([reviewer_counts] if len(reviewer_counts) else [])],
    )


def build_classifier_section(summary: ComparisonSummary, normal_class: str) -> Section:
    figure, scores = go.Figure(), {}
    for key, (name, colour, dash) in LABEL_SET_STYLES.items():
        model = summary.models[key]
        recall = np.linspace(0, 1, len(model.precision))
        line = {"color": colour, "dash": dash}
        figure.add_scatter(x=recall, y=model.precision, name=name, mode="lines", line=line)
        scores[name] = {"PR-AUC": round(model.pr_auc, 3), "Macro F1": round(model.f1, 3)}
    figure.update_xaxes(title="Recall: anomalies found", tickformat=".0%")
    figure.update_yaxes(title="Precision", tickformat=".0%")
    return Section(
        COMPARISON_TITLE,
        f"Random forests tell anomalies from “{normal_class}”, scored on "
        f"{summary.row_count:,} rows that they did not learn from. People reviewed "
        f"{summary.reviewed_count:,} of those rows; the rest count with their given label, right "
        "or wrong. None was cleaned automatically. "
        "Unreviewed errors lower every score, and reviewing only the suspects favours the "
        "models that agree with LDAAD.",
        contents=[apply_layout(figure), pd.DataFrame(scores).T.rename_axis("Trained on")],
    )


def build_noise_curve_section(curve: pd.DataFrame, noise: str) -> Section:
    figure, metric = go.Figure(), curve["metric"][0]
    lines = {
        "without_cleaning": (colours.GIVEN, "dot"),
        "with_cleaning": (colours.RELABEL, "solid"),
    }
    names = {column: column.replace("_", " ").capitalize() for column in lines}
    for column, (colour, dash) in lines.items():
        line = {"color": colour, "dash": dash}
        figure.add_scatter(x=curve["ratio"], y=curve[column], name=names[column], line=line)
    figure.update_xaxes(title="Labels made wrong", tickformat=".0%").update_yaxes(title=metric)
    ratios = pd.Index([f"{ratio:.0%}" for ratio in curve["ratio"]], name="Labels made wrong")
    return Section(
        NOISE_TEST_TITLE,
        f"{noise.capitalize()} noise was added to the labels of three quarters of the rows, and "
        f"a random forest trained on them. The figures are its {metric} on the other quarter, "
        "whose labels were neither spoiled nor cleaned. Injected errors are easier to find than "
        "real ones.",
        contents=[
            apply_layout(figure),
            curve[list(lines)].round(3).rename(columns=names).set_axis(ratios),
        ],
    )
