"""Synthetic classification tables for the tests of `ldaad_core.labels`."""

import numpy as np


def make_clusters(sizes, separation=5.0, seed=0):
    """One unit Gaussian per class, offset by `separation` along its own axis; rows shuffled."""
    rng = np.random.default_rng(seed)
    truth = rng.permutation(np.repeat(np.arange(len(sizes)), sizes))
    X = rng.normal(size=(len(truth), len(sizes) + 2))
    X[np.arange(len(truth)), truth] += separation
    return X, truth


def flip_labels(truth, rate, seed=1):
    rng, n_classes = np.random.default_rng(seed), truth.max() + 1
    other_labels = (truth + rng.integers(1, n_classes, len(truth))) % n_classes
    return np.where(rng.random(len(truth)) < rate, other_labels, truth)
