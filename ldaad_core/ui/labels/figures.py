"""The Clean page's Plotly figures."""

import numpy as np
import pandas as pd
import plotly.graph_objects as go

from ldaad_core.flows.review.cleaning_result import CleaningResult
from ldaad_core.flows.review.dataset import ReviewDataset
from ldaad_core.reports import colours
from ldaad_core.reports.charts import apply_layout, escape_chart_text
from ldaad_core.tables.messages import truncate_text

ACTIONS = {
    "keep": ("Keep", colours.KEEP),
    "relabel": ("Relabel", colours.RELABEL),
    "drop": ("Drop", colours.DROP),
}
RISKS = {"low": ("Low risk", colours.LOW_RISK), "high": ("High risk", colours.HIGH_RISK)}
MAX_DISPLAYED_CLASSES = 12


def build_action_flow_figure(report: pd.DataFrame) -> go.Figure:
    """Sankey diagram of row counts from `risk` to `action`."""
    counts = report.groupby(["risk", "action"]).size()
    totals = pd.concat([counts.groupby(level=level).sum() for level in (0, 1)])
    nodes = {key: style for key, style in (RISKS | ACTIONS).items() if key in totals}
    get_node_index = list(nodes).index
    sankey = go.Sankey(
        node={
            "label": [f"{name}: {totals[key]:,}" for key, (name, _) in nodes.items()],
            "color": [colour for _, colour in nodes.values()],
            "pad": 22,
            "thickness": 14,
            "line": {"width": 0},
        },
        link={
            "source": [get_node_index(risk) for risk, _ in counts.index],
            "target": [get_node_index(action) for _, action in counts.index],
            "value": counts.tolist(),
            "color": [colours.add_opacity(ACTIONS[action][1], 0.3) for _, action in counts.index],
        },
        valueformat=",",
        textfont={"size": 13, "shadow": "none"},
    )
    return apply_layout(go.Figure(sankey))


def build_confusion_figure(dataset: ReviewDataset, result: CleaningResult) -> go.Figure:
    """Heatmap of the expected count of wrong labels, by given and proposed class."""
    expected = pd.DataFrame(result.expected_confusion, dataset.classes, dataset.classes)
    top_classes = (
        (expected.sum(axis=0) + expected.sum(axis=1)).nlargest(MAX_DISPLAYED_CLASSES).index
    )
    counts = expected.loc[top_classes, top_classes].to_numpy().round()
    names = [escape_chart_text(truncate_text(name, 22)) for name in top_classes]
    heatmap = go.Heatmap(
        z=np.where(counts > 0, counts, np.nan),
        text=[[f"{count:,.0f}" if count else "" for count in row] for row in counts],
        texttemplate="%{text}",
        # Solid and pale, so that one text colour suits the light and the dark theme.
        textfont={"size": 13, "color": "#1c2733"},
        colorscale=["#fbf0d9", colours.PROPOSED],
        zmin=0,
        zmax=max(counts.max(), 1),
        showscale=False,
        xgap=2,
        ygap=2,
        hoverinfo="skip",
    )
    ticks = {
        "tickvals": list(range(len(names))),
        "ticktext": names,
        "showgrid": False,
        "zeroline": False,
    }
    figure = go.Figure(heatmap).update_xaxes(title="Proposed", **ticks)
    return apply_layout(figure.update_yaxes(title="Given", autorange="reversed", **ticks))


def build_confidence_figure(report: pd.DataFrame) -> go.Figure:
    """Histogram of the confidence of proposed changes, stacked by `action`."""
    is_different = (report["proposed"] != report["given"]) & (report["given"] >= 0)
    changes, edges = report[is_different | (report["action"] != "keep")], np.linspace(0, 1, 41)
    figure = go.Figure()
    for action, (name, colour) in ACTIONS.items():
        counts, _ = np.histogram(
            changes["confidence"][changes["action"] == action].clip(0, 1), edges
        )
        figure.add_bar(x=(edges[:-1] + edges[1:]) / 2, y=counts, name=name, marker_color=colour)
    min_confidence = min(changes["confidence"].min(), 0.5) if len(changes) else 0.5
    figure.update_xaxes(
        title="Confidence in the proposed label",
        tickformat=".0%",
        range=[min_confidence - 0.025, 1],
    )
    figure.update_yaxes(title="Rows")
    return apply_layout(figure.update_layout(barmode="stack", bargap=0.08))


def build_projection_figure(dataset: ReviewDataset, result: CleaningResult) -> go.Figure:
    """Scatter plot of the 2-D projection, with rows of `p_wrong` >= 0.5 highlighted."""
    points = result.projection
    rows = points["row"].to_numpy()
    given, is_suspect = dataset.given[rows], result.p_wrong[rows] >= 0.5
    names = (
        dataset.decode_labels(given)
        .fillna("no label")
        .map(lambda name: escape_chart_text(truncate_text(name)))
    )
    hover_texts = np.array(
        [
            f"Row {file_row}: {name}"
            for file_row, name in zip(dataset.file_rows[rows], names, strict=True)
        ]
    )
    is_normal = given == result.normal_code
    layers = {
        "Normal": (
            is_normal & ~is_suspect,
            {"color": colours.add_opacity(colours.MUTED, 0.5), "size": 4},
        ),
        "Other classes": (
            ~is_normal & ~is_suspect,
            {"color": colours.add_opacity(colours.GIVEN, 0.7), "size": 5},
        ),
        "Probably mislabelled": (is_suspect, {"color": colours.SUSPECT, "size": 7, "symbol": "x"}),
    }
    figure = go.Figure()
    for name, (mask, marker) in layers.items():
        x, y = (points[axis][mask].round(3) for axis in "xy")
        figure.add_scatter(
            x=x,
            y=y,
            name=name,
            mode="markers",
            marker=marker,
            text=hover_texts[mask],
            hoverinfo="text",
        )
    return apply_layout(figure.update_xaxes(visible=False).update_yaxes(visible=False))
