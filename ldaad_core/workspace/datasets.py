"""Datasets and the files uploaded to them."""

import shutil
from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path

lazy import sqlalchemy as sa

from ldaad_core.errors import InputError, StorageError
from ldaad_core.tables.options import READER_VERSION
from ldaad_core.workspace.files import remove_path, stage_path
from ldaad_core.workspace.records import (
    UNFINISHED_STATES,
    Dataset,
    DatasetKind,
    JsonObject,
    Upload,
    generate_id,
    get_timestamp,
)
lazy from ldaad_core.workspace import schema
lazy from ldaad_core.workspace.database import Database

_REMOVALS_KEY = "upload_removals"


@dataclass(frozen=True)
class UploadRemoval:
    """The record of an appended file that was removed.

    Attributes
    ----------
    position : the file's `Upload.position`, which is the revision before it was appended.
    revision : the last revision that included the file.
    series_names : the series that the file had rows of.
    reserved_row_counts : for each series without times, the row number below which no later file
        may be numbered, so that no mark moves to other rows.
    """

    position: int
    revision: int
    series_names: list[str]
    reserved_row_counts: dict[str, int]


@dataclass(frozen=True)
class UploadState:
    """A dataset's uploads in order of `position`, and those that were removed."""

    uploads: list[Upload]
    removals: list[UploadRemoval]

    @property
    def revision(self) -> int:
        """The count of additions and removals. It identifies the data, since it never repeats."""
        return len(self.uploads) + 2 * len(self.removals)


class DatasetStore:
    """Dataset and upload records, and the uploaded files under `root`."""

    def __init__(self, database: Database, root: Path) -> None:
        self._database = database
        self._root = root

    def add(
        self,
        filename: str,
        content: bytes,
        options: JsonObject,
        demo: str | None = None,
        reader_version: int = READER_VERSION,
    ) -> Dataset:
        dataset = Dataset(
            generate_id(), filename, None, None, demo, get_timestamp(), get_timestamp()
        )
        upload = self._write_upload(
            Upload(
                generate_id(), dataset.id, 0, filename, options, get_timestamp(), reader_version
            ),
            content,
        )
        with self._database.begin_transaction() as connection:
            connection.execute(schema.datasets.insert(), asdict(dataset))
            connection.execute(schema.uploads.insert(), asdict(upload))
        return dataset

    def append(
        self,
        dataset_id: str,
        filename: str,
        content: bytes,
        options: JsonObject,
        expected_revision: int | None = None,
    ) -> None:
        """Add an upload. Raises `InputError` if `expected_revision` is given and is not current."""
        upload = self._write_upload(
            Upload(generate_id(), dataset_id, 0, filename, options, get_timestamp()), content
        )
        try:
            with self._database.begin_dataset_transaction(dataset_id) as connection:
                state = _check_revision(connection, dataset_id, expected_revision)
                # All files of a dataset are read by the same rules, so that their columns match.
                version = state.uploads[0].reader_version
                upload = replace(upload, position=state.revision, reader_version=version)
                connection.execute(schema.uploads.insert(), asdict(upload))
        except InputError:
            remove_path(self.get_upload_path(upload))
            raise

    def remove_upload(
        self, upload: Upload, removal: UploadRemoval, expected_decision_count: int | None = None
    ) -> None:
        """Delete an appended upload. Raises `InputError` if `removal.revision` is not current.

        A table passes `expected_decision_count`, which must be current too. Its runs have a result
        for each row, so they are deleted.
        """
        setting = {"scope": upload.dataset_id, "key": _REMOVALS_KEY}
        deleted_run_ids: Sequence[int] = ()
        with self._database.begin_dataset_transaction(upload.dataset_id) as connection:
            state = _check_revision(connection, upload.dataset_id, removal.revision)
            if expected_decision_count is not None:
                count = sa.select(sa.func.count()).select_from(schema.decisions)
                if (
                    connection.scalar(count.filter_by(dataset_id=upload.dataset_id))
                    != expected_decision_count
                ):
                    raise InputError("Nothing was removed: a decision was just made. Try again.")
                deleted_run_ids = _delete_runs(connection, upload.dataset_id)
            connection.execute(schema.uploads.delete().filter_by(id=upload.id))
            removals = [*map(asdict, (*state.removals, removal))]
            connection.execute(schema.settings.delete().filter_by(**setting))
            connection.execute(schema.settings.insert(), setting | {"value": removals})
        remove_path(self.get_upload_path(upload))
        self._remove_run_directories(upload.dataset_id, deleted_run_ids)

    def list_datasets(self, kind: DatasetKind | None = None) -> list[Dataset]:
        """The datasets of `kind`, or all but the feeds, most recently modified first."""
        query = schema.datasets.select().order_by(schema.datasets.c.touched.desc())
        query = query.where(schema.datasets.c.id.not_in(sa.select(schema.feeds.c.id)))
        with self._database.open_connection() as connection:
            result = connection.execute(query.filter_by(job=kind) if kind else query)
            return [Dataset(**row) for row in result.mappings()]

    def get(self, dataset_id: str) -> Dataset:
        with self._database.open_connection() as connection:
            row = connection.execute(schema.datasets.select().filter_by(id=dataset_id)).first()
        if row is None:
            raise InputError("This dataset has been deleted. Choose another on the Data page.")
        return Dataset(*row)

    def list_uploads(self, dataset_id: str) -> list[Upload]:
        with self._database.open_connection() as connection:
            return _select_uploads(connection, dataset_id)

    def get_upload_state(self, dataset_id: str) -> UploadState:
        with self._database.open_snapshot() as connection:
            return _select_upload_state(connection, dataset_id)

    def get_upload_path(self, upload: Upload) -> Path:
        """The path consists of ids only, never of the user's `filename`."""
        return self._root / upload.dataset_id / f"{upload.id}.upload"

    def rename(self, dataset_id: str, name: str) -> None:
        with self._database.begin_dataset_transaction(dataset_id) as connection:
            connection.execute(schema.datasets.update().filter_by(id=dataset_id).values(name=name))

    def set_roles(self, dataset_id: str, roles: JsonObject) -> None:
        """Store `roles` that keep all runs, decisions and marks valid."""
        statement = schema.datasets.update().filter_by(id=dataset_id).values(roles=roles)
        with self._database.begin_dataset_transaction(dataset_id) as connection:
            connection.execute(statement)

    def set_read_options(self, dataset_id: str, options: JsonObject) -> None:
        """Store `options` that give the same table, keeping roles and runs."""
        with self._database.begin_dataset_transaction(dataset_id) as connection:
            _update_read_options(connection, dataset_id, options)

    def redefine(
        self,
        dataset_id: str,
        options: JsonObject,
        kind: DatasetKind | None = None,
        roles: JsonObject | None = None,
    ) -> None:
        """Replace the read options, kind and roles, and delete the dataset's runs and settings.

        Raises `InputError` if `has_work` is true.
        """
        with self._database.begin_dataset_transaction(dataset_id) as connection:
            _update_read_options(connection, dataset_id, options)
            update_dataset = schema.datasets.update().filter_by(id=dataset_id)
            connection.execute(update_dataset.values(job=kind, roles=roles))
            deleted_run_ids = _delete_runs(connection, dataset_id)
            connection.execute(schema.settings.delete().filter_by(scope=dataset_id))
        self._remove_run_directories(dataset_id, deleted_run_ids)

    def has_work(self, dataset_id: str) -> bool:
        """Whether the dataset has decisions or marks, or is a series with appended uploads."""
        with self._database.open_connection() as connection:
            return _has_work(connection, dataset_id)

    def has_runs(self, dataset_id: str) -> bool:
        """Whether `redefine` would delete a run that has a result or may still produce one."""
        runs = schema.runs.select().where(schema.runs.c.state.in_(("done", *UNFINISHED_STATES)))
        with self._database.open_connection() as connection:
            return bool(connection.execute(runs.filter_by(dataset_id=dataset_id).limit(1)).first())

    def delete(self, dataset_id: str) -> None:
        with self._database.begin_dataset_transaction(dataset_id) as connection:
            connection.execute(schema.datasets.delete().filter_by(id=dataset_id))
            connection.execute(schema.settings.delete().filter_by(scope=dataset_id))
        shutil.rmtree(self._root / dataset_id, ignore_errors=True)

    def _remove_run_directories(self, dataset_id: str, run_ids: Sequence[int]) -> None:
        for run_id in run_ids:
            shutil.rmtree(self._root / dataset_id / f"run-{run_id}", ignore_errors=True)

    def _write_upload(self, upload: Upload, content: bytes) -> Upload:
        try:
            self.get_upload_path(upload).parent.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise StorageError(f"Not saved: {error.strerror}.") from error
        with stage_path(self.get_upload_path(upload)) as partial_path:
            partial_path.write_bytes(content)
        return upload


