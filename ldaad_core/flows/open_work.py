"""The unfinished work in a workspace: review queues, open alarms and the inbox."""

import time
from dataclasses import dataclass
from typing import Literal

from msgspec import Struct

from ldaad_core.flows.alarms.runs.schema import TRAIN_KIND, TUNE_KIND
from ldaad_core.flows.monitoring.inbox.listing import read_inbox
from ldaad_core.flows.monitoring.inbox.visits import Visit
from ldaad_core.flows.review.registry import ReviewRegistry
from ldaad_core.flows.serialization import decode_record, encode_record
from ldaad_core.workspace.records import Dataset, Run
from ldaad_core.workspace.workspace import Workspace
lazy from ldaad_core.flows.alarms.history import DatasetHistory
lazy from ldaad_core.flows.alarms.view import AlarmView

CACHE_SETTING_KEY = "open_work"

type WorkStage = Literal["unstarted", "running", "stopped", "ready"]


class WorkCounts(Struct, frozen=True, omit_defaults=True):
    """A table's or a series dataset's open items. The field names are stored.

    Attributes
    ----------
    revision : the `WorkItem.revision` that was counted.
    row_count, event_count : the rows in the review queue, and the suspect events.
    alarm_count, series_names : the open alarms, and the series that have any.
    """

    revision: str
    row_count: int = 0
    event_count: int = 0
    conflict_count: int = 0
    alarm_count: int = 0
    series_names: list[str] = []

    @property
    def is_empty(self) -> bool:
        return self == WorkCounts(self.revision)


@dataclass(frozen=True)
class WorkItem:
    """`stage` is "ready" once a run has finished. `counts` is None until `count_work` is called.

    `revision` changes with every write to the dataset, and with every finished run.
    """

    dataset: Dataset
    stage: WorkStage
    revision: str
    counts: WorkCounts | None


def list_open_work(workspace: Workspace) -> list[WorkItem]:
    """The confirmed datasets that may have open items, most recently modified first.

    Reads only the database: no upload and no file of a run.
    """
    datasets = [dataset for dataset in workspace.datasets.list_datasets() if dataset.job]
    items = (_read_item(workspace, dataset) for dataset in datasets)
    return [item for item in items if not (item.counts and item.counts.is_empty)]


def count_work(registry: ReviewRegistry, item: WorkItem) -> WorkCounts:
    """Load the dataset of the ready `item`, and cache its counts for `list_open_work`."""
    if item.dataset.job == "labels":
        counts = _count_review_items(registry, item)
    else:
        counts = _count_open_alarms(registry.workspace, item)
    registry.workspace.settings.set(item.dataset.id, CACHE_SETTING_KEY, encode_record(counts))
    return counts


def count_inbox_alarms(workspace: Workspace) -> int:
    """The alarms of all live feeds that nobody has acknowledged."""
    now = time.time_ns()
    # A visit at `now` skips reading the silenced events.
    visit = Visit(now, {feed.id: now for feed in workspace.feeds.list_feeds()})
    return sum(len(group.events) for group in read_inbox(workspace, visit, now).new)


def find_unfinished_run(workspace: Workspace, dataset: Dataset) -> Run | None:
    """The queued or running cleaning, training or tuning run of `dataset`, if any."""
    runs = (workspace.runs.find_latest(dataset.id, kind) for kind in _get_run_kinds(dataset))
    return next((run for run in runs if run and run.is_unfinished), None)


def _get_run_kinds(dataset: Dataset) -> tuple[str, ...]:
    return ("clean",) if dataset.job == "labels" else (TRAIN_KIND, TUNE_KIND)


def _read_item(workspace: Workspace, dataset: Dataset) -> WorkItem:
    kinds = _get_run_kinds(dataset)
    # Read before the finished runs, so that a run that ends meanwhile counts as finished.
    latest_run = workspace.runs.find_latest(dataset.id, kinds[0])
    finished_runs = [workspace.runs.find_latest(dataset.id, kind, state="done") for kind in kinds]
    revision = repr([dataset.touched, *(run and run.id for run in finished_runs)])
    if finished_runs[0] is None:
        if latest_run is None:
            return WorkItem(dataset, "unstarted", revision, None)
        stage: WorkStage = "running" if latest_run.is_unfinished else "stopped"
        return WorkItem(dataset, stage, revision, None)
    cached = workspace.settings.get(dataset.id, CACHE_SETTING_KEY)
    is_current = cached and cached["revision"] == revision
    counts = decode_record(cached, WorkCounts) if is_current else None
    return WorkItem(dataset, "ready", revision, counts)


def _count_review_items(registry: ReviewRegistry, item: WorkItem) -> WorkCounts:
    session = registry.open_session(item.dataset)
    if session is None:
        return WorkCounts(item.revision)
    with session.lock:
        progress = session.count_progress()
        event_count = session.events.count_pending_events() if session.events else 0
    return WorkCounts(item.revision, progress.pending, event_count, progress.conflicts)


def _count_open_alarms(workspace: Workspace, item: WorkItem) -> WorkCounts:
    counts = {
        series.name: int((AlarmView(series).events["status"] == "open").sum())
        for series in DatasetHistory(workspace, item.dataset.id).list_series()
    }
    names = [name for name, count in counts.items() if count]
    return WorkCounts(item.revision, alarm_count=sum(counts.values()), series_names=names)
