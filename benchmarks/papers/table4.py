"""The paper's Table 4: each of the two stages alone."""

from benchmarks.papers.comparison import compare_methods, parse_options
from benchmarks.papers.trials import RATIOS, TASKS, THERMOSTAT, build_trials


def main() -> None:
    options = parse_options(__doc__, ["forest", "paper-forest", "split-alone", "votes-alone"])
    cases = build_trials(options, THERMOSTAT, RATIOS)
    cases += build_trials(options, THERMOSTAT, (0.2, 0.4), "asymmetric")
    compare_methods("Test accuracy, %", cases + build_trials(options, TASKS, RATIOS), options)


if __name__ == "__main__":
    main()
