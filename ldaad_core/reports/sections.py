"""A result as data, rendered on the page or into one self-contained HTML file."""

from dataclasses import dataclass, field
from datetime import UTC, datetime
from pathlib import Path
from typing import Literal

import jinja2
import pandas as pd
import plotly.graph_objects as go
from plotly.offline import get_plotlyjs


@dataclass(frozen=True)
class Summary:
    """A sentence on the outcome. `severity` is "success" for a gain, "warning" for a loss."""

    text: str
    severity: Literal["info", "success", "warning"] = "info"


@dataclass(frozen=True)
class Section:
    """`title` and the keys of `metrics` are constants; any other field may hold user input.

    A dataset's first section has the `summary`, which is rendered above its title.
    """

    title: str
    caption: str = ""
    metrics: dict[str, str] = field(default_factory=dict)
    contents: list[pd.DataFrame | go.Figure] = field(default_factory=list)
    warning: str = ""
    summary: Summary | None = None


def render_html_report(name: str, sections: list[Section]) -> bytes:
    source = (Path(__file__).parent / "report.html").read_text("utf-8")
    return (
        jinja2.Template(source, autoescape=True)
        .render(
            name=name,
            created=datetime.now(UTC).strftime("%Y-%m-%d %H:%M UTC"),
            sections=sections,
            render_content=_render_content,
            plotly=get_plotlyjs(),
        )
        .encode()
    )


def _render_content(content: pd.DataFrame | go.Figure) -> str:
    if isinstance(content, pd.DataFrame):
        return str(content.reset_index().to_html(index=False, border=0, justify="unset"))
    # A fixed width, because Plotly does not resize a chart for printing.
    figure = go.Figure(content).update_layout(template="plotly_white", width=680)
    return str(figure.to_html(full_html=False, include_plotlyjs=False, config={"staticPlot": True}))
