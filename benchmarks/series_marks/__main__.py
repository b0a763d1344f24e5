"""What marks silence and what they cost, with an ablation of the fine-tune.

A Parquet file with a `label` column gets a simulated operator; one without gets simulated events.

Run: python -m benchmarks.series_marks DIRECTORY...
"""

import argparse
from collections import Counter
from pathlib import Path

import pandas as pd

from benchmarks.series_marks.injected import evaluate_background
from benchmarks.series_marks.recorded import evaluate_recording


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("directories", type=Path, nargs="+")
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    for directory in options.directories:
        totals: Counter[tuple[str, str]] = Counter()
        paths = sorted(directory.glob("*.parquet"))
        for path in paths:
            table = pd.read_parquet(path).groupby("timestamp").first()
            if "label" in table:
                totals.update(evaluate_recording(table, options.seed))
            else:
                totals.update(evaluate_background(table.iloc[:, 0].astype(float), options.seed))
        print(
            f"{directory.name}: {len(paths)} series\n{pd.Series(totals).unstack(sort=False)}\n",
            flush=True,
        )


if __name__ == "__main__":
    main()
