"""The paper's Figure 3: the noise that isolation forest and LOF leave in the low-risk set."""

from functools import partial

import numpy as np
import pandas as pd

from benchmarks.papers.cells import get_or_compute, print_table
from benchmarks.papers.methods import get_low_risk_mask
from benchmarks.papers.trials import (
    MICROWAVE,
    RATIOS,
    TASKS,
    THERMOSTAT,
    Trial,
    build_trial_parser,
    build_trials,
)


def measure_noise_rates(trial: Trial) -> dict[str, float]:
    is_wrong = trial.split.train.labels != trial.split.truth
    kept = {name: is_wrong[get_low_risk_mask(trial, name)] for name in ("isolation_forest", "lof")}
    return {
        name: 100 * float(np.mean(rows)) for name, rows in {"all rows": is_wrong, **kept}.items()
    }


def main() -> None:
    options = build_trial_parser(__doc__).parse_args()
    cells = pd.DataFrame(
        {"table": table, "ratio": trial.ratio, "rows": rows, "value": value}
        for table in (THERMOSTAT, TASKS, MICROWAVE)
        for trial in build_trials(options, table, RATIOS[1:])
        for rows, value in get_or_compute(
            options.cache, f"low-risk {trial}", partial(measure_noise_rates, trial)
        ).items()
    )
    title = f"Wrong labels, %; {options.rows:,} rows, {options.seeds} seeds"
    print_table(title, cells, ["rows"], ["table", "ratio"])


if __name__ == "__main__":
    main()
