"""The function and the worker process for each `Run.kind`."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Task:
    """`function_path` is "module:name", imported only in the worker.

    The function takes (workspace, run, output_directory, progress) and returns `Run.summary`.
    """

    worker_name: str
    function_path: str


# A worker executes one run at a time. Tuning is interactive, so it has its own worker, and the
# other workers run at a lower CPU priority.
LOW_PRIORITY_WORKERS = ("labels", "training")
TASKS = {
    "clean": Task("labels", "ldaad_core.flows.review.clean_task:run_cleaning"),
    "compare": Task("labels", "ldaad_core.flows.results.tasks:run_comparison"),
    "predict": Task("labels", "ldaad_core.flows.results.tasks:run_prediction"),
    "evaluate": Task("labels", "ldaad_core.flows.results.tasks:run_noise_test"),
    "train": Task("training", "ldaad_core.flows.alarms.runs.tasks:train_models"),
    "tune": Task("tuning", "ldaad_core.flows.alarms.runs.tuning:tune_model"),
    "glance": Task("tuning", "ldaad_core.flows.alarms.runs.tuning:score_viewport"),
    "preview": Task("training", "ldaad_core.flows.alarms.fleet.preview_task:preview_marks"),
}
