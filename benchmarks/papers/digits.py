"""The post's MNIST set-up: one digit is the anomaly, another the false alarm, the rest normal."""

import argparse
from dataclasses import dataclass
from functools import cache, lru_cache
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.metrics import roc_auc_score

from benchmarks.papers.cells import build_parser, get_or_compute
from ldaad_core import UnifiedVAE

# The post's pair of anomaly and false alarm, and a pair whose digits look alike.
PUBLISHED_PAIR, SIMILAR_PAIR = "0/2", "5/8"


@dataclass(frozen=True)
class DigitTrial:
    """The parameters of a trial, except the label counts. Its repr is part of the cache key."""

    file: Path
    pair: str
    rows: int
    seed: int

    def load_history(self, false_alarm_count: int) -> pd.DataFrame:
        """`false_alarm_count` images of the false-alarm digit, then the normal ones."""
        images, digits = _load_mnist(self.file, "train")
        order = np.random.default_rng(self.seed).permutation(len(digits))
        false_alarms = order[digits[order] == self._digits[1]][:false_alarm_count]
        normal = order[~np.isin(digits[order], self._digits)][: self.rows]
        return _flatten_images(images[np.r_[false_alarms, normal]])

    def load_test_images(self) -> pd.DataFrame:
        return _flatten_images(_load_mnist(self.file, "test")[0])

    def compute_aucs(self, scores: pd.Series) -> dict[str, float]:
        """The AUC in percent of anomalies against false alarms, and against normal images."""
        anomaly, false_alarms = (
            _load_mnist(self.file, "test")[1] == digit for digit in self._digits
        )
        subsets = {"false-alarm AUC": anomaly | false_alarms, "normal AUC": ~false_alarms}
        return {
            name: 100 * float(roc_auc_score(anomaly[rows], scores[rows]))
            for name, rows in subsets.items()
        }

    @property
    def _digits(self) -> list[int]:
        return [int(digit) for digit in self.pair.split("/")]


def build_digit_parser(description: str | None, pairs: list[str]) -> argparse.ArgumentParser:
    parser = build_parser(description)
    parser.add_argument("--rows", type=int, default=12_000, help="normal images; 48,000 is all")
    parser.add_argument("--pairs", nargs="+", default=pairs, help="ANOMALY/FALSE_ALARM digits")
    return parser


def list_digit_trials(options: argparse.Namespace) -> list[DigitTrial]:
    return [
        DigitTrial(options.data / "mnist.npz", pair, options.rows, seed)
        for seed in range(options.seeds)
        for pair in options.pairs
    ]


@lru_cache(maxsize=1)
def fit_detector(trial: DigitTrial, false_alarm_count: int) -> UnifiedVAE:
    return UnifiedVAE(window=1, random_state=trial.seed).fit(trial.load_history(false_alarm_count))


def evaluate_unified_model(
    trial: DigitTrial, false_alarm_count: int, labelled_count: int, file: Path | None
) -> dict[str, float]:
    """The AUCs with `false_alarm_count` false alarms in training, `labelled_count` marked."""

    def compute_result() -> dict[str, float]:
        model = fit_detector(trial, false_alarm_count)
        if labelled_count:
            marks = pd.DataFrame(
                {"start": [0], "end": [labelled_count - 1], "kind": ["false_alarm"]}
            )
            model = model.fine_tune(trial.load_history(false_alarm_count), marks)
        return trial.compute_aucs(model.detect(trial.load_test_images())["suppressed"])

    return get_or_compute(
        file, f"unified {false_alarm_count} {labelled_count} {trial}", compute_result
    )


@cache
def _load_mnist(file: Path, split: str) -> tuple[np.ndarray, np.ndarray]:
    with np.load(file) as arrays:
        return arrays[f"x_{split}"], arrays[f"y_{split}"]


def _flatten_images(images: np.ndarray) -> pd.DataFrame:
    return pd.DataFrame(images.reshape(len(images), -1) / np.float32(255))
