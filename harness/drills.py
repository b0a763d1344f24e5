"""Fault injection against a real server, shared by `tests/faults` and the benchmarks."""

import random
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager, suppress

import numpy as np
import psutil
from websockets.exceptions import WebSocketException

from harness.alarms import SimulatedOperator, add_series, encode_csv, simulate_readings
from harness.app import AppServer, wait_until
from harness.tab import AlarmTab, ReviewTab, SimulatedTab
from harness.tables import add_table, create_review_session, simulate_noisy_table
from ldaad_core.workspace.backup import create_backup, restore_backup
from ldaad_core.workspace.records import UNFINISHED_STATES, Decision, generate_id
from ldaad_core.workspace.workspace import Workspace


@contextmanager
def run_server(workspace, **env):
    server = AppServer(
        workspace.directory, env={"LDAAD_DATABASE_URL": workspace.database_url} | env
    )
    try:
        yield server.start()
    finally:
        server.kill()


def create_fixture_backup(directory, row_count):
    """Back up a new workspace with a cleaned table and a trained series. Returns the path."""
    with closing(Workspace(directory / "prepared", database_url="")) as workspace:
        create_review_session(
            workspace, add_table(workspace, simulate_noisy_table(row_count, noise=0.3)[0])
        )
        SimulatedOperator(
            workspace, add_series(workspace, encode_csv(simulate_readings()))
        ).update_scores()
        create_backup(workspace, directory / "prepared.zip")
    return directory / "prepared.zip"


def restore_fixture_backup(archive, directory, database_url=""):
    """Returns the workspace, its table's id, and a `SimulatedOperator` for its series."""
    workspace = restore_backup(archive, directory / generate_id(), database_url)
    [table], [series] = (
        workspace.datasets.list_datasets("labels"),
        workspace.datasets.list_datasets("alarms"),
    )
    return workspace, table.id, SimulatedOperator(workspace, series)


def list_workers(server):
    return psutil.Process(server.process.pid).children(recursive=True)


def have_exited(processes):
    def has_exited(process):
        try:
            return process.status() == psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return True

    return all(map(has_exited, processes))


def kill_server_repeatedly(workspace, dataset_id, operator, kill_count):
    """Kill a server at random times while three review tabs and an alarm tab write.

    Returns the acknowledged decision and mark counts, the acknowledged entries that were lost, and
    the error messages of rejected writes.
    """
    rng = random.Random(kill_count)
    review_tabs, alarm_tabs, lost = [], [], set()
    for _ in range(kill_count):
        with run_server(workspace) as server:
            review_tabs += [
                ReviewTab(server, dataset_id, f"reviewer {index}") for index in range(3)
            ]
            alarm_tabs.append(AlarmTab(server, operator.series))
            # With a connection open here, the next server would skip SQLite's crash recovery.
            workspace.close()
            _kill_during_writes(server, [*review_tabs[-3:], alarm_tabs[-1]], rng.uniform(0, 0.5))
        with closing(
            Workspace(workspace.directory, database_url=workspace.database_url)
        ) as reopened:
            lost |= find_lost_decisions(reopened, dataset_id, review_tabs)
            lost |= find_lost_marks(reopened, operator.dataset.id, alarm_tabs)
    errors = [error for client in (*review_tabs, *alarm_tabs) for error in client.errors]
    return count_saved(review_tabs), count_saved(alarm_tabs), lost, errors


def _kill_during_writes(server, clients, delay_seconds):
    def submit_actions(client):
        with suppress(WebSocketException, OSError), closing(client):
            while True:
                client.submit_action()

    with ThreadPoolExecutor(len(clients)) as pool:
        results = pool.map(submit_actions, clients)
        try:
            wait_until(lambda: all(client.saved for client in clients))
            time.sleep(delay_seconds)
            workers = list_workers(server)
        finally:
            server.kill()
        list(results)
    wait_until(lambda: have_exited(workers), 10)


