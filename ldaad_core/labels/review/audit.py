"""Estimates of a population's error count from a reviewed random sample."""

from bisect import bisect_left
from dataclasses import dataclass

import numpy as np
lazy from scipy.stats import hypergeom  # slow to import, and only an audit needs it

TAIL_PROBABILITY = 0.025


@dataclass(frozen=True)
class CountEstimate:
    """An estimated row count with its 95% confidence interval [low, high]."""

    count: float
    low: int
    high: int


def draw_sample(population: np.ndarray, size: int, seed: int | None = None) -> np.ndarray:
    """Sample `size` rows without replacement, in random order: any prefix is a random sample."""
    return np.random.default_rng(seed).choice(population, min(size, len(population)), False)


def estimate_count(population_size: int, hits: int, misses: int, unknown: int = 0) -> CountEstimate:
    """Estimate the hits among `population_size` rows, with an exact hypergeometric interval.

    `unknown` outcomes count as misses for the lower bound and as hits for the upper bound.
    They are not missing at random, so excluding them would bias the estimate.
    """
    sample_size = hits + misses + unknown
    counts = range(population_size + 1)

    def is_at_least_lower_bound(count: int) -> bool:
        return bool(hypergeom.sf(hits - 1, population_size, count, sample_size) > TAIL_PROBABILITY)

    def is_above_upper_bound(count: int) -> bool:
        return bool(
            hypergeom.cdf(hits + unknown, population_size, count, sample_size) <= TAIL_PROBABILITY
        )

    if not sample_size:
        return CountEstimate(population_size / 2, 0, population_size)
    low, first_excluded = (
        bisect_left(counts, True, key=predicate)
        for predicate in (is_at_least_lower_bound, is_above_upper_bound)
    )
    return CountEstimate(
        population_size * (hits + unknown / 2) / sample_size, low, first_excluded - 1
    )


def measure_agreement(first_codes: np.ndarray, second_codes: np.ndarray) -> tuple[float, float]:
    """Return the observed agreement of two code arrays, and Cohen's kappa (NaN if undefined)."""
    observed = float(np.mean(first_codes == second_codes))
    expected = sum(
        np.mean(first_codes == code) * np.mean(second_codes == code)
        for code in np.unique(first_codes)
    )
    return observed, float((observed - expected) / (1 - expected)) if expected < 1 else float("nan")
