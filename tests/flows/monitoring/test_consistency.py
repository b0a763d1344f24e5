"""Whatever the timing, restarts and failed writes, the stored result is that of a file."""

import threading
from contextlib import suppress

import numpy as np
import pandas as pd
import pytest

from harness.app import wait_until
from harness.feeds import START
from ldaad_core.errors import StorageError
from ldaad_core.flows.monitoring.durations import HOUR, MINUTE
from ldaad_core.flows.monitoring.models import SeriesModels


def inject_write_failures(monkeypatch, workspace, rng):
    """A write fails before or after its commit, as if the process were killed there."""
    for store, name in ((workspace.feeds, "commit"), (workspace.events, "record_delivery")):

        def write(*arguments, original=getattr(store, name)):  # noqa: B008
            if rng.random() < 0.1:
                raise StorageError("Failed before the commit.")
            original(*arguments)
            if rng.random() < 0.1:
                raise StorageError("Failed after the commit.")

        monkeypatch.setattr(store, name, write)


@pytest.mark.parametrize(("seed", "has_mark"), [(0, False), (1, True)])
def test_final_scores_equal_those_of_a_file(simulation, monkeypatch, seed, has_mark):
    rng, source, workspace = np.random.default_rng(seed), simulation.source, simulation.workspace
    simulation.restart(retrain="1y", stale_after="1d")
    simulation.advance()
    model = SeriesModels.load(workspace.feeds.read_model_files(simulation.get_series().id)).base
    for index, (minutes, offset) in enumerate([(2, 20), (40, -20), (300, np.nan), (2, 20)]):
        source.add_offset("a", START + (1 + 12 * index) * HOUR, minutes, offset)
    if has_mark:
        simulation.advance(1200)
        simulation.add_mark(span := source.offsets[0][1:3], scope="always")
    watchers = [simulation.watcher, simulation.create_watcher()]
    with monkeypatch.context() as patch:
        inject_write_failures(patch, workspace, rng)
        while source.now < START + 60 * HOUR:
            source.now += int(rng.choice([1, 1, 7, 60, 300])) * MINUTE
            with suppress(StorageError):
                watchers[int(rng.random() < 0.2)].run_once()
    simulation.advance(1)

    view = simulation.read_series()
    times = np.arange(START - 24 * HOUR, source.now + 1, MINUTE)
    file = pd.DataFrame(
        {"value": source.compute_values("a", times)}, pd.to_datetime(times, utc=True)
    )
    file = file.dropna()
    np.testing.assert_array_equal(view.rows["time"], file.index.asi8)
    np.testing.assert_array_equal(view.rows["values"], file)
    if has_mark:
        start, end = pd.to_datetime(span, utc=True)
        marks = {"start": [start], "end": [end], "kind": "false_alarm", "scope": "always"}
        model = model.fine_tune(file[: pd.Timestamp(START + 20 * HOUR, tz="UTC")], marks)
    scores, expected = view.get_scores(), model.detect(file)
    is_final = ~scores.pop("provisional").to_numpy()
    assert model.lookahead_ <= (~is_final).sum() <= model.lookahead_ + 128
    np.testing.assert_allclose(
        scores[is_final].to_numpy(float), expected[is_final].to_numpy(float), atol=1e-5
    )
    statuses = {}
    for alert in simulation.receiver.alerts:
        identity = (*sorted(alert["labels"].items()), alert["startsAt"])
        statuses.setdefault(identity, []).append(alert["status"])
    assert [(it[0], it[-1]) for it in statuses.values()] == [("firing", "resolved")] * (
        3 - has_mark
    )


def test_two_running_watchers_double_nothing(simulation):
    stop, events = threading.Event(), simulation.workspace.events
    watchers = [simulation.create_watcher() for _ in range(2)]
    threads = [threading.Thread(target=watcher.run, args=(stop,)) for watcher in watchers]
    for thread in threads:
        thread.start()
    try:
        wait_until(lambda: any(it.model_id for it in simulation.workspace.feeds.list_series()))
        simulation.add_fault(2)
        for expected_count in (1, 2):
            simulation.source.now += 15 * MINUTE
            wait_until(lambda count=expected_count: len(simulation.receiver.alerts) >= count)
    finally:
        stop.set()
        for thread in threads:
            thread.join()
    assert [status for status, _, _ in simulation.receiver.list_changes()] == ["firing", "resolved"]
    assert (len(events.list_events()), len(simulation.training_frames)) == (1, 1)
    assert len(simulation.read_series().rows) == 1441 + 30


def test_a_step_reads_no_stored_rows_and_writes_at_most_two_chunks(simulation, monkeypatch):
    simulation.advance()
    simulation.advance(1)
    store, chunk_counts = simulation.workspace.feeds, []
    commit = store.commit

    def count_chunks(updates, *arguments):
        chunk_counts.extend(len(update.chunks) for update in updates)
        commit(updates, *arguments)

    monkeypatch.setattr(store, "commit", count_chunks)
    monkeypatch.setattr(store, "read_chunks", lambda *_: pytest.fail("read stored rows"))
    simulation.advance(5, interval=1)
    assert len(chunk_counts) == 5 and max(chunk_counts) <= 2
