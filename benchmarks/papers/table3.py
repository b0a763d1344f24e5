"""The paper's Table 3: accuracy under asymmetric noise."""

from benchmarks.papers.comparison import compare_methods, parse_options
from benchmarks.papers.trials import RATIOS, THERMOSTAT, build_trials


def main() -> None:
    options = parse_options(__doc__)
    compare_methods(
        "Test accuracy, %", build_trials(options, THERMOSTAT, RATIOS[1:], "asymmetric"), options
    )


if __name__ == "__main__":
    main()
