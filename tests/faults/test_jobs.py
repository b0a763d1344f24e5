"""If its worker or server is killed, a run is interrupted, leaves no files and can restart."""

import psutil
import pytest
from playwright.sync_api import expect

from harness.app import wait_until
from harness.drills import have_exited, list_workers, run_server
from harness.tables import add_table, simulate_noisy_table
from ldaad_core.errors import StorageError
from ldaad_core.jobs import queue as queue_module
from ldaad_core.jobs.queue import JobQueue

TABLE = simulate_noisy_table(1500)[0]


def list_run_files(workspace, dataset):
    directory = workspace.directory / "datasets" / dataset.id
    return [path.name for path in directory.iterdir() if path.suffix != ".upload"]


def test_a_run_can_restart_after_its_worker_or_server_is_killed(workspace, page):
    dataset = add_table(workspace, TABLE)

    def suspend_worker_during_run():
        """Returns the workers, after suspending the first while its result is incomplete."""
        wait_until(lambda: list_run_files(workspace, dataset))
        workers = list_workers(server)
        workers[0].suspend()
        assert workspace.runs.find_latest(dataset.id, "clean").state == "running"
        return workers

    def expect_interrupted(workers):
        expect(page.get_by_text("interrupted before it finished")).to_be_visible()
        wait_until(lambda: have_exited(workers) and not list_run_files(workspace, dataset), 10)
        page.get_by_role("button", name="Restart it").click()

    with run_server(workspace) as server:
        page.goto(f"{server.url}/clean")
        page.get_by_role("button", name="Find wrong labels").click()
        workers = suspend_worker_during_run()
        workers[0].kill()
        expect_interrupted(workers)

        workers = suspend_worker_during_run()
        server.kill()
        workers[0].resume()
        wait_until(lambda: have_exited(workers), 10)
        server.start()
        page.reload()
        expect_interrupted(workers)

        expect(page.get_by_role("button", name="Review the suspects")).to_be_visible()
        states = [run.state for run in workspace.runs.list_runs(dataset.id, "clean")]
        assert states == ["done", "interrupted", "interrupted"]
        workers = list_workers(server)
        server.process.terminate()
        wait_until(lambda: server.process.poll() is not None and have_exited(workers), 20)


def test_cancel_kills_an_unresponsive_worker(workspace, monkeypatch):
    monkeypatch.setattr(queue_module, "CANCEL_TIMEOUT_SECONDS", 0.1)
    dataset, job_queue = add_table(workspace, TABLE), JobQueue(workspace)
    existing_children = set(psutil.Process().children())
    try:
        run = workspace.runs.add(dataset.id, "clean", {}, author="me")
        job_queue.submit(run)
        wait_until(lambda: list_run_files(workspace, dataset))
        [worker] = set(psutil.Process().children()) - existing_children
        worker.suspend()
        job_queue.cancel(run)
        wait_until(lambda: have_exited([worker]) and not list_run_files(workspace, dataset), 10)
        assert workspace.runs.get(run.id).state == "cancelled"
    finally:
        job_queue.close()


def test_a_second_server_is_rejected_and_interrupts_no_run(workspace):
    dataset, job_queue = add_table(workspace, TABLE), JobQueue(workspace)
    run = workspace.runs.add(dataset.id, "clean", {}, author="me")
    with pytest.raises(StorageError, match="already serving"):
        JobQueue(workspace)
    assert workspace.runs.get(run.id).state == "queued"
    job_queue.close()
