"""Runs methods over trials and prints a comparison table."""

import argparse
from collections.abc import Sequence
from pathlib import Path

import pandas as pd

from benchmarks.papers.cells import get_or_compute, print_table
from benchmarks.papers.methods import METHODS
from benchmarks.papers.trials import Trial, build_trial_parser

DEFAULT_METHODS = [name for name in METHODS if not name.endswith("-alone")]


def parse_options(
    description: str | None, methods: Sequence[str] = DEFAULT_METHODS
) -> argparse.Namespace:
    parser = build_trial_parser(description)
    parser.add_argument("--methods", nargs="+", choices=METHODS, default=methods, help="table rows")
    return parser.parse_args()


def compare_methods(title: str, build_trials: list[Trial], options: argparse.Namespace) -> None:
    cells = pd.DataFrame(
        {
            "method": method,
            "case": f"{trial.file.stem}, {trial.noise}",
            "ratio": trial.ratio,
            "seed": trial.seed,
            "value": get_cell_score(method, trial, options.cache),
        }
        for trial in build_trials
        for method in options.methods
    )
    means = cells.groupby(["method", "seed"], sort=False)["value"].mean().reset_index()
    cells = pd.concat([cells, means.assign(case="all", ratio="mean")])
    sizes = f"{options.rows:,} training rows, K = {options.folds}, M = {options.repeats}"
    print_table(f"{title}; {sizes}, {options.seeds} seeds", cells, ["method"], ["case", "ratio"])


def get_cell_score(method: str, trial: Trial, cache: Path | None) -> float:
    return get_or_compute(cache, f"{method} {trial}", lambda: trial.score(METHODS[method](trial)))
