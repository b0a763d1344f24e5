"""VUS-PR (Paparrizos et al. 2022): range-aware average precision, averaged over buffer lengths."""

import numpy as np
from scipy import ndimage

THRESHOLD_COUNT = 250


def compute_vus_pr(is_anomaly: np.ndarray, scores: np.ndarray, max_buffer: int) -> float:
    order = np.argsort(-scores, kind="stable")
    ranked = scores[order]
    thresholds = ranked[np.linspace(0, len(ranked) - 1, THRESHOLD_COUNT).astype(int)]
    alarm_counts = np.searchsorted(-ranked, -thresholds, "right")
    true_counts = is_anomaly[order].cumsum()[alarm_counts - 1]
    areas = []
    for buffer in range(max_buffer + 1):
        radius = buffer // 2
        buffer_counts = _weigh_buffers(is_anomaly, buffer)[order].cumsum()[alarm_counts - 1]
        regions, region_count = ndimage.label(ndimage.maximum_filter1d(is_anomaly, 2 * radius + 1))
        peaks = np.array(ndimage.maximum(scores, regions, range(1, region_count + 1)))
        found_share = (peaks >= thresholds[:, None]).mean(1)
        hits = true_counts + buffer_counts
        recall = np.minimum(hits / (is_anomaly.sum() + buffer_counts / 2), 1) * found_share
        areas.append(np.sum(np.diff(recall, prepend=0) * hits / alarm_counts))
    return float(np.mean(areas))


def _weigh_buffers(is_anomaly: np.ndarray, buffer: int) -> np.ndarray:
    """The partial credit of the normal rows on both sides of each anomaly."""
    kernel = np.r_[0, np.sqrt(1 - np.arange(1, buffer // 2 + 1) / max(buffer, 1))]
    weights = np.zeros(len(is_anomaly))
    for direction in (1, -1):
        is_last = np.diff(is_anomaly[::direction].astype(int), append=0) < 0
        weights += np.convolve(is_last, kernel)[: len(weights)][::direction]
    return np.minimum(weights, 1) * ~is_anomaly
