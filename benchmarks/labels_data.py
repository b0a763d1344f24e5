"""Tables and injected noise for the label benchmarks."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
import pandas as pd

NOISE_SETTINGS = (("exchanged", 0.2), ("symmetric", 0.2), ("symmetric", 0.4))


def read_tables(
    data_directory: Path, max_rows: int | None = None
) -> Iterator[tuple[str, pd.DataFrame, np.ndarray]]:
    """Yield the name, features and class codes (column `label`) of each Parquet file.

    A column `truth` stays among the features, with the same codes.
    """
    paths = sorted(data_directory.glob("*.parquet"))
    if not paths:
        raise SystemExit(f"There are no Parquet files in {data_directory}.")
    for path in paths:
        table = pd.read_parquet(path).sample(frac=1, random_state=0, ignore_index=True)[:max_rows]
        codes, classes = pd.factorize(table.pop("label"), sort=True)
        if "truth" in table:
            table["truth"] = classes.get_indexer(table["truth"])
        yield path.stem, table, codes


def generate_cases(
    data_directory: Path,
    max_rows: int | None,
    noise_settings: Sequence[tuple[str, float]],
    seed: int,
) -> Iterator[tuple[str, pd.DataFrame, np.ndarray, np.ndarray]]:
    """Yield the name, features, given codes and true codes. Without `truth`, noise is injected."""
    for name, features, codes in read_tables(data_directory, max_rows):
        if "truth" in features:
            yield name, features.drop(columns="truth"), codes, features["truth"].to_numpy()
            continue
        for noise_type, rate in noise_settings:
            yield name, features, add_label_noise(codes, noise_type, rate, seed), codes


def simulate_table(n_rows: int, n_columns: int, n_classes: int) -> tuple[np.ndarray, np.ndarray]:
    """Gaussian classes that overlap in the first 20 columns. Class 0 has 80% of the rows."""
    rng = np.random.default_rng(0)
    truth = np.where(rng.random(n_rows) < 0.8, 0, rng.integers(1, n_classes, n_rows))
    features = rng.standard_normal((n_rows, n_columns), np.float32)
    features[:, :20] += rng.standard_normal((n_classes, min(n_columns, 20)), np.float32)[truth]
    return features, truth


def add_label_noise(truth: np.ndarray, noise_type: str, rate: float, seed: int = 0) -> np.ndarray:
    """Return `truth` with label noise of `noise_type` at `rate`.

    "symmetric" flips to any other class. "exchanged" swaps labels between anomalies and rows of
    the largest class.
    """
    rng, counts = np.random.default_rng(seed), np.bincount(truth)
    if noise_type == "symmetric":
        other_labels = (truth + rng.integers(1, len(counts), len(truth))) % len(counts)
        return np.where(rng.random(len(truth)) < rate, other_labels, truth)
    is_largest_class = truth == counts.argmax()
    row_groups = [
        rng.permutation(np.flatnonzero(group)) for group in (is_largest_class, ~is_largest_class)
    ]
    pairs = np.array([group[: int(rate * min(map(len, row_groups)))] for group in row_groups])
    labels = truth.copy()
    labels[pairs] = truth[pairs[::-1]]
    return labels
