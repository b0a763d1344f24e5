"""The owner of a process's review state: locks, decision states, leases and loaded datasets."""

import json
from collections import defaultdict
from threading import Lock, RLock
from weakref import WeakValueDictionary

from cachetools import LRUCache

from ldaad_core.errors import InputError
from ldaad_core.flows.datasets import read_assembled_table
from ldaad_core.flows.review.context import ReviewContext
from ldaad_core.flows.review.dataset import ReviewDataset, compute_reading_key
from ldaad_core.flows.review.decision_state import DecisionState
from ldaad_core.flows.review.leases import RowLeases
from ldaad_core.flows.serialization import decode_record
from ldaad_core.tables.roles.labelled import Roles
from ldaad_core.workspace.datasets import UploadState
from ldaad_core.workspace.records import Dataset
from ldaad_core.workspace.workspace import Workspace
lazy from ldaad_core.flows.review.session import ReviewSession

MAX_CACHED_DATASETS = 4


class ReviewRegistry:
    """Opens the labelled tables of `workspace`. A server creates one at start-up.

    Contexts and sessions are large, so they are evicted. A dataset's lock and leases never are,
    and its `DecisionState` is shared for as long as anything refers to it.
    """

    def __init__(self, workspace: Workspace) -> None:
        self.workspace = workspace
        self._dataset_locks: dict[str, RLock] = defaultdict(RLock)
        # Both by (dataset id, reading key), so they outlive a run and a change of features. A state
        # has an element for each row, so its key has the id of the last upload instead.
        self._leases: dict[tuple[str, str], RowLeases] = defaultdict(RowLeases)
        self._states: WeakValueDictionary[tuple[str, str], DecisionState] = WeakValueDictionary()
        self._contexts: LRUCache[str, ReviewContext] = LRUCache(MAX_CACHED_DATASETS)
        self._sessions: LRUCache[ReviewContext, ReviewSession] = LRUCache(MAX_CACHED_DATASETS)
        # Neither is held while a dataset's lock is acquired.
        self._contexts_lock, self._sessions_lock = Lock(), Lock()

    def open_context(self, record: Dataset) -> ReviewContext:
        """Return the dataset under the roles in `record`, with an up-to-date decision state."""
        if record.job != "labels" or record.roles is None:
            raise InputError("This dataset is not a labelled table. Confirm it on the Data page.")
        uploads = self.workspace.datasets.get_upload_state(record.id)
        first, last = uploads.uploads[0], uploads.uploads[-1]
        key = json.dumps([record.id, record.roles, first.options, last.id, uploads.revision])
        with self._contexts_lock:
            context = self._contexts.get(key)
            if context is None:
                roles = decode_record(record.roles, Roles)
                context = self._contexts[key] = self._create_context(uploads, roles)
        context.refresh_state()
        return context

    def open_session(self, record: Dataset) -> ReviewSession | None:
        """Return the session of the latest finished cleaning run; None if there is no such run."""
        context = self.open_context(record)
        result = context.find_latest_result()
        if result is None:
            return None
        with context.lock:
            with self._sessions_lock:
                session = self._sessions.get(context)
                leases = self._leases[record.id, context.dataset.reading_key]
            if session is None or session.result is not result:
                session = ReviewSession(context, result, leases)
                with self._sessions_lock:
                    self._sessions[context] = session
            return session

    def _create_context(self, uploads: UploadState, roles: Roles) -> ReviewContext:
        source, last = read_assembled_table(self.workspace, uploads.uploads), uploads.uploads[-1]
        reading_key = compute_reading_key(uploads, roles.label)
        dataset = ReviewDataset(last.dataset_id, source, roles, reading_key, last.created)
        state = self._states.setdefault(
            (last.id, reading_key), DecisionState(dataset.classes, dataset.given)
        )
        return ReviewContext(self.workspace, dataset, state, self._dataset_locks[dataset.id])
