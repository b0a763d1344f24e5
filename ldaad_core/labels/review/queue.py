"""Update of the review queue's error probabilities from a reviewer's decisions."""

from collections.abc import Callable

import numpy as np

from ldaad_core.labels.preprocessing.feature_space import FeatureSpace, compute_squared_distances

MAX_REVIEWED_ROWS = 600
MAX_CANDIDATES = 20_000
MIN_P_WRONG = 1e-3
# Keeps each kernel matrix under 3 MB, because glibc does not release large freed blocks at once.
CHUNK_ROW_COUNT = 1000

# Prior variances of the correction to a row's log-odds of being wrong.
GLOBAL_SHIFT_VARIANCE = 0.3
CLASS_SHIFT_VARIANCE = 3.0
CLASS_SLOPE_VARIANCE = 0.05
LINEAR_KERNEL_VARIANCE = 5.0
RBF_KERNEL_VARIANCE = 2.0
# In units of the mean squared distance between two rows.
RBF_BANDWIDTH = 0.5


def update_p_wrong(
    p_wrong: np.ndarray,
    given: np.ndarray,
    space: FeatureSpace,
    reviewed_rows: np.ndarray,
    is_wrong: np.ndarray,
) -> np.ndarray:
    """Return `p_wrong` conditioned on `is_wrong`, the review outcomes of `reviewed_rows`.

    A Gaussian process corrects the log-odds of `p_wrong`: by a shift and a slope per given class,
    and by the features, since real label errors form clusters that the classifier learns.
    """
    reviewed_rows, is_wrong = reviewed_rows[-MAX_REVIEWED_ROWS:], is_wrong[-MAX_REVIEWED_ROWS:]
    if not len(reviewed_rows):
        return p_wrong
    clipped = p_wrong.clip(MIN_P_WRONG, 1 - MIN_P_WRONG)
    log_odds = np.log(clipped / (1 - clipped))
    get_scaled_coordinates = _make_coordinate_scaler(space, len(given))
    # The slope applies to positive log-odds only, so that confirming the top-ranked labels does
    # not raise `p_wrong` of the lowest-ranked rows.
    positive_log_odds = log_odds.clip(0)
    labels = given[reviewed_rows]
    reviewed_log_odds = positive_log_odds[reviewed_rows]
    points = get_scaled_coordinates(reviewed_rows)
    class_kernel = (
        CLASS_SHIFT_VARIANCE
        + CLASS_SLOPE_VARIANCE * np.outer(reviewed_log_odds, reviewed_log_odds)
        + _compute_feature_kernel(points, points)
    )
    weights = _fit_kernel_weights(
        GLOBAL_SHIFT_VARIANCE + (labels[:, None] == labels) * class_kernel,
        log_odds[reviewed_rows],
        is_wrong,
    )

    n_classes = given.max() + 1
    class_weights = np.bincount(labels, weights, n_classes)
    shift = GLOBAL_SHIFT_VARIANCE * weights.sum() + CLASS_SHIFT_VARIANCE * class_weights
    slope = CLASS_SLOPE_VARIANCE * np.bincount(labels, weights * reviewed_log_odds, n_classes)
    log_odds += positive_log_odds * slope[given] + shift[given]
    # The feature term costs one distance per reviewed row, so only the top candidates get it.
    candidates = np.argpartition(-log_odds, min(MAX_CANDIDATES, len(log_odds)) - 1)[:MAX_CANDIDATES]
    for code in np.unique(labels):
        rows, is_same_class = candidates[given[candidates] == code], labels == code
        class_points, point_weights = points[is_same_class], weights[is_same_class]
        for chunk in np.array_split(rows, len(rows) // CHUNK_ROW_COUNT + 1):
            kernel = _compute_feature_kernel(get_scaled_coordinates(chunk), class_points)
            log_odds[chunk] += kernel @ point_weights.astype(np.float32)
    return _compute_sigmoid(log_odds)


def _make_coordinate_scaler(space: FeatureSpace, n_rows: int) -> Callable[[np.ndarray], np.ndarray]:
    sample = space.get_coordinates(np.linspace(0, n_rows - 1, 500).astype(int))
    centre, scale = sample.mean(axis=0), max(float(2 * sample.var(axis=0).sum()), 1e-6) ** 0.5
    return lambda indices: (space.get_coordinates(indices) - centre) / scale


def _compute_feature_kernel(left: np.ndarray, right: np.ndarray) -> np.ndarray:
    rbf_kernel = np.exp(-compute_squared_distances(left, right) / RBF_BANDWIDTH)
    return LINEAR_KERNEL_VARIANCE * left @ right.T + RBF_KERNEL_VARIANCE * rbf_kernel


def _fit_kernel_weights(
    kernel: np.ndarray, log_odds: np.ndarray, is_wrong: np.ndarray
) -> np.ndarray:
    """Return the posterior mode as weights on the columns of `kernel`.

    The logistic curvature is at most 1/4; stepping by that bound always converges, and needs
    one matrix inverse for all steps.
    """
    inverse = np.linalg.inv(kernel + 4 * np.eye(len(log_odds)))
    weights, correction = np.zeros(len(log_odds)), np.zeros(len(log_odds))
    for _ in range(40):
        target = correction + 4 * (is_wrong - _compute_sigmoid(log_odds + correction))
        weights = inverse @ target
        correction = target - 4 * weights
    return weights


def _compute_sigmoid(log_odds: np.ndarray) -> np.ndarray:
    return 0.5 + 0.5 * np.tanh(log_odds / 2)
