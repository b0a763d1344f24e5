"""Ablation of the default method's stages.

Run: python -m benchmarks.labels_stages DATA_DIRECTORY [--rows N] [--seed N]

A table with a `truth` column is used with its real label errors. Others get injected noise.
"""

import argparse
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.ensemble import IsolationForest
from sklearn.metrics import average_precision_score

from benchmarks.labels_data import NOISE_SETTINGS, generate_cases
from ldaad_core.labels.estimate import estimate_from_votes
from ldaad_core.labels.estimator import HIGH_RISK_TRAINING_PROBABILITY
from ldaad_core.labels.preprocessing.copies import find_duplicates, link_copies
from ldaad_core.labels.preprocessing.dataset import make_dataset
from ldaad_core.labels.risk import split_by_risk
from ldaad_core.labels.voting.ensemble import EnsembleVotes, compute_ensemble_votes
from ldaad_core.labels.voting.forest import get_default_repeats
from ldaad_core.progress import ignore_progress


def score_variants(
    features: pd.DataFrame, labels: np.ndarray, seed: int
) -> Iterator[tuple[str, np.ndarray]]:
    """Yield the name and `p_wrong` of each variant."""
    data = make_dataset(features, labels)
    data = link_copies(data, *find_duplicates(features, data.given))
    given_cells, normal_code = (np.arange(len(labels)), data.given), int(data.class_counts.argmax())
    detector, repeat_count = IsolationForest(n_estimators=12), get_default_repeats(len(labels))
    risk = split_by_risk(data, detector, np.random.default_rng(seed), -1, ignore_progress)

    def compute_votes(high_risk_probability: float) -> EnsembleVotes:
        probabilities = np.where(risk.is_high, high_risk_probability, 1.0)
        rng = np.random.default_rng(seed)
        return compute_ensemble_votes(
            data, probabilities, 3, repeat_count, rng, -1, ignore_progress
        )

    def compute_p_wrong(votes: np.ndarray) -> np.ndarray:
        estimate = estimate_from_votes(data, votes, normal_code, True, is_own_model=False)
        return (1 - estimate.probabilities[given_cells]) * estimate.is_judged

    votes = compute_votes(HIGH_RISK_TRAINING_PROBABILITY)
    p_wrong = compute_p_wrong(votes.blend())
    yield "all three stages", p_wrong
    yield "no calibration", 1 - votes.blend()[given_cells]
    yield "no kernel", compute_p_wrong(votes.blend(use_kernel=False))
    yield "no neighbours", compute_p_wrong(votes.blend(use_neighbours=False))
    yield "risk split alone", risk.is_high.astype(float)
    yield "no risk split", compute_p_wrong(compute_votes(1.0).blend())
    # The odds of an error grow by a factor of e from a class's most typical row to its least.
    odds_factors = np.exp(
        pd.Series(risk.scores).groupby(data.given).rank(pct=True).to_numpy() - 0.5
    )
    yield "risk score as evidence", p_wrong * odds_factors / (1 - p_wrong + p_wrong * odds_factors)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data_directory", type=Path)
    parser.add_argument("--rows", type=int)
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    cases = generate_cases(arguments.data_directory, arguments.rows, NOISE_SETTINGS, arguments.seed)
    results = []
    for _, features, labels, truth in cases:
        is_wrong = labels != truth
        for name, p_wrong in score_variants(features, labels, arguments.seed):
            loss = 1 - average_precision_score(is_wrong, p_wrong)
            results.append((name, loss, abs(p_wrong.sum() / is_wrong.sum() - 1)))
    table = pd.DataFrame(results, columns=["variant", "1 - AP", "count error"])
    print(table.groupby("variant", sort=False).agg(["mean", "count"]).round(3).to_string())


if __name__ == "__main__":
    main()
