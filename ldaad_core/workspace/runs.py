"""Runs: their state in the database, and one result directory each."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from ldaad_core.workspace import schema
from ldaad_core.workspace.database import Database
from ldaad_core.workspace.files import remove_abandoned_partials, remove_path, stage_path
from ldaad_core.workspace.records import UNFINISHED_STATES, JsonObject, Run, RunState, get_timestamp


class RunStore:
    def __init__(self, database: Database, root: Path) -> None:
        self._database = database
        self._root = root

    def add(
        self,
        dataset_id: str,
        kind: str,
        options: JsonObject,
        *,
        author: str,
        series: str = "",
        parent_id: int | None = None,
        seed: int = 0,
        summary: JsonObject | None = None,
    ) -> Run:
        """Insert a run in state "queued", or in state "done" if `summary` is given."""
        insert = schema.runs.insert().values(
            dataset_id=dataset_id,
            kind=kind,
            series=series,
            parent_id=parent_id,
            options=options,
            seed=seed,
            author=author,
            state="queued" if summary is None else "done",
            progress=0.0,
            message="",
            summary=summary,
            created=get_timestamp(),
        )
        with self._database.begin_dataset_transaction(dataset_id) as connection:
            return Run(**connection.execute(insert.returning(schema.runs)).mappings().one())

    def get(self, run_id: int) -> Run | None:
        return next(iter(self._select_runs(limit=1, id=run_id)), None)

    def list_runs(self, dataset_id: str, kind: str, **filters: object) -> list[Run]:
        """Newest first. `filters` are required field values, such as `state="done"`."""
        return self._select_runs(limit=None, dataset_id=dataset_id, kind=kind, **filters)

    def find_latest(self, dataset_id: str, kind: str, **filters: object) -> Run | None:
        return next(
            iter(self._select_runs(limit=1, dataset_id=dataset_id, kind=kind, **filters)), None
        )

    def record_progress(self, run_id: int, progress: float, message: str) -> bool:
        """Returns False if the run was cancelled or deleted, and must stop."""
        return self._update_unfinished_run(
            run_id, state="running", progress=progress, message=message
        )

    def finish(self, run_id: int, summary: JsonObject) -> bool:
        return self._update_unfinished_run(
            run_id, state="done", progress=1.0, message="", summary=summary
        )

    def stop(self, run_id: int, state: RunState, message: str = "") -> None:
        """End an unfinished run in `state`, without a result. A finished run is not modified."""
        self._update_unfinished_run(run_id, state=state, message=message)

    def interrupt_all(self) -> None:
        """At server start, mark unfinished runs as interrupted and remove partial files."""
        for state in UNFINISHED_STATES:
            for run in self._select_runs(limit=None, state=state):
                if self._update_unfinished_run(run.id, state="interrupted", message=""):
                    self.discard_files(run)
        for directory in (self._root.parent, *self._root.glob("*/")):
            remove_abandoned_partials(directory)

    def discard_files(self, run: Run) -> None:
        """Remove the directory and the partial files of `run`."""
        directory = self.get_directory(run)
        for path in (directory, *directory.parent.glob(f".{directory.name}.*.partial*")):
            remove_path(path)

    def get_directory(self, run: Run) -> Path:
        return self._root / run.dataset_id / f"run-{run.id}"

    @contextmanager
    def stage_directory(self, run: Run) -> Iterator[Path]:
        """An empty directory that is renamed to `get_directory(run)` if the block succeeds."""
        with stage_path(self.get_directory(run)) as partial_path:
            partial_path.mkdir()
            yield partial_path

    def _select_runs(self, limit: int | None, **filters: object) -> list[Run]:
        query = schema.runs.select().filter_by(**filters).order_by(schema.runs.c.id.desc())
        with self._database.open_connection() as connection:
            return [Run(*row) for row in connection.execute(query.limit(limit))]

    def _update_unfinished_run(self, run_id: int, **values: object) -> bool:
        unfinished = schema.runs.update().where(schema.runs.c.state.in_(UNFINISHED_STATES))
        with self._database.begin_transaction() as connection:
            statement = unfinished.filter_by(id=run_id).values(**values)
            return bool(connection.execute(statement).rowcount)
