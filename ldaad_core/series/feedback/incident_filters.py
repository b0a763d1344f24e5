"""Builds matched filters from faint incidents, and sets their limits on the history."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy.linalg import solve_toeplitz
from scipy.ndimage import gaussian_filter1d, maximum_filter1d

from ldaad_core.series.detector.arrays import concatenate_records, select_rows
from ldaad_core.series.feedback.incident_repeats import (
    PREDICTOR_ORDER,
    TEMPLATE_BINS,
    RepeatFilters,
    create_empty_filters,
    read_bins,
    stretch_template,
    whiten_values,
)
from ldaad_core.series.feedback.marks import FALSE_ALARM, INCIDENT, Mark
from ldaad_core.series.feedback.trace import Trace

# In thresholds. The repeats of an incident with a higher score alarm without a filter.
MAX_FAINT_SCORE = 2.5
MAX_INCIDENT_BINS, MAX_BIN_WIDTH, MAX_SHIFT_BINS = 64, 8, 8
MAX_FILTER_COUNT, MAX_CHANNEL_COUNT = 32, 24
# A frequency is kept in a template as far as its power exceeds this multiple of the noise's.
NOISE_MULTIPLE = 3.0
# Two incidents share a filter if one's template matches the other with this ratio and cosine.
MIN_MEMBER_RATIO, MIN_MEMBER_COSINE = 3.5, 0.45
# Matches in ordinary rows that all filters together are expected to have, for each row.
FALSE_MATCH_RATE = 0.5e-4
# The tail of the history's matches is fitted between these ranks; higher ones may be repeats.
TAIL_RANKS, MIN_TAIL_RATIO = (3, 24), 2.0
MIN_RATIO, MIN_SIZE_SHARE = 4.0, 0.5
PEAK_SLOTS = 61


def learn_filters(
    read_trace: Callable[[slice], Trace],
    spans: Sequence[slice],
    marks: Sequence[Mark],
    peak_scores: dict[int, float],
) -> RepeatFilters:
    """`peak_scores` has the highest score of each incident, by mark index and in thresholds."""
    faint = [index for index, score in peak_scores.items() if score < MAX_FAINT_SCORE]
    whiteners: dict[tuple[int, int], tuple[np.ndarray, float]] = {}
    cuts: dict[tuple[int, int], list[tuple[int, np.ndarray, np.ndarray]]] = {}
    for span in spans:
        indices = [index for index in faint if span.start <= marks[index].ranks.start < span.stop]
        whitened = {}
        for index in indices:
            trace = read_trace(span)
            slots = trace.get_slots(marks[index].ranks)
            width = 1 << (-(-(slots.stop - slots.start) // MAX_INCIDENT_BINS) - 1).bit_length()
            if width > min(MAX_BIN_WIDTH, trace.detector.geometry.alignment):
                continue
            channels = np.argsort(-trace.scores[:, slots].max(1), kind="stable")[:MAX_CHANNEL_COUNT]
            for key in ((channel, width) for channel in channels.tolist()):
                if key not in whitened:
                    values = read_bins(trace, *key)
                    whiteners[key] = whiteners.get(key) or _fit_whitener(values)
                    whitened[key] = whiten_values(values, *whiteners[key])
                cuts.setdefault(key, []).append(
                    (index, *_cut_incident(whitened[key], slots, width))
                )
    parts = [
        RepeatFilters(
            *(np.array([value]) for value in (index, *key, *whiteners[key], template, ratio))
        )
        for key, group in cuts.items()
        for index, template, ratio in _average_incidents(group)
    ]
    candidates = concatenate_records([create_empty_filters(), *parts], 0)
    strongest = np.argsort(-candidates.limits, kind="stable")[:MAX_FILTER_COUNT]
    filters = select_rows(candidates, np.sort(strongest[candidates.limits[strongest] > MIN_RATIO]))
    return _calibrate_limits(filters, read_trace, spans, marks) if len(filters.limits) else filters


def _fit_whitener(values: np.ndarray) -> tuple[np.ndarray, float]:
    """The Yule-Walker predictor of `values` without their outliers, and the noise of its errors."""
    values = np.nan_to_num(values.astype(float))
    bound = np.quantile(np.abs(values), 0.98)
    clipped = np.pad(values.clip(-bound, bound), (0, PREDICTOR_ORDER))
    covariances = np.correlate(clipped, clipped[:-PREDICTOR_ORDER])
    covariances[0] = 1.01 * covariances[0] + 1e-12
    predictor = solve_toeplitz(covariances[:-1], covariances[1:])
    errors = np.abs(np.convolve(values, np.r_[1, -predictor]))
    return predictor, float(max(1.48 * np.median(errors), 0.5 * errors.mean(), 1e-6))


def _cut_incident(
    values: np.ndarray, slots: slice, bin_width: int
) -> tuple[np.ndarray, np.ndarray]:
    """TEMPLATE_BINS of `values` around `slots`, and a taper that is about 1 in most of them."""
    centre = (slots.start + slots.stop) // 2 // bin_width
    bins = centre + np.arange(TEMPLATE_BINS) - TEMPLATE_BINS // 2
    radius = (slots.stop - slots.start) / bin_width / 4 + 2
    taper = np.exp(-0.5 * ((bins - centre) / radius) ** 4)
    return values[bins.clip(0, len(values) - 1)] * (bins >= 0) * (bins < len(values)), taper


def _denoise_template(values: np.ndarray, taper: np.ndarray, variance: float) -> np.ndarray:
    """A Wiener filter for white noise of `variance`."""
    spectrum = np.fft.rfft(values * taper, 2 * TEMPLATE_BINS)
    power = gaussian_filter1d(np.square(np.abs(spectrum)), 2)
    gains = (1 - NOISE_MULTIPLE * variance * (taper @ taper) / power.clip(1e-12)).clip(0.05, 1)
    return np.fft.irfft(spectrum * gains)[:TEMPLATE_BINS]


def _average_incidents(
    cuts: Sequence[tuple[int, np.ndarray, np.ndarray]],
) -> Iterator[tuple[int, np.ndarray, float]]:
    """For each group of similar cuts, yield a mark's index, a template and its strength."""
    templates = [_denoise_template(values, taper, 1) for _, values, taper in cuts]
    remaining = sorted(range(len(cuts)), key=lambda index: -np.linalg.norm(templates[index]))
    variants = [
        sliding_window_view(
            np.pad(stretch_template(values), ((0, 0), (MAX_SHIFT_BINS,) * 2)), TEMPLATE_BINS, 1
        )
        for _, values, _ in cuts
    ]
    for _ in range(MAX_FILTER_COUNT):
        if not remaining:
            return
        (mark_index, values, taper), template = cuts[remaining[0]], templates[remaining[0]]
        members, aligned = remaining[:1], [values]
        direction = template / (np.linalg.norm(template) + 1e-12)
        for index in remaining[1:]:
            products = variants[index] @ direction
            best = variants[index][np.unravel_index(products.argmax(), products.shape)]
            if products.max() > max(
                MIN_MEMBER_RATIO, MIN_MEMBER_COSINE * np.linalg.norm(best * taper)
            ):
                members.append(index)
                aligned.append(best)
        remaining = [index for index in remaining if index not in members]
        mean, variance = np.mean(aligned, 0), 1 / len(aligned)
        # Noise matches a template that was made from it, so its expected energy is subtracted.
        energy = np.square(mean * taper).sum() - variance * (taper @ taper)
        yield mark_index, _denoise_template(mean, taper, variance), float(np.sqrt(max(0, energy)))


