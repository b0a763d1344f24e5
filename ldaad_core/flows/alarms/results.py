"""Summarises each series of a dataset, for reports and exports."""

from dataclasses import dataclass

import pandas as pd

from ldaad_core.flows.alarms.history import DatasetHistory
from ldaad_core.flows.alarms.outcomes import Outcome
from ldaad_core.flows.alarms.view import AlarmView
from ldaad_core.series.events.comparison import Comparison
from ldaad_core.series.events.downsampling import TimeBins
from ldaad_core.workspace.records import Dataset
from ldaad_core.workspace.workspace import Workspace


@dataclass(frozen=True)
class SeriesResult:
    """The effect of the marks on one series.

    Attributes
    ----------
    events : the result of `build_event_table`. Those whose `status` is not "silenced" alarm with
        the marks.
    outcome : what the marks silence, and the incidents that they catch and lose.
    overall, after_last_mark : the comparison over all rows, and over the rows after the last mark.
    rate_before, rate_after : alarms per `rate_unit`, which is "a day" or "per 1,000 rows".
    scores : by time bin, the maxima of the `score` without marks and of `suppressed`.
    is_up_to_date : False while the newest marks have not been applied.
    """

    name: str
    mark_count: int
    threshold: float
    events: pd.DataFrame
    outcome: Outcome
    overall: Comparison
    after_last_mark: Comparison
    rate_before: float
    rate_after: float
    rate_unit: str
    scores: pd.DataFrame
    is_up_to_date: bool


def list_series_results(
    workspace: Workspace, dataset: Dataset, bin_count: int = 600
) -> list[SeriesResult]:
    """Return a result for each scored series, in the file's order."""
    all_series = DatasetHistory(workspace, dataset.id).list_series()
    return [_build_result(AlarmView(series), bin_count) for series in all_series]


def build_event_table(view: AlarmView) -> pd.DataFrame:
    """Return `start`, `end`, `peak`, `score`, `suppressed`, `status` and `channels` by event."""
    events, scored = view.events, view.scored
    row_columns = {"start": "first", "end": "last", "peak": "peak"}
    times = {
        name: scored.time_axis.to_index(scored.times[events[column]])
        for name, column in row_columns.items()
    }
    channels = [
        ", ".join(scored.channels[channel] for channel in view.get_top_channels([peak]))
        for peak in events["peak"]
    ]
    table = pd.DataFrame(times).join(events[["score", "suppressed", "status"]])
    return table.assign(channels=pd.array(channels, "str"))


def _downsample_scores(view: AlarmView, bin_count: int) -> pd.DataFrame:
    scored = view.scored
    bins = TimeBins(scored.times, *scored.extent, bin_count, scored.sampling.pause)
    score, suppressed = view.downsample_scores(bins)
    maxima = {"score": score, "suppressed": suppressed}
    return pd.DataFrame(maxima, scored.time_axis.to_index(bins.times))


def _build_result(view: AlarmView, bin_count: int) -> SeriesResult:
    overall = view.compare_alarms()
    return SeriesResult(
        name=view.series.name,
        mark_count=len(view.marks),
        threshold=view.threshold,
        events=build_event_table(view),
        outcome=view.outcome,
        overall=overall,
        after_last_mark=view.compare_alarms(after_last_mark=True),
        rate_before=view.scored.compute_rate(overall.before.alarms),
        rate_after=view.scored.compute_rate(overall.after.alarms),
        rate_unit=view.scored.rate_unit,
        scores=_downsample_scores(view, bin_count),
        is_up_to_date=view.series.is_up_to_date,
    )
