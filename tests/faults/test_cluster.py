"""Results on a Dask cluster equal the local results, even if a worker is killed."""

import os
from contextlib import closing
from time import sleep

import pandas as pd
import pytest
from click.testing import CliRunner
from distributed import Client
from joblib import Parallel, delayed, parallel_config
from sklearn.ensemble import RandomForestClassifier

from harness.alarms import simulate_readings
from harness.app import find_free_port
from harness.feeds import SimulatedSource
from harness.tables import add_table, create_review_session, simulate_noisy_table
from ldaad_core import LDAAD
from ldaad_core.cli import main
from ldaad_core.errors import LdaadError
from ldaad_core.flows import dask_backend
from ldaad_core.flows.alarms.archives.archive import read_model_files
from ldaad_core.flows.alarms.runs import pipeline
from ldaad_core.flows.cluster import on_cluster
from ldaad_core.flows.monitoring.config import parse_config
from ldaad_core.flows.monitoring.watcher import Watcher
from ldaad_core.labels.evaluation.noise_curve import compute_noise_curve
from ldaad_core.progress import ignore_progress
from ldaad_core.workspace.backup import restore_backup
from tests.support.cluster import DaskCluster
from tests.support.releases import MINIMAL_BACKUP, get_tuned_model_directory

TABLE = simulate_noisy_table(300)[0]
X = TABLE[["flow", "torque", "site"]]


@pytest.fixture(autouse=True)
def loopback_address(monkeypatch):
    monkeypatch.setattr("distributed.utils._get_ip", lambda *_, **__: "127.0.0.1")


@pytest.fixture(scope="module")
def shared_cluster(tmp_path_factory):
    cluster = DaskCluster(tmp_path_factory.mktemp("dask"))
    yield cluster
    cluster.close()


@pytest.fixture
def cluster(shared_cluster, loopback_address):
    """Has two live workers. `get_task_counts()` returns their executed task counts by pid."""
    shared_cluster.workers = [worker for worker in shared_cluster.workers if worker.poll() is None]
    while len(shared_cluster.workers) < 2:
        shared_cluster.add_worker()
    with Client(shared_cluster.address, timeout=60, set_as_default=False) as client:
        client.wait_for_workers(2, timeout=60)

        def get_task_count(dask_worker):
            return os.getpid(), dask_worker.state.executed_count

        shared_cluster.get_task_counts = lambda: dict(client.run(get_task_count).values())
        yield shared_cluster


def create_worker_killer(cluster, min_fraction):
    def kill_worker(fraction, _step):
        if fraction > min_fraction:
            cluster.workers[0].kill()
            cluster.workers[0].wait()

    return kill_worker


def test_both_workers_receive_tasks(cluster):
    with on_cluster(cluster.address):
        pids = Parallel(n_jobs=-1)(delayed(os.getpid)() for _ in range(40))
    assert set(pids) == {worker.pid for worker in cluster.workers}


def test_the_command_and_the_apps_runs_use_the_cluster(cluster, workspace, tmp_path, monkeypatch):
    TABLE.to_csv(tmp_path / "table.csv", index=False)
    dataset = add_table(workspace, TABLE)

    def compute_results():
        arguments = ["clean", tmp_path / "table.csv", "--label=label", f"--out={tmp_path}/out.csv"]
        counts = [cluster.get_task_counts()]
        assert CliRunner().invoke(main, map(str, arguments)).exit_code == 0
        counts.append(cluster.get_task_counts())
        probabilities = create_review_session(workspace, dataset).result.probabilities.tolist()
        counts.append(cluster.get_task_counts())
        return ((tmp_path / "out.csv").read_bytes(), probabilities), counts[0] != counts[
            1
        ] != counts[2]

    local, _ = compute_results()
    monkeypatch.setenv("LDAAD_DASK_SCHEDULER", cluster.address)
    assert compute_results() == (local, True)


def build_paper_workload(_directory):
    cleaner = LDAAD(method="paper", classifier=RandomForestClassifier(5), random_state=0)
    return lambda progress: cleaner.fit(X, TABLE["label"], progress=progress).report_


def build_evaluation_workload(_directory):
    options = {"ratios": [0.1, 0.2, 0.3, 0.4], "n_repeats": 1}
    return lambda progress: compute_noise_curve(X, TABLE["label"], progress=progress, **options)


def build_fleet_workload(directory):
    model = read_model_files(get_tuned_model_directory(restore_backup(MINIMAL_BACKUP, directory)))
    series = {
        str(seed): simulate_readings(seed, "Europe/Berlin").set_index("time") for seed in range(6)
    }
    plans = {name: pipeline.TrainingRequest(frame, model) for name, frame in series.items()}

    def compute_scores(progress):
        results = pipeline.map_series(pipeline.detect_alarms, plans, progress)
        return pd.concat({name: detected.scores for name, detected in results})

    return compute_scores


@pytest.mark.parametrize(
    "build_workload", [build_paper_workload, build_evaluation_workload, build_fleet_workload]
)
def test_results_equal_local_results_after_a_worker_is_killed(cluster, build_workload, tmp_path):
    run_workload = build_workload(tmp_path)
    before = cluster.get_task_counts()
    with parallel_config(backend="sequential"):
        local = run_workload(ignore_progress)
    with on_cluster(cluster.address):
        remote = run_workload(create_worker_killer(cluster, min_fraction=0.2))
    assert cluster.workers[0].poll() is not None
    assert cluster.get_task_counts()[cluster.workers[1].pid] > before[cluster.workers[1].pid]
    pd.testing.assert_frame_equal(remote, local, check_exact=True)


def test_a_watcher_trains_its_series_on_the_cluster(cluster, workspace, monkeypatch):
    monkeypatch.setenv("LDAAD_DASK_SCHEDULER", cluster.address)
    source, before = SimulatedSource("ab"), cluster.get_task_counts()
    config = parse_config({"feed": [{"name": "api", "history": "4h"}]})
    result = Watcher(workspace, config, clock=source.get_time, sources={"api": source}).run_once()
    assert (result.trained_count, result.errors) == (2, [])
    assert sum(cluster.get_task_counts().values()) == sum(before.values()) + 2
    assert all(series.last_score is not None for series in workspace.feeds.list_series())


def test_a_task_exception_is_propagated(cluster):
    with on_cluster(cluster.address), pytest.raises(ZeroDivisionError):
        Parallel(n_jobs=-1)(delayed(divmod)(1, divisor) for divisor in (2, 1, 0))


def test_a_missing_scheduler_is_reported(monkeypatch):
    monkeypatch.setattr(dask_backend, "CONNECT_TIMEOUT_SECONDS", 0.3)
    with (
        on_cluster(f"tcp://127.0.0.1:{find_free_port()}"),
        pytest.raises(LdaadError, match="No Dask"),
    ):
        Parallel(n_jobs=-1)([delayed(os.getpid)()])


def test_a_lost_scheduler_ends_the_work_with_a_message(tmp_path):
    cluster = DaskCluster(tmp_path)
    cluster.add_worker()
    with closing(cluster), on_cluster(cluster.address):
        results = Parallel(n_jobs=-1, return_as="generator")(delayed(sleep)(0.1) for _ in range(99))
        next(results)
        cluster.scheduler.kill()
        with pytest.raises(LdaadError, match="scheduler was lost"):
            list(results)
