"""The short forms of `benchmarks/faults_*.py`."""

from harness import drills
from harness.drills import restore_fixture_backup
from harness.tab import ReviewTab
from tests.support.releases import MINIMAL_BACKUP


def test_nothing_acknowledged_is_lost_to_a_kill(tmp_path, database_url):
    decision_count, mark_count, lost, errors = drills.kill_server_repeatedly(
        *restore_fixture_backup(MINIMAL_BACKUP, tmp_path, database_url), 2
    )
    assert decision_count >= 6 and mark_count >= 2 and not lost and not errors


def test_twenty_reviewers_lose_no_decision_during_a_run(tmp_path, database_url):
    workspace, table_id, _ = restore_fixture_backup(MINIMAL_BACKUP, tmp_path, database_url)
    with drills.run_server(workspace) as server:
        tabs = [ReviewTab(server, table_id, f"reviewer {index}") for index in range(20)]
        with drills.run_cleaning_continuously(workspace, server, table_id):
            drills.measure_save_latencies(tabs, decision_count=5, mean_pause_seconds=0)
    assert [(len(tab.saved), tab.errors) for tab in tabs] == [(5, [])] * 20
    assert not drills.find_lost_decisions(workspace, table_id, tabs)
    assert len({row for tab in tabs for _, row in tab.saved}) == 100


def test_server_memory_stops_growing(tmp_path):
    server_megabytes = drills.measure_memory(
        *restore_fixture_backup(MINIMAL_BACKUP, tmp_path), 150, 6, stage_count=3
    )[:, 0]
    assert server_megabytes[-1] - server_megabytes[-2] < 10