def measure_save_latencies(clients, decision_count, mean_pause_seconds):
    """Seconds per write, while all `clients` write concurrently with random pauses."""

    def submit_actions(index):
        latencies = []
        for _ in range(decision_count):
            time.sleep(random.uniform(0, 2 * mean_pause_seconds))
            start = time.perf_counter()
            clients[index].submit_action()
            latencies.append(time.perf_counter() - start)
        return latencies

    with ThreadPoolExecutor(len(clients)) as pool:
        return np.concatenate(list(pool.map(submit_actions, range(len(clients)))))


class DirectReviewer:
    """Stores decisions through the review flow, without a server."""

    def __init__(self, session, name, rows):
        self._session, self._name, self._rows = session, name, rows
        self.saved, self.errors = [], []

    def submit_action(self):
        press = Decision(next(self._rows), "reject", generate_id(), self._name)
        self._session.record_decisions([press])
        self.saved.append((press.action, press.row))


def find_lost_decisions(workspace, dataset_id, clients):
    """Acknowledged decisions that are missing, or are on another row."""
    log = workspace.decisions.read(dataset_id)
    assert [entry.sequence for entry in log] == list(range(1, len(log) + 1))
    stored = {(entry.action, entry.row) for entry in log}
    assert len(stored) == len(log)
    return {pair for client in clients for pair in client.saved} - stored


def find_lost_marks(workspace, dataset_id, clients):
    stored = {(entry.start, entry.end) for entry in workspace.marks.read(dataset_id)}
    return {span for client in clients for span in client.saved} - stored


def count_saved(clients):
    return sum(len(client.saved) for client in clients)


@contextmanager
def run_cleaning_continuously(workspace, server, dataset_id):
    """Within the block, start a new cleaning run on `server` whenever the previous one ends."""
    stop_event, tab = threading.Event(), SimulatedTab(server, "clean", dataset_id)

    def restart_cleaning():
        while not stop_event.wait(0.2):
            run = workspace.runs.find_latest(dataset_id, "clean")
            if not (run and run.is_unfinished):
                tab.rerun_page()
                tab.click_button("Run again" if run else "Find wrong labels")

    with closing(tab), ThreadPoolExecutor(1) as pool:
        future = pool.submit(restart_cleaning)
        try:
            wait_until(lambda: workspace.runs.find_latest(dataset_id, "clean", state="running"))
            yield
        finally:
            stop_event.set()
        future.result()
    assert {run.state for run in workspace.runs.list_runs(dataset_id, "clean")} <= {
        "done",
        *UNFINISHED_STATES,
    }


def measure_memory(workspace, dataset_id, operator, decision_count, fine_tune_count, stage_count):
    """Resident megabytes of the server and of its workers, shape (`stage_count`, 2)."""
    sizes = []
    with run_server(workspace) as server, closing(AlarmTab(server, operator.series)) as alarm_tab:
        for _ in range(stage_count):
            with closing(ReviewTab(server, dataset_id, "reviewer")) as review_tab:
                for index in range(decision_count // stage_count):
                    review_tab.submit_action()
                    if index % 25 == 0:
                        review_tab.rerun_page()  # the whole page, as after a change of view
            for _ in range(fine_tune_count // stage_count):
                alarm_tab.submit_action()
                wait_until(lambda: not alarm_tab.send_actions()["busy"], 120)
                alarm_tab.rerun_page()
            assert not (review_tab.errors or alarm_tab.errors or alarm_tab.data["failure"])
            worker_bytes = sum(worker.memory_info().rss for worker in list_workers(server))
            sizes.append((psutil.Process(server.process.pid).memory_info().rss, worker_bytes))
    # An interval that is marked twice by chance needs no second fine-tune.
    tune_runs = workspace.runs.list_runs(operator.dataset.id, "tune", state="done")
    assert len(tune_runs) >= len(set(alarm_tab.saved))
    return np.array(sizes) / 1e6
