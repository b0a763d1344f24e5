"""CPU time of tickets, an append, a corrected version and a prediction, on simulated readings."""

import tempfile
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager

import click
import numpy as np
import pandas as pd

from ldaad_core.flows import datasets
from ldaad_core.flows.results.classifier import train_on_labels
from ldaad_core.flows.review.exports import export_review
from ldaad_core.flows.review.registry import ReviewRegistry
from ldaad_core.flows.table_updates import appends, versions
from ldaad_core.flows.table_updates.assembly import TicketOptions, set_join_options
from ldaad_core.flows.uploads import SourceFile
from ldaad_core.tables.export.writer import write_frame
from ldaad_core.workspace.records import Decision
from ldaad_core.workspace.workspace import Workspace

DEVICE_COUNT, CHANNEL_COUNT = 100, 8
TICKET_PERIOD, TICKET_ROW_COUNT = 500, 50


def simulate_readings(row_count: int) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Readings in order of time, and a ticket for every `TICKET_PERIOD` rows of a device."""
    steps, devices = np.divmod(np.arange(row_count), DEVICE_COUNT)
    times = pd.Timestamp("2024-01-01") + pd.to_timedelta(steps, "min")
    values = np.random.default_rng(0).normal(size=(row_count, CHANNEL_COUNT))
    values[:, 0] += 3 * (steps % TICKET_PERIOD < TICKET_ROW_COUNT)
    readings = pd.DataFrame(values.round(4)).add_prefix("channel_")
    readings = readings.assign(device="pump-" + pd.Series(devices).astype("str"), time=times)
    starts = readings[steps % TICKET_PERIOD == 0]
    ends = starts["time"] + pd.Timedelta(minutes=TICKET_ROW_COUNT - 1)
    tickets = {"device": starts["device"], "start": starts["time"], "end": ends, "label": "fault"}
    return readings, pd.DataFrame(tickets).assign(note="Reported by the night shift")


@contextmanager
def measure_cpu_time(title: str) -> Iterator[None]:
    start = time.process_time()
    yield
    print(f"{title:<44}{time.process_time() - start:6.1f} s")


@click.command(help=__doc__)
@click.option("--rows", "row_count", default=1_000_000, show_default=True)
def main(row_count: int) -> None:
    readings, tickets = simulate_readings(row_count)
    split = row_count * 9 // 10
    first, later, corrected, ticket_file = (
        SourceFile(f"{index}.csv", write_frame(frame, "csv"))
        for index, frame in enumerate([readings[:split], readings[split:], readings[::-1], tickets])
    )
    with tempfile.TemporaryDirectory() as directory, closing(Workspace(directory)) as workspace:
        registry = ReviewRegistry(workspace)
        with measure_cpu_time(f"Add {split:,} readings, {len(tickets):,} tickets"):
            files = [first, set_join_options(ticket_file, tickets=TicketOptions())]
            record = datasets.add_planned_dataset(workspace, datasets.plan_dataset(files))
        context = registry.open_context(record)
        rows = range(0, split, 50)
        context.save_entries([Decision(row, "relabel", "bulk", "ana", "fault") for row in rows])
        with measure_cpu_time(f"Append {row_count - split:,} rows"):
            appends.commit_append(workspace, appends.preview_append(registry, record, [later]))
        context = registry.open_context(record)
        with measure_cpu_time("Export the corrected tickets"):
            export_review(context, "tickets", "csv")
        with measure_cpu_time(f"Add a version, with {len(rows):,} decisions"):
            versions.commit_version(context, versions.preview_version(context, [corrected]))
        dataset = context.dataset
        with measure_cpu_time("Train the classifier"):
            classifier = train_on_labels(dataset.table, dataset.roles, dataset.data.y, seed=0)
        with measure_cpu_time(f"Predict {row_count:,} rows"):
            classifier.predict_labels(dataset.table)


if __name__ == "__main__":
    main()
