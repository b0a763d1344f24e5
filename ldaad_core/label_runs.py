"""The test for labels that come in runs, which both the role guess and the label model apply."""

import numpy as np

# Cohen's kappa between labels LAG rows apart. It is 0 for independent rows and near 1 for tickets.
# Runs that are shorter than LAG give too few neighbours to pool, and are better judged by row.
MIN_PERSISTENCE, LAG = 0.3, 3
MIN_Z_SCORE = 5.0


def has_label_runs(devices: np.ndarray, times: np.ndarray, labels: np.ndarray) -> bool:
    """Whether nearby rows of a device share a label far more often than its shuffled rows.

    The arrays are sorted by device and then by time; `devices` and `labels` are codes from 0.
    The test must also hold for the pairs with distinct times alone, because a file that is sorted
    by label within each day has runs that say nothing about time.

    Examples
    --------
    >>> devices, times = np.zeros(200, int), np.arange(200)
    >>> [has_label_runs(devices, times, labels % 2) for labels in (times // 50, times // 2)]
    [True, False]
    """
    if len(labels) <= LAG:
        return False
    class_count = labels.max() + 1
    keys, counts = np.unique(devices * class_count + labels, return_counts=True)
    sizes = np.bincount(devices)
    agreement = np.bincount(keys // class_count, counts * (counts - 1.0), len(sizes))
    chance_change_rates = (1 - agreement / np.maximum(sizes * (sizes - 1.0), 1))[devices[LAG:]]
    is_pair, is_change = devices[LAG:] == devices[:-LAG], labels[LAG:] != labels[:-LAG]
    for mask in is_pair, is_pair & (times[LAG:] != times[:-LAG]):
        expected_count = chance_change_rates[mask].sum()
        persistence = 1 - is_change[mask].sum() / expected_count if expected_count else 0.0
        # For independent rows, kappa has a standard error of about 1 / sqrt(pair count).
        if persistence < MIN_PERSISTENCE or persistence * np.sqrt(mask.sum()) < MIN_Z_SCORE:
            return False
    return True
