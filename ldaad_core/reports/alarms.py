"""The report sections for a dataset of series."""

import pandas as pd
import plotly.graph_objects as go

from ldaad_core.flows.alarms.outcomes import Outcome
from ldaad_core.flows.alarms.results import SeriesResult
from ldaad_core.flows.demo_scores import AlarmScore
from ldaad_core.reports import colours
from ldaad_core.reports.charts import apply_layout, escape_chart_text
from ldaad_core.reports.sections import Section
from ldaad_core.series.events.comparison import Comparison
from ldaad_core.tables.messages import format_count

MAX_CHART_COUNT = 4


def build_score_card(score: AlarmScore) -> Section:
    def format_rank(rank: int | None) -> str:
        return f"#{rank}" if rank else "no alarm"

    return Section(
        "Score card",
        f"The data is simulated, so the truth is known: {score.benign_event_count} "
        "harmless nightly flushes and one real fault. Each figure is given before and after "
        "your marks.",
        {
            "Harmless flushes that alarm": (
                f"{score.false_alarms_before} → {score.false_alarms_after}"
            ),
            "The real fault's place among the alarms": (
                f"{format_rank(score.fault_rank_before)} → {format_rank(score.fault_rank_after)}"
            ),
            "The real fault": "Still alarms" if score.fault_rank_after else "Does not alarm",
        },
    )


def build_overview(series: list[SeriesResult]) -> Section:
    outcome = sum((result.outcome for result in series), Outcome())
    rate_unit, ordered = series[0].rate_unit, sorted(series, key=lambda result: -result.rate_before)
    limit_note = (
        f" The {MAX_CHART_COUNT} noisiest series are drawn."
        if len(series) > MAX_CHART_COUNT
        else ""
    )
    return Section(
        "Alarms before and after the marks",
        "Incidents are all the stretches that people confirmed as real or the file lists, whether "
        "or not they ever alarmed. One that the marks silence is lost, and is not among the alarms "
        f"saved.{limit_note}",
        {
            "Marks": f"{sum(result.mark_count for result in series):,}",
            f"Alarms {rate_unit}, before": f"{sum(result.rate_before for result in series):,.2f}",
            f"Alarms {rate_unit}, after": f"{sum(result.rate_after for result in series):,.2f}",
            "Alarms saved": f"{outcome.silenced_count:,}",
            "Incidents caught": _format_caught_share(outcome),
            **({"Incidents lost": f"{outcome.lost_count:,}"} if outcome.incident_count else {}),
        },
        [
            _build_score_figure(result, has_title=len(series) > 1)
            for result in ordered[:MAX_CHART_COUNT]
        ],
    )


def build_threshold_comparison(series: list[SeriesResult]) -> Section:
    lost_count = sum(result.overall.lost_by_raising for result in series)
    intervals = {
        "Whole series": [result.overall for result in series],
        "After the last mark": [result.after_last_mark for result in series],
    }
    return Section(
        "Beside merely raising the threshold",
        "A threshold just high enough to silence the marked stretches would also drop "
        f"{format_count(lost_count, 'alarm')} that the "
        "marks leave standing. Data after the last mark shows what to expect from tomorrow's.",
        contents=[
            _build_count_table(comparisons).rename_axis(name)
            for name, comparisons in intervals.items()
        ],
    )


def build_series_table(series: list[SeriesResult]) -> Section:
    rows = {
        result.name: {
            "Marks": result.mark_count,
            f"Alarms {result.rate_unit}, before": round(result.rate_before, 2),
            f"Alarms {result.rate_unit}, after": round(result.rate_after, 2),
            "Alarms saved": result.outcome.silenced_count,
            "Incidents caught": _format_caught_share(result.outcome),
            "Incidents lost": result.outcome.lost_count,
        }
        for result in series
    }
    return Section(
        "By series", contents=[pd.DataFrame.from_dict(rows, "index").rename_axis("Series")]
    )


def _format_caught_share(outcome: Outcome) -> str:
    if not outcome.incident_count:
        return "None known"
    return f"{outcome.caught_count:,} of {outcome.incident_count:,}"


def _build_count_table(comparisons: list[Comparison]) -> pd.DataFrame:
    rules = {"before": "Without marks", "after": "With marks", "raised": "Raised threshold"}
    incident_count = sum(comparison.incident_count for comparison in comparisons)
    rows = {}
    for rule, name in rules.items():
        counts = [getattr(comparison, rule) for comparison in comparisons]
        caught_count = sum(count.incidents for count in counts)
        rows[name] = {
            "Alarms": sum(count.alarms for count in counts),
            "Incidents caught": f"{caught_count:,} of {incident_count:,}",
        }
    table = pd.DataFrame.from_dict(rows, "index")
    return table if incident_count else table[["Alarms"]]


def _build_score_figure(result: SeriesResult, has_title: bool) -> go.Figure:
    scores, figure = result.scores, go.Figure()
    if getattr(scores.index, "tz", None):
        scores = scores.tz_convert(None)  # Plotly drops offsets, and would fold at a clock change
        figure.update_xaxes(title="UTC")
    lines = {
        "score": ("Before", colours.add_opacity(colours.MUTED, 0.6)),
        "suppressed": ("After", colours.SCORE),
    }
    for column, (name, colour) in lines.items():
        line = {"color": colour, "width": 1.4}
        figure.add_scatter(x=scores.index, y=scores[column], name=name, mode="lines", line=line)
    line = {"color": colours.ALARM, "dash": "dash", "width": 1}
    figure.add_hline(result.threshold, line=line, name="Threshold", showlegend=True)
    return apply_layout(
        figure.update_yaxes(title=escape_chart_text(result.name) if has_title else "Score")
    )
