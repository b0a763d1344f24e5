"""Adds the demo datasets to a workspace, through the same flow as an upload."""

import threading
from dataclasses import dataclass

from ldaad_core.demo.cancer import load_cancer
from ldaad_core.demo.chillers import simulate_chillers
from ldaad_core.demo.links import simulate_links
from ldaad_core.demo.sensor import simulate_sensor
from ldaad_core.flows import datasets
from ldaad_core.flows.monitoring.demo import DEMO_FEED_ID
from ldaad_core.flows.table_updates.assembly import TicketOptions, mark_ticket_files
from ldaad_core.flows.uploads import SourceFile
from ldaad_core.tables.export.writer import write_frame
from ldaad_core.tables.roles.labelled import guess_roles
from ldaad_core.tables.roles.series import guess_series_roles
from ldaad_core.workspace.records import Dataset
from ldaad_core.workspace.workspace import Workspace

DEMOS = {
    "links": ("Microwave links (simulated)", lambda: simulate_links()[0]),
    "sensor": ("Pump vibration (simulated)", lambda: simulate_sensor()[0]),
    "cancer": ("Wisconsin breast cancer (real)", load_cancer),
}
TICKET_DEMO = "chillers"
LABEL_AND_GROUP_COLUMNS = {"links": ("status", "link"), "cancer": ("diagnosis", None)}
_LOAD_LOCK = threading.Lock()


@dataclass(frozen=True)
class LoadedDemo:
    """The counts are of stored history, so they include undone decisions and removed marks."""

    dataset: Dataset
    decision_count: int
    mark_count: int
    appended_file_count: int


def load_demo(workspace: Workspace, demo: str) -> Dataset:
    """Return the dataset for `demo`, a key of DEMOS or TICKET_DEMO, adding it unless it exists."""
    with _LOAD_LOCK:
        for dataset in workspace.datasets.list_datasets():
            if dataset.demo == demo and dataset.job:
                return dataset
        if demo == TICKET_DEMO:
            return _add_ticket_demo(workspace)
        name, create_frame = DEMOS[demo]
        dataset = datasets.add_file(workspace, name, write_frame(create_frame(), "csv"), demo=demo)
        table = datasets.read_dataset(workspace, dataset)
        if demo not in LABEL_AND_GROUP_COLUMNS:
            return datasets.confirm_series(workspace, dataset, guess_series_roles(table))
        label, group = LABEL_AND_GROUP_COLUMNS[demo]
        return datasets.confirm_table(workspace, dataset, guess_roles(table, label, group=group))


def list_loaded_demos(workspace: Workspace) -> list[LoadedDemo]:
    """The workspace's demo datasets, oldest first, with what deleting each would remove."""
    records = [dataset for dataset in workspace.datasets.list_datasets() if dataset.demo]
    if workspace.feeds.find(DEMO_FEED_ID):
        records.append(workspace.datasets.get(DEMO_FEED_ID))
    return [
        LoadedDemo(
            dataset,
            decision_count=len(
                {
                    entry.action
                    for entry in workspace.decisions.read(dataset.id)
                    if entry.verdict not in ("undo", "comment")
                }
            ),
            mark_count=len({mark.id for mark in workspace.marks.read(dataset.id)}),
            appended_file_count=len(
                workspace.datasets.list_uploads(dataset.id)[1 + (dataset.demo == TICKET_DEMO) :]
            ),
        )
        for dataset in sorted(records, key=lambda record: record.created)
    ]


def _add_ticket_demo(workspace: Workspace) -> Dataset:
    data = simulate_chillers()
    files = [
        SourceFile("Chillers with tickets (simulated)", write_frame(data.readings, "csv")),
        SourceFile("tickets.csv", write_frame(data.tickets, "csv")),
    ]
    plan = datasets.plan_dataset(mark_ticket_files(files, TicketOptions()))
    return datasets.add_planned_dataset(workspace, plan, TICKET_DEMO)
