"""AUC with and without unlabelled false alarms in the training data (a question in the post)."""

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
    parser.add_argument("--few", type=int, default=40, help="false alarms that are labelled")
    parser.add_argument("--many", type=int, default=500, help="false alarms in training")
    options = parser.parse_args()
    labelled_count, training_count = options.few, options.many
    cells = pd.DataFrame(
        {
            "pair": trial.pair,
            "present": n_present,
            "labelled": n_labelled,
            "": measure,
            "value": value,
        }
        for trial in list_digit_trials(options)
        for n_present, n_labelled in (
            (labelled_count, labelled_count),
            (training_count, labelled_count),
            (training_count, training_count),
        )
        for measure, value in evaluate_unified_model(
            trial, n_present, n_labelled, options.cache
        ).items()
    )
    title = f"AUC, %; {options.rows:,} normal images, {options.seeds} seeds"
    print_table(title, cells, ["pair", "present", "labelled"], [""])


if __name__ == "__main__":
    main()
