"""The post's Figures 2 and 3: AUC against the number of labels, with and without suppression."""

import pandas as pd

from benchmarks.papers.cells import print_table
from benchmarks.papers.digits import (
    PUBLISHED_PAIR,
    build_digit_parser,
    evaluate_unified_model,
    list_digit_trials,
)


def main() -> None:
    parser = build_digit_parser(__doc__, [PUBLISHED_PAIR])
    default_counts = [10, 40, 70, 500]
    parser.add_argument(
        "--counts", type=int, nargs="+", default=default_counts, help="false alarms"
    )
    options = parser.parse_args()
    cells = pd.DataFrame(
        {"pair": trial.pair, "measure": measure, "score": score, "images": count, "value": value}
        for trial in list_digit_trials(options)
        for count in options.counts
        for score, n_labelled in (("x", 0), ("(1 - p) x", count))
        for measure, value in evaluate_unified_model(
            trial, count, n_labelled, options.cache
        ).items()
    )
    title = f"AUC, %; {options.rows:,} normal images, {options.seeds} seeds"
    print_table(title, cells, ["pair", "measure", "score"], ["images"])


if __name__ == "__main__":
    main()
