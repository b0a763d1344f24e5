"""Small labelled tables, and workspaces that hold them ready for review."""

import numpy as np
import pandas as pd

from ldaad_core.flows import datasets
from ldaad_core.flows.review.registry import ReviewRegistry
from ldaad_core.flows.review.run_records import CleaningOptions
from ldaad_core.jobs.worker import execute_run
from ldaad_core.tables.roles.labelled import guess_roles

CLASSES = np.array(["ok", "leak", "jam"])


def simulate_noisy_table(row_count=600, noise=0.1, seed=0):
    """Return three separated classes with the share `noise` of wrong labels, and the truth."""
    rng = np.random.default_rng(seed)
    truth = rng.choice(3, row_count, p=[0.6, 0.25, 0.15])
    given = np.where(
        rng.random(row_count) < noise, (truth + rng.integers(1, 3, row_count)) % 3, truth
    )
    table = pd.DataFrame(
        {
            "id": [f"{row:05d}" for row in range(row_count)],
            "flow": (rng.normal(size=row_count) + 8 * (truth == 1)).round(4),
            "torque": (rng.normal(size=row_count) + 8 * (truth == 2)).round(4),
            "site": rng.choice(["north", "south"], row_count),
            "label": CLASSES[given],
        }
    )
    return table, CLASSES[truth]


def simulate_ticket_table(device_count=8, time_count=300, seed=0):
    """Return readings whose devices alternate row by row, and the truth.

    Each device has two leaks of 40 rows in each 300 times. Of every 8 devices, one has an omitted
    ticket, one a spurious ticket of 30 rows, and one a ticket that starts 12 rows late.
    """
    rng = np.random.default_rng(seed)
    times, devices = np.divmod(np.arange(device_count * time_count), device_count)
    offsets, kinds = times % 300 - 3 * (devices % 8), devices % 8
    is_first_leak = (offsets >= 50) & (offsets < 90)
    is_leak = is_first_leak | ((offsets >= 200) & (offsets < 240))
    is_wrong = (
        ((kinds == 1) & is_first_leak)
        | ((kinds == 2) & (offsets >= 130) & (offsets < 160))
        | ((kinds == 3) & is_first_leak & (offsets < 62))
    )
    table = pd.DataFrame(
        {
            "time": pd.Timestamp("2026-03-01") + pd.to_timedelta(times, "min"),
            "device": np.char.add("pump-", devices.astype(str)),
            "flow": (rng.normal(size=len(times)) - 8 * is_leak).round(3),
            "pressure": (rng.normal(size=len(times)) - 6 * is_leak).round(3),
            "torque": rng.normal(size=len(times)).round(3),
            "voltage": rng.normal(230, size=len(times)).round(3),
            "label": CLASSES[(is_leak ^ is_wrong).astype(int)],
        }
    )
    return table, CLASSES[is_leak.astype(int)]


def add_table(workspace, table, name="table.csv", **roles):
    dataset = datasets.add_file(workspace, name, table.to_csv(index=False).encode())
    guessed_roles = guess_roles(
        datasets.read_dataset(workspace, dataset), **{"label": "label"} | roles
    )
    return datasets.confirm_table(workspace, dataset, guessed_roles)


def create_review_session(workspace, dataset, registry=None, **options):
    """Run LDAAD with `options` in this process, and open its session in `registry` or a new one."""
    registry = registry or ReviewRegistry(workspace)
    run = registry.open_context(dataset).add_cleaning_run(CleaningOptions(**options), 0, "tester")
    execute_run(workspace, run)
    assert workspace.runs.get(run.id).state == "done", workspace.runs.get(run.id).message
    return registry.open_session(dataset)
