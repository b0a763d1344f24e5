"""The default method: calibration of probabilities, and preservation of anomalies."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit
from sklearn.metrics import average_precision_score
from threadpoolctl import threadpool_limits

from ldaad_core import LDAAD
from tests.labels.synthetic import flip_labels, make_clusters


def fit_cleaner(X, y, groups=None, n_repeats=6):
    return LDAAD(random_state=0, n_repeats=n_repeats).fit(X, y, groups)


def get_changed_mask(cleaner):
    return (cleaner.report_["action"] != "keep").to_numpy()


@pytest.mark.parametrize(("sizes", "rate"), [([2400, 600], 0.1), ([1500, 600, 500, 400], 0.3)])
def test_probabilities_and_error_count_are_calibrated(sizes, rate):
    X, truth = make_clusters(sizes, separation=2.5)
    y = flip_labels(truth, rate)
    cleaner, is_wrong = fit_cleaner(X, y), y != truth
    p_wrong = cleaner.report_["p_wrong"].to_numpy()
    assert cleaner.n_wrong_ == pytest.approx(is_wrong.sum(), rel=0.15)
    for in_bin in p_wrong < 0.1, (p_wrong > 0.3) & (p_wrong < 0.8), p_wrong > 0.8:
        sampling_error = 2 * is_wrong[in_bin].std() / np.sqrt(in_bin.sum())
        assert p_wrong[in_bin].mean() == pytest.approx(
            is_wrong[in_bin].mean(), abs=0.05 + sampling_error
        )


def test_confusion_matrix_matches_injected_errors():
    X, truth = make_clusters([600, 300, 300])
    y = truth.copy()
    y[np.flatnonzero(truth == 1)[:60]] = 2
    expected = pd.crosstab(y, truth).to_numpy()
    np.testing.assert_allclose(fit_cleaner(X, y).confusion_, expected, atol=8)


@pytest.mark.parametrize("seed", range(3))
def test_heavy_noise_neither_removes_nor_swaps_a_rare_class(seed):
    X, truth = make_clusters([2700, 300], seed=seed)
    y = flip_labels(truth, 0.4, seed + 10)
    cleaner = fit_cleaner(X, y)
    assert get_changed_mask(cleaner)[(truth == 1) & (y == 1)].mean() < 0.25
    assert get_changed_mask(cleaner)[(truth == 0) & (y == 0)].mean() < 0.05
    assert average_precision_score(y != truth, cleaner.report_["p_wrong"]) > 0.9


@pytest.mark.parametrize("separation", [1.0, 2.0, 5.0])
def test_rare_anomalies_with_clean_labels_are_kept(separation):
    X, truth = make_clusters([5988, 12], separation)
    assert not get_changed_mask(fit_cleaner(X, truth, n_repeats=3))[truth == 1].any()


def test_scattered_anomalies_are_recognised():
    rng = np.random.default_rng(0)
    X, truth = rng.normal(size=(2000, 20)), (np.arange(2000) < 80).astype(int)
    X[np.arange(80), rng.integers(20, size=80)] = rng.choice([-8, 8], 80)
    y = flip_labels(truth, 0.05)
    cleaner = fit_cleaner(X, y)
    assert get_changed_mask(cleaner)[(truth == 1) & (y == 1)].mean() < 0.05
    assert get_changed_mask(cleaner)[y != truth].mean() > 0.8


@pytest.mark.parametrize("sizes", [[1900, 100], [1500, 500]])
def test_one_directional_errors_are_not_changed_automatically(sizes):
    X, truth = make_clusters(sizes)
    y = truth.copy()
    y[np.flatnonzero(truth == 0)[: sizes[1] // 2]] = 1
    cleaner = fit_cleaner(X, y)
    assert not get_changed_mask(cleaner).any()
    assert cleaner.report_["p_wrong"][y != truth].mean() > 0.6
    assert any("only a reviewer" in note for note in cleaner.notes_)


@pytest.mark.parametrize("slope", [0.3, 0.8, 1.5])
def test_weak_features_remove_no_anomalies(slope):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(3000, 4))
    y = rng.random(3000) < expit(slope * X[:, 0] - 2)
    assert get_changed_mask(fit_cleaner(X, y))[y].mean() < 0.01


@pytest.mark.parametrize("sizes", [[950, 50], [600, 400], [500, 300, 200]])
def test_uninformative_features_rank_rows_but_change_no_label(sizes):
    X, y = make_clusters(sizes, separation=0)
    cleaner = fit_cleaner(X, y)
    assert (cleaner.report_["p_wrong"] > 0).all()
    assert not get_changed_mask(cleaner).any()
    assert "hardly tell the classes apart" in cleaner.notes_[0]


def test_errors_are_ranked_when_noise_drowns_a_rare_class():
    X, truth = make_clusters([1960, 40], separation=2)
    y = flip_labels(truth, 0.4)
    cleaner = fit_cleaner(X, y)
    assert average_precision_score(y != truth, cleaner.report_["p_wrong"]) > 0.9
    assert not get_changed_mask(cleaner).any()


@pytest.mark.parametrize("scale", [1, 2, 4])
def test_class_overlap_is_not_cleaned_as_noise(scale):
    rng = np.random.default_rng(scale)
    X = rng.normal(size=(2000, 4))
    y = X[:, 0] + X[:, 1] + scale * rng.logistic(size=2000) > 0
    assert not get_changed_mask(fit_cleaner(X, y)).any()


def test_copies_of_a_wrong_row_do_not_confirm_each_other():
    X, truth = make_clusters([800, 200])
    rows = np.r_[np.arange(1000), np.flatnonzero(truth == 1)[:6].repeat(9)]
    is_wrong = np.bincount(rows)[rows] > 1
    p_wrong = fit_cleaner(X[rows], truth[rows] ^ is_wrong).report_["p_wrong"]
    assert p_wrong[is_wrong].min() > 0.5 > p_wrong[~is_wrong].quantile(0.995)


@pytest.mark.parametrize("rate", [0, 0.1])
def test_identical_rows_of_a_discrete_table_are_independent_evidence(rate):
    truth = np.arange(900) % 3
    y = flip_labels(truth, rate)
    cleaner = fit_cleaner(pd.DataFrame({"link": np.array(["up", "down", "slow"])[truth]}), y)
    np.testing.assert_array_equal(cleaner.report_["p_wrong"] > 0.5, y != truth)


def test_noise_between_pairs_of_classes_is_cleaned():
    X, truth = make_clusters([250] * 6)
    y = np.where(np.random.default_rng(0).random(1500) < 0.2, (truth + 1) % 6, truth)
    cleaner = fit_cleaner(X, y)
    assert cleaner.n_wrong_ == pytest.approx((y != truth).sum(), rel=0.1)
    assert get_changed_mask(cleaner)[y != truth].mean() > 0.8


def test_no_row_moves_between_inseparable_classes():
    X, truth = make_clusters([1000, 600])
    y = np.where((truth == 1) & (np.arange(1600) % 3 == 0), 2, truth)
    cleaner = fit_cleaner(X, y)
    assert not get_changed_mask(cleaner).any()


def test_class_of_pure_label_noise_is_mostly_cleaned():
    X, truth = make_clusters([900, 600, 500, 1])
    y = flip_labels(truth, 0.2)
    cleaner = fit_cleaner(X, y)
    assert cleaner.report_["p_wrong"][y == 3].mean() > 0.85
    assert get_changed_mask(cleaner)[y == 3].mean() > 0.5


@pytest.mark.parametrize("as_times", [False, True])
def test_groups_prevent_leakage_between_correlated_rows(as_times):
    rng = np.random.default_rng(0)
    device = np.repeat(np.arange(60), 20)
    truth = (device % 3 == 0).astype(int)
    X = np.column_stack([truth * 5 + rng.normal(size=1200), rng.normal(size=(60, 6))[device]])
    is_wrong = np.isin(device, [7, 21, 44])
    groups = pd.date_range("2024", periods=1200, freq="min") if as_times else device.astype(str)
    ungrouped, grouped = (
        fit_cleaner(X, truth ^ is_wrong, fit_groups).report_["p_wrong"]
        for fit_groups in (None, groups)
    )
    assert ungrouped[is_wrong].mean() < 0.3 < 0.6 < grouped[is_wrong].mean()
    assert grouped[~is_wrong].mean() < 0.1


@pytest.mark.parametrize("seed", range(4))
def test_design_effect_discounts_few_groups(seed):
    rng = np.random.default_rng(seed)
    device = np.repeat(np.arange(12), 60)
    X = rng.normal(size=(12, 2))[device] + rng.normal(scale=0.1, size=(720, 2))
    assert not get_changed_mask(fit_cleaner(X, device % 3 == 0, device, n_repeats=3)).any()


def test_sampling_a_large_table_keeps_its_rare_class():
    X, truth = make_clusters([39_000, 800, 200], separation=4)
    y = flip_labels(truth, 0.05)
    cleaner = fit_cleaner(X, y, n_repeats=None)
    assert average_precision_score(y != truth, cleaner.report_["p_wrong"]) > 0.98
    assert cleaner.n_wrong_ == pytest.approx((y != truth).sum(), rel=0.1)
    assert get_changed_mask(cleaner)[(truth == 2) & (y == 2)].mean() < 0.1


def test_errors_are_cleaned_with_30_classes():
    X, truth = make_clusters([50] * 30, separation=7)
    y = flip_labels(truth, 0.1)
    cleaner = fit_cleaner(X, y)
    assert average_precision_score(y != truth, cleaner.report_["p_wrong"]) > 0.95
    assert get_changed_mask(cleaner)[y != truth].mean() > 0.9


def test_local_anomalies_are_recognised_in_a_sampled_table():
    rng = np.random.default_rng(0)
    clusters = np.r_[np.arange(300).repeat(60), np.arange(300, 400).repeat(6)]
    X = rng.normal(size=(400, 12))[clusters] + rng.normal(scale=0.15, size=(len(clusters), 12))
    truth = (clusters >= 300).astype(int)
    y = truth.copy()
    y[:18_000:180], y[18_000::6] = 1, 0
    cleaner = fit_cleaner(X, y, n_repeats=None)
    assert average_precision_score(y != truth, cleaner.report_["p_wrong"]) > 0.6


def test_result_does_not_depend_on_the_blas_thread_count():
    rng = np.random.default_rng(0)
    X, truth = make_clusters([900, 400, 200])
    X, y = np.c_[X, rng.normal(size=(1500, 60))], flip_labels(truth, 0.1)
    probabilities = []
    for thread_count in 1, 2:
        with threadpool_limits(thread_count, "blas"):
            probabilities.append(fit_cleaner(X, y, n_repeats=1).probabilities_)
    np.testing.assert_array_equal(*probabilities)
