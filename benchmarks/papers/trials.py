"""One trial of the LDAAD paper: noisy training rows, clean test rows, and their score."""

import argparse
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.metrics import average_precision_score

from benchmarks.papers.cells import build_parser
from ldaad_core.labels.evaluation.injection import inject_noise
from ldaad_core.labels.preprocessing.encoding import TableEncoder

# Substitutes for the paper's tables, which are not available.
THERMOSTAT, TASKS, MICROWAVE = "nsl_kdd", "google_tasks", "annthyroid"
RATIOS = (0.0, 0.2, 0.4, 0.6)
# As in the paper, a quarter of the rows can flip: two classes swap, and an attack turns normal.
FLIP_TARGETS = {"probe": "r2l", "r2l": "probe", "u2r": "normal"}
CLEAN_POOL_ROWS = 1000


@dataclass(frozen=True)
class LabelledRows:
    features: np.ndarray
    labels: np.ndarray


@dataclass(frozen=True)
class Split:
    """`truth` holds the training labels before noise injection. Only RAD uses `clean_pool`."""

    train: LabelledRows
    truth: np.ndarray
    clean_pool: LabelledRows
    test: LabelledRows
    n_classes: int


@dataclass(frozen=True)
class Trial:
    """All parameters of a result cell except the method. Its repr is the cache key."""

    file: Path
    rows: int
    noise: str
    ratio: float
    seed: int
    folds: int
    repeats: int

    @cached_property
    def split(self) -> Split:
        table = pd.read_parquet(self.file).sample(frac=1, random_state=self.seed)
        if len(table) <= self.rows + CLEAN_POOL_ROWS:
            raise SystemExit(f"{self.file} leaves no test rows. Lower --rows.")
        codes, classes = pd.factorize(table.pop("label"), sort=True)
        features = TableEncoder().fit(table[: self.rows]).transform(table)
        train, clean_pool, test = np.split(
            np.arange(len(table)), [self.rows, self.rows + CLEAN_POOL_ROWS]
        )
        flip_targets = None
        if self.noise == "asymmetric":
            flip_targets = classes.get_indexer([FLIP_TARGETS.get(name, name) for name in classes])
        noisy = inject_noise(codes, self.ratio, np.random.default_rng(self.seed), flip_targets)
        return Split(
            LabelledRows(features[train], noisy[train]),
            codes[train],
            LabelledRows(features[clean_pool], codes[clean_pool]),
            LabelledRows(features[test], codes[test]),
            len(classes),
        )

    @property
    def wrong_share(self) -> float:
        return float(np.mean(self.split.train.labels != self.split.truth))

    def score(self, probabilities: np.ndarray) -> float:
        """Return PR-AUC of the minority class for two classes, else accuracy; in percent."""
        truth = self.split.test.labels
        if self.split.n_classes > 2:
            return 100 * float(np.mean(probabilities.argmax(axis=1) == truth))
        minority_code = np.bincount(truth).argmin()
        return 100 * float(
            average_precision_score(truth == minority_code, probabilities[:, minority_code])
        )


def build_trial_parser(description: str | None, seeds: int = 3) -> argparse.ArgumentParser:
    parser = build_parser(description, seeds)
    parser.add_argument("--rows", type=int, default=1500, help="training rows")
    parser.add_argument("--folds", type=int, default=5, help="K; the paper's is 10")
    parser.add_argument("--repeats", type=int, default=2, help="M; the paper's is 5")
    return parser


def build_trials(
    options: argparse.Namespace, table: str, ratios: tuple[float, ...], noise: str = "symmetric"
) -> list[Trial]:
    file = options.data / "tables" / f"{table}.parquet"
    return [
        Trial(file, options.rows, noise, ratio, seed, options.folds, options.repeats)
        for seed in range(options.seeds)
        for ratio in ratios
    ]
