"""Builds the fleet table: one row per series, sorted by the count of open alarms."""

import streamlit as st

from ldaad_core.flows.alarms.formatting import format_rate
from ldaad_core.flows.alarms.history import SeriesHistory
from ldaad_core.flows.alarms.updates import FleetView
from ldaad_core.flows.alarms.view import AlarmView
from ldaad_core.tables.messages import format_count
from ldaad_core.ui.alarms import messages, sparklines
from ldaad_core.ui.alarms.protocol import FleetRow, FleetTable

MAX_CACHED_ROWS = 10_000
MAX_DRAWN_ALARMS = 40
SPARKLINE_BIN_COUNT = 120


def get_row_key(series: SeriesHistory) -> str:
    """Return a key that changes whenever the series' row can."""
    version_id = series.version and series.version.id
    state = (series.sequence, len(series.ignored_incidents), series.is_up_to_date, series.failure)
    return repr((series.scores_directory, version_id, state))


def build_table(fleet: FleetView) -> FleetTable:
    rows = [_build_row(get_row_key(series), series) for series in fleet.series]
    rows.sort(key=lambda row: (-row.open_count, -row.max_score_ratio))
    open_counts, history = [row.open_count for row in rows], fleet.history
    share = f"{sum(count > 0 for count in open_counts):,} of {len(history.names):,}"
    scored_names = {series.name for series in fleet.series}
    return FleetTable(
        headline=f"{format_count(sum(open_counts), 'open alarm')} in {share} series",
        rate_unit=fleet.series[0].scored.rate_unit.capitalize() if fleet.series else "",
        rows=rows,
        untrained=[item for item in history.untrained.items() if item[0] not in scored_names],
    )


@st.cache_resource(max_entries=MAX_CACHED_ROWS, show_spinner=False)
def _build_row(cache_key: str, _series: SeriesHistory) -> FleetRow:
    """Streamlit hashes only `cache_key`: it skips parameters that start with an underscore."""
    view = AlarmView(_series)
    scored, events, outcome = view.scored, view.events, view.outcome
    open_events = events[events["status"] == "open"]
    start, end = scored.extent
    values = scored.values[view.get_top_channels([int(view.scores.suppressed.argmax())])[0]]
    points = sparklines.compute_points(scored, values, start, end, SPARKLINE_BIN_COUNT)
    peak_times = scored.times[open_events.nlargest(MAX_DRAWN_ALARMS, "suppressed")["peak"]]
    positions = 100 * (peak_times - start).astype(float) / max(1, end - start)
    max_score_ratio = float(open_events["suppressed"].to_numpy().max(initial=0)) / view.threshold
    return FleetRow(
        name=_series.name,
        path=sparklines.build_paths([points])[0],
        alarm_positions=positions.round(1).tolist(),
        open_count=len(open_events),
        max_score_ratio=max_score_ratio,
        cells=[
            format_rate(scored, len(open_events)),
            f"{max_score_ratio:,.1f} × threshold" if max_score_ratio else "–",
            f"{outcome.silenced_count:,}",
            f"{outcome.caught_count:,} of {outcome.incident_count:,}"
            if outcome.incident_count
            else "–",
            f"{len(view.marks):,}",
        ],
        warning=_series.failure or messages.describe_loss(outcome.lost_count),
        is_final=_series.is_up_to_date,
    )
