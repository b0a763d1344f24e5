"""The paper's Figure 2: PR-AUC on an unbalanced binary table under symmetric noise."""

from benchmarks.papers.comparison import compare_methods, parse_options
from benchmarks.papers.trials import MICROWAVE, RATIOS, build_trials


def main() -> None:
    options = parse_options(__doc__)
    compare_methods("Test PR-AUC, %", build_trials(options, MICROWAVE, RATIOS), options)


if __name__ == "__main__":
    main()
