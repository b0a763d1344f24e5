import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from harness.tables import simulate_noisy_table
from ldaad_core.labels.evaluation.comparison import compare_label_sets
from ldaad_core.labels.evaluation.injection import find_nearest_classes, inject_noise
from ldaad_core.labels.evaluation.noise_curve import compute_noise_curve


@settings(derandomize=True, deadline=None, max_examples=25)
@given(st.integers(2, 8), st.floats(0, 1), st.integers(0, 99))
def test_symmetric_noise_flips_the_stated_share_evenly(n_classes, ratio, seed):
    codes = np.arange(40_000) % n_classes
    shifts = (inject_noise(codes, ratio, np.random.default_rng(seed)) - codes) % n_classes
    expected = [1 - ratio, *[ratio / (n_classes - 1)] * (n_classes - 1)]
    assert np.bincount(shifts, minlength=n_classes) / len(codes) == pytest.approx(
        expected, abs=0.015
    )


def test_asymmetric_noise_targets_the_nearest_class_except_for_the_largest():
    codes = np.repeat([0, 1, 2, 3], [50, 10, 10, 10])
    flip_targets = find_nearest_classes(np.array([0.0, 1, 8, 9])[codes, None], codes)
    assert flip_targets.tolist() == [0, 0, 3, 2]
    assert (
        inject_noise(codes, 1, np.random.default_rng(0), flip_targets) == flip_targets[codes]
    ).all()


def test_cleaning_recovers_accuracy_under_injected_noise():
    table = simulate_noisy_table(1200, noise=0)[0]
    curve = compute_noise_curve(table[["flow", "torque"]], table.label, ratios=[0, 0.3])
    clean, noisy = (row for _, row in curve.iterrows())
    assert clean.metric == "accuracy" and min(clean.without_cleaning, clean.with_cleaning) > 0.97
    assert noisy.with_cleaning > noisy.without_cleaning + 0.05


def test_two_classes_are_scored_by_pr_auc():
    table = simulate_noisy_table(400, noise=0)[0]
    curve = compute_noise_curve(
        table[["torque"]], table.label == "jam", noise="asymmetric", ratios=[0.1]
    )
    assert curve.metric[0] == "PR-AUC" and curve.with_cleaning[0] > 0.8


def test_held_out_rows_are_never_cleaned():
    """Cleaned test labels would give an F1 near 1 despite 20% label noise."""
    table = simulate_noisy_table(800, noise=0.2)[0]
    codes, names = pd.factorize(table.label)
    is_trusted = np.zeros(len(table), bool)
    comparison = compare_label_sets(
        table[["flow", "torque"]], codes, codes, is_trusted, None, names.get_loc("ok")
    )
    assert (comparison["rows"], comparison["reviewed"]) == (800, 0)
    assert comparison["models"]["given"] == comparison["models"]["reviewed"]
    assert comparison["models"]["given"]["f1"] < comparison["models"]["cleaned"]["f1"] < 0.85
