"""The paper's Figure 4: accuracy at 40% symmetric noise as K, M and the thresholds change."""

from dataclasses import replace
from functools import partial

import pandas as pd

from benchmarks.papers.cells import get_or_compute, print_table
from benchmarks.papers.comparison import get_cell_score
from benchmarks.papers.methods import CLASSIFIERS, fit_paper_method, predict_after_cleaning
from benchmarks.papers.trials import THERMOSTAT, Trial, build_trial_parser, build_trials
from ldaad_core.labels.selection import build_report

FOLDS, REPEATS = (2, 5, 10), (1, 2, 5)
THRESHOLDS = (0.1, 0.3, 0.5, 0.7, 0.9)


def sweep_thresholds(trial: Trial, classifier: str) -> list[tuple[str, float, float]]:
    """Return (threshold name, value, accuracy) tuples, all from one fit."""
    cleaner, given = fit_paper_method(trial, classifier=classifier), trial.split.train.labels
    high_risk, results = (cleaner.report_["risk"] == "high").to_numpy(), []
    for name in ("th_r", "th_g"):
        for level in THRESHOLDS:
            selection = replace(cleaner.selection_, **{name: level})
            report = build_report(
                cleaner.probabilities_, given, high_risk, cleaner.judged_, selection
            )
            results.append(
                (name, level, trial.score(predict_after_cleaning(trial, report, classifier)))
            )
    return results


def main() -> None:
    parser = build_trial_parser(__doc__)
    parser.add_argument("--classifier", choices=CLASSIFIERS, default="gru", help="the voting model")
    options = parser.parse_args()
    fold_results, threshold_results = [], []
    for trial in build_trials(options, THERMOSTAT, (0.4,)):
        variants = [replace(trial, folds=folds) for folds in FOLDS]
        variants += [replace(trial, repeats=repeats) for repeats in REPEATS]
        fold_results += [
            (
                variant.folds,
                variant.repeats,
                get_cell_score(f"paper-{options.classifier}", variant, options.cache),
            )
            for variant in dict.fromkeys(variants)
        ]
        # Use the published K and M: with M = 2, vote shares are too coarse to compare thresholds.
        published_trial = replace(trial, folds=10, repeats=5)
        key = f"thresholds {options.classifier} {published_trial}"
        threshold_results += get_or_compute(
            options.cache, key, partial(sweep_thresholds, published_trial, options.classifier)
        )
    title = f"Test accuracy, %; {options.rows:,} training rows, {options.seeds} seeds"
    print_table(title, pd.DataFrame(fold_results, columns=["K", "M", "value"]), ["K"], ["M"])
    cells = pd.DataFrame(threshold_results, columns=["threshold", "level", "value"])
    print_table(
        "With K = 10, M = 5 and the other threshold at 0.7", cells, ["threshold"], ["level"]
    )


if __name__ == "__main__":
    main()
