import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.stats import hypergeom
from sklearn.metrics import cohen_kappa_score

from ldaad_core.labels.review.audit import draw_sample, estimate_count, measure_agreement


@settings(derandomize=True, deadline=None, max_examples=15)
@given(st.integers(20, 3000), st.floats(0, 1), st.integers(1, 20))
def test_interval_has_95_percent_coverage(population, share, size):
    true_count = round(population * share)
    possible_hits = range(max(0, size - population + true_count), min(size, true_count) + 1)
    estimates = {hits: estimate_count(population, hits, size - hits) for hits in possible_hits}
    covering_hits = [
        hits for hits, result in estimates.items() if result.low <= true_count <= result.high
    ]
    assert hypergeom.pmf(covering_hits, population, true_count, size).sum() >= 0.95


def test_full_sample_gives_an_exact_count():
    result = estimate_count(50, 7, 43)
    assert (result.count, result.low, result.high) == (7, 7, 7)


def test_unknown_outcomes_widen_both_bounds():
    with_unknown = estimate_count(1000, 5, 35, unknown=10)
    assert (
        with_unknown.low == estimate_count(1000, 5, 45).low
        and with_unknown.high == estimate_count(1000, 15, 35).high
    )


def test_sample_is_unique_and_capped_at_the_population_size():
    assert sorted(draw_sample(np.arange(5), 50, seed=0)) == [0, 1, 2, 3, 4]


def test_kappa_matches_scikit_learn():
    first, second = np.random.default_rng(0).integers(0, 3, (2, 80))
    assert measure_agreement(first, second)[1] == pytest.approx(cohen_kappa_score(first, second))