def _calibrate_limits(
    filters: RepeatFilters,
    read_trace: Callable[[slice], Trace],
    spans: Sequence[slice],
    marks: Sequence[Mark],
) -> RepeatFilters:
    """`filters.limits` are the incidents' own ratios. A filter that misses those is dropped."""
    count, row_count = len(filters.limits), 0
    peaks: list[list[np.ndarray]] = [[] for _ in range(count)]
    limits = np.maximum(MIN_RATIO, MIN_SIZE_SHARE * filters.limits)
    for span in spans:
        trace = read_trace(span)
        is_marked = {
            kind: np.zeros(trace.scores.shape[1], bool) for kind in (FALSE_ALARM, INCIDENT)
        }
        for mark in marks:
            if mark.kind in is_marked:
                is_marked[mark.kind][trace.get_slots(mark.ranks)] = True
        is_ordinary = np.zeros(trace.scores.shape[1], bool)
        is_ordinary[trace.get_slots(span)] = True
        is_ordinary &= ~maximum_filter1d(trace.is_alarm.any(0) | is_marked[INCIDENT], PEAK_SLOTS)
        row_count += np.count_nonzero(is_ordinary)
        for index, ratios in enumerate(
            filters.measure_ratios(trace, np.full(count, MIN_TAIL_RATIO))
        ):
            width = filters.bin_widths[index]
            ratios = ratios * is_ordinary[::width]
            peaks[index].append(
                ratios[(ratios > 0) & (ratios == maximum_filter1d(ratios, PEAK_SLOTS))]
            )
            # A match that an operator has called false does not alarm again.
            rejected = ratios[is_marked[FALSE_ALARM][::width]]
            limits[index] = max(limits[index], 1.02 * rejected.max(initial=0))
    tails = [np.concatenate(parts) for parts in peaks]
    is_useful = (
        filters.limits
        > np.maximum(limits, [_extrapolate_tail(tail, row_count) for tail in tails]) * 0.9
    )
    # The filters share the rate.
    share = row_count / max(1, is_useful.sum())
    limits = np.maximum(limits, [_extrapolate_tail(tail, share) for tail in tails])
    return select_rows(replace(filters, limits=limits), is_useful)


def _extrapolate_tail(peaks: np.ndarray, row_count: float) -> float:
    """The ratio that is exceeded at FALSE_MATCH_RATE, if `peaks` have a Gaussian tail."""
    first, last = TAIL_RANKS
    tail = np.sort(np.r_[peaks, np.full(last + 1, MIN_TAIL_RATIO)])[::-1][first - 1 : last + 1] ** 2
    scale = np.mean(np.arange(first, last + 1) * -np.diff(tail))
    return float(
        np.sqrt(max(0, tail[0] + scale * np.log(first / (FALSE_MATCH_RATE * max(1, row_count)))))
    )