def _delete_runs(connection: sa.Connection, dataset_id: str) -> Sequence[int]:
    statement = schema.runs.delete().filter_by(dataset_id=dataset_id)
    return connection.scalars(statement.returning(schema.runs.c.id)).all()


def _select_uploads(connection: sa.Connection, dataset_id: str) -> list[Upload]:
    query = schema.uploads.select().filter_by(dataset_id=dataset_id).order_by("position")
    return [Upload(**row) for row in connection.execute(query).mappings()]


def _select_upload_state(connection: sa.Connection, dataset_id: str) -> UploadState:
    query = sa.select(schema.settings.c.value).filter_by(scope=dataset_id, key=_REMOVALS_KEY)
    removals = [UploadRemoval(**fields) for fields in connection.scalar(query) or ()]
    return UploadState(_select_uploads(connection, dataset_id), removals)


def _check_revision(
    connection: sa.Connection, dataset_id: str, expected_revision: int | None
) -> UploadState:
    state = _select_upload_state(connection, dataset_id)
    if expected_revision not in (None, state.revision):
        raise InputError(
            "Nothing was changed, because a file was appended or removed after this preview was "
            "made. Check the new preview, and try again."
        )
    return state


def _update_read_options(connection: sa.Connection, dataset_id: str, options: JsonObject) -> None:
    if _has_work(connection, dataset_id):
        raise InputError(
            "This dataset has decisions, marks or appended data, which could land on "
            "other rows if it were read another way. Upload the file again instead."
        )
    first_upload = schema.uploads.update().filter_by(dataset_id=dataset_id, position=0)
    connection.execute(first_upload.values(options=options))


def _has_work(connection: sa.Connection, dataset_id: str) -> bool:
    is_series = sa.exists().where(
        schema.datasets.c.id == dataset_id, schema.datasets.c.job == "alarms"
    )
    appended = schema.uploads.select().where(schema.uploads.c.position > 0, is_series)
    queries = (schema.decisions.select(), schema.marks.select(), appended)
    return any(
        connection.execute(query.filter_by(dataset_id=dataset_id).limit(1)).first()
        for query in queries
    )
