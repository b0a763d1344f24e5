"""Shared by all experiments: argument parser, cache of result cells, and table output."""

import argparse
import json
from collections.abc import Callable
from pathlib import Path

import pandas as pd


def build_parser(description: str | None, seeds: int = 3) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        description=description, formatter_class=argparse.ArgumentDefaultsHelpFormatter
    )
    parser.add_argument("data", type=Path, help="the data directory; see docs/papers.md")
    parser.add_argument("--seeds", type=int, default=seeds, help="repetitions of each cell")
    parser.add_argument("--cache", type=Path, help="a JSON file that caches result cells")
    return parser


def get_or_compute[T](path: Path | None, key: str, compute: Callable[[], T]) -> T:
    """Return the value of `key` in the JSON cache at `path`, calling `compute` on a miss."""
    if path is None:
        return compute()
    cells = json.loads(path.read_text()) if path.exists() else {}
    if key not in cells:
        cells[key] = compute()
        # Atomic replace, so that an interrupted run leaves no partial file.
        temporary_path = path.with_suffix(".draft")
        temporary_path.write_text(json.dumps(cells, indent=0))
        temporary_path.replace(path)
    return cells[key]


def print_table(title: str, cells: pd.DataFrame, rows: list[str], columns: list[str]) -> None:
    """Prints the mean and standard deviation of `value` over the seeds."""
    summary = cells.groupby(rows + columns, sort=False)["value"].agg(_format_mean_and_std)
    table = summary.reset_index().pivot_table(
        "value", rows, columns, aggfunc="first", fill_value="", sort=False
    )
    print(f"{title}\n{table.to_string()}\n")


def _format_mean_and_std(values: pd.Series) -> str:
    return f"{values.mean():.1f}" + (f" ±{values.std():.1f}" if len(values) > 1 else "")
