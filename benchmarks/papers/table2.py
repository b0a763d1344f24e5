"""The paper's Table 2: accuracy under symmetric noise."""

from benchmarks.papers.comparison import compare_methods, parse_options
from benchmarks.papers.trials import RATIOS, TASKS, THERMOSTAT, build_trials


def main() -> None:
    options = parse_options(__doc__)
    cases = build_trials(options, THERMOSTAT, RATIOS) + build_trials(options, TASKS, RATIOS)
    compare_methods("Test accuracy, %", cases, options)


if __name__ == "__main__":
    main()
