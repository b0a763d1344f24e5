"""Connects a dataset and its decision state to the workspace that stores them."""

from collections.abc import Sequence
from dataclasses import replace
from threading import RLock

import pandas as pd

from ldaad_core.errors import InputError
from ldaad_core.flows.review.cleaning_result import CleaningResult
from ldaad_core.flows.review.dataset import ReviewDataset, compute_reading_key
from ldaad_core.flows.review.decision_state import DecisionState
from ldaad_core.flows.review.run_records import CleaningOptions
from ldaad_core.flows.serialization import decode_record, encode_record
from ldaad_core.labels.selection import Selection
from ldaad_core.workspace.records import Dataset, Decision, Run
from ldaad_core.workspace.workspace import Workspace


class ReviewContext:
    """Reads and writes one dataset's decisions, cleaning runs and thresholds.

    `state` and `lock` come from the `ReviewRegistry`. `state` changes only under `lock`.
    """

    def __init__(
        self, workspace: Workspace, dataset: ReviewDataset, state: DecisionState, lock: RLock
    ) -> None:
        self.workspace, self.dataset, self.state, self.lock = workspace, dataset, state, lock
        self._result: CleaningResult | None = None

    def refresh_state(self) -> None:
        """Add the log entries that any process has stored since the last call."""
        with self.lock:
            log_length = len(self.state.entries)
            entries = self.workspace.decisions.read(self.dataset.id, after=log_length)
            row_count, labels = self.dataset.row_count, {None, *self.dataset.classes}
            if any(entry.row >= row_count or entry.label not in labels for entry in entries):
                raise InputError("Data has been appended to this table. Reload the page.")
            self.state.add_entries(entries)

    def save_entries(self, entries: Sequence[Decision]) -> None:
        if entries:
            self.load_record()
        self.workspace.decisions.append(self.dataset.id, entries)
        self.refresh_state()

    def load_record(self) -> Dataset:
        """Raises `InputError` if the dataset was deleted or its `reading_key` has changed."""
        record = self.workspace.datasets.get(self.dataset.id)
        state = self.workspace.datasets.get_upload_state(self.dataset.id)
        label_column = record.roles["label"] if record.job == "labels" and record.roles else None
        if (
            not state.uploads
            or compute_reading_key(state, label_column) != self.dataset.reading_key
        ):
            raise InputError(
                "This dataset's label column or read options have changed. Reload the page."
            )
        return record

    def add_cleaning_run(self, options: CleaningOptions, seed: int, author: str) -> Run:
        """Store a queued run, which the caller submits or executes."""
        return self.workspace.runs.add(
            self.dataset.id, "clean", encode_record(options), seed=seed, author=author
        )

    def find_latest_result(self) -> CleaningResult | None:
        """The result of the latest finished cleaning run. Its files are read once."""
        runs = self.workspace.runs
        run = runs.find_latest(self.dataset.id, "clean", state="done")
        if run is None:
            return None
        with self.lock:
            if self._result is None or self._result.run.id != run.id:
                directory = runs.get_directory(run)
                self._result = CleaningResult(
                    run, directory, self.dataset.given, len(self.dataset.classes)
                )
            return self._result

    def load_selection(self, result: CleaningResult) -> Selection:
        """The thresholds last saved for `result`, or else those of its run."""
        stored = self.workspace.settings.get(self.dataset.id, _get_thresholds_key(result))
        selection = decode_record(stored, Selection) if stored else result.summary.selection
        return replace(selection, protected=result.protected_codes)

    def save_thresholds(self, result: CleaningResult, **thresholds: float) -> None:
        """`thresholds` are fields of `Selection`."""
        stored = encode_record(self.load_selection(result)) | thresholds
        self.workspace.settings.set(self.dataset.id, _get_thresholds_key(result), stored)

    def build_report(self, result: CleaningResult) -> pd.DataFrame:
        """The report of `result` at the saved thresholds."""
        return result.build_report(self.load_selection(result))


def _get_thresholds_key(result: CleaningResult) -> str:
    return f"thresholds:{result.run.id}"
