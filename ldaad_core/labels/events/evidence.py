"""Out-of-fold evidence, for each row, that it belongs to an anomaly."""

from collections.abc import Callable
from math import ceil

import numpy as np
from joblib import Parallel, delayed
from scipy.optimize import minimize
from scipy.special import expit, logit
from sklearn import config_context
from sklearn.linear_model import ridge_regression
from sklearn.tree import ExtraTreeClassifier

from ldaad_core.labels.events.recording import Recording
from ldaad_core.labels.parallel import draw_seed

FOLD_COUNT, REPEAT_COUNT, TREE_COUNT = 5, 2, 12
TRAINING_ROW_COUNT = 3000
# A block is much longer than an event, so that an omitted event rarely vouches for itself.
MIN_BLOCK_EVENT_LENGTHS, TARGET_BLOCK_COUNT = 12, 20
# With fewer devices, even a short one is cut into blocks.
MIN_DEVICE_FOLD_COUNT = 3
CHUNK_ROW_COUNT = 4096
MIN_PROBABILITY = 0.02
STACK_PENALTY = 0.5

# From row indices to their features, or from features to class shares.
type RowMapping = Callable[[np.ndarray], np.ndarray]


def assign_blocks(recording: Recording) -> np.ndarray:
    """Return each row's block, the unit that is held out: a device, or a long period of one."""
    starts, sizes = recording.find_runs()
    counts = (sizes // (MIN_BLOCK_EVENT_LENGTHS * recording.event_length)).astype(int)
    min_count = 1 if len(sizes) >= MIN_DEVICE_FOLD_COUNT else ceil(FOLD_COUNT / len(sizes))
    counts = counts.clip(min_count, ceil(TARGET_BLOCK_COUNT / len(sizes)))
    devices = recording.devices
    offsets = (np.arange(len(devices)) - starts[devices]) * counts[devices] // sizes[devices]
    return (counts.cumsum() - counts)[devices] + offsets


def predict_out_of_fold(
    read_rows: RowMapping,
    targets: np.ndarray,
    weights: np.ndarray,
    blocks: np.ndarray,
    rng: np.random.Generator,
    n_jobs: int | None,
    is_linear: bool = False,
) -> np.ndarray:
    """Class-balanced probabilities (n_rows, n_classes) from models that saw no row of the block.

    `targets` are codes from 0, and rows are drawn for training in proportion to `weights`. Where
    the other blocks have only one class, the probabilities are uniform.
    """
    class_count = targets.max() + 1
    masses = np.bincount(blocks, weights * (targets > 0))
    calls = []
    for _ in range(REPEAT_COUNT):
        # Dealing the blocks in order of their anomalies spreads those over the folds.
        order = np.argsort((masses + 1e-3) * rng.uniform(0.5, 1.5, len(masses)))
        folds = (np.argsort(order) % FOLD_COUNT).astype(np.int8)[blocks]
        for fold in np.unique(folds):
            train_rows = sample_balanced_rows(targets, weights * (folds != fold), rng)
            test_rows = np.flatnonzero(folds == fold)
            arguments = read_rows, targets, train_rows, test_rows, is_linear, draw_seed(rng)
            calls.append(delayed(_predict_fold)(*arguments))
    probabilities = np.zeros((len(targets), class_count), np.float32)
    for rows, shares in Parallel(n_jobs, prefer="threads", return_as="generator")(calls):
        probabilities[rows] += shares / REPEAT_COUNT
    return probabilities


def sample_balanced_rows(
    targets: np.ndarray, weights: np.ndarray, rng: np.random.Generator
) -> np.ndarray:
    """Draw TRAINING_ROW_COUNT rows with replacement, equally many of each class with weight."""
    totals = np.bincount(targets, weights)
    if not totals.any():
        return np.zeros(0, np.intp)
    shares = np.cumsum(weights / np.where(totals > 0, totals, 1)[targets])
    offsets = (np.arange(TRAINING_ROW_COUNT) + rng.random(TRAINING_ROW_COUNT)) / TRAINING_ROW_COUNT
    return np.searchsorted(shares, offsets * shares[-1])


def convert_to_logits(probabilities: np.ndarray) -> np.ndarray:
    return logit(MIN_PROBABILITY + (1 - 2 * MIN_PROBABILITY) * probabilities)


def combine_scores(
    scores: list[np.ndarray], recording: Recording, weights: np.ndarray, rng: np.random.Generator
) -> np.ndarray:
    """Return the log-likelihood ratio of anomaly to normal, by logistic regression on `scores`.

    No coefficient is negative. The penalty falls with the count of tickets, which is the sample
    size that matters, as the rows of one ticket are near copies.
    """
    rows = sample_balanced_rows(recording.is_anomaly.astype(int), weights, rng)
    matrix = np.column_stack([score[rows] for score in scores]).astype(float)
    means, scales = matrix.mean(axis=0), matrix.std(axis=0) + 1e-6
    matrix = np.column_stack([(matrix - means) / scales, np.ones(len(rows))])
    signs = np.where(recording.is_anomaly[rows], 1, -1)
    penalty = STACK_PENALTY / len(recording.tickets[0])

    def compute_loss(coefficients: np.ndarray) -> tuple[float, np.ndarray]:
        margins = signs * (matrix @ coefficients)
        loss = np.logaddexp(0, -margins).mean() + penalty * (coefficients @ coefficients) / 2
        return loss, penalty * coefficients - (signs * expit(-margins)) @ matrix / len(rows)

    bounds = [(0, None)] * len(scores) + [(None, None)]
    *slopes, intercept = minimize(compute_loss, np.zeros(len(bounds)), jac=True, bounds=bounds).x
    terms = zip(scores, slopes, means, scales, strict=True)
    return intercept + sum(slope * (score - mean) / scale for score, slope, mean, scale in terms)


def _fit_forest(X: np.ndarray, y: np.ndarray, counts: np.ndarray, seed: int) -> RowMapping:
    """Single trees, as scikit-learn's ensembles corrupt the warning filters when run in threads."""
    X, rng = np.asfortranarray(X), np.random.default_rng(seed)
    with config_context(skip_parameter_validation=True):
        trees = [
            ExtraTreeClassifier(min_samples_leaf=5, random_state=draw_seed(rng)).fit(
                X, y, counts, check_input=False
            )
            for _ in range(TREE_COUNT)
        ]
    return lambda X: np.mean([tree.tree_.predict(X) for tree in trees], axis=0)


def _fit_linear_model(X: np.ndarray, y: np.ndarray, counts: np.ndarray, seed: int) -> RowMapping:
    """Heavily regularised least squares on the class indicators, which adds up small shifts."""
    centre, indicators = np.average(X, axis=0, weights=counts), y[:, None] == np.unique(y)
    shares = np.average(indicators, axis=0, weights=counts)
    slopes = ridge_regression(
        X - centre, indicators - shares, counts.sum() / 2, sample_weight=counts, random_state=seed
    )
    intercepts, slopes = shares - slopes @ centre, slopes.T.astype(np.float32)
    return lambda X: (X @ slopes + intercepts).clip(0, 1)


def _predict_fold(
    read_rows: RowMapping,
    targets: np.ndarray,
    train_rows: np.ndarray,
    test_rows: np.ndarray,
    is_linear: bool,
    seed: int,
) -> tuple[np.ndarray, np.ndarray]:
    shares = np.zeros((len(test_rows), int(targets.max()) + 1), np.float32)
    train_rows, counts = np.unique(train_rows, return_counts=True)
    codes = np.unique(targets[train_rows])
    if len(codes) < 2:
        return test_rows, shares + 1 / shares.shape[1]
    fit_model = _fit_linear_model if is_linear else _fit_forest
    predict_shares = fit_model(read_rows(train_rows), targets[train_rows], counts, seed)
    for start in range(0, len(test_rows), CHUNK_ROW_COUNT):
        chunk = slice(start, start + CHUNK_ROW_COUNT)
        shares[chunk, codes] = predict_shares(read_rows(test_rows[chunk]))
    return test_rows, shares
