"""Builds the chart's data: the overview strip, and the viewport downsampled to screen width."""

import base64

import numpy as np

from ldaad_core.flows.alarms.time_axis import TimeSpan
from ldaad_core.flows.alarms.view import AlarmView
from ldaad_core.series.events.downsampling import TimeBins
from ldaad_core.ui.alarms import panels, sparklines
from ldaad_core.ui.alarms.axis import build_ticks, encode_span
from ldaad_core.ui.alarms.meanings import get_kind_label
from ldaad_core.ui.alarms.protocol import (
    ChannelTrace,
    ChartDetail,
    EncodedArray,
    MarkSpan,
    Overview,
    Span,
)

DETAIL_BIN_COUNT = 800
OVERVIEW_BIN_COUNT = 400
MAX_DRAWN_EVENTS = 250


def build_overview(view: AlarmView) -> Overview:
    scored, scale = view.scored, view.scored.time_axis.chart_scale
    start, end = scored.get_viewport(None)
    bins = TimeBins(scored.times, start, end, OVERVIEW_BIN_COUNT, scored.sampling.pause)
    positions = 100 * ((bins.times - start) / (end - start))
    # The square root keeps low scores visible beside a very high one.
    heights = np.sqrt(view.downsample_scores(bins))
    score_path, suppressed_path = sparklines.build_paths([np.c_[positions, y] for y in heights])
    provisional = scored.times[view.first_provisional_row] if scored.lookahead else end
    return Overview(
        extent=(start / scale, end / scale),
        scale=scale,
        step=scored.sampling.step / scale,
        margin=2 * max(16, scored.window) * scored.sampling.step / scale,
        provisional=int(provisional) / scale,
        lookahead=scored.lookahead,
        channels=scored.channels,
        score_path=score_path,
        suppressed_path=suppressed_path,
    )


def build_detail(
    view: AlarmView, viewport: TimeSpan, channel: int | None, focus_row: int | None
) -> ChartDetail:
    """Without a `channel`, draw those that contribute most at `focus_row` or the visible peaks."""
    scored, scores, time_axis = view.scored, view.scores, view.scored.time_axis
    (start, end), scale = viewport, time_axis.chart_scale
    bins = TimeBins(scored.times, start, end, DETAIL_BIN_COUNT, scored.sampling.pause)
    events = view.events
    events = events[(events["last"] >= bins.rows.start) & (events["first"] < bins.rows.stop)]
    events = events.nlargest(MAX_DRAWN_EVENTS, "suppressed")
    peaks = events["peak"].tolist()
    if focus_row in peaks:
        peaks = [focus_row]
    score, suppressed = view.downsample_scores(bins)
    is_score_tuned = scores.score is not scores.baseline
    local_x = time_axis.to_local_integers(bins.times) / scale
    p = bins.compute_sparse_maxima(scores.suppression.rows, scores.suppression.p)
    return ChartDetail(
        chart_range=(start / scale, end / scale),
        ticks=build_ticks(time_axis, start, end),
        is_exact=bins.is_exact,
        x=encode_array(bins.times / scale),
        local_x=encode_array(local_x) if time_axis.has_timestamps else None,
        channels=[
            ChannelTrace(
                name=scored.channels[index],
                minima=encode_array(bins.compute_minima(scored.values[index])),
                maxima=encode_array(bins.compute_maxima(scored.values[index])),
                lower=encode_array(bins.compute_minima(scored.lower[index])),
                upper=encode_array(bins.compute_maxima(scored.upper[index])),
            )
            for index in _select_channels(view, bins.rows, peaks, channel)
        ],
        score=encode_array(score),
        tuned_score=encode_array(bins.compute_maxima(scores.score)) if is_score_tuned else None,
        suppressed=encode_array(suppressed),
        p=encode_array(np.where(np.isnan(score), np.nan, p)),
        threshold=view.threshold,
        events=panels.build_event_items(view, events),
        marks=[
            MarkSpan(
                *encode_span(time_axis, mark.start, mark.end),
                id=mark.id,
                kind=mark.kind,
                title=f"{get_kind_label(view, mark)} {mark.note}",
            )
            for mark in view.marks.values()
            if mark.end >= start and mark.start <= end
        ],
        pending_incidents=[
            Span(*encode_span(time_axis, first, last))
            for first, last in view.series.pending_incidents
            if last >= start and first <= end
        ],
    )


def _select_channels(
    view: AlarmView, rows: slice, peaks: list[int], channel: int | None
) -> list[int]:
    channel_count = len(view.scored.channels)
    if channel is not None and 0 <= channel < channel_count:
        return [channel]
    if channel_count == 1:
        return [0]
    return view.get_top_channels(peaks or [rows.start + int(view.scores.suppressed[rows].argmax())])


def encode_array(values: np.ndarray) -> EncodedArray:
    """Base64 is smaller and faster than JSON numbers, and represents NaN."""
    return base64.b64encode(values.astype("<f8").tobytes()).decode()
