"""During a storage outage the page reports the error, and afterwards no write is missing."""

import sys
from contextlib import closing, contextmanager

import psutil
import pytest
from playwright.sync_api import expect

from harness.app import wait_for_rerun, wait_until
from harness.drills import restore_fixture_backup, run_server
from harness.tab import AlarmTab
from ldaad_core.jobs.queue import JobQueue
from tests.support.releases import MINIMAL_BACKUP

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="limits a running process")


@contextmanager
def simulate_full_disk(process):
    """The kernel refuses every write of the process to a file, as it would on a full disk."""
    original_limits = process.rlimit(psutil.RLIMIT_FSIZE)
    process.rlimit(psutil.RLIMIT_FSIZE, (0, original_limits[1]))
    yield "the disk is full"
    process.rlimit(psutil.RLIMIT_FSIZE, original_limits)


@contextmanager
def simulate_database_crash(postgres):
    postgres.crash()
    try:
        yield "the database cannot be reached"
    finally:
        postgres.start()


@pytest.fixture
def deployment(tmp_path, database_url, request):
    """A workspace, its server, and a context manager that simulates an outage of its database."""
    workspace, table_id, operator = restore_fixture_backup(MINIMAL_BACKUP, tmp_path, database_url)
    with run_server(workspace) as server:
        server.table_id, server.operator = table_id, operator
        if database_url:
            postgres = request.getfixturevalue("postgres")
            yield workspace, server, lambda: simulate_database_crash(postgres)
            assert postgres.password not in server.log.read_text()
        else:
            yield workspace, server, lambda: simulate_full_disk(psutil.Process(server.process.pid))


def test_writes_during_an_outage_are_unacknowledged_then_retried(deployment, new_page):
    (workspace, server, simulate_outage), review_page, data_page, rows = (
        deployment,
        new_page(),
        new_page(),
        [],
    )
    initial_count = len(workspace.decisions.read(server.table_id))
    review_page.goto(f"{server.url}/review")
    data_page.goto(f"{server.url}/data")
    alarm_tab = AlarmTab(server, server.operator.series)

    def reject_card():
        review_page.locator('.card[data-row]:not([data-row=""])').wait_for()
        rows.append(int(review_page.locator(".card").get_attribute("data-row")))
        review_page.keyboard.press("k")

    reject_card()
    expect(review_page.locator(".saving")).to_have_text("All saved")
    data_page.get_by_role("button", name="Rename").wait_for()
    wait_for_rerun(data_page)
    with simulate_outage() as cause:
        reject_card()
        expect(review_page.get_by_text(cause)).to_be_visible()
        reject_card()
        alarm_tab.submit_action()
        assert not alarm_tab.saved and cause in alarm_tab.errors[0]
        file = {"name": "more.csv", "mimeType": "text/csv", "buffer": b"a,b\n1,2\n"}
        data_page.locator('input[type="file"]').set_input_files(file)
        expect(data_page.get_by_role("alert").first).to_contain_text("Not saved")
        expect(review_page.locator(".saving")).to_have_text("2 not saved yet")
    expect(review_page.locator(".saving")).to_have_text("All saved")
    expect(review_page.get_by_text(cause)).to_be_hidden()
    assert [
        decision.row for decision in workspace.decisions.read(server.table_id, initial_count)
    ] == rows
    assert len(workspace.datasets.list_datasets()) == 2
    assert not list(workspace.directory.rglob("*.partial"))
    alarm_tab.close()


def test_an_unrecordable_run_reports_its_error_and_is_interrupted(tmp_path, postgres):
    workspace, table_id, _ = restore_fixture_backup(
        MINIMAL_BACKUP, tmp_path, postgres.create_database()
    )
    with closing(JobQueue(workspace)) as job_queue:
        run = workspace.runs.add(table_id, "clean", {"n_repeats": 1}, author="me")
        with simulate_database_crash(postgres) as cause:
            job_queue.submit(run)
            assert cause in wait_until(lambda: job_queue.get_unrecorded_error(run))
        wait_until(lambda: workspace.runs.get(run.id).state == "interrupted")

        restarted_run = job_queue.restart(run)
        wait_until(lambda: workspace.runs.get(restarted_run.id).state == "running")
        [worker] = (
            child for child in psutil.Process().children() if str(tmp_path) in str(child.cmdline())
        )
        with simulate_full_disk(worker):
            wait_until(lambda: not workspace.runs.get(restarted_run.id).is_unfinished)
    final_run = workspace.runs.get(restarted_run.id)
    assert final_run.state == "interrupted" and "could not be written" in final_run.message
    assert not workspace.runs.get_directory(restarted_run).exists()
