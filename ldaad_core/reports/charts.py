"""The layout and text escaping that all static charts share."""

from html import escape

import plotly.graph_objects as go


def apply_layout(figure: go.Figure) -> go.Figure:
    legend = {"orientation": "h", "y": 1.0, "yanchor": "bottom", "traceorder": "normal"}
    margin = {"l": 5, "r": 5, "t": 10, "b": 12}
    return figure.update_layout(height=270, margin=margin, legend=legend, dragmode=False)


def escape_chart_text(text: object) -> str:
    """Plotly renders links in titles, legends and hover text."""
    return escape(str(text), quote=False)
